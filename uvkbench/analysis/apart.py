"""Configurations that give something up, such as accuracy, are ranked apart. This finds them and what they gain."""

import pandas as pd

from uvkbench.analysis.verdict import RANGE, ratio_range

_PROBLEM = ["benchmark", "conditions", "plain_problem"]


def set_apart(ranked: pd.DataFrame) -> pd.DataFrame:
    """Each variant that gives something up, listed under its own question and under the one that gives up nothing.

    Columns: question, gives_up, variant, and is_own, which is true under the question that ranks the variant.
    """
    apart = ranked.loc[ranked["gives_up"] != "", [*_PROBLEM, "gives_up", "variant"]].drop_duplicates()
    questions = ranked.drop_duplicates("question")[["question", *_PROBLEM, "gives_up"]]
    pairs = questions.merge(apart, on=_PROBLEM, suffixes=("_there", ""))
    pairs = pairs.assign(is_own=pairs["gives_up_there"] == pairs["gives_up"])
    return pairs.loc[pairs["is_own"] | (pairs["gives_up_there"] == ""), ["question", "gives_up", "variant", "is_own"]]


def against_giving_up_nothing(ranked: pd.DataFrame) -> pd.DataFrame:
    """On each device, compare the best case that gives something up with the best of its problem that does not.

    Columns: question, target_name, gain (above 1: giving it up is faster) and gain_is_clear.
    """
    key = [*_PROBLEM, "target_name"]
    best = ranked.loc[ranked["best"] & (ranked["median_us"] > 0), ["question", "gives_up", *key, *RANGE]]
    pairs = best[best["gives_up"] != ""].merge(best[best["gives_up"] == ""], on=key, suffixes=("", "_whole"))
    whole = pairs[[f"{name}_whole" for name in RANGE]].set_axis(RANGE, axis=1)
    low, high = ratio_range(whole, pairs)
    gain = whole["median_us"] / pairs["median_us"]
    return pairs[["question", "target_name"]].assign(gain=gain, gain_is_clear=(low > 1) | (high < 1))
