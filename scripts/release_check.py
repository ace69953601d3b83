"""Run a preset with another checkout of uvkbench and with this one, each on cold caches, and compare them."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import uvkbench
from uvkbench.results.axes import case_text

LONG_US = 20


def run(checkout: Path, out: Path, arguments: list[str]) -> tuple[pd.DataFrame, float]:
    cache = out.with_suffix(".cache")
    cache.mkdir(parents=True)
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])}
    environment |= dict.fromkeys(["UVKBENCH_CACHE", "XDG_CACHE_HOME", "__GL_SHADER_DISK_CACHE_PATH"], str(cache))
    start = time.monotonic()
    command = [sys.executable, "-m", "uvkbench", "run", *arguments, "--out", str(out)]
    subprocess.run(command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL, check=False)
    seconds, rows = time.monotonic() - start, uvkbench.load(out)
    return rows.assign(case=case_text(rows)).set_index(["device", "benchmark", "case", "cache"]), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further arguments go to `uvkbench run`.")
    parser.add_argument("old", type=Path, help="the other checkout")
    parser.add_argument("out", type=Path, help="a new folder for the two runs")
    args, arguments = parser.parse_known_args()
    old, old_seconds = run(args.old.resolve(), args.out.resolve() / "old", arguments)
    new, new_seconds = run(Path(__file__).resolve().parents[1], args.out.resolve() / "new", arguments)
    print(f"Old: {len(old)} cases in {old_seconds:.1f} s. New: {len(new)} cases in {new_seconds:.1f} s.")
    both = old.merge(new, left_index=True, right_index=True, suffixes=("_old", "_new"))
    moved = both[(both["status_old"] != both["status_new"]) | (both["backend_old"] != both["backend_new"])]
    print(f"Of {len(both)} cases in both, {len(moved)} changed status or back end.")
    long = both[both["median_us_old"] > LONG_US]
    change = (long["median_us_new"] / long["median_us_old"] - 1).dropna()
    print(f"Within 2%, of cases over {LONG_US} us: {(change.abs() <= 0.02).sum()} of {len(change)}")
    print(f"Flags of the new run: {new['flags'].str.split().explode().value_counts().to_dict()}")


if __name__ == "__main__":
    main()
