"""The sentences under a problem's times: on its default, its portable pick, what GPUs get, and what variants gain."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.portable import Offer, has_a_say
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Standing
from uvkbench.report.answers import NO_AXES, default_standings, where_wrong
from uvkbench.report.choice_wording import own_ranking, pick_cost, why_shipped
from uvkbench.report.wording import capitalised, listed, times_as


class Remark(NamedTuple):
    """A sentence about a problem. The keys of `by_device` are the devices that `text` speaks of.

    If the page's filter hides some of those, it shows the values of the remaining devices in place of `text`.
    """

    text: str
    by_device: Mapping[str, str] = {}


def about(devices: Iterable[str], text: str) -> Remark:
    """A remark that is made only where all these devices are shown."""
    return Remark(text, dict.fromkeys(devices, ""))


class Pick(NamedTuple):
    """A problem's portable pick. `cost` is a clause, and is "" if no pick is offered."""

    configuration: str
    devices: int
    is_partly_pinned: bool
    cost: str
    remark: Remark


def remarks(analysis: Analysis, picks: Mapping[int, Pick], without: Basis | None = None) -> dict[int, list[Remark]]:
    """What to say under each problem's leaders: the default, the pick, what GPUs get, and what is ranked apart."""
    found = defaultdict(list)
    for case in default_standings(analysis.ranked).to_dict("records"):
        text = f"The default on {case['target_name']}, {case['configuration'] or NO_AXES}, {case['standing']}."
        found[case["question"]].append(about([case["target_name"]], text))
    for question, pick in picks.items():
        found[question].append(pick.remark)
    for question, sentence in shipping_sentences(analysis, without).items():
        found[question].append(Remark(sentence))
    for question, apart in _apart_remarks(analysis).items():
        found[question] += apart
    return found


def described_picks(analysis: Analysis) -> dict[int, Pick]:
    """The portable pick of each problem that was timed on several devices, by its `question`."""
    if analysis.picks.empty:
        return {}
    ranked = analysis.ranked
    weighed = ranked.loc[has_a_say(ranked), ["question", "target_name"]].drop_duplicates()
    picked = ranked.loc[ranked["is_pick"], ["question", "unpinned", "verdict"]]
    devices, wrong_on = _lists(weighed, "target_name"), where_wrong(ranked)
    standings, unpinned = _lists(picked, "verdict"), _lists(picked, "unpinned")
    found = {}
    for pick in analysis.picks.to_dict("records"):
        question, name = pick["question"], pick["configuration"] or NO_AXES
        is_noisy, cost = Standing.TOO_NOISY in standings[question], ""
        if pick["verdict"] == Offer.OFFERED:
            cost = pick_cost(pick["worst_slowdown"], pick["worst_target"], is_noisy=is_noisy)
            cost = "no other configuration has a time" if set(standings[question]) == {Standing.ALONE} else cost
            text = f"Portable pick (one configuration for {pick['targets']:,} devices): {name}. {capitalised(cost)}."
            text += " Pin the subgroup size where the device allows it." * pick["partly_pinned"]
        else:
            text = _no_pick(pick)
        if pick["left_out"]:
            text += f" Nothing passed on {listed(pick['left_out'])}."
        if unpinned[question] and (names := wrong_on.get((question, unpinned[question][0]))):
            text += f" Use it on no other device or subgroup size: it gave a wrong result on {listed(names)}."
        found[question] = Pick(name, pick["targets"], pick["partly_pinned"], cost, about(devices[question], text))
    return found


def _lists(cases: pd.DataFrame, column: str) -> dict[int, list[Any]]:
    """The column's values, by question."""
    found = defaultdict(list)
    for question, value in zip(cases["question"].tolist(), cases[column].tolist(), strict=True):
        found[question].append(value)
    return found


def _no_pick(pick: Mapping[Hashable, Any]) -> str:
    if pick["verdict"] == Offer.UNPROVEN:
        return "No portable pick: on some device, no configuration was shown to be right."
    if pick["verdict"] == Offer.WRONG:
        name = pick["configuration"] or NO_AXES
        return f"No portable pick: {name} suits the other devices best, but gave a wrong result on one."
    why = "no configuration passed on every device"
    if pick["verdict"] == Offer.TOO_FAR:
        slowdown = times_as(pick["worst_slowdown"])
        why = f"each configuration that ran everywhere takes at least {slowdown} as long as the best on some device"
    untried = [f"{configuration} on {listed(devices)}" for configuration, devices in pick["to_measure"].items()]
    advice = f"Measure {'; '.join(untried[:3])}." if untried else "`--header` gives a choice for each device."
    return f"No portable pick: {why}. {advice}"


def shipping_sentences(analysis: Analysis, without: Basis | None = None) -> dict[int, str]:
    """`why_shipped`, for each problem that had a choice to make."""
    sentences = {
        question: why_shipped(one.basis, None if one.source_row is None else one.configuration, one.is_default)
        for question, one in analysis.shipped.items()
        if one.basis != without
    }
    if not any(sentences.values()):
        return {}
    problems = analysis.ranked.groupby("question")
    had_a_choice = (problems["median_us"].count() > 0) & (problems["configuration"].nunique() > 1)
    return {question: sentence for question, sentence in sentences.items() if sentence and had_a_choice[question]}


def _apart_remarks(analysis: Analysis) -> dict[int, list[Remark]]:
    """For each problem that has configurations which give something up: which they are, and what they give up."""
    variants: dict[tuple[int, str, bool], list[str]] = defaultdict(list)
    for question, gives_up, variant, is_own in analysis.apart.to_numpy().tolist():
        variants[question, gives_up, is_own] += filter(None, [variant])
    found = defaultdict(list)
    for (question, gives_up, is_own), names in variants.items():
        which = f"Configurations of {listed(names)}" if names else "Some configurations"
        elsewhere = f"{which} give up {gives_up}, so they are ranked apart, as a problem of their own."
        found[question].append(Remark(own_ranking(gives_up) if is_own else elsewhere))
    outcomes: dict[int, dict[str, float | None]] = defaultdict(dict)
    for question, device, gain, is_clear in analysis.costs.to_numpy().tolist():
        outcomes[question][device] = gain if is_clear else None
    for question, devices in outcomes.items():
        subject = "Compared with the best configuration that gives up nothing, the best of these"
        found[question].append(_gain_remark(subject, devices))
    return found


def gain_remarks(gains: pd.DataFrame) -> dict[int, list[Remark]]:
    """For each problem, what each variant gains by its subgroup operations over a similar one that has none."""
    outcomes: dict[tuple[int, str, str], dict[str, float | None]] = defaultdict(dict)
    columns = ["question", "variant", "plain_variant", "target_name", "gain", "gain_is_clear"]
    for question, ours, plain, device, gain, is_clear in zip(*(gains[name].tolist() for name in columns), strict=True):
        outcomes[question, ours, plain][device] = gain if is_clear else None
    found = defaultdict(list)
    for (question, ours, plain), devices in outcomes.items():
        rival, user = (
            (f"variant {plain}", f"variant {ours}") if ours != plain else ("a similar case", "the one that does")
        )
        subject = f"Compared with {rival}, which uses no subgroup operations, {user}"
        found[question].append(_gain_remark(subject, devices))
    return found


def _gain_remark(subject: str, gains: Mapping[str, float | None]) -> Remark:
    """A sentence that starts with `subject`. A device's gain is None if the times do not show one."""
    clear = {
        device: f"is {times_as(gain)} as fast" if gain > 1 else f"takes {times_as(1 / gain)} as long"
        for device, gain in gains.items()
        if gain
    }
    unclear = "shows no clear difference"
    clauses = [f"{clause} on {device}" for device, clause in clear.items()]
    if len(clear) < len(gains):
        clauses.append(f"{unclear} elsewhere" if clear else unclear)
    alone = {device: f"{subject} {clear.get(device, unclear)} on {device}." for device in gains}
    return Remark(f"{subject} {listed(clauses, len(clauses))}.", alone)
