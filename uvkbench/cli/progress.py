"""A line per case on the error stream. On a terminal each replaces the last, unless the case failed."""

import shutil
import sys

from uvkbench.engine.plan.axes import describe_axes
from uvkbench.results.schema import Row

_CLEAR_LINE = "\r\x1b[K"


def _show_row(row: Row, number: int, total: int) -> None:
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


class ShownProgress:
    """A `Progress` of the engine. Leaving its `with` block clears the last line."""

    def __init__(self) -> None:
        self._done = self._total = 0

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def expect(self, device: str, count: int, done: int = 0) -> None:
        self._done, self._total = self._done + done, self._total + done + count

    def begin(self, device: str, title: str) -> None:
        pass

    def finish(self, row: Row) -> None:
        self._done += 1
        _show_row(row, self._done, self._total)
