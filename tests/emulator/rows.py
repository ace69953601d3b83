"""Many small cases in one shader, a line each, so that one compile and one run judge them all."""

import numpy as np
from emulation import HEAD, gathered

from uvkbench import Dispatch, Kernel, Output

# Of the 32 invocations, those from 20 up are padding.
LANES, LIVE = 32, 20
_TOP = f"""{HEAD}#extension GL_EXT_nonuniform_qualifier : enable
#extension GL_KHR_shader_subgroup_quad : enable
#extension GL_KHR_shader_subgroup_vote : enable
layout(local_size_x = {LANES}) in;
layout(binding = 0) readonly buffer X {{ uint n; uint x[]; }};
layout(binding = 1) writeonly buffer Y {{ uint y[]; }};
#define id gl_LocalInvocationIndex
#define lane gl_SubgroupInvocationID
#define LIVE (id < n)
#define PUT(value) y[ROW * {LANES} + id] = uint(value)
#define KEEP(value) {{ uint kept = uint(value); if (LIVE) PUT(kept); }}
#define UNSET(type, name) type name; if (LIVE) name = type(x[id])
#define ROOT sqrt((float(n) - 1 - id) * (ROW + 1))
"""


def run_rows(folder, rows, device="emulator:8", declared="", bound=(), **options):
    """A row is statements, after declarations of its own and ` @ ` if it has any. x counts from 1.

    Returns each row's outputs, and the faults by their row.
    """
    lines = (_TOP + declared).splitlines()
    by_line = {}
    for number, row in enumerate(rows):
        own, _, body = row.rpartition(" @ ")
        lines.append(f"{own} void row{number}() {{ uint ROW = {number}; {body} }}")
        by_line[len(lines)] = row
    calls = "".join(f"row{number}(); " for number in range(len(rows)))
    (path := folder / "rows.comp").write_text("\n".join([*lines, f"void main() {{ {calls}}}\n"]))
    buffers = [np.uint32([LIVE, *range(1, LANES + 1)]), Output((len(rows), LANES), "u32"), *bound]
    listed = [one for entry in bound for one in (entry if isinstance(entry, list) else [entry])]

    def read_all(read):
        for output in (one for one in listed if isinstance(one, Output)):
            read(output)
        return read(buffers[1])

    output, faults = gathered(device, Kernel(Dispatch(path, buffers, groups=1, **options), result=read_all))
    return output, {by_line.get(fault.line, str(fault)): fault for fault in faults}


def kinds(folder, rows, *arguments, **options):
    return {row: str(fault.kind) for row, fault in run_rows(folder, rows, *arguments, **options)[1].items()}
