"""Widths that no software driver runs, partly filled subgroups, and atomics, against NumPy."""

import numpy as np
import pytest
from emulation import HEAD, evaluate, run

import uvkbench
from uvkbench import Dispatch, Output, UsageError
from uvkbench.kernels import compact, scan

BODY = """
uint result = 0u;
if (v % 3u != 0u) {
    uvec4 ballot = subgroupBallot(v % 2u == 0u);
    result = subgroupExclusiveAdd(v) + 7u * subgroupMax(v) + 11u * subgroupBroadcastFirst(v);
    result += 13u * subgroupBallotBitCount(ballot) + 17u * subgroupBallotInclusiveBitCount(ballot);
    result += 19u * subgroupBallotFindMSB(subgroupBallot(true)) + ballot.x + 3u * ballot.y + 5u * ballot.z + ballot.w;
}
y[id] = result + 23u * gl_SubgroupSize + 29u * gl_SubgroupID + 31u * gl_NumSubgroups + (gl_SubgroupLtMask.z >> 1);
"""


def expected(values, reported, running):
    for group in values.reshape(2, -1).tolist():
        subgroups = [group[start : start + running] for start in range(0, len(group), running)]
        for number, subgroup in enumerate(subgroups):
            active = {lane: v for lane, v in enumerate(subgroup) if v % 3}
            ballot = sum(1 << lane for lane, v in active.items() if v % 2 == 0)
            for lane in range(len(subgroup)):
                result = 23 * reported + 29 * number + 31 * len(subgroups) + (((1 << lane) - 1 >> 64) % 2**32 >> 1)
                if lane in active:
                    result += sum(v for other, v in active.items() if other < lane) + 7 * max(active.values())
                    result += 11 * active[min(active)] + 13 * ballot.bit_count() + 19 * max(active)
                    result += 17 * (ballot % (2 << lane)).bit_count()
                    result += sum(weight * (ballot >> 32 * word) for word, weight in enumerate((1, 3, 5, 1)))
                yield result % 2**32


@pytest.mark.parametrize(("reported", "running"), [(1, 1), (2, 2), (32, 32), (64, 64), (128, 128), (32, 8), (128, 100)])
@pytest.mark.parametrize("local_size", [5, 300])
def test_subgroups_of_any_width(tmp_path, reported, running, local_size):
    y = run(tmp_path, BODY, f"emulator:{reported}/{running}", groups=2, local_size=local_size)
    assert y.tolist() == list(expected(np.arange(1, len(y) + 1), reported, running))


@pytest.mark.parametrize(
    ("call", "combine"),
    [
        ("atomicAdd(WORD, k)", lambda old, k: (old + k) % 2**32),
        ("atomicMax(WORD, k)", max),
        ("atomicXor(WORD, k)", lambda old, k: old ^ k),
        ("atomicExchange(WORD, k)", lambda old, k: k),
    ],
)
def test_an_atomic_gives_each_lane_what_the_one_before_left(tmp_path, call, combine):
    y = run(tmp_path, f"uint k = v * 0x9e3779b1u; y[id] = {call.replace('WORD', 'work[v * v % 7u]')};")
    words = [0] * 7
    for v, found in enumerate(y.tolist(), 1):
        assert found == words[v * v % 7]
        words[v * v % 7] = combine(found, v * 0x9E3779B1 % 2**32)


def test_compare_and_swap_lets_one_lane_through_at_a_time(tmp_path):
    body = "uint seen = 0u, old; do { old = seen; seen = atomicCompSwap(work[0], old, old + 1u); } while (seen != old);"
    assert sorted(run(tmp_path, f"{body} y[id] = old;", local_size=20).tolist()) == list(range(60))


def test_rotations_and_dot_products(tmp_path, new_glslang):
    (path := tmp_path / "s.comp").write_text(f"""{HEAD}
    #extension GL_KHR_shader_subgroup_rotate : require
    #extension GL_EXT_integer_dot_product : require
    layout(local_size_x = 64) in;
    layout(binding = 0) readonly buffer X {{ int x[]; }};
    layout(binding = 1) writeonly buffer Y {{ ivec4 y[]; }};
    void main() {{
        int v = x[gl_LocalInvocationIndex];
        y[gl_LocalInvocationIndex] = ivec4(subgroupRotate(v, 5u), subgroupClusteredRotate(v, 3u, 8u),
                                           dotPacked4x8EXT(v, v >> 3), dotPacked4x8AccSatEXT(v, v, 0x7fffb000));
    }}""")
    x = uvkbench.random_array(64, "u32").view(np.int32)
    left, right = (words.view(np.int8).reshape(-1, 4).astype(int) for words in (x, x >> 3))
    columns = np.roll(x, -5), np.roll(x.reshape(-1, 8), -3, axis=1).ravel(), (left * right).sum(axis=1)
    saturated = np.minimum((left * left).sum(axis=1) + 0x7FFFB000, 2**31 - 1)
    y = evaluate("emulator:64", Dispatch(path, [x, Output((64, 4), "i32")]))
    np.testing.assert_array_equal(y.T, [*columns, saturated])


@pytest.mark.parametrize("order", ["forward", "reverse"])
@pytest.mark.parametrize("dealing", [None, "launch"])
def test_the_default_scan_and_compact_need_no_other_workgroup_to_make_progress(order, dealing):
    x, axes = uvkbench.random_array(700, "i32"), {"local_size": 64, "loads": 1, "order": dealing}
    assert len(scan.kernel(x, **axes).steps) == len(compact.kernel(x, **axes).steps) == 1
    with uvkbench.open_device(f"emulator:64:{order}") as device:
        np.testing.assert_array_equal(uvkbench.evaluate(device, "scan", x, **axes), np.cumsum(x, dtype=np.int32))
        np.testing.assert_array_equal(uvkbench.evaluate(device, "compact", x, **axes), x[x > 0])


def test_it_gives_no_time():
    with uvkbench.open_device("emulator:64") as device:
        result = uvkbench.measure(device, "argmax", uvkbench.random_array(999))
    assert (result.status, result.median_us, list(result.samples_us)) == ("unsupported", None, [])


@pytest.mark.parametrize(
    "rest", ["", ":", ":0", ":3", ":256", ":8/9", ":8/0", ":x", ":8:sideways", ":8:steps=0", ":8:steps"]
)
def test_a_bad_device_name_is_refused(rest):
    with pytest.raises(UsageError, match=r"write emulator:N|power of two|can run 1 to|at least 1"):
        uvkbench.open_device(f"emulator{rest}")
