"""How many cases that another GPU process slows are flagged `shared-gpu`, and how many quiet ones. Needs PyTorch."""

import multiprocessing
import time
from multiprocessing.connection import Connection

import pandas as pd

import uvkbench

CASES = [
    *(("argmax", "subgroup", 2**power, size) for power in (14, 18, 20) for size in (32, 256)),
    *(("argmax", "grid", 2**power, size) for power in (12, 22, 26) for size in (32, 256)),
    *(("reduce", "grid", 2**power, size) for power in (22, 26) for size in (32, 256)),
    *(("copy", "shader", 2**power, size) for power in (20, 24) for size in (32, 256)),
]
# The side of the other process's matrix product, and the seconds for which it works and then rests.
LOADS = {"long kernels": (8192, 1.0, 0.0), "short kernels": (1024, 1.0, 0.0), "bursts": (2048, 0.005, 0.005)}


def other_process(orders: Connection) -> None:
    import torch

    while load := orders.recv():
        side, working, resting = load
        matrix = torch.randn(side, side, device="cuda")
        (matrix @ matrix).sum().item()
        orders.send("busy")
        while not orders.poll():
            until = time.monotonic() + working
            while time.monotonic() < until and not orders.poll():
                for _ in range(4):
                    matrix @ matrix
                torch.cuda.synchronize()
            time.sleep(resting)


def measure_all() -> pd.DataFrame:
    """Measure every case. The device is opened anew, so that it remembers nothing from when the GPU was quiet."""
    with uvkbench.open_device() as device:
        results = [
            uvkbench.measure(device, name, uvkbench.random_array(n), variant=variant, local_size=size, backend="vulkan")
            for name, variant, n, size in CASES
        ]
    rows = pd.DataFrame(results)
    return rows.assign(flagged=rows["flags"].str.contains("shared-gpu"))


def main() -> None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    other = context.Process(target=other_process, args=[theirs], daemon=True)
    other.start()
    quiet = measure_all()
    print(f"Quiet: {quiet['flagged'].sum()} of {len(quiet)} flagged")
    for name, load in LOADS.items():
        ours.send(load)
        ours.recv()
        rows = measure_all()
        slowdown = rows["median_us"] / quiet["median_us"]
        slowed = rows[slowdown >= 1.05]
        print(
            f"Beside {name}: {len(slowed)} cases slowed by 5% or more (at worst {slowdown.max():.2f} times), "
            f"{slowed['flagged'].sum()} of them flagged; {rows['flagged'].sum()} of all {len(rows)} flagged"
        )
    ours.send(None)
    other.join()


if __name__ == "__main__":
    main()
