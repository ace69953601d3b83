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
    seconds = time.monotonic() - start
    return by_case(out), seconds


def by_case(folder: Path) -> pd.DataFrame:
    rows = uvkbench.load(folder)
    return rows.assign(case=case_text(rows)).set_index(["device", "benchmark", "case", "cache"])


def print_agreement(old: pd.DataFrame, new: pd.DataFrame) -> None:
    both = old.merge(new, left_index=True, right_index=True, suffixes=("_old", "_new"))
    moved = both[(both["status_old"] != both["status_new"]) | (both["backend_old"] != both["backend_new"])]
    print(f"Of {len(both)} cases in both, {len(moved)} changed status or back end.")
    long = both[both["median_us_old"] > LONG_US].dropna(subset="median_us_new")
    change = long["median_us_new"] - long["median_us_old"]
    # Kompute's floor differs between releases.
    floor_change = (long["empty_dispatch_us_new"] - long["empty_dispatch_us_old"]).fillna(0)
    for name, difference in (("as read", change), ("less the change in the empty dispatch", change - floor_change)):
        agrees = (difference.abs() <= 0.02 * long["median_us_old"]).groupby(long["backend_old"])
        counts = ", ".join(f"{backend} {cases.sum()} of {len(cases)}" for backend, cases in agrees)
        print(f"Within 2% over {LONG_US} us, {name}: {counts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further arguments go to `uvkbench run`.")
    parser.add_argument("old", type=Path, help="the other checkout")
    parser.add_argument("out", type=Path, help="a new folder for the two runs")
    args, arguments = parser.parse_known_args()
    old, old_seconds = run(args.old.resolve(), args.out.resolve() / "old", arguments)
    new, new_seconds = run(Path(__file__).resolve().parents[1], args.out.resolve() / "new", arguments)
    print(f"Old: {len(old)} cases in {old_seconds:.1f} s. New: {len(new)} cases in {new_seconds:.1f} s.")
    print_agreement(old, new)
    print(f"Flags of the new run: {new['flags'].str.split().explode().value_counts().to_dict()}")


if __name__ == "__main__":
    main()
