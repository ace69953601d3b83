import math

import numpy as np

from uvkbench import Dispatch, Kernel, Output, evaluate, random_array

# This shader calls all nine functions back to back, as a user's might, and every invocation keeps every result.
SHADER = """
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"
layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(binding = 0) readonly buffer Floats { float floats[]; };
layout(binding = 1) readonly buffer Words { uint words[]; };
layout(binding = 2) writeonly buffer Results { uint results[][9]; };
void main() {
    uint self = gl_WorkGroupID.x * gl_WorkGroupSize.x * gl_WorkGroupSize.y + gl_LocalInvocationIndex;
    float f = floats[self];
    uint u = words[self];
    uvec3 of_floats = floatBitsToUint(vec3(wg_sum(f), wg_min(f), wg_max(f)));
    uvec3 of_ints = uvec3(wg_sum(int(u)), wg_min(int(u)), wg_max(int(u)));
    uvec3 of_words = uvec3(wg_sum(u), wg_min(u), wg_max(u));
    for (int i = 0; i < 3; ++i) {
        results[self][i] = of_floats[i];
        results[self][3 + i] = of_ints[i];
        results[self][6 + i] = of_words[i];
    }
}
"""


def assert_every_invocation_gets_every_result(device, tmp_path, local_size):
    shape = (6, math.prod(local_size))
    floats, words = random_array(shape).copy(), random_array(shape, "u32")
    floats[1:5, -1] = np.nan, -np.nan, np.inf, -np.inf
    floats[5] = -np.abs(floats[5])
    (tmp_path / "user.comp").write_text(SHADER)
    results = Output((*shape, 3, 3), "u32")
    launch = Dispatch(tmp_path / "user.comp", [floats, words, results], groups=len(floats), local_size=local_size)
    found = evaluate(device, Kernel(launch))

    assert (found == found[:, :1]).all()
    for kind, x in enumerate([floats, words.view(np.int32), words]):
        total, least, most = found[:, 0, kind].view(x.dtype).T
        np.testing.assert_array_equal(least, x.min(axis=1))
        np.testing.assert_array_equal(most, x.max(axis=1))
        if x is floats:
            np.testing.assert_allclose(total, x.sum(axis=1, dtype=np.float64), rtol=0, atol=1e-6 * shape[1])
        else:
            np.testing.assert_array_equal(total, x.sum(axis=1, dtype=x.dtype))


def test_a_two_dimensional_workgroup_with_a_partial_subgroup(device, tmp_path):
    assert_every_invocation_gets_every_result(device, tmp_path, (7, 3))


def test_the_largest_workgroup(device, tmp_path):
    assert_every_invocation_gets_every_result(device, tmp_path, (device.capabilities.max_workgroup(), 1))


def test_a_workgroup_of_one(device, tmp_path):
    assert_every_invocation_gets_every_result(device, tmp_path, (1, 1))
