"""How often `uvkbench run` and `compare` reach the right verdict. Every figure comes from whole commands.

example   the README's example on three lavapipe widths: how many problems get `best` or `tied`, and how soon
verdicts  how often more work is called slower, and how often one of two identical variants is called best
compare   how often `compare` exits 1 on identical runs of the quick preset
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pandas as pd
from ab_check import WORK, work

import uvkbench
from uvkbench import Capabilities, Kernel, by_device, sweep
from uvkbench.cli import main as uvkbench_main
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import sampling, timers
from uvkbench.report.ranking import rank

SCALES = os.environ.get("RACE_CHECK_SCALES", "1").split(",")
# A kernel's sizes, as in WORK, that are small enough for a software driver.
SOFTWARE_WORK = (16, 256, 400)
# Each gives the slowdown in a race's turn of that number. `moment` is a random number of turns, which sets the pace.
DRIFTS: dict[str, Callable[[int, int], float]] = {
    "ramp": lambda turn, moment: 2 ** min(turn / (2 * moment), 1),
    "steps": lambda turn, moment: (1, 1.4, 2, 1.4)[turn // moment % 4],
}


@sweep(scale=SCALES, kernel=by_device(desktop=range(len(WORK)), software=[0]), variant=["base", "scaled"])
def test_work(
    gpu_benchmark: Callable[[Kernel], None], gpu_capabilities: Capabilities, scale: str, kernel: int, variant: str
) -> None:
    sizes = SOFTWARE_WORK if gpu_capabilities.is_software else WORK[kernel]
    gpu_benchmark(work(*sizes, float(scale) if variant == "scaled" else 1))


def simulate(drift: Callable[[int, int], float]) -> None:
    """Stretch the device's real times, as if it were slowing down."""
    turns, moment = itertools.count(), random.randint(3, 15)

    def stretched(loaded: Loaded, count: int) -> list[float]:
        slowdown = drift(next(turns), moment)
        return [slowdown * duration for duration in timers.by_timestamps(loaded, count)]

    sampling.TIMERS["timestamp"] = stretched


if drift_name := os.environ.get("RACE_CHECK_DRIFT"):
    simulate(DRIFTS[drift_name])


def run(out: Path, *arguments: str, **environment: str) -> pd.DataFrame:
    command = [sys.executable, "-m", "uvkbench", "run", *arguments, f"--out={out}"]
    subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return rank(uvkbench.load(out))


@contextmanager
def busy_core(is_wanted: bool) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", f"while {is_wanted}: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def example(args: argparse.Namespace, folder: Path) -> None:
    for number in range(args.repeats):
        start = time.monotonic()
        ranked = run(folder / str(number), "argmax", *(f"--device=lavapipe:{lanes}" for lanes in (4, 8, 16)))
        answered = ranked[ranked["best"]]["verdict"].isin(["best", "tied"])
        print(f"{answered.sum()} of {len(answered)} answered in {time.monotonic() - start:.0f} s", flush=True)


def verdicts(args: argparse.Namespace, folder: Path) -> None:
    """A simulated drift starts with its run, so each scale then has runs of its own."""
    device, runs = [f"--device={args.device}"] if args.device else [], []
    for number, scales in itertools.product(
        range(args.repeats), args.scales if args.drift else [",".join(args.scales)]
    ):
        environment = {"RACE_CHECK_SCALES": scales, "RACE_CHECK_DRIFT": args.drift or ""}
        runs.append(run(folder / f"{number}-{scales}", __file__, *device, **environment))
    ranked = pd.concat(runs)
    for scale, cases in ranked[ranked["variant"] == "scaled"].groupby("scale"):
        counts = ", ".join(f"{count} {verdict}" for verdict, count in cases["verdict"].value_counts().items())
        print(f"{scale} times the work, on {cases['device'].iloc[0]}, in {len(cases)} races: {counts}")
    print(f"The shortest kernel took {ranked['median_us'].min():.0f} us.")


def compare(args: argparse.Namespace, folder: Path) -> None:
    runs = [folder / str(number) for number in range(args.repeats)]
    for out in runs:
        start = time.monotonic()
        run(out, *([f"--device={args.device}"] if args.device else []))
        print(f"The quick preset took {time.monotonic() - start:.0f} s.", flush=True)
    pairs, failed, cases = list(itertools.permutations(runs, 2)), 0, []
    for old, new in pairs:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            failed += uvkbench_main(["compare", str(old), str(new), f"--csv={folder / 'changes.csv'}"])
        cases.append(pd.read_csv(folder / "changes.csv").assign(runs=f"{old.name} to {new.name}"))
    changes = pd.concat(cases)
    changed = changes["verdict"].isin(["faster", "slower"])
    for case in changes[changed].to_dict("records"):
        print(f"  run {case['runs']}: {case['benchmark']} {case['case']}, {case['old_us']} to {case['new_us']} us")
    print(
        f"compare failed {failed} of {len(pairs)} ordered pairs, and saw a change in {changed.sum()} of {len(changed)}"
    )


def main() -> None:
    checks = {check.__name__: check for check in (example, verdicts, compare)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=checks)
    parser.add_argument("--device")
    parser.add_argument(
        "--repeats", type=int, default=20, help="the number of runs; `verdicts` has ten kernels in each on a GPU"
    )
    parser.add_argument(
        "--scales", nargs="+", default=["1", "1.1", "1.5"], help="the factors by which the work grows; 1 gives twins"
    )
    parser.add_argument("--busy", action="store_true", help="keep one core busy meanwhile")
    parser.add_argument("--drift", choices=DRIFTS, help="make a software driver seem to slow down twofold")
    parser.add_argument("--out", type=Path, help="a new folder to keep the runs in")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, busy_core(args.busy):
        checks[args.what](args, args.out or Path(folder))


if __name__ == "__main__":
    main()
