"""Compare `uvkbench tune` with an exhaustive `uvkbench run` over one argmax space, with warm caches on both sides.

A tuning passes if the exhaustive run timed its winner within 2% of the best, and it took at most a quarter as long.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LOCAL_SIZES = [32, 64, 128, 256, 512, 1024]
LOADS = "1,2,4,8"
GROUPS = "66,132,198,264,330,396,528,660,792,1056,1320,1584,2112,4224"
AXES = ("local_size", "loads", "groups")


def timed(command: str, out: Path, *options: str, **axes: str) -> float:
    arguments = [command, "argmax", "--backend=vulkan", f"--out={out}", *options]
    arguments += [f"--axis={name}={values}" for name, values in {"variant": "grid", "loads": LOADS, **axes}.items()]
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "uvkbench", *arguments], check=True, capture_output=True)
    return time.monotonic() - start


def warm_caches(out: Path) -> None:
    """Make every pipeline of the space once. With cache=cold, that includes the sweep that a held clock runs."""

    def make(size: int) -> None:
        timed(
            "run",
            out / f"warm-{size}",
            "--clocks=as-is",
            "--max-time=0.001",
            local_size=str(size),
            n="4096",
            cache="cold",
        )

    with ThreadPoolExecutor(len(LOCAL_SIZES)) as pool:
        list(pool.map(make, LOCAL_SIZES))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the runs")
    parser.add_argument("--n", default="2**24")
    parser.add_argument("--groups", default=GROUPS)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    space = {"n": args.n, "groups": args.groups, "local_size": ",".join(map(str, LOCAL_SIZES))}

    warm_caches(args.out)
    exhaustive = timed("run", args.out / "exhaustive", **space)
    with (args.out / "exhaustive/results.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["status"] == "ok"]
    medians = {tuple(int(row[axis]) for axis in AXES): float(row["median_us"]) for row in rows}
    best = min(medians.values())
    print(f"{rows[0]['device']}: {len(rows)} configurations in {exhaustive:.2f} s, the best {best} us", flush=True)
    passed = 0
    for number in range(args.runs):
        folder = args.out / f"tune-{number}"
        seconds = timed("tune", folder, **space)
        [found] = json.loads((folder / "tune.json").read_bytes())["choices"][0]["devices"]
        winner = tuple(found["winner"]["configuration"][axis] for axis in AXES)
        excess, share = medians[winner] / best - 1, seconds / exhaustive
        passed += excess <= 0.02 and share <= 0.25
        print(f"tried {found['tried']} in {seconds:.2f} s ({share:.1%}): {winner}, {excess:.2%} slower", flush=True)
    print(f"{passed} of {args.runs} passed")
    return int(passed < args.runs)


if __name__ == "__main__":
    sys.exit(main())
