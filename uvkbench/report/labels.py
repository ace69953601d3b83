"""Name the cases of one table by the axes in which they differ."""

from collections.abc import Mapping, Sequence

from uvkbench.engine.plan.axes import describe_axes
from uvkbench.results.schema import Cell


def title_and_labels(benchmark: str, cases: Sequence[Mapping[str, Cell]]) -> tuple[str, list[str]]:
    """A title with the axis values that all the cases share, and for each case a label with its other axes."""
    shared = {name: value for name, value in cases[0].items() if all(axes.get(name) == value for axes in cases)}
    labels = [describe_axes({name: value for name, value in axes.items() if name not in shared}) for axes in cases]
    return f"{benchmark} {describe_axes(shared)}".strip(), labels
