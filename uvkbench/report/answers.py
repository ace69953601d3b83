"""The report's answers as columns of text. Each frame also has `question`, which says whose answer a row is."""

import pandas as pd

from uvkbench.report.wording import counted, figures, times

NUMERIC = ["median µs", "95% interval µs", "worst slowdown", "plain µs", "gain", "throughput"]

_TIES_SHOWN = 8


def best_rows(ranked: pd.DataFrame) -> pd.DataFrame:
    """Each device's winner, then those tied with it. A device where nothing passed gets a row that says so."""
    leaders = ranked[ranked["best"] | ranked["tied"]]
    unanswered = ranked[~ranked["contest"].isin(leaders["contest"])].drop_duplicates("contest")
    cases = pd.concat([leaders, unanswered.assign(configuration="nothing passed", flags="")])
    cases = cases.sort_values(["contest", "median_us"], kind="stable")
    place = cases.groupby("contest").cumcount()
    hidden = cases.groupby("contest")["contest"].transform("size") - 1 - _TIES_SHOWN
    cases = cases[place <= _TIES_SHOWN]
    more = ("and " + hidden.astype("str") + " more tied").where((place == _TIES_SHOWN) & (hidden > 0), "")
    notes = zip(cases["cache_note"].tolist(), cases["flags"].tolist(), more[cases.index].tolist(), strict=True)
    return pd.DataFrame(
        {
            **_placed(cases),
            "rank": cases["best"].map({True: "best", False: "tied"}).where(cases["median_us"].notna(), ""),
            "configuration": cases["configuration"],
            "median µs": figures(cases["median_us"]),
            "95% interval µs": (figures(cases["ci_low_us"]) + " – " + figures(cases["ci_high_us"])).replace(" – ", ""),
            "throughput": throughputs(cases),
            "share of peak": shares(cases),
            "notes": ["; ".join(filter(None, parts)) for parts in notes],
        }
    )


def throughputs(cases: pd.DataFrame) -> pd.Series:
    """The rate that matters most for each case, with its unit."""
    texts = pd.Series("", index=cases.index, dtype="str")
    compute_bound = ~cases["share_of"].isin(["", "memory"])
    for column, unit, wanted in (
        ("gops_per_s", " Gop/s", True),
        ("gbytes_per_s", " GB/s", ~compute_bound),
        ("step_ns", " ns/step", True),
    ):
        texts = texts.mask(cases[column].notna() & wanted, figures(cases[column]) + unit)
    return texts


def shares(cases: pd.DataFrame) -> list[str]:
    pairs = zip(cases["share"].tolist(), cases["share_of"].tolist(), strict=True)
    return [f"{_percent(share)} of {roof} peak" if roof else "" for share, roof in pairs]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def gain_rows(gains: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **_placed(gains),
            "with subgroup operations": gains["configuration"],
            "median µs": figures(gains["median_us"]),
            "best without": gains["plain_configuration"],
            "plain µs": figures(gains["plain_us"]),
            "gain": gains["gain"].map(times),
            "notes": gains["gain_is_clear"].map({True: "", False: "within noise"}),
        }
    )


def pick_rows(picks: pd.DataFrame) -> pd.DataFrame:
    found = picks["worst_slowdown"].notna()
    notes = zip(picks["targets"], picks["partly_pinned"], picks["left_out"], picks["noisy"], strict=True)
    return pd.DataFrame(
        {
            "question": picks["question"],
            "problem": picks["problem"],
            "portable pick": picks["configuration"].where(found, "none has a time on every device"),
            "worst slowdown": picks["worst_slowdown"].map(times).where(found, ""),
            "worst on": picks["worst_target"].where(picks["worst_slowdown"] > 1, ""),
            "notes": ["; ".join(pick_notes(*parts)) for parts in notes],
        }
    )


def pick_notes(targets: int, partly_pinned: bool, left_out: list[str], noisy: bool) -> list[str]:
    parts = [f"across {counted(targets, 'device')}"]
    if partly_pinned:
        parts.append("pin the subgroup size where the device allows it")
    if left_out:
        parts.append(f"nothing passed on {', '.join(left_out)}")
    if noisy:
        parts.append("the times are noisy, so raise --max-time or add a second run")
    return parts


def trouble_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Every row that is flagged or has no time."""
    cases = rows[rows["median_us"].isna() | (rows["flags"] != "")]
    return pd.DataFrame(
        {
            **_placed(cases),
            "configuration": cases["configuration"],
            "status": cases["status"],
            "flags": cases["flags"],
            "median µs": figures(cases["median_us"]),
            "reason": cases["reason"],
        }
    )


def _placed(cases: pd.DataFrame) -> dict[str, pd.Series]:
    return {"question": cases["question"], "problem": cases["problem"], "device": cases["target"]}
