"""Small shaders for the emulator, written in a test."""

from dataclasses import replace

import numpy as np

import uvkbench
from uvkbench import Dispatch, Kernel, Output, Scratch
from uvkbench.device.selection import select
from uvkbench.emulator.journal import Journal
from uvkbench.engine.evaluation import open_emulator

_EXTENSIONS = [
    *(f"KHR_shader_subgroup_{name}" for name in ("arithmetic", "ballot", "shuffle", "shuffle_relative", "clustered")),
    *("KHR_memory_scope_semantics", "EXT_shader_explicit_arithmetic_types"),
]
HEAD = "#version 450\n" + "".join(f"#extension GL_{name} : enable\n" for name in _EXTENSIONS)
FRAME = f"""{HEAD}layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X {{ uint x[]; }};
layout(binding = 1) buffer Y {{ uint y[]; }};
layout(binding = 2) coherent buffer Work {{ uint work[]; }};
shared uint tile[gl_WorkGroupSize.x];
shared uint grid[2][gl_WorkGroupSize.x];
shared uvec4 quads[gl_WorkGroupSize.x];
shared uint total;
const uint SIZE = gl_WorkGroupSize.x;
#define lane gl_SubgroupInvocationID
void main() {{
uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x, group = gl_WorkGroupID.x, v = x[id];
"""


def line_of(body, marker):
    """`s.comp:N` for the line of the body that has this text."""
    [number] = [number for number, line in enumerate((FRAME + body).splitlines(), 1) if marker in line]
    return f"s.comp:{number}"


def run(folder, body, device="emulator:32", groups=3, local_size=128):
    """Returns y. x counts from 1, and `work` starts as zeros."""
    path, count = folder / "s.comp", groups * local_size
    path.write_text(f"{FRAME}{body}\n}}\n")
    buffers = [np.arange(1, count + 1, dtype=np.uint32), Output(count, "u32"), Scratch(count)]
    return evaluate(device, Dispatch(path, buffers, groups=groups, local_size=local_size))


def evaluate(device, *steps):
    with uvkbench.open_device(device) as opened:
        return uvkbench.evaluate(opened, Kernel(*steps))


def gathered(device, kernel):
    """The result and the faults of one run that goes on after a fault, as those of `check` do."""
    [target], journal = select([device]), Journal()
    with open_emulator(target, replace(target.host.settings, journal=journal)) as opened:
        return uvkbench.evaluate(opened, kernel), list(journal.faults.values())
