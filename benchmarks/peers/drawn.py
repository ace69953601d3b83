"""Time each family's default beside CUB or PyTorch on random shapes, and print the mean and worst speed ratios."""

import argparse
import importlib
import math
import sys
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

import pandas as pd
from compare import cuda_card, output_file
from shapes import GROUPS, Shape, draw, inputs

import uvkbench
from uvkbench import UsageError
from uvkbench.engine.plan.axes import describe_axes

FAMILIES = sorted({group.split()[0] for group in GROUPS})


def ours(device: uvkbench.Device, shape: Shape) -> dict[str, Any]:
    """Check and time the family's default on this shape."""
    arrays, axes = inputs(shape.benchmark, shape.problem)
    result = uvkbench.measure(device, shape.benchmark, *arrays, **axes)
    if result.median_us is None:
        print(f"drawn: our default failed on {describe_axes(shape.problem)}: {result}", file=sys.stderr)
    return {"variant": result["variant"], "backend": result["backend"], "ours_us": result.median_us or math.nan}


def theirs(shape: Shape) -> dict[str, Any]:
    from peer import median_us

    peer = importlib.import_module(f"peer_{shape.benchmark}").peer_for(**shape.problem)
    try:
        return {"peer": peer.name, "peer_us": median_us(peer.prepare())}
    except Exception as error:
        print(f"drawn: {peer.name} failed on {describe_axes(shape.problem)}: {error}", file=sys.stderr)
        return {"peer": peer.name, "peer_us": math.nan}


def compare(shapes: Sequence[Shape]) -> pd.DataFrame:
    card = cuda_card()
    # The device is closed before the peers run, since it keeps a load on the card to hold its clock.
    with uvkbench.open_device(card) as device:
        defaults = [ours(device, shape) for shape in shapes]
    table = pd.DataFrame(
        {"group": shape.group, "problem": describe_axes(shape.problem), **default, **theirs(shape)}
        for shape, default in zip(shapes, defaults, strict=True)
    )
    return table.assign(speed_ratio=table["peer_us"] / table["ours_us"], device=card).round(3)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A line for each group and one for all. A shape without a ratio counts as the worst, and leaves no mean."""
    lines = []
    for group, rows in [*table.groupby("group", sort=False), ("all", table)]:
        worst = rows.sort_values("speed_ratio", na_position="first").iloc[0]
        mean = math.nan if rows["speed_ratio"].hasnans else geometric_mean(rows["speed_ratio"])
        lines.append((group, len(rows), mean, worst["speed_ratio"], worst["problem"]))
    return pd.DataFrame(lines, columns=["group", "shapes", "geometric_mean", "worst", "worst_problem"]).round(2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "families", nargs="*", metavar="FAMILY", help=f"what to compare (default: {' '.join(FAMILIES)})"
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=0,
        help="picks the shapes; report on a seed that no default was tuned on (default: 0)",
    )
    parser.add_argument("--count", type=int, default=12, help="shapes for each line of the summary (default: 12)")
    parser.add_argument("--csv", type=output_file, metavar="FILE", help="write every shape's times to this CSV file")
    parser.add_argument("--summary", type=output_file, metavar="FILE", help="write the printed table to this CSV file")
    args = parser.parse_args()
    if unknown := set(args.families) - set(FAMILIES):
        parser.error(f"no shapes for {', '.join(unknown)}: choose from {', '.join(FAMILIES)}")
    if args.count < 1:
        parser.error("--count must be at least 1")
    try:
        table = compare(list(draw(args.seed, args.count, args.families))).assign(seed=args.seed)
    except UsageError as error:
        print(f"drawn: {error}", file=sys.stderr)
        return 2
    print(f"{table['device'].iloc[0]}: the peer's time over ours\n{summary(table).to_string(index=False)}")
    if args.csv:
        table.to_csv(args.csv, index=False)
    if args.summary:
        summary(table).to_csv(args.summary, index=False)
    return int(table["speed_ratio"].isna().any())


if __name__ == "__main__":
    sys.exit(main())
