"""Rewrite the manual's marked tables from the reference results. With --check, only name the pages that are stale.

A table follows a line `<!-- figures: QUERY | ROW AXES | COLUMN AXES | VALUE -->`, and each cell is its best row.
"""

import re
import sys
from pathlib import Path

import pandas as pd

import uvkbench

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "results/reference/nvidia-h100-80gb-hbm3"
_MARKED = re.compile(r"^(<!-- figures: (.*) -->\n\n)(?:\|.*\n)*", re.MULTILINE)


def peers() -> pd.DataFrame:
    """With a column for each axis of the problems."""
    table = pd.read_csv(REFERENCE / "peers.csv")
    axes = [(pair.split("=") for pair in problem.split()) for problem in table["problem"]]
    cells = [{name: int(text) if text.isdecimal() else text for name, text in pairs} for pairs in axes]
    return table.join(pd.DataFrame(cells).convert_dtypes())


def label(axis: str, value: object) -> str:
    if axis == "n" and (size := int(str(value))) >= 1024 and size.bit_count() == 1:
        return f"2^{size.bit_length() - 1}"
    return "" if value is None or value is pd.NA or value != value else str(value)


def figure(value: float, name: str) -> str:
    if value != value:
        return ""
    return f"{value:.2f}" if name == "speed_ratio" else f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def table(mark: str, results: pd.DataFrame) -> str:
    query, down, across, name = map(str.strip, mark.split("|"))
    rows = (peers() if name == "speed_ratio" else results).query(query)
    sides, tops = down.split(), across.split()
    groups = rows.sort_values(tops).groupby([*sides, *tops], dropna=False)[name]
    cells = (groups.min() if name == "median_us" else groups.max()).reset_index()
    tuples = cells[tops].itertuples(index=False)
    heads = [
        label(tops[0], values[0]) if len(tops) == 1 else " × ".join(map("{:,}".format, values)) for values in tuples
    ]
    cells = cells.assign(head=heads)
    order = cells.sort_values(tops)["head"].unique()
    lines = [[*(f"`{side}`" for side in sides), *order], ["---"] * len(sides) + ["--:"] * len(order)]
    for key, found in cells.groupby(sides, dropna=False):
        values = found.set_index("head")[name].reindex(order)
        lines.append([*map(label, sides, key), *(figure(value, name) for value in values)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> int:
    results, stale = uvkbench.load(REFERENCE).query("status == 'ok'"), []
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
