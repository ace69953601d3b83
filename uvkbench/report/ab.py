"""What `uvkbench ab` prints and writes."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from uvkbench.engine.policies.ab.comparison import COLUMNS, Comparison
from uvkbench.report.export import as_csv
from uvkbench.report.tables import Block, Heading, Table
from uvkbench.report.wording import counted, figure, terminal_lines, terminal_text
from uvkbench.results.privacy import without_home


def title(comparison: Comparison) -> str:
    """The benchmark and the axes that both sides share. Those that differ follow, if more than `--between` does."""
    a, b = (str(comparison[side] or "").split() for side in "ab")
    both = [axis for axis in a if axis in b] if a and b else a or b
    own = {side: [axis for axis in axes if axis not in both] for side, axes in (("A", a), ("B", b))}
    alone = [f"{side}: {' '.join(axes)}" for side, axes in own.items() if axes and len(own["A"] + own["B"]) > 2]
    return " ".join([str(comparison["benchmark"]), *both, *([f"({'; '.join(alone)})"] if alone else [])])


def sentence(comparison: Comparison) -> str:
    return "\n".join(terminal_lines(f"{terminal_text(title(comparison))}: {comparison!r}"))


def tally(comparisons: Sequence[Comparison], threshold: float) -> str:
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(one.verdict for one in comparisons).items())
    return f"{counted(len(comparisons), 'pair')} at a threshold of {threshold * 100:g}%: {counts or 'none'}."


def csv_text(comparisons: Sequence[Comparison]) -> str:
    return as_csv(pd.DataFrame(comparisons, columns=list(COLUMNS)).astype({"blocks": "Int64"}))


def document(comparisons: Sequence[Comparison], heading: Sequence[str], threshold: float) -> Iterator[Block]:
    yield Heading(1, "uvkbench ab")
    yield from map(without_home, heading)
    rows = [
        [title(one), *(figure(float(one[side] or "nan")) for side in ("a_us", "b_us")), repr(one)]
        for one in comparisons
    ]
    yield Table(["case", "A µs", "B µs", "verdict"], rows, ["A µs", "B µs"])
    yield tally(comparisons, threshold)
