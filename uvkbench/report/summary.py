"""The report that `uvkbench report` prints."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from uvkbench.analysis.cases import natural_key
from uvkbench.report import answers
from uvkbench.report.analysis import Analysis, overview
from uvkbench.report.grid import KEY, grid_cells
from uvkbench.report.tables import Block, Heading, Table

_Section = tuple[str, str]  # benchmark and conditions


def summary(analysis: Analysis) -> Iterator[Block]:
    yield Heading(1, "uvkbench report")
    yield overview(analysis.rows)
    for device, facts in analysis.cards.items():
        yield f"Device {device}: " + "; ".join(f"{name}: {fact}" for name, fact in facts.items())
    yield f"Marks in the grids: {KEY}."

    questions = analysis.ranked.drop_duplicates("question")
    sections = dict(
        zip(questions["question"], zip(questions["benchmark"], questions["conditions"], strict=True), strict=True)
    )
    parts = {
        "Best configuration on each device": _split(answers.best_rows(analysis.ranked), sections),
        "Portable pick": _split(answers.pick_rows(analysis.picks), sections),
        "Median µs by subgroup size (down) and local_size (across)": _grids(analysis.ranked),
        "What subgroup operations gain": _split(answers.gain_rows(analysis.gains), sections),
        "Flagged, unsupported and failed rows": _split(answers.trouble_rows(analysis.rows), sections),
    }
    for section in dict.fromkeys(sections.values()):
        benchmark, conditions = section
        yield Heading(2, f"{benchmark} ({conditions})" if conditions else benchmark)
        for title, tables in parts.items():
            if section in tables:
                yield Heading(3, title)
                yield tables[section]


def _split(texts: pd.DataFrame, sections: Mapping[int, _Section]) -> dict[_Section, Table]:
    rows = defaultdict(list)
    for question, *cells in texts.to_numpy(dtype=object).tolist():
        rows[sections[question]].append(cells)
    return {section: Table(list(texts.columns[1:]), cells, answers.NUMERIC) for section, cells in rows.items()}


def _grids(ranked: pd.DataFrame) -> dict[_Section, Table]:
    columns = ["benchmark", "conditions", "local_size_text", "cell_text", "problem", "target", "variant", "lanes_text"]
    grids: dict[_Section, dict[tuple[str, ...], dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
    cells = grid_cells(ranked)[[*columns, "contest", "lanes"]].sort_values(["contest", "variant", "lanes"])
    for benchmark, conditions, local_size, text, *line in cells[columns].to_numpy(dtype=object).tolist():
        grids[benchmark, conditions][tuple(line)][local_size or "-"] = text

    tables = {}
    for section, lines in grids.items():
        sizes = sorted({size for texts in lines.values() for size in texts}, key=natural_key)
        rows = [[*line, *(texts.get(size, "") for size in sizes)] for line, texts in lines.items()]
        tables[section] = Table(["problem", "device", "variant", "subgroup", *sizes], rows, ["subgroup", *sizes])
    return tables
