"""Operands on which a subgroup's lanes must agree."""

import numpy as np
import pytest
from rows import kinds

from uvkbench import Sampler

DECLARED = """layout(binding = 2) readonly buffer B { uint word; } buffers[2];
layout(binding = 3) uniform sampler samplers[2];
layout(binding = 4) uniform texture2D textures[2];
layout(binding = 5) uniform sampler2D combined[2];
layout(binding = 6, r32f) uniform readonly image2D images[2];
layout(push_constant) uniform P { uvec2 pair; uint table[2]; };"""
ONES = np.ones((2, 2), "f4")
BOUND = {
    "declared": DECLARED,
    "bound": [[np.uint32([0]), np.uint32([1])], [Sampler(), Sampler()], *([ONES, ONES] for _ in range(3))],
    "push": [0, 1, 0, 1],
    "vulkan": "1.2",
}
ACCESSES = [
    "PUT(buffers[INDEX].word);",
    "PUT(textureLod(combined[INDEX], vec2(0), 0).x);",
    "PUT(imageLoad(images[INDEX], ivec2(0)).x);",
    "PUT(textureLod(MARK(sampler2D(textures[INDEX], samplers[0])), vec2(0), 0).x);",
    "PUT(textureLod(MARK(sampler2D(textures[0], samplers[INDEX])), vec2(0), 0).x);",
]
UNIFORM = [
    "for (bool done = false; !done;) { uint first = subgroupBroadcastFirst(id & 1); "
    "if (done = first == (id & 1)) PUT(buffers[first].word); }",
    "if ((id & 1) == 1) PUT(buffers[id & 1].word);",
    "PUT(pair[id & 1] + table[n & 1]);",
    "PUT(subgroupBroadcast(id, gl_SubgroupID) + subgroupQuadBroadcast(id, gl_SubgroupID));",
]
# No two have the same index into one array, which the optimiser would make into one instruction.
DIFFERING = [
    "PUT(buffers[nonuniformEXT(buffers[~id & 1].word)].word);",
    "float last(sampler2D all[2]) { return textureLod(all[~id & 1], vec2(0), 0).x; } @ PUT(last(combined));",
    "PUT(table[id & 1]);",
    "PUT(subgroupBroadcast(id, id & 1));",
    "PUT(subgroupQuadBroadcast(id, id & 1));",
    "PUT(subgroupInverseBallot(uvec4(id)));",
]


def indexed(index, mark=""):
    return [row.replace("INDEX", f"MARK({index})").replace("MARK", mark) for row in ACCESSES]


@pytest.mark.parametrize("flags", [[], ["-O"]], ids=["plain", "optimised"])
def test_an_operand_that_differs_in_a_subgroup(tmp_path, flags):
    faulty = indexed("id & 1") + DIFFERING
    rows = faulty + indexed("id & 1", "nonuniformEXT") + indexed("gl_SubgroupID & 1") + UNIFORM
    assert kinds(tmp_path, rows, compiler_flags=flags, **BOUND) == dict.fromkeys(faulty, "non-uniform")


def test_with_one_lane_only_an_index_must_agree_in_the_workgroup(tmp_path):
    faulty = indexed("gl_SubgroupID & 1")
    rows = [*faulty, "PUT(subgroupInverseBallot(subgroupBallot(LIVE)));"]
    assert kinds(tmp_path, rows, "emulator:1", **BOUND) == dict.fromkeys(faulty, "non-uniform")


def test_an_index_past_an_array_of_descriptors(tmp_path):
    rows = indexed("id % 3", "nonuniformEXT")
    assert kinds(tmp_path, rows, **BOUND) == dict.fromkeys(rows, "out-of-range")
