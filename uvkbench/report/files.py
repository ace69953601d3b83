"""How the `report` and `compare` commands read their inputs and write their outputs."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from uvkbench.model.errors import UsageError
from uvkbench.report.wording import terminal_text
from uvkbench.results.load import load, results_file
from uvkbench.results.records import ResultsWarning

STDOUT = "-"
# A header may well be a .glsl file.
_SOURCE_SUFFIXES = (".comp", ".hlsl", ".spv", ".py")
_OF_A_RUN = ("run.json", "results.csv")


def load_with_notices(*paths: str) -> pd.DataFrame:
    """`load`, with each warning as one line on standard error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResultsWarning)
        frame = load(*paths)
    for warning in caught:
        print(f"uvkbench: {terminal_text(str(warning.message))}", file=sys.stderr)
    return frame


def check_outputs(outputs: Iterable[str | None], inputs: Sequence[str], reserved: Iterable[Path] = ()) -> None:
    """Refuse, before anything is written, outputs that would replace an input, a `reserved` file or one another."""
    sources = [results_file(path) for path in inputs]
    taken = {path.resolve() for path in reserved}
    for output in filter(None, outputs):
        path = Path(output)
        if path.resolve() in taken:
            raise UsageError(f"{output} is given for two outputs")
        taken.add(path.resolve())
        if output == STDOUT or not path.exists():
            continue
        if path.is_dir():
            raise UsageError(f"{output} is a folder; give the name of the file to write")
        if any(path.samefile(source) for source in sources):
            raise UsageError(f"{output} is one of the inputs; write to another file")
        if path.suffix.lower() in _SOURCE_SUFFIXES or (path.name in _OF_A_RUN and path.with_name("run.json").exists()):
            raise UsageError(f"{output} is source code or part of a run; write to another file")


def write_output(output: str, text: str) -> None:
    if output == STDOUT:
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return
    path = Path(output)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
