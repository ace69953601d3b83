"""What is said about a problem beside its times: the default, the portable pick, what GPUs get, and the gains."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.portable import Offer, has_a_say
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Standing
from uvkbench.model.status import Status
from uvkbench.report.answers import NO_AXES, default_standings
from uvkbench.report.wording import listed, times, times_as


class Remark(NamedTuple):
    """`by_device` has the devices that `text` speaks of, each with what to say instead when some are filtered out."""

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
        text = f"The default on {case['target_name']}: {case['standing']}, {case['configuration'] or NO_AXES}."
        found[case["question"]].append(about([case["target_name"]], text))
    for question, pick in picks.items():
        found[question].append(pick.remark)
    for question, sentence in shipping_sentences(analysis, without).items():
        found[question].append(Remark(sentence))
    for question, apart in _apart_remarks(analysis).items():
        found[question] += apart
    return found


def described_picks(analysis: Analysis) -> dict[int, Pick]:
    """For each problem that was timed on several devices."""
    if analysis.picks.empty:
        return {}
    ranked = analysis.ranked
    weighed = ranked.loc[has_a_say(ranked), ["question", "target_name"]].drop_duplicates()
    picked = ranked.loc[ranked["is_pick"], ["question", "unpinned", "verdict"]]
    wrong = ranked.loc[ranked["status"] == Status.WRONG, ["question", "unpinned", "target_name"]]
    devices, wrong_on = _lists(weighed, "target_name"), _lists(wrong.merge(picked), "target_name")
    standings = _lists(picked, "verdict")
    found = {}
    for pick in analysis.picks.to_dict("records"):
        question, name = pick["question"], pick["configuration"] or NO_AXES
        is_noisy, cost = Standing.TOO_NOISY in standings[question], ""
        if pick["verdict"] == Offer.OFFERED:
            cost = pick_cost(pick["worst_slowdown"], pick["worst_target"], is_noisy=is_noisy)
            cost = "nothing else has a time" if set(standings[question]) == {Standing.ALONE} else cost
            text = f"Portable pick for {pick['targets']:,} devices: {name}. {capitalised(cost)}."
            text += " Pin the size where the device allows it." * pick["partly_pinned"]
        else:
            text = _no_pick(pick)
        if pick["left_out"]:
            text += f" Nothing passed on {listed(pick['left_out'])}."
        if names := list(dict.fromkeys(wrong_on[question])):
            text += f" Use it on no other device or subgroup size: it gave a wrong result on {listed(names)}."
        found[question] = Pick(name, pick["targets"], pick["partly_pinned"], cost, about(devices[question], text))
    return found


def pick_cost(slowdown: float, worst_device: str, *, is_noisy: bool) -> str:
    """A clause that says what a portable pick loses beside each device's own choice."""
    worst = f"on its worst device, {worst_device}, it takes {times_as(slowdown)}"
    if is_noisy:
        least = "it has the least time on every device" if slowdown <= 1 else f"{worst} the least time there"
        return f"{least}, but the times are too noisy to be sure"
    if slowdown <= 1:
        return "nothing is faster on any of them"
    return "it is within 1% of the best on every device" if slowdown < 1.01 else f"{worst} as long as the best there"


def capitalised(clause: str) -> str:
    return clause[:1].upper() + clause[1:]


def _lists(cases: pd.DataFrame, column: str) -> dict[int, list[Any]]:
    """The column's values, by question."""
    found = defaultdict(list)
    for question, value in zip(cases["question"].tolist(), cases[column].tolist(), strict=True):
        found[question].append(value)
    return found


def _no_pick(pick: Mapping[Hashable, Any]) -> str:
    if pick["verdict"] == Offer.UNPROVEN:
        return "No portable pick: on some device nothing was shown to be right."
    if pick["verdict"] == Offer.WRONG:
        return f"No portable pick: the best elsewhere, {pick['configuration'] or NO_AXES}, gave a wrong result."
    why = "no configuration passed on every device"
    if pick["verdict"] == Offer.TOO_FAR:
        slowdown = times_as(pick["worst_slowdown"])
        why = f"whatever the devices share takes at least {slowdown} the least time on one of them"
    untried = [f"{configuration} on {listed(devices)}" for configuration, devices in pick["to_measure"].items()]
    advice = f"Measure {'; '.join(untried[:3])}." if untried else "Ship one for each device: see `report --header`."
    return f"No portable pick: {why}. {advice}"


def why_shipped(basis: Basis, configuration: str | None, is_default: bool) -> str:
    """What GPUs get and why, where that is not simply the fastest or the portable pick. Otherwise ""."""
    name = configuration or NO_AXES
    if basis == Basis.NEXT_BEST:
        return f"The fastest failed on some device or at some subgroup size, so GPUs in general get the next: {name}."
    if basis not in (Basis.NO_GPU, Basis.UNSURE):
        return ""
    if configuration is None:
        return "GPUs in general get no configuration: each one failed on some device, or was not shown to be right."
    cause = "No real GPU was measured" if basis == Basis.NO_GPU else "No pick was shown to be good"
    return f"{cause}, so GPUs get {stand_in(is_default)}: {name}."


def stand_in(is_default: bool) -> str:
    """What GPUs get when no times can choose for them."""
    return "the sweep's default" if is_default else "the first that passed in the sweep, as its default did not"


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
        which = f"configurations of {listed(names)}" if names else "some configurations"
        elsewhere = f"Ranked apart, because they give up {gives_up}: {which}."
        found[question].append(Remark(own_ranking(gives_up) if is_own else elsewhere))
    outcomes: dict[int, dict[str, float | None]] = defaultdict(dict)
    for question, device, gain, is_clear in analysis.costs.to_numpy().tolist():
        outcomes[question][device] = gain if is_clear else None
    for question, devices in outcomes.items():
        found[question].append(_gain_remark("Their best against the best that gives up nothing", devices))
    return found


def own_ranking(gives_up: str) -> str:
    return f"These configurations give up {gives_up}, so they are ranked apart from those that do not."


def gain_remarks(gains: pd.DataFrame) -> dict[int, list[Remark]]:
    """For each problem, what each variant gains by its subgroup operations over a similar one that has none."""
    outcomes: dict[tuple[int, str, str], dict[str, float | None]] = defaultdict(dict)
    columns = ["question", "variant", "plain_variant", "target_name", "gain", "gain_is_clear"]
    for question, ours, plain, device, gain, is_clear in zip(*(gains[name].tolist() for name in columns), strict=True):
        outcomes[question, ours, plain][device] = gain if is_clear else None
    found = defaultdict(list)
    for (question, ours, plain), devices in outcomes.items():
        pair = f" ({ours} against {plain})" if ours != plain else ""
        found[question].append(_gain_remark(f"Subgroup operations{pair}", devices))
    return found


def _gain_remark(subject: str, gains: Mapping[str, float | None]) -> Remark:
    """A device's gain is None if it is not clear."""
    clear = {
        device: f"{times(gain)} faster on {device}" if gain > 1 else f"{times(1 / gain)} slower on {device}"
        for device, gain in gains.items()
        if gain
    }
    unclear = ["no clear difference" + (" elsewhere" if clear else "")] if len(clear) < len(gains) else []
    alone = {device: f"{subject}: {clear.get(device, f'no clear difference on {device}')}." for device in gains}
    return Remark(f"{subject}: {'; '.join([*clear.values(), *unclear])}.", alone)
