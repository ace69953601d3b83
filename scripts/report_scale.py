"""Measure `uvkbench report --html` on made-up results: python scripts/report_scale.py 10000 100000"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from uvkbench.results.schema import SCHEMA_VERSION, header

AXES: dict[str, list[str] | list[int]] = {
    "device": [f"GPU {letter}" for letter in "ABCDE"],
    "n": [2**power for power in range(10, 30, 2)],
    "variant": ["subgroup", "shared"],
    "local_size": [32, 64, 128, 256, 512],
}


def made_up_results(count: int) -> pd.DataFrame:
    """As many benchmarks as it takes to reach `count` rows, each swept over `AXES`."""
    benchmarks = [f"kernel{number}" for number in range(count // math.prod(map(len, AXES.values())) + 1)]
    rows = pd.MultiIndex.from_product([benchmarks, *AXES.values()], names=["benchmark", *AXES]).to_frame(index=False)
    rows = rows.head(count)
    random = np.random.default_rng(0)
    median = (3 + rows["n"] / 1e6) * random.uniform(1, 2, count)
    rows = rows.assign(
        run_id="made-up",
        dtype="f32",
        subgroup_size_measured=32,
        status="ok",
        flags=random.choice(["", "noisy"], count, p=[0.9, 0.1]),
        median_us=median,
        min_us=median * 0.9,
        ci_low_us=median * 0.99,
        ci_high_us=median * 1.01,
        empty_dispatch_us=random.uniform(2, 3, count),
        clock_ratio=random.uniform(0.98, 1, count),
        canary_us=random.uniform(32, 33, count),
        gbytes_per_s=rows["n"] / 250 / median,
        gops_per_s=rows["n"] / 1000 / median,
        problem_axes="dtype n",
        tunable_axes="variant local_size",
        schema_version=SCHEMA_VERSION,
    )
    return rows.reindex(columns=header([]))


def measure(count: int, folder: Path) -> str:
    results, page = folder / "results.csv", folder / "report.html"
    made_up_results(count).to_csv(results, index=False)
    started = time.perf_counter()
    command = [sys.executable, "-m", "uvkbench", "report", str(results), "--html", str(page)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("uvkbench report failed")
    times = f"{time.perf_counter() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    return f"{count:,} rows: {times}, {usage.ru_maxrss / 2**10:.0f} MiB, a page of {page.stat().st_size / 1e6:.1f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="+", type=int, metavar="ROWS")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the last results and page in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for count in args.counts:
            print(measure(count, args.keep or Path(scratch)))


if __name__ == "__main__":
    main()
