from contextlib import nullcontext

import numpy as np
import pytest
from harness import check
from hypothesis import given, settings, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import unaligned
from uvkbench.model.errors import WrongResult

EXPLICIT = "workgroupMemoryExplicitLayout"
CASES = [("vector", 12), ("realign", 7), ("words", 5), ("bytes", 3)]


def refused_without(device, feature):
    """A device that lacks the feature must refuse what the block runs, and name the feature."""
    is_lacking = feature and feature not in device.capabilities.features
    return pytest.raises(Unsupported, match=feature) if is_lacking else nullcontext()


def assert_shifts_bytes(device, x, op, offset, **axes):
    expected = x.tobytes()[offset:] if op == "load" else bytes(offset) + x.tobytes()
    assert evaluate(device, "unaligned", x, op=op, offset=offset, **axes).tobytes() == expected


@pytest.mark.parametrize("op", unaligned.OPS)
@pytest.mark.parametrize(("variant", "offset"), CASES)
@settings(max_examples=6)
@given(n=st.integers(1, 700))
def test_buffers_of_any_length(lavapipe, op, variant, offset, n):
    assert_shifts_bytes(lavapipe, random_array(n, "u8"), op, offset, variant=variant, local_size=7)


@pytest.mark.parametrize("op", unaligned.OPS)
@pytest.mark.parametrize(("variant", "offset"), CASES)
def test_buffers_on_the_other_drivers(other_device, op, variant, offset):
    with refused_without(
        other_device, {"vector": "scalarBlockLayout", "bytes": "storageBuffer8BitAccess"}.get(variant)
    ):
        assert_shifts_bytes(other_device, random_array(699, "u8"), op, offset, variant=variant, local_size=7)


@pytest.mark.parametrize("op", unaligned.OPS)
@pytest.mark.parametrize("variant", ["vector", "realign", "words"])
def test_every_legal_offset(driver, op, variant):
    for offset in range(0, 16, 4 if variant == "vector" else 1):
        assert_shifts_bytes(driver("lavapipe4"), random_array(99), op, offset, variant=variant, local_size=7)


def test_more_workgroups_than_an_axis_holds(driver):
    assert_shifts_bytes(driver("lavapipe4"), random_array(280_001), "store", 6, local_size=1)


@pytest.mark.parametrize("op", unaligned.OPS)
@pytest.mark.parametrize(("variant", "offset"), CASES)
def test_shared_memory(device, op, variant, offset):
    x = random_array(1028, "u32")
    if op == "load":
        vectors = np.frombuffer(x.tobytes(), np.uint32, 1024, offset).reshape(-1, 4)
        expected = (vectors[:50] + vectors[1:51]).tobytes()
    else:
        workgroup = (bytes(offset) + (3 * x).tobytes())[: 16 * 24]
        expected = (3 * workgroup)[: 16 * 50]
    axes = {"offset": offset, "variant": variant, "local_size": 24, "invocations": 50, "steps": 2}
    with refused_without(device, {"vector": EXPLICIT, "bytes": "shaderInt8"}.get(variant)):
        assert evaluate(device, "unaligned", x, memory="shared", op=op, **axes).tobytes() == expected


@pytest.mark.parametrize("op", unaligned.OPS)
def test_shared_memory_passes_its_own_check(lavapipe, op):
    kernel = unaligned.kernel(random_array(7), "shared", op, 9, local_size=300, invocations=301, steps=300)
    assert check(lavapipe, kernel).durations


@pytest.mark.parametrize(
    ("memory", "variant", "offset", "features"),
    [
        ("buffer", "vector", 0, set()),
        ("buffer", "vector", 12, {"scalarBlockLayout"}),
        ("buffer", "words", 5, set()),
        ("buffer", "realign", 7, set()),
        ("buffer", "bytes", 3, {"storageBuffer8BitAccess"}),
        ("shared", "vector", 0, {EXPLICIT}),
        ("shared", "vector", 12, {EXPLICIT, f"{EXPLICIT}ScalarBlockLayout"}),
        ("shared", "words", 5, set()),
        ("shared", "bytes", 3, {"shaderInt8"}),
    ],
)
def test_each_variant_needs_just_its_features(memory, variant, offset, features):
    assert Program(unaligned.kernel(random_array(9), memory, "load", offset, variant)).job.features == features


def test_shared_blocks_overlap():
    [launch] = Program(unaligned.kernel(random_array(9), "shared", "load", 12, "vector")).job.launches
    assert launch.shared_bytes == 12 + 257 * 16


def test_a_refusal_tells_unsupported_from_not_enabled(lavapipe, driver):
    axes = {"variant": "bytes", "offset": 3}
    with pytest.raises(Unsupported, match="supports storageBuffer8BitAccess, but Kompute does not enable it"):
        evaluate(lavapipe, "unaligned", random_array(9), backend="kompute", **axes)
    with pytest.raises(Unsupported, match="does not support storageBuffer8BitAccess"):
        evaluate(driver("swiftshader"), "unaligned", random_array(9), **axes)


@pytest.mark.parametrize(
    ("axes", "error", "message"),
    [
        ({"offset": 16}, ValueError, "0 to 15"),
        ({"offset": 1.5}, ValueError, "0 to 15"),
        ({"memory": "image"}, ValueError, "unknown memory"),
        ({"op": "copy"}, ValueError, "unknown op"),
        ({"memory": "shared", "steps": 0}, ValueError, "steps"),
        ({"variant": "vector", "offset": 2}, Unsupported, "at least 4 bytes"),
    ],
)
def test_bad_arguments(axes, error, message):
    with pytest.raises(error, match=message):
        unaligned.kernel(random_array(10), **axes)


@pytest.mark.parametrize(
    ("memory", "op", "variant", "file", "old", "new"),
    [
        ("buffer", "load", "vector", "buffer.comp", "offset = ARRAY_OFFSET", "offset = 0"),
        ("buffer", "load", "words", "buffer.comp", "slot >= slots", "slot >= slots - slots % gl_WorkGroupSize.x"),
        ("buffer", "store", "bytes", "access.glsl", "k < 16u; ++k) STORED", "k < 15u; ++k) STORED"),
        ("buffer", "store", "realign", "access.glsl", "16u - offset);", "offset);"),
        ("shared", "load", "words", "shared.comp", "LOADED_SLOTS, OFFSET)", "LOADED_SLOTS, 0u)"),
        ("shared", "load", "words", "shared.comp", "gl_GlobalInvocationID.x + trip", "trip"),
        ("shared", "store", "words", "shared.comp", "trip < steps", "trip < steps - 1u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, memory, op, variant, file, old, new):
    mutate(f"unaligned/{file}", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), unaligned.kernel(random_array(4096), memory, op, 4, variant, 32, 32, 256))
