"""What `uvkbench capture` says: a table of the program's kernels, and the same as CSV."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from uvkbench.engine.policies.capture.folder import Outcome
from uvkbench.model.system import quoted
from uvkbench.report.export import as_csv
from uvkbench.report.tables import Block, Item, Location, Table
from uvkbench.report.wording import counted, figure, listed
from uvkbench.results.schema import rounded

CSV_NAME = "kernels.csv"
_MOST_ROWS = 40


def _groups(outcome: Outcome) -> str:
    groups = outcome.kernel.example.groups
    if outcome.kernel.varies_in == "sizes":
        return "various"
    return "×".join(map(str, groups)).removesuffix("×1").removesuffix("×1") if groups else "indirect"


def _shares(outcomes: Sequence[Outcome]) -> list[float | None]:
    total = sum(one.kernel.cost for one in outcomes)
    return [one.kernel.cost / total if one.kernel.cost else None for one in outcomes]


def csv_text(outcomes: Sequence[Outcome]) -> str:
    rows = [
        {
            "name": one.name,
            "device": one.kernel.example.device.name,
            "groups": _groups(one),
            "runs": one.kernel.runs,
            "time_us": one.kernel.microseconds and rounded(one.kernel.microseconds),
            "share": share and rounded(share),
            "file": one.file,
            "note": "; ".join(one.notes),
        }
        for one, share in zip(outcomes, _shares(outcomes), strict=True)
    ]
    return as_csv(pd.DataFrame(rows))


def summary(outcomes: Sequence[Outcome], folder: str) -> Iterator[Block]:
    shares, kept = _shares(outcomes), [one for one in outcomes if one.file]
    devices = list(dict.fromkeys(one.kernel.example.device.name for one in outcomes))
    runs = sum(one.kernel.runs for one in outcomes)
    dispatches = f"{runs:,} dispatch{'es' * (runs != 1)}"
    yield f"The program made {dispatches} of {counted(len(outcomes), 'distinct kernel')} on {listed(devices)}."
    rows = [
        [
            one.name,
            one.kernel.example.device.name if devices[1:] else "",
            _groups(one),
            f"{one.kernel.runs:,}",
            "~" * one.kernel.is_roughly_timed + figure(one.kernel.microseconds) if one.kernel.microseconds else "",
            f"{share:.1%}" if share else "",
            one.file or "not captured",
        ]
        for one, share in zip(outcomes[:_MOST_ROWS], shares, strict=False)
    ]
    yield Table(["name", "device", "groups", "runs", "µs each", "share", "file"], rows, ["runs", "µs each", "share"])
    if outcomes[_MOST_ROWS:]:
        yield f"{CSV_NAME} also lists the other {counted(len(outcomes) - _MOST_ROWS, 'kernel')}."
    if any(one.kernel.is_roughly_timed for one in outcomes[:_MOST_ROWS]):
        yield "A time with ~ comes from a single run, which may be slow if it was the kernel's first."
    for heading, chosen in (("Not captured:", [one for one in outcomes if not one.file]), ("Notes:", kept)):
        names: dict[str, dict[str, None]] = defaultdict(dict)
        for one in chosen:
            for note in one.notes:
                names[note][one.file or one.name] = None
        if names:
            yield from ("", heading)
            yield from (Item(f"{listed(list(which))}: {note}.") for note, which in names.items())
    yield ""
    if any(re.fullmatch(r"shader_[0-9a-f]{6}", one.name) for one in outcomes):
        yield (
            "A name like shader_1a2b3c is a digest of code that the program did not name. Many programs name their "
            "pipelines in a debug mode, as llama.cpp does with GGML_VK_DEBUG_MARKERS=1, and wgpu with its Debug flag."
        )
    if not kept:
        yield "No benchmark was written."
        return
    share = sum(share or 0 for one, share in zip(outcomes, shares, strict=True) if one.file) * all(shares)
    yield (
        f"Wrote {counted(len(kept), 'benchmark')}{f', for {share:.0%} of the time of the dispatches' * bool(share)}. "
        "The folder holds the program's own data, which may be private: think before you share it."
    )
    yield Location("Next: uvkbench run", quoted(folder if "/" in folder else f"./{folder}"))
