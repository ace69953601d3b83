"""Check that the times of passes add up to their kernel's, and that more work in one pass shows in that pass."""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import uvkbench
from uvkbench import Device, Dispatch, Kernel, Result, Scratch, measure, random_array
from uvkbench.kernels import sort
from uvkbench.model.paths import SHADERS

_TILE_LOOP = "[[dont_unroll]] for (uint later"


def show(title: str, result: Result, before: Result | None = None) -> None:
    times = result.passes.set_index("pass")["median_us"]
    print(f"{title}: {result}\n  the passes add up to {times.sum() / (result.median_us or 1):.3f} of that")
    print(f"  µs: {times.round(1).to_dict()}")
    if before:
        print(
            f"  over what they took before: {(times / before.passes.set_index('pass')['median_us']).round(2).to_dict()}"
        )


def counting_twice(kernel: Kernel, folder: Path) -> Kernel:
    """The sort, with a first pass that counts every key twice and halves its counts."""
    shader = Path(shutil.copytree(SHADERS / "sort", folder / "sort"), "totals.comp")
    text = shader.read_text().replace(_TILE_LOOP, f"[[dont_unroll]] for (uint k = 0u; k < 2u; ++k) {_TILE_LOOP}")
    shader.write_text(text.replace("counts[i]);", "counts[i] / 2u);"))
    first, *others = kernel.dispatches
    return Kernel(replace(first, shader=shader), *others)


def three_passes(steps: list[int], groups: int) -> Kernel:
    """Each pass makes so many dependent steps in every invocation, and does little else."""
    x, totals = random_array(1024, "u32"), Scratch(groups)
    return Kernel(*(Dispatch("work.comp", [x, totals], groups=groups, push=[256, count, 3]) for count in steps))


def report(device: Device, powers: list[int]) -> None:
    for power in powers:
        show(f"sort of 2^{power} keys", measure(device, "sort", random_array(2**power, "u32"), passes=True))
    kernel = sort.kernel(random_array(2 ** powers[-1], "u32"), capabilities=device.capabilities)
    plain, usual = measure(device, kernel), measure(device, kernel, passes=True)
    show("the sort that is to be changed", usual)
    print(
        f"  the kernel's own time is {(usual.median_us or 0) / (plain.median_us or 1):.3f} of what it is without passes"
    )
    with tempfile.TemporaryDirectory() as folder:
        show("counting twice", measure(device, counting_twice(kernel, Path(folder)), passes=True), usual)
    groups = 4 if device.capabilities.is_software else 1024
    for backend in ("kompute", "vulkan"):
        equal = measure(device, three_passes([4000] * 3, groups), backend=backend, passes=True)
        doubled = measure(device, three_passes([4000, 8000, 4000], groups), backend=backend, passes=True)
        show(f"twice the steps in the second of three passes, on {backend}", doubled, equal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--powers", type=int, nargs="+", default=[16, 20, 24], help="the sorts' sizes, as powers of 2")
    args = parser.parse_args()
    with uvkbench.open_device(args.device) as device:
        report(device, args.powers)


if __name__ == "__main__":
    main()
