"""Choose the problems that a report shows first. Times play no part, so two runs of one sweep show the same ones."""

import pandas as pd

from uvkbench.analysis.portable import has_a_say

_NAMES = ["question", "benchmark", "problem_label"]
_BEFORE_SIZE = ["gives_up_nothing", "gpus", "has_a_choice", "devices", "is_hot"]
_CRITERIA = [*_BEFORE_SIZE, "is_large", "is_f32", "n", "timed"]
# A problem is large if its buffers are at least this share of the largest one's. `n` alone ignores the rows.
_LARGE = 1 / 5


def by_interest(ranked: pd.DataFrame) -> pd.DataFrame:
    """A row for each problem, with the most representative first.

    That is one that gives up nothing, ran on the most GPUs, has several configurations and is large, in that order.
    Software drivers count only in the problems for which no GPU has a time.
    """
    return _most_telling_first(ranked, "question", ["benchmark"], ranked["median_us"].notna() & has_a_say(ranked))


def headlines(ranked: pd.DataFrame) -> pd.DataFrame:
    """For each benchmark and device, the most representative problem that the device ran, whatever others ran.

    The benchmarks that ran on a GPU come first. Within one, GPUs come before software drivers.
    """
    own = _most_telling_first(ranked, "contest", ["benchmark", "target_name"], ranked["median_us"].notna())
    own = own.drop_duplicates(["benchmark", "target_name"])
    benchmarks = own.groupby("benchmark")
    keys = pd.DataFrame(
        {
            "benchmark_has_no_gpu": benchmarks["gpus"].transform("max") == 0,
            "benchmark": benchmarks["question"].transform("min"),
            "is_no_gpu": own["gpus"] == 0,
        }
    )
    return own.loc[keys.sort_values(list(keys.columns), kind="stable").index]


def leading_problems(ranked: pd.DataFrame, own: pd.DataFrame) -> pd.DataFrame:
    """The problems to show first: those of `own`, which `headlines` gives, and the one that most GPUs ran.

    `is_aside` marks a problem that is there only for a software driver, in a benchmark that also ran on a GPU.
    """
    shared = by_interest(ranked).drop_duplicates("benchmark")
    problems = pd.concat([own, shared], ignore_index=True)
    benchmarks = problems.groupby("benchmark", sort=False)
    has_gpu = benchmarks["gpus"].transform("max") > 0
    problems = problems.assign(place=benchmarks.ngroup(), is_aside=has_gpu & (problems["gpus"] == 0))
    problems = problems.sort_values(["place", "is_aside"], kind="stable").drop_duplicates("question")
    return problems[[*_NAMES, "is_aside"]]


def _most_telling_first(ranked: pd.DataFrame, unit: str, peers: list[str], counted: pd.Series) -> pd.DataFrame:
    """A row for each value of the column `unit`, sorted by `_CRITERIA`, which only the `counted` cases affect.

    A row is large relative to those that agree with it in the columns `peers` and in every earlier criterion.
    """
    contests = ranked["contest"].where(counted)
    counts = pd.DataFrame({"gpus": contests.mask(ranked["software"]), "devices": contests, "timed": counted})
    counts = counts.assign(size=ranked["footprint_bytes"].astype("float64").where(counted))
    facts = counts.groupby(ranked[unit]).agg({"gpus": "nunique", "devices": "nunique", "timed": "sum", "size": "min"})
    rows = ranked[[*_NAMES, "contest", "target_name", "gives_up", "cache", "dtype", "n"]].drop_duplicates(unit)
    rows = rows.join(facts, on=unit)
    rows = rows.assign(
        gives_up_nothing=rows["gives_up"] == "",
        has_a_choice=rows["timed"] > rows["devices"],
        is_hot=rows["cache"] != "cold",
        is_f32=rows["dtype"] == "f32",
    )
    largest = rows.groupby([*peers, *_BEFORE_SIZE])["size"].transform("max")
    rows = rows.assign(is_large=~(rows["size"] < _LARGE * largest))
    return rows.sort_values(_CRITERIA, ascending=False, kind="stable")[[*_NAMES, "contest", "target_name", "gpus"]]
