"""The table of configurations by vendor and subgroup size, as JSON and as a header for both C and GLSL."""

import dataclasses
import json
import re
from collections.abc import Iterator, Sequence

import pandas as pd

from uvkbench.analysis.lookup import Axes, Lookup, lookups
from uvkbench.analysis.overview import Analysis

_NONE = "UVK_NONE"
_TRUTHS = {"False": "0", "True": "1"}

_OPENING = f"""\
// Configurations by vendor and subgroup size, chosen by uvkbench. This compiles as C and as GLSL.
// Give each macro VkPhysicalDeviceProperties::vendorID and the subgroup size that the pipeline will have.
// {_NONE} means that the configuration does not have the axis, or that there is no configuration.
#define {_NONE} (-1)"""


def engine_table(frame: pd.DataFrame, analysis: Analysis) -> list[Lookup]:
    return lookups(frame, analysis.rows, analysis.ranked, analysis.picks)


def table_json(table: Sequence[Lookup]) -> str:
    return json.dumps({"tables": [dataclasses.asdict(lookup) for lookup in table]}, indent=1) + "\n"


def table_header(table: Sequence[Lookup]) -> str:
    """Only macros, which give constant expressions in both languages, and may be defined twice."""
    lines = [_OPENING]
    taken = {_NONE}
    problems: dict[str, list[Axes]] = {}
    for lookup in table:
        problems.setdefault(lookup.benchmark, []).append(lookup.problem | lookup.conditions)
    for lookup in table:
        problem, siblings = lookup.problem | lookup.conditions, problems[lookup.benchmark]
        telling = [item for item in problem.items() if any(item not in other.items() for other in siblings)]
        prefix = fresh_name(taken, "uvk", lookup.benchmark, *(part for item in telling for part in item))
        lines += ["", comment(f"{lookup.benchmark} {_spelled(problem)}"), *_macros(lookup, prefix, taken)]
    return "\n".join(lines) + "\n"


def _macros(lookup: Lookup, prefix: str, taken: set[str]) -> Iterator[str]:
    for entry in lookup.entries:
        evidence = "; ".join(f"{found.verdict} on {found.device}" for found in entry.devices)
        unknown = " (left out: the vendor's ID is not known)" if entry.vendor_id is None else ""
        chosen = f"{_spelled(entry.configuration)}: {evidence}" if entry.devices else "nothing passed"
        yield comment(f"  {entry.vendor}, {entry.subgroup_size}: {chosen}{unknown}")
    yield comment(f"  any other: {'no portable pick' if lookup.fallback is None else _spelled(lookup.fallback)}")

    entries = [entry for entry in lookup.entries if entry.vendor_id is not None]
    configurations = [*(entry.configuration for entry in entries), lookup.fallback or {}]
    for axis in dict.fromkeys(name for axes in configurations for name in axes):
        name = fresh_name(taken, prefix, axis)
        values = list(dict.fromkeys(axes[axis] for axes in configurations if axis in axes))
        literals: dict[object, str] = {value: _TRUTHS.get(str(value), str(value)) for value in values}
        if any(isinstance(value, str) and value not in _TRUTHS for value in values):
            literals = {value: fresh_name(taken, name, value) for value in sorted(values, key=str)}
            yield from (f"#define {literal} {number}" for number, literal in enumerate(literals.values()))
        *measured, otherwise = (literals.get(axes.get(axis), _NONE) for axes in configurations)
        tests = (f"(vendor) == {entry.vendor_id:#x} && (size) == {entry.subgroup_size}" for entry in entries)
        branches = "".join(f"{test} ? {literal} : " for test, literal in zip(tests, measured, strict=True))
        yield f"#define {name}(vendor, size) ({branches}{otherwise})"


def _spelled(axes: Axes) -> str:
    return " ".join(f"{name}={value}" for name, value in axes.items())


def fresh_name(taken: set[str], *parts: object) -> str:
    """A macro's name. Texts that differ only in case or punctuation would otherwise share one."""
    name = plain = macro_name(*parts)
    number = 1
    while name in taken:
        number += 1
        name = f"{plain}_ALT{number}"
    taken.add(name)
    return name


def macro_name(*parts: object) -> str:
    return "_".join(re.findall("[A-Z0-9]+", " ".join(map(str, parts)).upper()))


def comment(text: str) -> str:
    """A line break, or a final backslash or its trigraph, in a user's text would otherwise reach the code."""
    return "// " + re.sub(r"[^ -~]|\\|\?(?=\?)", "_", text)
