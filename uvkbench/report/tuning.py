"""What `uvkbench tune` chose, as text for the terminal, as JSON and as a header for GLSL and C."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

from uvkbench.analysis.lookup import Lookup
from uvkbench.analysis.portable import Offer
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Change, Standing
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.policies.tune.choice import Choice, DeviceChoice, Tried
from uvkbench.engine.policies.tune.schedule import Stop
from uvkbench.engine.sweeps import Axes
from uvkbench.report.answers import NO_AXES
from uvkbench.report.choice_wording import own_ranking, pick_cost, why_shipped
from uvkbench.report.shipping import comment, fresh_name, macro_name, problem_title, telling_parts
from uvkbench.report.tables import Block, Heading, Table
from uvkbench.report.wording import capitalised, figure, times_as

_COLUMNS = ["", "configuration", "median µs", "95% interval µs", "notes"]
_TIES_SHOWN = 3
_PLACES: dict[str, str] = {Standing.BEST: "winner", Standing.TIED: "tied", Standing.ALONE: "only one"}
_STOPS: dict[str, str] = {
    Stop.SEARCH_ENDED: ", after which the search found nothing worth trying",
    Stop.SHARE_SPENT: ", until this problem's share of the budget for searching ran out",
    Stop.BUDGET_SPENT: ", until the budget ran out",
}


def summary(choices: Sequence[Choice]) -> list[Block]:
    return [block for choice in choices for block in _blocks(choice)]


def _blocks(choice: Choice) -> Iterator[Block]:
    yield Heading(2, problem_title(choice.benchmark, choice.problem))
    if gives_up := choice.problem.get("gives_up"):
        yield own_ranking(str(gives_up))
    for found in choice.devices:
        tried = f"tried {found.tried:,} of {found.configurations:,} configurations{_STOPS.get(found.stopped, '')}"
        is_cut_short = found.final_cut_short and found.stopped != Stop.BUDGET_SPENT
        final = " The budget cut short the final timing of the fastest ones." if is_cut_short else ""
        yield f"On {found.device}: {tried}.{final}"
        if found.winner:
            place = _PLACES.get(str(found.verdict), "too noisy to tell")
            rows = [_row(place, found.winner), *(_row(place, entry) for entry in found.ties[:_TIES_SHOWN])]
            if more := len(found.ties[_TIES_SHOWN:]):
                rows.append(["", f"and {more:,} more, in tune.json", "", "", ""])
            yield Table(_COLUMNS, [*rows, *([_row("default", found.default)] if found.default else [])], _COLUMNS[2:4])
            yield _gain(found)
        else:
            yield f"No winner: {found.why_no_winner}"
    if len(choice.weighed) > 1:
        yield _portable(choice)
    if any(found.winner for found in choice.devices):
        yield from _why_shipped(choice)


def _why_shipped(choice: Choice) -> list[str]:
    name = None if choice.configuration is None else describe_axes(choice.configuration)
    if choice.basis == Basis.MEASURED and len(choice.weighed) < len(choice.devices):
        return [f"A software driver's times do not count beside a GPU's, so GPUs get {name or NO_AXES}."]
    return list(filter(None, [why_shipped(choice.basis, name, choice.is_default)]))


def _portable(choice: Choice) -> str:
    is_exhaustive = all(found.tried == found.configurations for found in choice.devices)
    advice = "--header writes a choice for each device." if is_exhaustive else "`uvkbench run` may find a better one."
    if not (pick := choice.portable):
        return "No portable pick: no configuration was verified on every device."
    name, slowdown = _name(pick.configuration), times_as(pick.worst_slowdown)
    caveat = f" Nothing passed on {', '.join(pick.left_out)}." if pick.left_out else ""
    if pick.verdict == Offer.WRONG:
        return f"No portable pick: {name} is the best on some devices, but gave a wrong result on another.{caveat}"
    if pick.verdict != Offer.OFFERED:
        cost = f"takes {slowdown} as long as the best on {pick.worst_device}"
        return f"No portable pick: even the best compromise, {name}, {cost}. {advice}"
    is_noisy = any(found.verdict == Standing.TOO_NOISY for found in choice.weighed)
    cost = pick_cost(pick.worst_slowdown, pick.worst_device, is_noisy=is_noisy)
    return f"Portable pick: {name}. {capitalised(cost)}.{caveat}"


def _name(configuration: Axes) -> str:
    return describe_axes(configuration) or NO_AXES


def _row(place: str, entry: Tried) -> list[str]:
    if entry.median_us is None:
        return [place, _name(entry.configuration), "", "", "not verified" if entry.status == "ok" else entry.status]
    interval = f"{figure(entry.ci_low_us)} – {figure(entry.ci_high_us)}" if entry.ci_low_us and entry.ci_high_us else ""
    return [place, _name(entry.configuration), figure(entry.median_us), interval, " ".join(entry.flags)]


def _gain(found: DeviceChoice) -> str:
    if found.gain is None:
        return "The gain over the default is unknown, since the default has no verified time."
    if found.default == found.winner:
        return "The default already has the least time."
    if found.gain_low is None or found.gain_high is None:
        return "The gain over the default is unknown, since there was no time to measure the two against each other."
    low, high = f"{found.gain_low:,.3f}", f"{found.gain_high:,.3f}"
    if found.gain_verdict == Change.FASTER:
        return f"The fastest configuration is {times_as(found.gain)} as fast as the default (interval {low} to {high})."
    takes = f"takes between {low} and {high} times as long"
    if found.gain_verdict == Change.SAME:
        return f"The default is tied with the fastest configuration: it {takes}."
    return f"The times are too noisy to show a gain: the default {takes} as the fastest configuration."


def as_json(choices: Sequence[Choice], table: Sequence[Lookup], run_id: str) -> str:
    listed = [dataclasses.asdict(choice) for choice in choices]
    tables = [dataclasses.asdict(lookup) for lookup in table]
    return json.dumps({"run_id": run_id, "choices": listed, "tables": tables}, indent=1) + "\n"


def as_header(choices: Sequence[Choice], run_id: str) -> str:
    """A macro for each axis. No include guard is needed, since a macro may be defined again with the same value."""
    lines = [f"// Chosen by uvkbench tune, in run {run_id}."]
    taken: set[str] = set()
    for choice in choices:
        devices = ", ".join(found.device for found in choice.devices)
        lines += ["", comment(f"{problem_title(choice.benchmark, choice.problem)} on {devices}")]
        siblings = [other.problem for other in choices if other.benchmark == choice.benchmark]
        prefix = fresh_name(taken, "tuned", choice.benchmark, *telling_parts(choice.problem, siblings))
        lines += [comment(f"  {why}") for why in _why_shipped(choice)]
        if choice.configuration is None:
            lines.append("// Nothing was chosen.")
        for name, value in (choice.configuration or {}).items():
            if isinstance(value, str):
                lines.append(f"#define {macro_name(prefix, name, value)} 1")
            else:
                lines.append(f"#define {macro_name(prefix, name)} {int(value) if isinstance(value, bool) else value}")
    return "\n".join(lines) + "\n"
