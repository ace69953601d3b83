"""The tables that `uvkbench run` prints at its end."""

import pandas as pd

from uvkbench.analysis.cases import natural_key, natural_order
from uvkbench.analysis.ranking import rank
from uvkbench.report.grid import KEY, grid_cells
from uvkbench.report.wording import terminal_text


def closing_tables(frame: pd.DataFrame) -> str:
    """A table of median times for each benchmark, with the best configuration of each problem marked."""
    if frame.empty:
        return "No results."
    cells = grid_cells(rank(frame))
    for column in ("benchmark", "conditions", "problem", "variant", "target", "other_tunables"):
        cells[column] = cells[column].map(terminal_text)
    targets = sorted(cells["target"].unique(), key=natural_key)
    tags = {target: f"#{number}" for number, target in enumerate(targets, start=1)}
    cells["tag"] = cells["target"].map(tags)

    devices = [f"{tag}  {target}" for target, tag in tags.items()] if len(tags) > 1 else targets
    blocks = ["\n".join([*devices, KEY])]
    for (benchmark, conditions), section in cells.groupby(["benchmark", "conditions"], sort=False):
        title = f"{benchmark}: median µs" + (f" ({conditions})" if conditions else "")
        blocks.append(f"{title}\n{_table(section, several_devices=len(tags) > 1)}")
    return "\n\n".join(blocks)


def _table(section: pd.DataFrame, *, several_devices: bool) -> str:
    lanes = ("sg " + section["lanes_text"]).where(section["lanes_text"] != "", "")
    winner_axes = (" (" + section["other_tunables"] + ")").where(
        section["best"] & (section["other_tunables"] != ""), ""
    )
    long = pd.DataFrame(
        {
            "problem": section["problem"],
            "variant": section["variant"],
            "local_size": section["local_size_text"],
            "device": (section["tag"] + " " + lanes).str.strip() if several_devices else lanes,
            "time": section["cell_text"],
        }
    )
    across = "device" if several_devices or long["device"].nunique() > 1 else "local_size"
    down = [name for name in ("problem", "variant", "local_size") if name != across and (long[name] != "").any()]
    down = down or ["variant"]
    table = long.pivot(index=down, columns=across, values="time").fillna("")
    table = table[sorted(table.columns, key=natural_key)]
    table = table.rename(columns={"": "-"})
    if winner_axes.any():
        named = (section["tag"] + " " if several_devices else "") + section["other_tunables"]
        table["best with"] = named[winner_axes != ""].groupby([long[name] for name in down]).agg(", ".join)
    lines = table.fillna("").sort_index(key=_natural_index).to_string().splitlines()
    return "\n".join(line.rstrip() for line in lines)


def _natural_index(level: pd.Index) -> pd.Index:
    places: pd.Index = pd.Index(natural_order(level.to_series()))
    return places
