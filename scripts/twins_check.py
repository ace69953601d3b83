"""How often `run`, `report`, `compare` and `tune` name a winner between two variants that are the same code.

It keeps one core busy meanwhile, as a shared CI machine would be.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from race_check import busy_core
from repeatability import uvkbench_command

import uvkbench
from uvkbench import Array, sweep
from uvkbench.kernels import argmax
from uvkbench.report.ranking import rank


@sweep(n=[2**16], variant=["one", "other"])
def test_twins(gpu_benchmark: Callable[..., None], gpu_input: Array) -> None:
    gpu_benchmark(argmax.grid(gpu_input, local_size=64))


def winners(folder: Path, device: str) -> dict[str, bool]:
    """Return whether each command named a winner. `run` and `report` both take their verdicts from `rank`."""
    for name, verb in (("old", "run"), ("new", "run"), ("tuned", "tune")):
        uvkbench_command(verb, __file__, "--device", device, "--out", folder / name)
    uvkbench_command("compare", folder / "old", folder / "new", "--csv", folder / "changes.csv")
    [[tuned]] = [choice["devices"] for choice in json.loads((folder / "tuned/tune.json").read_bytes())["choices"]]
    return {
        "run and report": bool((rank(uvkbench.load(folder / "old"))["verdict"] == "best").any()),
        "compare": bool(pd.read_csv(folder / "changes.csv")["verdict"].isin(["faster", "slower"]).any()),
        "tune": tuned["verdict"] == "best" or tuned["gain_verdict"] == "faster",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="lavapipe:8")
    parser.add_argument("--repeats", type=int, default=20)
    args = parser.parse_args()
    named: Counter[str] = Counter()
    with busy_core(is_wanted=True):
        for _ in range(args.repeats):
            with tempfile.TemporaryDirectory() as folder:
                named.update({name: int(found) for name, found in winners(Path(folder), args.device).items()})
    for name, count in named.items():
        print(f"{name}: no winner in {args.repeats - count} of {args.repeats}")


if __name__ == "__main__":
    main()
