"""Compares the outputs of the built-in families on lavapipe at 4, 8 and 16 lanes with the emulator's.

`python tests/emulator/family_outputs.py` takes one quick case of each family, at the three widths in turn. With `--all`
it takes every quick case at every width. It prints a line for each that differs, and then the families compared.
"""

import sys

import numpy as np

import uvkbench
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.references import expectations_of
from uvkbench.engine.plan.benchmarks import Wanted
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.running.loaded import Loaded
from uvkbench.plugin.embedded import with_cases

WIDTHS = (4, 8, 16)
MOST_TRIPS = 5000


def outputs(device, kernel):
    program = Program(kernel, capabilities=device.capabilities)
    with Loaded(device, program.work, "vulkan") as loaded:
        loaded.poison(0)
        loaded.run()
        return {output: loaded.read(program.slot(output)) for output in program.outputs}


def agree(expectation, real, emulated):
    """Bit for bit, unless the kernel has more than one right answer: then both must be among those."""
    if real.tobytes() == emulated.tobytes() or expectation.has_one_answer:
        return real.tobytes() == emulated.tobytes() or np.array_equal(real, emulated, equal_nan=True)
    return not any(expectation.fault(array.reshape(-1)[: expectation.count], 0) for array in (real, emulated))


def compare(source, everything):
    families, counts = list(dict.fromkeys(case.benchmark.name for case in source.cases)), {}
    devices = {
        width: [uvkbench.open_device(f"{kind}:{width}") for kind in ("lavapipe", "emulator")] for width in WIDTHS
    }
    # From the last case back, since a sweep starts with its baseline, which uses no subgroup operation.
    for case in reversed(source.cases):
        name, width = case.benchmark.name, case.target.capabilities.subgroup_size
        if not everything and (name in counts or width != WIDTHS[families.index(name) % 3]):
            continue

        def take(kernel, case=case, name=name, width=width):
            if all((step.usual_iterations or step.loop_iterations) <= MOST_TRIPS for step in kernel.dispatches):
                real, emulated = (outputs(device, kernel) for device in devices[width])
                counts[name] = counts.get(name, 0) + 1
                expectations = expectations_of(devices[width][0], Program(kernel))
                if not all(agree(one, real[one.output], emulated[one.output]) for one in expectations):
                    print(f"{case.title} differs at {width} lanes")

        if (error := source.build(case, take)) and not isinstance(error, uvkbench.Unsupported):
            print(f"{case.title} at {width} lanes: {error!r}")
    for pair in devices.values():
        pair[0].close()
    print(f"{sum(counts.values())} cases of", *sorted(counts))


if __name__ == "__main__":
    plan = Plan(Settings(device=[f"emulator:{width}" for width in WIDTHS]))
    with_cases(plan, Wanted.parse([]), lambda source: compare(source, "--all" in sys.argv))
