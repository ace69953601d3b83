"""The end of a run: its page, and its closing text."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from uvkbench.engine.recording.record import Record
from uvkbench.results.folder import PAGE

if TYPE_CHECKING:
    import pandas as pd

    from uvkbench.analysis.overview import Analysis
    from uvkbench.report.tables import Block


def finish_run(record: Record, answers: "Callable[[pd.DataFrame, Analysis], Iterable[Block]] | None" = None) -> str:
    """Write the files that sum the run up, release its folder, and return the closing text."""
    # pandas is imported last, so that the first case does not wait for it.
    from uvkbench.analysis.overview import analyse
    from uvkbench.report.opening import verification
    from uvkbench.report.page import write_page
    from uvkbench.report.summary import Detail, results
    from uvkbench.report.tables import Location, as_text
    from uvkbench.report.tally import whole_tally
    from uvkbench.results.load import load, load_passes

    with record.closing():
        frame = load(record.folder)
        analysis = None if frame.empty else analyse(frame, load_passes(record.folder) if record.has_passes else None)
        write_page(frame, record.folder / PAGE, analysis)
    found = () if analysis is None else answers(frame, analysis) if answers else results(analysis, Detail.FITTED)
    trust = [] if analysis is None else [verification(whole_tally(analysis))]
    counts = ", ".join(f"{count:,} {status}" for status, count in record.statuses.items()) or "No case ran"
    ending = Location(f"{counts}. Results are in", str(record.folder))
    hint = "Open report.html in that folder to see the charts, or give the folder to `uvkbench report`."
    return "\n" + as_text([*found, "", *record.cautions, *record.problems, *trust, ending, hint]).rstrip()
