import numpy as np
import pytest
from harness import check
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import copy
from uvkbench.model.errors import WrongResult

ARRAYS = hnp.arrays(st.sampled_from(["float32", "float16", "uint8", "int64"]), st.integers(1, 900))
LAUNCHES = [
    {"width": 4, "loads": 3, "local_size": 7},
    {"width": 8, "loads": 1, "local_size": 48},
    {"width": 16, "loads": 2, "local_size": 5},
]


def assert_same_bits(found, x):
    assert (found.dtype, found.shape, found.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize("axes", [*LAUNCHES, {"variant": "command"}])
@settings(max_examples=8)
@given(x=ARRAYS, op=st.sampled_from(["copy", "to_device", "to_host"]), groups=st.integers(1, 40))
def test_a_copy_keeps_every_bit(device, axes, x, op, groups):
    assert_same_bits(evaluate(device, "copy", x, op=op, groups=groups, **axes), x)


@pytest.mark.parametrize("axes", LAUNCHES)
@settings(max_examples=8)
@given(n=st.integers(1, 900), groups=st.integers(1, 40))
def test_reading_sums_the_words(device, axes, n, groups):
    x = random_array(n, "u32")
    assert evaluate(device, "copy", x, op="read", groups=groups, **axes) == sum(x.tolist()) % 2**32


@pytest.mark.parametrize("axes", [*LAUNCHES, {"variant": "command"}])
def test_writing_repeats_the_first_word(device, axes):
    x = random_array(1003)
    assert_same_bits(evaluate(device, "copy", x, op="write", groups=3, **axes), np.full_like(x, x[0]))


@pytest.mark.parametrize("op", ["copy", "read"])
def test_more_workgroups_than_an_axis_holds(driver, op):
    check(driver("lavapipe4"), copy.kernel(random_array(70_001), op, local_size=1, width=4))


@pytest.mark.parametrize(("width", "stride", "local_size"), [(4, 33, 48), (8, 2, 256), (16, 1, 7)])
def test_shared_reads(device, width, stride, local_size):
    x = random_array(4096, "u32")
    axes = {"width": width, "stride": stride, "local_size": local_size, "invocations": 300, "steps": 3}
    elements = x.reshape(-1, width // 4)
    half, loads = len(elements) // 2, 64 // width
    expected = [
        sum(int(elements[(i * stride + trip) % half :: half // loads][:loads].sum()) for trip in range(3)) % 2**32
        for i in range(300)
    ]
    assert evaluate(device, "copy", x, op="shared", **axes).tolist() == expected


def test_shared_reads_wrap_round_a_short_array(lavapipe):
    check(lavapipe, copy.kernel(random_array(101), "shared", width=16, invocations=9, steps=1100))


@pytest.mark.parametrize(("n", "steps"), [(1, 5), (1000, 77), (100_003, 500)])
def test_chase(device, n, steps):
    assert check(device, copy.kernel(random_array(n), "chase", steps=steps)).durations


@given(n=st.integers(1, 20_000), steps=st.integers(5, 700))
def test_one_run_of_the_chase_visits_every_line(n, steps):
    [dispatch] = copy.kernel(np.zeros(n, np.float32), "chase", steps=steps).dispatches
    chain, positions, _ = dispatch.buffers
    visited = set()
    for _ in range(steps):
        visited.update(positions.tolist())
        positions = chain[positions]
    assert visited == set(range(0, n, 32))


def test_a_chase_too_short_for_its_working_set_is_unsupported():
    with pytest.raises(Unsupported, match="at least 256 steps"):
        copy.kernel(random_array(2**20), "chase", steps=255)


def test_what_the_rates_count():
    x = random_array(1000)
    streams = {op: copy.kernel(x, op) for op in copy.STREAMS}
    assert [kernel.bytes_moved for kernel in streams.values()] == [8000, 4000, 4000, 4000, 4000]
    assert [op for op, kernel in streams.items() if kernel.peak_of == "memory"] == ["copy", "read", "write"]
    for width in copy.WIDTHS:
        assert copy.kernel(x, "shared", width=width, invocations=10, steps=3).bytes_moved == 10 * 3 * 64
    assert copy.kernel(x, "chase", steps=9).dependent_steps == 9


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"op": "move"}, "unknown op"),
        ({"op": "read", "variant": "command"}, "unknown variant"),
        ({"width": 12}, "unknown width"),
        ({"loads": 65}, "at most 64"),
        ({"groups": 0}, "groups"),
        ({"op": "shared", "stride": 0}, "stride"),
        ({"op": "shared", "invocations": 2**30}, "at most"),
        ({"op": "chase", "steps": 0}, "steps"),
        ({"op": "chase", "steps": 2**30}, "at most"),
    ],
)
def test_bad_arguments(axes, message):
    with pytest.raises(ValueError, match=message):
        copy.kernel(random_array(10), **axes)


@pytest.mark.parametrize(
    ("op", "file", "old", "new"),
    [
        ("copy", "stream", "i < words;", "i < words - 1u;"),
        ("copy", "stream", "target16[i] = value;", "target16[i] = value.yxzw;"),
        ("write", "stream", "start += groups * tile", "start += 2u * groups * tile"),
        ("read", "stream", "if (start <= count)", "if (false)"),
        ("read", "stream", "+ sum.w", ""),
        ("read", "stream", "if (lane == 0u) target4", "if (lane == 0u && group != 1u) target4"),
        ("shared", "shared", "invocation * stride", "invocation"),
        ("shared", "shared", "trip < steps", "trip < steps / 2u"),
        ("chase", "chase", "trip = 0u", "trip = 1u"),
        ("chase", "chase", "trip < steps", "trip < steps / 2u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, op, file, old, new):
    mutate(f"copy/{file}.comp", old, new)
    # These sizes hide faults best: the steps go round the tile and the chain a whole number of times, with no tail.
    kernel = copy.kernel(random_array(4096), op, local_size=32, stride=2, invocations=32, steps=512)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), kernel)
