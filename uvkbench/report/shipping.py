"""The table of configurations by vendor and subgroup size, as JSON and as a header for both C and GLSL."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence

from uvkbench.analysis.lookup import Axes, Lookup
from uvkbench.analysis.shipped import Basis
from uvkbench.model.giving_up import apart_text
from uvkbench.report.choice_wording import why_shipped
from uvkbench.results.schema import Cell

_NONE = "UVK_NONE"
_TRUTHS = {"False": "0", "True": "1"}

_OPENING = f"""\
// Configurations by vendor and subgroup size, chosen by uvkbench. This compiles as C and as GLSL.
// Give each macro VkPhysicalDeviceProperties::vendorID and the subgroup size that the pipeline will have.
// {_NONE} means that the configuration does not have the axis, or that there is no configuration.
#define {_NONE} (-1)"""


def table_json(table: Sequence[Lookup]) -> str:
    return json.dumps({"tables": [dataclasses.asdict(lookup) for lookup in table]}, indent=1) + "\n"


def table_header(table: Sequence[Lookup]) -> str:
    """The header holds only macros. They are constant expressions in both languages, and need no include guard."""
    lines = [_OPENING]
    taken = {_NONE}
    # The axes that all of a benchmark's problems share. Comparing each problem with every other would be quadratic.
    shared: dict[str, Axes] = {}
    for lookup in table:
        problem = lookup.problem | lookup.conditions
        shared[lookup.benchmark] = dict(problem.items() & shared.get(lookup.benchmark, problem).items())
    for lookup in table:
        problem = lookup.problem | lookup.conditions
        prefix = fresh_name(taken, "uvk", lookup.benchmark, *telling_parts(problem, [shared[lookup.benchmark]]))
        lines += ["", comment(problem_title(lookup.benchmark, problem)), *_macros(lookup, prefix, taken)]
    return "\n".join(lines) + "\n"


def _macros(lookup: Lookup, prefix: str, taken: set[str]) -> Iterator[str]:
    for entry in lookup.entries:
        evidence = "; ".join(f"{found.verdict} on {found.device}" for found in entry.devices)
        unknown = " (left out: the vendor's ID is not known)" if entry.vendor_id is None else ""
        chosen = f"{_spelled(entry.configuration)}: {evidence}" if entry.devices else "nothing passed"
        unsure = " (the times do not show what to choose)" * (entry.basis == Basis.UNSURE)
        yield comment(f"  {entry.vendor}, {entry.subgroup_size}: {chosen}{unsure}{unknown}")
    yield comment(f"  any other: {'no portable pick' if lookup.fallback is None else _spelled(lookup.fallback)}")
    name = None if lookup.fallback is None else _spelled(lookup.fallback)
    if why := why_shipped(lookup.fallback_basis, name, lookup.fallback_is_default):
        yield comment(f"  {why}")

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


def _spelled(axes: Mapping[str, Cell]) -> str:
    return " ".join(f"{name}={value}" for name, value in axes.items())


def problem_title(benchmark: str, problem: Mapping[str, Cell]) -> str:
    axes = {name: value for name, value in problem.items() if name != "gives_up"}
    return f"{benchmark} {_spelled(axes)}".strip() + apart_text(str(problem.get("gives_up", "")))


def telling_parts(problem: Mapping[str, Cell], siblings: Sequence[Mapping[str, Cell]]) -> Iterator[Cell]:
    """For a macro's name: the axes and values that tell a problem from the benchmark's others, and what it gives up."""
    for item in problem.items():
        if item[0] == "gives_up" or any(item not in other.items() for other in siblings):
            yield from item


def fresh_name(taken: set[str], *parts: object) -> str:
    """A macro name that is not yet `taken`. Texts that differ only in case or punctuation would otherwise clash."""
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
