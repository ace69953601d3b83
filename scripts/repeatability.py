"""Measure how far runs on this machine's GPU can be trusted, and print the figures of docs/performance.md.

The sweep below runs five times. The first run has `--clocks as-is`, which lets the card's clock fall. The others hold
the clock: two are identical, one has 5% more work, and one is on the direct back end.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import uvkbench
from uvkbench import Kernel, powers_of_two, random_array, sweep
from uvkbench.kernels import argmax, compact, copy, reduce, scan

KERNELS: dict[str, Callable[..., Kernel]] = {
    family.__name__.rpartition(".")[2]: family.kernel for family in (argmax, reduce, scan, compact, copy)
}
AXES = ["family", "n", "variant", "local_size"]
LONG_US = 20


def cases(family: str, variants: list[str], powers: list[int], smallest: int = 6) -> dict[str, Any]:
    sizes = [2**power for power in powers]
    return {"family": [family], "n": sizes, "variant": variants, "local_size": powers_of_two(smallest, 10)}


@sweep(
    full=[
        cases("argmax", ["subgroup", "shared"], [14, 16, 18], smallest=4),
        cases("argmax", ["grid"], [12, 20, 24, 26], smallest=4),
        cases("reduce", ["subgroup"], [18]),
        cases("reduce", ["grid"], [24, 26]),
        cases("scan", ["subgroup", "lookback"], [22, 24]),
        cases("compact", ["ballot", "lookback_ballot"], [22, 24]),
        cases("copy", ["shader"], [24, 26]),
    ],
)
def test_repeatability(
    gpu_benchmark: Callable[[Kernel], None], family: str, n: int, variant: str, local_size: int
) -> None:
    elements = round(n * float(os.environ.get("WORK", 1)))
    gpu_benchmark(KERNELS[family](random_array(elements), variant=variant, local_size=local_size))


def uvkbench_command(*arguments: object, work: float = 1) -> None:
    command = [sys.executable, "-m", "uvkbench", *map(str, arguments)]
    subprocess.run(command, env={**os.environ, "WORK": str(work)}, stdout=subprocess.DEVNULL, check=False)


def measure(folder: Path, *options: str, work: float = 1) -> pd.DataFrame:
    uvkbench_command("run", __file__, "--preset", "full", "--out", folder, *options, work=work)
    return uvkbench.load(folder).set_index(AXES)


def verdicts(old: Path, new: Path) -> pd.DataFrame:
    uvkbench_command("compare", old, new, "--csv", new / "compare.csv")
    return pd.read_csv(new / "compare.csv")


def share(found: "pd.Series[bool]") -> str:
    return f"{found.sum()} of {len(found)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the five runs")
    out = parser.parse_args().out
    as_is = measure(out / "as-is", "--clocks", "as-is")
    held = measure(out / "first")
    first, second = held["median_us"], measure(out / "second")["median_us"]
    measure(out / "more", work=1.05)
    direct = measure(out / "direct", "--backend", "vulkan")["median_us"]

    long = first > LONG_US
    change = (second / first - 1).abs()[long]
    print(f"Two runs within 2%, of cases over {LONG_US} us: {share(change <= 0.02)}; at worst {change.max():.1%}")
    # The other cases ran on the direct back end both times.
    direct = direct[held["backend"] == "kompute"]
    gap = (first[direct.index] - direct).abs()
    print(f"Back ends within 3% + 5 us: {share(gap <= 0.03 * direct + 5)}; median gap {gap.median():.1f} us")
    same, more = verdicts(out / "first", out / "second"), verdicts(out / "first", out / "more")
    print(f"The same code called faster or slower: {share(same['verdict'].isin(['faster', 'slower']))}")
    more = more[more["old_us"] > LONG_US]
    caught = more["verdict"] == "slower"
    print(f"5% more work called slower, over {LONG_US} us: {share(caught)}")
    for family, found in caught.groupby(more["case"].str.extract(r"family=(\w+)")[0]):
        print(f"  {family}: {share(found)}")
    for miss in more[~caught].to_dict("records"):
        print(f"  missed {miss['case']}: {miss['old_us']:.1f} us, {miss['ratio'] - 1:+.1%}")
    slowdown, canary = (as_is["median_us"] / first)[long], as_is["canary_us"]
    print(f"As-is over held: {slowdown.iloc[0]:.2f} in the first case, {slowdown.iloc[-1]:.2f} in the last")
    print(f"As-is over held, at worst: {slowdown.max():.2f}")
    print(f"Canary at as-is clocks: {canary.iloc[0]:.0f} us in the first case, {canary.iloc[-1]:.0f} us in the last")


if __name__ == "__main__":
    main()
