"""The end of a run: its page, and its closing text."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from uvkbench.engine.recording.record import Record

if TYPE_CHECKING:
    import pandas as pd


def finish_run(record: Record, tables: "Callable[[pd.DataFrame], str] | None" = None) -> str:
    """Write the files that sum the run up, release its folder, and return the closing text."""
    # pandas is imported last, so that the first case does not wait for it.
    from uvkbench.report.closing import closing_tables
    from uvkbench.report.page import write_page
    from uvkbench.results.load import load

    with record.closing():
        frame = load(record.folder)
        write_page(frame, record.folder / "report.html")
    hint = "Open its report.html, or run `uvkbench report` on it, for ties and the portable pick."
    counts = ", ".join(f"{count} {status}" for status, count in record.statuses.items()) or "No case ran"
    ending = [*record.cautions, *record.problems, f"{counts}. Results are in {record.folder}", hint]
    return "\n".join([(tables or closing_tables)(frame), "", *ending])
