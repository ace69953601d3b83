"""Rewrite the manual's marked tables from the reference results. With --check, only name the pages that are stale.

A table follows a line `<!-- figures: QUERY | ROW AXES | COLUMN AXES | VALUE -->`, and each cell is its best row.
With no column axes, each of several values has a column. `<!-- figures: drawn -->` is the summary of the drawn shapes.
"""

import re
import sys
from pathlib import Path

import pandas as pd

import uvkbench
from uvkbench.report.ranking import rank

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "results/reference/nvidia-h200"
_MARKED = re.compile(r"^(<!-- figures: (.*) -->\n\n)(?:\|.*\n)*", re.MULTILINE)


def peers() -> pd.DataFrame:
    """With a column for each axis of the problems."""
    table = pd.read_csv(REFERENCE / "peers.csv")
    axes = [(pair.split("=") for pair in problem.split()) for problem in table["problem"]]
    cells = [{name: int(text) if text.isdecimal() else text for name, text in pairs} for pairs in axes]
    return table.join(pd.DataFrame(cells).convert_dtypes())


def label(axis: str, value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    if axis == "n" and (size := int(str(value))) >= 1024 and size.bit_count() == 1:
        return f"2^{size.bit_length() - 1}"
    return str(value)


def heading(axes: list[str], values: tuple[object, ...]) -> str:
    if len(axes) > 1 and not any(isinstance(value, str) for value in values):
        return " × ".join(map("{:,}".format, values))
    return " ".join(map(label, axes, values)).strip()


def figure(value: float, name: str) -> str:
    if value != value:
        return ""
    return f"{value:.2f}" if name == "speed_ratio" else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def columns(rows: pd.DataFrame, tops: list[str], names: list[str]) -> list[tuple[str, pd.DataFrame, str]]:
    """The heading of each, its rows, and the value that it shows."""
    if not tops:
        return [(f"`{name}`", rows, name) for name in names]
    return [(heading(tops, values), found, names[0]) for values, found in rows.groupby(tops, dropna=False)]


def best(rows: pd.DataFrame, name: str) -> str:
    # A rate can be a peak over several problems. The best of their times or ratios would only flatter.
    if len(problems := rows["problem"].unique()) > 1 and not name.endswith("_per_s"):
        sys.exit(f"one cell of {name} would stand for several problems: {', '.join(problems)}")
    values = rows[name].astype(float)
    return figure(values.min() if name.endswith(("_us", "_ns")) else values.max(), name)


def drawn_cells() -> list[list[str]]:
    lines = [["Family", "Shapes", "Geometric mean", "Worst", "The worst shape"], ["---", "--:", "--:", "--:", "---"]]
    for group, shapes, mean, worst, problem in pd.read_csv(REFERENCE / "drawn-summary.csv").itertuples(index=False):
        name, shape = ("**all**", "") if group == "all" else (group, f"`{problem}`")
        lines.append([name, str(shapes), f"{mean:.2f}", f"{worst:.2f}", shape])
    return lines


def table(mark: str, results: pd.DataFrame) -> str:
    lines = drawn_cells() if mark == "drawn" else best_cells(mark, results)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def best_cells(mark: str, results: pd.DataFrame) -> list[list[str]]:
    query, *words = mark.split("|")
    sides, tops, names = map(str.split, words)
    rows = (peers() if names == ["speed_ratio"] else results).query(query.strip())
    shown = columns(rows, tops, names)
    lines = [[*(f"`{side}`" for side in sides), *(head for head, _, _ in shown)]]
    lines.append(["---"] * len(sides) + ["--:"] * len(shown))
    for key, found in rows.groupby(sides, dropna=False):
        cells = (best(column[column.index.isin(found.index)], name) for _, column, name in shown)
        lines.append([*map(label, sides, key), *cells])
    return lines


def main() -> int:
    results, stale = rank(uvkbench.load(REFERENCE)).query("status == 'ok'"), []
    results = results.assign(tops_per_s=results["gops_per_s"] / 1000)
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        text = page.read_text(encoding="utf-8")
        if (fresh := _MARKED.sub(lambda match: match[1] + table(match[2], results), text)) != text:
            stale.append(page.name)
            if "--check" not in sys.argv:
                page.write_text(fresh, encoding="utf-8")
    print(*stale)
    return int("--check" in sys.argv and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
