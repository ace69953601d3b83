"""Time CUB and PyTorch beside uvkbench on one card, and print how fast ours is as a multiple of theirs."""

import argparse
import importlib
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

import uvkbench
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.model.errors import UsageError

if TYPE_CHECKING:
    from peer import Peer

FAMILIES = sorted(path.stem.removeprefix("peer_") for path in Path(__file__).parent.glob("peer_*.py"))


def measure_ours(benchmarks: Sequence[str], card: str, backend: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--preset", "full", "--device", card, "--backend", backend, "--out", folder]
        subprocess.run([sys.executable, "-m", "uvkbench", "run", *benchmarks, *options], stdout=sys.stderr, check=False)
        return uvkbench.load(folder)


def beside(peer: "Peer", peer_us: float, ours: pd.DataFrame) -> Iterator[dict[str, object]]:
    """One line for each back end that has a row for the peer's problem."""
    conditions = {"benchmark": peer.benchmark, "status": "ok", "cache": "hot", "timer": "timestamp", "clocks": "hold"}
    for column, value in {**conditions, **peer.problem}.items():
        ours = ours[ours[column] == value] if column in ours else ours[:0]
    if peer.variants:
        ours = ours[ours["variant"].isin(peer.variants)]
    line: dict[str, object] = {
        "benchmark": peer.benchmark,
        "problem": describe_axes(dict(peer.problem)),
        "peer": peer.name,
        "peer_us": round(peer_us, 2),
    }
    if ours.empty:
        yield line
    for backend, rows in ours.groupby("backend"):
        best = rows.sort_values("median_us").iloc[0]
        chosen = {name: best[name] for name in best["tunable_axes"].split() if pd.notna(best[name])}
        yield line | {
            "backend": backend,
            "ours_us": round(best["median_us"], 2),
            "speed_ratio": round(peer_us / best["median_us"], 3),
            "configuration": describe_axes(chosen),
        }


def compare(args: argparse.Namespace) -> pd.DataFrame:
    if unknown := set(args.families) - set(FAMILIES):
        raise UsageError(f"no peer for {', '.join(unknown)}: choose from {', '.join(FAMILIES)}")
    try:
        import torch
        from peer import median_us
    except ImportError:
        raise UsageError("the peers need PyTorch with CUDA, and PyTorch is not installed") from None
    if not torch.cuda.is_available():
        raise UsageError("the peers need a CUDA device, and PyTorch finds none")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    card = torch.cuda.get_device_name()
    peers = [peer for name in args.families or FAMILIES for peer in importlib.import_module(f"peer_{name}").PEERS]
    benchmarks = list(dict.fromkeys(peer.benchmark for peer in peers))
    ours = uvkbench.load(*args.results) if args.results else measure_ours(benchmarks, card, args.backend)
    ours = ours[ours["device"] == card]
    if ours.empty:
        raise UsageError(f"the results have no row from this card, {card}")
    lines: list[dict[str, object]] = []
    for peer in peers:
        try:
            peer_us = median_us(peer.prepare())
        except (RuntimeError, AssertionError) as error:
            print(f"peers: {peer.name} failed on {describe_axes(dict(peer.problem))}: {error}", file=sys.stderr)
            peer_us = math.nan
        lines += beside(peer, peer_us, ours)
    return pd.DataFrame(lines).assign(device=card)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help=f"default: {' '.join(FAMILIES)}")
    parser.add_argument("--backend", default="auto", choices=("auto", "kompute", "vulkan"))
    parser.add_argument(
        "--results", action="append", metavar="DIR", help="a run just made here, to use instead; repeats"
    )
    parser.add_argument("--csv", metavar="FILE", help="also write the table here")
    args = parser.parse_args()
    try:
        table = compare(args)
    except UsageError as error:
        print(f"peers: {error}", file=sys.stderr)
        return 2
    print(f"{table['device'].iloc[0]}\n{table.drop(columns='device').to_string(index=False, na_rep='')}")
    if args.csv:
        table.to_csv(args.csv, index=False)
    return int(table["peer_us"].isna().any())


if __name__ == "__main__":
    sys.exit(main())
