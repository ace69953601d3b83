"""Each problem's answers in words, for the terminal and the page alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from uvkbench.analysis.overview import Analysis
from uvkbench.analysis.portable import Offer
from uvkbench.analysis.shipped import Basis
from uvkbench.analysis.verdict import Standing, has_interval
from uvkbench.model.status import Status
from uvkbench.report.wording import figure, listed, times

NOTHING_PASSED = "nothing passed"
NO_AXES = "the only configuration"

_FEW_CASES = 8


def leaders(ranked: pd.DataFrame, most_ties: int | None) -> pd.DataFrame:
    """For each device, the case with the least time and then those tied with it, with their figures as text.

    A problem of few cases lists them all, unless `most_ties` is 0. `place` counts from 0 on each device, `others` is
    how many cannot be told from the first, and `unlisted` how many ties were left out, on a device's last line.
    """
    contest, timed = ranked["contest"], ranked["median_us"].notna()
    few = timed & (timed.groupby(ranked["question"]).transform("sum") <= _FEW_CASES) & (most_ties != 0)
    follows = ranked["contends"] if most_ties is None else ranked["verdict"] == Standing.TIED
    keys = pd.DataFrame({"device": pd.factorize(contest)[0], "behind": ~ranked["best"], "time": ranked["median_us"]})
    keys = keys.sort_values(list(keys.columns))
    keys = keys[~keys["device"].duplicated() | (follows | few)[keys.index]]
    place = keys.groupby("device").cumcount()
    unlisted = pd.Series(0, index=place.index)
    if most_ties is not None:
        cut = ~few[place.index]
        unlisted = (place.groupby(keys["device"]).transform("max") - place).where(cut & (place == most_ties), 0)
        place = place[~cut | (place <= most_ties)]
    cases = ranked.loc[place.index]
    timed = timed[place.index]
    slower = cases["verdict"] == Standing.SLOWER
    interval = _figures(cases["ci_low_us"]) + " – " + _figures(cases["ci_high_us"])
    details = zip(_throughputs(cases).tolist(), _shares(cases), cases["cache_note"].tolist(), strict=True)
    return cases[["question", "contest", "software", "target_name", "gives_up"]].assign(
        place=place,
        others=cases["contest"].map((ranked["contends"] & ~ranked["best"]).groupby(contest).sum()),
        unlisted=unlisted,
        verdict=cases["verdict"].where(timed, NOTHING_PASSED).mask(slower, _figures(cases["slowdown"]) + "× slower"),
        configuration=cases["configuration"].replace("", NO_AXES).where(timed, ""),
        median=_figures(cases["median_us"]),
        interval=interval.where(has_interval(cases), ""),
        details=[", ".join(filter(None, parts)) for parts in details],
        flags=cases["flags"].where(timed, ""),
    )


def _throughputs(cases: pd.DataFrame) -> pd.Series:
    """The rate that matters most for each case, with its unit."""
    texts = pd.Series("", index=cases.index, dtype="str")
    compute_bound = ~cases["share_of"].isin(["", "memory"])
    for column, unit, wanted in (
        ("gops_per_s", " Gop/s", True),
        ("gbytes_per_s", " GB/s", ~compute_bound),
        ("step_ns", " ns/step", True),
    ):
        texts = texts.mask(cases[column].notna() & wanted, _figures(cases[column]) + unit)
    return texts


def _shares(cases: pd.DataFrame) -> list[str]:
    pairs = zip(cases["share"].tolist(), cases["share_of"].tolist(), strict=True)
    return [f"{_percent(share)} of {roof} peak" if roof else "" for share, roof in pairs]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def pick_sentences(analysis: Analysis) -> dict[int, str]:
    """For each problem that was timed on several devices."""
    ranked = analysis.ranked
    standings, software = defaultdict(set), Counter[int]()
    for question, verdict, on_cpu in (
        ranked.loc[ranked["is_pick"], ["question", "verdict", "software"]].to_numpy().tolist()
    ):
        standings[question].add(verdict)
        software[question] += on_cpu
    picks = analysis.picks.to_dict("records")
    sentences = {
        pick["question"]: _pick(pick, standings[pick["question"]], software[pick["question"]]) for pick in picks
    }
    picked = ranked.loc[ranked["is_pick"], ["question", "unpinned"]].drop_duplicates()
    for question, cases in ranked[ranked["status"] == Status.WRONG].merge(picked).groupby("question"):
        devices = listed(list(dict.fromkeys(cases["target_name"])))
        sentences[question] += f" Use it on no other device or subgroup size: it gave a wrong result on {devices}."
    return sentences


def _pick(pick: Mapping[Hashable, Any], standings: set[str], software: int) -> str:
    left_out = f" Nothing passed on {listed(pick['left_out'])}." if pick["left_out"] else ""
    worst = f"{times(pick['worst_slowdown'])} the least time"
    if pick["verdict"] == Offer.OFFERED:
        cost = f"at worst {worst}, on {pick['worst_target']}" if pick["worst_slowdown"] > 1 else "slower on none"
        if Standing.TOO_NOISY in standings:
            cost = f"at worst {times(pick['worst_slowdown'])}, but too noisy to be sure"
        elif standings == {Standing.ALONE}:
            cost = "as nothing else has a time"
        pin = " Pin the size where the device allows it." if pick["partly_pinned"] else ""
        devices = f"{pick['targets']} devices" + (f" ({software} software)" if 0 < software < pick["targets"] else "")
        return f"Portable pick for {devices}: {pick['configuration'] or NO_AXES}, {cost}.{pin}{left_out}"
    if pick["verdict"] == Offer.UNPROVEN:
        return "No portable pick: on some device nothing was shown to be right." + left_out
    if pick["verdict"] == Offer.WRONG:
        return (
            f"No portable pick: the best elsewhere, {pick['configuration'] or NO_AXES}, gave a wrong result.{left_out}"
        )
    why = "no configuration passed on every device"
    if pick["verdict"] == Offer.TOO_FAR:
        why = f"whatever the devices share takes {worst} or more on one of them"
    untried = [f"{configuration} on {listed(devices)}" for configuration, devices in pick["to_measure"].items()]
    advice = f"Measure {'; '.join(untried[:3])}." if untried else "Ship one for each device: see `report --header`."
    return f"No portable pick: {why}. {advice}{left_out}"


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
    what = "the sweep's default" if is_default else "the first that passed in the sweep, as its default did not"
    return f"{cause}, so GPUs get {what}: {name}."


def shipping_sentences(analysis: Analysis, without: Basis | None = None) -> dict[int, str]:
    """`why_shipped`, for each problem that had a choice to make."""
    timed = analysis.ranked[analysis.ranked["median_us"].notna()]
    with_a_choice = set(timed["question"]) & _with_several_configurations(analysis.ranked)
    sentences = {
        question: why_shipped(one.basis, None if one.source_row is None else one.configuration, one.is_default)
        for question, one in analysis.shipped.items()
        if question in with_a_choice and one.basis != without
    }
    return {question: sentence for question, sentence in sentences.items() if sentence}


def _with_several_configurations(ranked: pd.DataFrame) -> set[int]:
    questions = ranked.drop_duplicates(["question", "configuration"])["question"]
    return set(questions[questions.duplicated()])


def default_standings(ranked: pd.DataFrame) -> pd.DataFrame:
    """The cases that `measure` runs when given no axes, with `standing`: how each did, in a few words."""
    cases = ranked[ranked["is_family_default"].eq(1).fillna(False).astype(bool)].drop_duplicates("contest")
    slower = cases["verdict"] == Standing.SLOWER
    verdict = cases["verdict"].mask(slower, _figures(cases["slowdown"]) + "× slower")
    standing = (verdict + ", " + _figures(cases["median_us"]) + " µs").where(
        cases["median_us"].notna(), cases["status"]
    )
    return cases[["question", "contest", "target_name", "configuration", "best"]].assign(standing=standing)


def remarks(analysis: Analysis, without: Basis | None = None) -> dict[int, list[str]]:
    """What to say under each problem's leaders: the default, the pick, what GPUs get, and what is ranked apart."""
    sentences = defaultdict(list)
    for case in default_standings(analysis.ranked).to_dict("records"):
        sentences[case["question"]].append(
            f"The default on {case['target_name']}: {case['standing']}, {case['configuration'] or NO_AXES}."
        )
    for source in (pick_sentences(analysis), shipping_sentences(analysis, without)):
        for question, sentence in source.items():
            sentences[question].append(sentence)
    for question, apart in _apart_sentences(analysis).items():
        sentences[question] += apart
    return sentences


def _apart_sentences(analysis: Analysis) -> dict[int, list[str]]:
    """For each problem that has configurations which give something up: which they are, and what they give up."""
    variants: dict[tuple[int, str, bool], list[str]] = defaultdict(list)
    for question, gives_up, variant, is_own in analysis.apart.to_numpy().tolist():
        variants[question, gives_up, is_own] += filter(None, [variant])
    sentences = defaultdict(list)
    for (question, gives_up, is_own), names in variants.items():
        which = f"configurations of {listed(names)}" if names else "some configurations"
        elsewhere = f"Ranked apart, because they give up {gives_up}: {which}."
        sentences[question].append(own_ranking(gives_up) if is_own else elsewhere)
    outcomes: dict[int, dict[str, float | None]] = defaultdict(dict)
    for question, device, gain, is_clear in analysis.costs.to_numpy().tolist():
        outcomes[question][device] = gain if is_clear else None
    for question, devices in outcomes.items():
        sentences[question].append(f"Their best against the best that gives up nothing: {_gains_text(devices)}.")
    return sentences


def own_ranking(gives_up: str) -> str:
    return f"These configurations give up {gives_up}, so they are ranked apart from those that do not."


def gain_sentences(gains: pd.DataFrame) -> dict[int, list[str]]:
    """For each problem, a sentence about each variant that uses subgroup operations and has a like that does not."""
    outcomes: dict[tuple[int, str, str], dict[str, float | None]] = defaultdict(dict)
    columns = ["question", "variant", "plain_variant", "target_name", "gain", "gain_is_clear"]
    for question, ours, plain, device, gain, is_clear in zip(*(gains[name].tolist() for name in columns), strict=True):
        outcomes[question, ours, plain][device] = gain if is_clear else None
    sentences = defaultdict(list)
    for (question, ours, plain), devices in outcomes.items():
        pair = f" ({ours} against {plain})" if ours != plain else ""
        sentences[question].append(f"Subgroup operations{pair}: {_gains_text(devices)}.")
    return sentences


def _gains_text(devices: Mapping[str, float | None]) -> str:
    """A device's gain is None if it is not clear."""
    clear = [
        f"{times(gain)} faster on {device}" if gain > 1 else f"{times(1 / gain)} slower on {device}"
        for device, gain in devices.items()
        if gain
    ]
    unclear = ["no clear difference" + (" elsewhere" if clear else "")] if len(clear) < len(devices) else []
    return "; ".join(clear + unclear)


def variant_notes(rows: pd.DataFrame) -> dict[str, dict[str, str]]:
    """By benchmark and variant, the first note that any row has."""
    noted = rows.loc[rows["variant_note"] != "", ["benchmark", "variant", "variant_note"]]
    notes: dict[str, dict[str, str]] = defaultdict(dict)
    for benchmark, variant, note in noted.drop_duplicates(["benchmark", "variant"]).to_numpy().tolist():
        notes[benchmark][variant] = note
    return notes


def _figures(column: pd.Series) -> pd.Series:
    return pd.Series([figure(value) for value in column.tolist()], index=column.index, dtype="str")
