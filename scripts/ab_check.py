"""How often `ab` claims a difference between identical kernels (twins), and how often it catches a true slowdown.

The slowdown is more work on the same buffers. How much more is found first, by comparisons that are not counted.
"""

import argparse
import functools
import time
from collections import Counter
from collections.abc import Callable

import numpy as np

import uvkbench
from uvkbench import Array, Device, Dispatch, Kernel, Output, per_problem, random_array
from uvkbench.kernels import argmax, compact, copy, reduce, scan

# A family, its variant, log2 of the size on a GPU, and whether B gets its own copy of the input.
TWINS: list[tuple[Callable[..., Kernel], str, int, bool]] = [
    (argmax.kernel, "grid", 12, False),
    (argmax.kernel, "grid", 24, False),
    (argmax.kernel, "grid", 22, True),
    (argmax.kernel, "subgroup", 16, True),
    (reduce.kernel, "grid", 26, False),
    (reduce.kernel, "subgroup", 18, True),
    (scan.kernel, "lookback", 22, False),
    (scan.kernel, "subgroup", 20, True),
    (compact.kernel, "ballot", 22, False),
    (copy.kernel, "shader", 22, True),
]
# The sizes of work.comp: its workgroups, the vectors that it reads, and its dependent steps. The first kernels are
# bound by bandwidth, the next by latency, and the last by arithmetic.
WORK = [
    *((1024, count, 0) for count in (6 << 20, 12 << 20, 30 << 20)),
    *((1, count, 0) for count in (1 << 16, 1 << 19)),
    *((1, 256, steps) for steps in (10_000, 60_000)),
    *((4096, 256, steps) for steps in (500, 2000, 20_000)),
]
_FACTOR = 3


@per_problem
def own_copy(x: Array) -> Array:
    return x.copy()


def twins(device: Device, repeats: int) -> None:
    verdicts: Counter[str] = Counter()
    for family, variant, power, copied in TWINS:
        x = random_array(2 ** (min(power, 14) if device.capabilities.is_software else power))
        for _ in range(repeats):
            found = uvkbench.ab(
                device, family(x, variant=variant), family(own_copy(x) if copied else x, variant=variant)
            )
            verdicts[found.verdict] += 1
            if found.verdict not in ("same", "inconclusive"):
                print(f"  {family.__module__} {variant} 2**{power}: {found}")
    print(f"Twins on {device.name}: {dict(verdicts)}")


@functools.cache
def _total(size: int, groups: int, count: int, steps: int) -> int:
    added = functools.reduce(lambda state, step: (state * _FACTOR + step) % 2**32, range(steps), 0)
    read = int(random_array(4 * size, "u32")[: 4 * count].sum(dtype=np.uint32))
    return (read * pow(_FACTOR, steps, 2**32) + 256 * groups * added) % 2**32


def work(groups: int, count: int, steps: int, scale: float = 1) -> Kernel:
    size = count * 5 // 4
    count, steps = (count, round(steps * scale)) if steps else (round(count * scale), 0)
    total = _total(size, groups, count, steps)
    totals = Output(groups, "u32", check=lambda found: None if found.sum(dtype=np.uint32) == total else "a wrong total")
    buffers = (random_array(4 * size, "u32"), totals)
    return Kernel(Dispatch("work.comp", buffers, groups=groups, push=[count, steps, _FACTOR]))


def slowdowns(device: Device, repeats: int, slowdown: float, threshold: float) -> None:
    caught, longest = 0, 0.0
    for case in WORK:
        # The launch takes part of the time, so 1% more time is more than 1% more work.
        extra = slowdown
        for _ in range(2):
            probe = uvkbench.ab(device, work(*case), work(*case, 1 + extra), threshold=0, backend="vulkan")
            extra = min(extra * slowdown / max((probe.ratio or 1) - 1, slowdown / 3), 0.2)
        found = []
        for _ in range(repeats):
            a, b, start = work(*case), work(*case, 1 + extra), time.monotonic()
            found.append(uvkbench.ab(device, a, b, threshold=threshold, budget=1.8, backend="vulkan"))
            longest = max(longest, time.monotonic() - start)
        count = sum(one.verdict == "slower" for one in found)
        caught += count
        ratio = np.median([one.ratio or np.nan for one in found])
        print(f"  {case}: {found[0]['a_us']} us, {extra:.2%} more work, ratio {ratio:.4f}, caught {count} of {repeats}")
    print(
        f"{slowdown:.1%} slower on {device.name}: {caught} of {repeats * len(WORK)} caught, in {longest:.2f} s at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["twins", "slowdown"])
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=10, help="how often each of the ten cases is compared")
    parser.add_argument(
        "--slowdown", type=float, default=1, help="the slowdown in per cent; the threshold is half of it"
    )
    args = parser.parse_args()
    with uvkbench.open_device(args.device) as device:
        if args.what == "twins":
            twins(device, args.repeats)
        else:
            slowdowns(device, args.repeats, args.slowdown / 100, args.slowdown / 200)


if __name__ == "__main__":
    main()
