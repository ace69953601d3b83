"""Time CUB and PyTorch (the peers) beside uvkbench on one NVIDIA GPU, and print each peer's time divided by ours."""

import argparse
import importlib
import inspect
import math
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

import uvkbench
from uvkbench import UsageError
from uvkbench.analysis.verdict import flagged
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.model.status import UNPROVEN

if TYPE_CHECKING:
    from peer import Peer

Line = dict[str, Any]

BENCHMARKS = Path(__file__).parents[1]
FAMILIES = sorted(path.stem.removeprefix("peer_") for path in Path(__file__).parent.glob("peer_*.py"))


def cuda_card() -> str:
    """Build the CUDA libraries, and return the name of their GPU. Call this before importing any module of peers."""
    try:
        import torch
        from peer import build_libraries
    except ImportError:
        raise UsageError("the peers need PyTorch with CUDA, and PyTorch is not installed") from None
    if not torch.cuda.is_available():
        raise UsageError("the peers need a CUDA device, and PyTorch finds none")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    build_libraries()
    return str(torch.cuda.get_device_name())


def measure_ours(benchmarks: Sequence[str], card: str, backend: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--preset", "full", "--device", card, "--backend", backend, "--out", folder]
        subprocess.run([sys.executable, "-m", "uvkbench", "run", *benchmarks, *options], stdout=sys.stderr, check=False)
        return uvkbench.load(folder)


def measure_default(device: uvkbench.Device, peer: "Peer") -> uvkbench.Result:
    """Measure the family's default on the peer's problem, with the inputs that the benchmark itself would make."""
    problem, results = peer.problem, []

    def measure(family: Callable[..., uvkbench.Kernel], *arrays: Any, **options: Any) -> None:
        taken: dict[str, Any] = {
            name: value for name, value in problem.items() if name in inspect.signature(family).parameters
        }
        results.append(uvkbench.measure(device, family, *arrays, **(taken | options)))

    test = runpy.run_path(str(BENCHMARKS / f"bench_{peer.benchmark}.py"))[f"test_{peer.benchmark}"]
    offered: dict[str, object] = {**problem, "gpu_benchmark": measure, "gpu_capabilities": device.capabilities}
    wanted = inspect.signature(test).parameters
    if "gpu_input" in wanted:
        rows, n = int(problem.get("rows") or 1), int(problem["n"] or 0)
        offered["gpu_input"] = uvkbench.random_array((rows, n) if rows > 1 else n, str(problem.get("dtype") or "f32"))
    test(**{name: offered.get(name) for name in wanted})
    return results[0]


def best_rows(peer: "Peer", ours: pd.DataFrame) -> Iterator[Line]:
    """Yield each back end's fastest row for the peer's problem, among the variants that give nothing up."""
    conditions = {"benchmark": peer.benchmark, "status": "ok", "cache": "hot", "timer": "timestamp", "clocks": "hold"}
    for column, value in {**conditions, "gives_up": "", **peer.problem}.items():
        ours = ours[ours[column] == value] if column in ours else ours[:0]
    for backend, rows in ours.groupby("backend"):
        best = rows.sort_values("median_us").iloc[0]
        chosen = {name: best[name] for name in best["tunable_axes"].split() if pd.notna(best[name])}
        yield {"ours": "best", "backend": backend, "ours_us": best["median_us"], "configuration": describe_axes(chosen)}


def compare(args: argparse.Namespace) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return the table of times, and the time that CUDA and each back end measure for an empty launch."""
    if unknown := set(args.families) - set(FAMILIES):
        raise UsageError(f"no peer for {', '.join(unknown)}: choose from {', '.join(FAMILIES)}")
    card = cuda_card()
    from peer import cub_call, median_us, times_us

    peers = [peer for name in args.families or FAMILIES for peer in importlib.import_module(f"peer_{name}").PEERS]
    benchmarks = list(dict.fromkeys(peer.benchmark for peer in peers))
    ours = uvkbench.load(*args.results) if args.results else measure_ours(benchmarks, card, args.backend)
    ours = ours[(ours["device"] == card) & ~flagged(ours, UNPROVEN)]
    if ours.empty:
        raise UsageError(f"the results have no row from this card, {card}")
    # The device is closed before the peers run, since it keeps a load on the card to hold its clock.
    with uvkbench.open_device(card) as device:
        by_problem = {(peer.benchmark, *peer.problem.items()): peer for peer in peers}
        defaults = {problem: measure_default(device, peer) for problem, peer in by_problem.items()}
    lines: list[Line] = []
    for peer in peers:
        problem = describe_axes(dict(peer.problem))
        try:
            called, replayed = times_us(peer.prepare())
        except Exception as error:
            print(f"peers: {peer.name} failed on {problem}: {error}", file=sys.stderr)
            called = replayed = math.nan
        theirs = {"benchmark": peer.benchmark, "problem": problem, "peer": peer.name}
        times = {"peer_call_us": called, "peer_graph_us": replayed}
        default = defaults[peer.benchmark, *peer.problem.items()]
        if default.median_us is None:
            print(f"peers: our default failed on {problem}: {default}", file=sys.stderr)
        as_default = {"ours": "default", "backend": default["backend"], "ours_us": default.median_us or math.nan}
        lines += [theirs | times | line for line in (as_default, *best_rows(peer, ours))]
    table = pd.DataFrame(lines)
    table["speed_ratio"] = table[["peer_call_us", "peer_graph_us"]].min(axis=1) / table["ours_us"]
    floors = ours[ours["timer"] == "timestamp"].groupby("backend")["empty_dispatch_us"].median()
    cuda_floor = median_us(cub_call("empty", "launch_nothing", n=1))
    return table.round(3).assign(device=card), {"CUDA": cuda_floor, **{str(name): us for name, us in floors.items()}}


def output_file(text: str) -> Path:
    """Check an output path for argparse, so that a bad one is refused before minutes are spent on measuring."""
    if (path := Path(text)).is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} must name a file in a folder that exists")
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "families", nargs="*", metavar="FAMILY", help=f"what to compare (default: {' '.join(FAMILIES)})"
    )
    parser.add_argument(
        "--backend",
        default="auto",
        choices=("auto", "kompute", "vulkan"),
        help="the back end of our full run (default: auto)",
    )
    parser.add_argument(
        "--results",
        action="append",
        metavar="DIR",
        help="take our rows from this run folder, made on the same GPU, and start no run; may be repeated",
    )
    parser.add_argument("--csv", type=output_file, metavar="FILE", help="also write the table to this CSV file")
    args = parser.parse_args()
    try:
        table, floors = compare(args)
    except UsageError as error:
        print(f"peers: {error}", file=sys.stderr)
        return 2
    print(f"{table['device'].iloc[0]}\n{table.drop(columns='device').to_string(index=False, na_rep='')}")
    print("An empty launch reads, in us:", ", ".join(f"{name} {us:.2f}" for name, us in floors.items()))
    if args.csv:
        table.to_csv(args.csv, index=False)
    return int(table["speed_ratio"].isna().any())


if __name__ == "__main__":
    sys.exit(main())
