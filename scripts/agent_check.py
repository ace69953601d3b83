"""Does the agent change a time? Measures cases in turn on the direct back end, and on the same GPU through an agent.

usage: agent_check.py [DEVICE] [ROUNDS]. The agent is a local process, so no phone is needed.
"""

import statistics
import sys
from dataclasses import replace

import uvkbench
from uvkbench.device.agent.transport import LocalAgentHost
from uvkbench.device.client import Device
from uvkbench.device.selection import devices_of

CASES = [("argmax", 1 << 16), ("argmax", 1 << 24), ("argmax", 1 << 26), ("reduce", 1 << 25), ("scan", 1 << 24)]


def main(selector: str = "", rounds: str = "2") -> None:
    with uvkbench.open_device(selector) as device:
        direct = device.target
    forwarded = devices_of(LocalAgentHost(), direct.environment)[direct.index]
    # A family's default depends on what was measured of the GPU, so both targets get the same capabilities.
    forwarded = replace(forwarded, capabilities=replace(direct.capabilities, name=forwarded.name))
    shrink = 64 if direct.capabilities.is_software else 1
    inputs = {n: uvkbench.random_array(n // shrink) for _, n in CASES}
    times: dict[tuple[str, int, str], list[float]] = {}
    for target in [direct, forwarded] * int(rounds):
        # Only one is open at a time, since an open device keeps the GPU busy to hold its clock.
        with Device(target) as device:
            for family, n in CASES:
                result = uvkbench.measure(device, family, inputs[n], backend="vulkan")
                if result.median_us is None:
                    sys.exit(str(result))
                times.setdefault((family, n, target.name), []).append(result.median_us)
    print(direct.name)
    for family, n in CASES:
        here, there = (statistics.median(times[family, n, target.name]) for target in (direct, forwarded))
        print(f"{family} n={n // shrink}: direct {here:.2f} us, agent {there:.2f} us, {there / here - 1:+.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
