"""A line per case on the error stream. On a terminal each replaces the last, unless the case failed."""

import shutil
import sys

from uvkbench.results.schema import Row
from uvkbench.run.plan import describe_axes

_CLEAR_LINE = "\r\x1b[K"


def show_row(row: Row, number: int, total: int) -> None:
    names = f"{row['problem_axes']} {row['tunable_axes']} cache".split()
    axes = describe_axes({name: row[name] for name in names})
    outcome = (
        f"{row['median_us']:,.2f} us {row['flags']}" if row["status"] == "ok" else f"{row['status']}: {row['reason']}"
    )
    line = f"[{number}/{total}] {row['benchmark']} {axes} on {row['device']}: {outcome}".rstrip()
    line = "".join(character if character.isprintable() else "?" for character in line)
    if not sys.stderr.isatty():
        sys.stderr.write(f"{line}\n")
    elif row["status"] in ("wrong", "error"):
        sys.stderr.write(f"{_CLEAR_LINE}{line}\n")
    else:
        sys.stderr.write(_CLEAR_LINE + line[: shutil.get_terminal_size().columns - 1])
    sys.stderr.flush()


def clear() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
