"""How far a run has come, on the error stream: a bar per device on a terminal, and a few plain lines elsewhere."""

import argparse
import math
import os
import sys
import textwrap
import time
from dataclasses import dataclass, field
from shutil import get_terminal_size

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.table import Column

from uvkbench.engine.plan.axes import describe_axes
from uvkbench.model.status import Status
from uvkbench.report.wording import terminal_text
from uvkbench.results.schema import FAILED, Row

# Without a terminal, a line is printed for the first case and the last. In between, one is printed at each quarter of
# the run if the last line is _QUIET_SECONDS old, and after any case if it is _SILENT_SECONDS old.
_QUIET_SECONDS = 5
_SILENT_SECONDS = 120
_BAR = 10
_OTHER_COLUMNS = _BAR + len(" 100/100 about 0:00 left   ")


def add_verbose_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbose", action="store_true", help="print each case's time, or why it has none, as the case finishes"
    )


@dataclass
class _Count:
    total: int = 0
    done: int = 0
    # Since this command began: the number of cases finished, when the first began, and when the last finished.
    timed: int = 0
    first: float = 0
    last: float = 0

    def advance(self) -> None:
        self.done, self.timed, self.last = self.done + 1, self.timed + 1, time.perf_counter()

    def seconds_left(self) -> float | None:
        return (self.last - self.first) / self.timed * (self.total - self.done) if self.timed > 2 else None


@dataclass
class ShownProgress:
    """Shows the engine's `Progress`.

    Only `tune` gives a `deadline`, which may be infinite. It skips cases, so its time left is shown as an upper bound.
    """

    verbose: bool = False
    deadline: float | None = None
    _whole: _Count = field(default_factory=_Count)
    _devices: dict[str, tuple[_Count, TaskID]] = field(default_factory=dict)
    _last_line: tuple[float, int] = (-math.inf, 0)  # its time, and the quarter of the run that it was in

    def __post_init__(self) -> None:
        console = Console(stderr=True, force_terminal=sys.stderr.isatty(), highlight=False, markup=False, emoji=False)
        self._live = console.is_interactive and not os.environ.get("CI")
        self._bars = Progress(
            _text("{task.description}", max_width=console.width * 2 // 5),
            BarColumn(bar_width=_BAR),
            MofNCompleteColumn(),
            _text("{task.fields[left]}"),
            _text("{task.fields[case]}", ratio=1),
            console=console,
            expand=True,
            transient=True,
            # Drawing takes the CPU from a software driver, so it happens only between cases.
            auto_refresh=False,
            redirect_stdout=sys.stdout.isatty(),
            disable=not self._live,
        )
        self._drawn = -math.inf

    def __enter__(self) -> None:
        self._bars.start()

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bars.stop()

    def expect(self, device: str, count: int, done: int = 0) -> None:
        if device not in self._devices:
            self._devices[device] = _Count(), self._bars.add_task(terminal_text(device), left="", case="")
        own, task = self._devices[device]
        for tally in (own, self._whole):
            tally.total, tally.done = tally.total + count + done, tally.done + done
        self._bars.update(task, total=own.total, completed=own.done)

    def begin(self, device: str, title: str) -> None:
        own, task = self._devices[device]
        for tally in (own, self._whole):
            tally.first = tally.first or time.perf_counter()
        room = max(self._bars.console.width - max(map(len, self._devices)) - _OTHER_COLUMNS, 12)
        self._bars.update(task, case=_shortened(terminal_text(title), room), left=self._left(own))
        if self._live and time.perf_counter() - self._drawn > 0.1:
            self._bars.refresh()
            self._drawn = time.perf_counter()

    def finish(self, row: Row) -> None:
        own, task = self._devices[str(row["device"])]
        # `tune` reports a case again if it fails a later check, which must not take the count past the total.
        for tally in (own, self._whole) if own.done < own.total else ():
            tally.advance()
        self._bars.update(task, completed=own.done, case="", left=self._left(own))
        count = f"[{self._whole.done}/{self._whole.total}]"
        if self.verbose or (self._live and row["status"] in FAILED):
            self._print(f"{count} {_outcome(row)}")
        elif not self._live and self._line_is_due():
            line = ", ".join(filter(None, [f"{count} {row['benchmark']} on {row['device']}", self._left(self._whole)]))
            self._print(textwrap.shorten(line, max(get_terminal_size((100, 24)).columns, 40), placeholder="..."))

    def _line_is_due(self) -> bool:
        whole, (then, quarter_then) = self._whole, self._last_line
        waited, quarter = whole.last - then, 4 * whole.done // max(whole.total, 1)
        due = waited > (_QUIET_SECONDS if quarter > quarter_then else _SILENT_SECONDS) or quarter == 4 > quarter_then
        if due:
            self._last_line = whole.last, quarter
        return due

    def _left(self, count: _Count) -> str:
        seconds = count.seconds_left()
        if seconds is None or count.done == count.total:
            return ""
        if self.deadline is not None:
            seconds = min(seconds, max(self.deadline - time.perf_counter(), 0))
        minutes, rest = divmod(math.ceil(seconds), 60)
        return f"{'about' if self.deadline is None else 'up to'} {minutes}:{rest:02} left"

    def _print(self, line: str) -> None:
        if self._live:
            self._bars.console.print(terminal_text(line), soft_wrap=True)
        else:
            print(terminal_text(line), file=sys.stderr, flush=True)


def _text(template: str, max_width: int | None = None, ratio: int | None = None) -> TextColumn:
    column = Column(no_wrap=True, overflow="ellipsis", max_width=max_width, ratio=ratio)
    return TextColumn(template, markup=False, table_column=column)


def _outcome(row: Row) -> str:
    axes = describe_axes({name: row[name] for name in f"{row['problem_axes']} {row['tunable_axes']} cache".split()})
    # Only a reason's first line is shown here. The text at the end of the run has the rest.
    timed, reason = row["status"] == Status.OK, str(row.get("reason")).partition("\n")[0]
    outcome = f"{row['median_us']:,.2f} us {row['flags']}" if timed else f"{row['status']}: {reason}"
    return f"{row['benchmark']} {axes} on {row['device']}: {outcome}".rstrip()


def _shortened(title: str, room: int) -> str:
    """Keeps the benchmark's name and the last axes, which change from case to case."""
    name, *axes = title.split() or [""]
    while len(title) > room and axes:
        axes.pop(0)
        title = " ".join([name, "..", *axes])
    return title
