import numpy as np
import pytest
from harness import check
from hypothesis import given, settings, strategies as st

from uvkbench import evaluate
from uvkbench.kernels import mmt
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 16, "tile_m": 16, "tile_n": 16, "tile_k": 16}
SIDES = st.integers(1, 70)


def assert_default_is_right(device, m, n, k):
    a, b = mmt.operands(m, n, k)
    expected = a.astype(np.int32) @ b.astype(np.int32).T
    np.testing.assert_array_equal(evaluate(device, "mmt", a, b), expected, strict=True)


@settings(max_examples=5)
@given(m=SIDES, n=SIDES, k=SIDES)
def test_defaults_on_any_shape(lavapipe, m, n, k):
    assert_default_is_right(lavapipe, m, n, k)


def test_defaults_on_the_other_drivers(other_device):
    assert_default_is_right(other_device, 67, 70, 131)


@pytest.mark.parametrize(
    ("name", "variant"),
    [("lavapipe8", "naive"), ("swiftshader", "dot"), ("new_lavapipe", "coopmat"), ("new_lavapipe", "packed")],
)
def test_other_variants(driver, new_glslang, name, variant):
    device = driver(name)
    check(device, mmt.kernel(*mmt.operands(33, 40, 50), variant, **SMALL, capabilities=device.capabilities))


@pytest.mark.parametrize(("dtype", "axes"), [("f32", {"local_size": 128, "teams": 8}), ("f16", {"variant": "coopmat"})])
def test_floats(driver, new_glslang, dtype, axes):
    """A `tile_k` of 64 is long enough for an invocation to load several adjacent vectors of a row."""
    a, b = mmt.operands(33, 41, 150, dtype)
    found = evaluate(driver("new_lavapipe"), "mmt", a, b, **SMALL | {"local_size": 64, "tile_k": 64} | axes)
    np.testing.assert_allclose(found, a.astype(float) @ b.astype(float).T, atol=1e-4)


def test_extreme_bytes(lavapipe):
    a = np.array([[-128] * 1000, [127] * 1000], np.int8)
    assert evaluate(lavapipe, "mmt", a, a).tolist() == [[16_384_000, -16_256_000], [-16_256_000, 16_129_000]]


@pytest.mark.parametrize(
    ("b", "message"), [(np.ones((3, 2), "i1"), "3 columns, but b has 2 columns"), (np.ones((2, 3), "u1"), "f16, i8")]
)
def test_bad_arguments(lavapipe, b, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "mmt", np.ones((2, 3), "i1"), b)


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("naive", "naive.comp", "B_TRANSPOSED ?", "false ?"),
        ("dot", "staging.glsl", "place.x, n - 1u)", "place.x, n - 2u)"),
        ("coopmat", "coopmat.comp", "B_PITCH, COLUMN_MAJOR", "B_PITCH, ROW_MAJOR"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, new_glslang, mutate, variant, file, old, new):
    device = driver("new_lavapipe")
    mutate(f"matmul/{file}", old, new)
    with pytest.raises(WrongResult):
        check(device, mmt.kernel(*mmt.operands(32, 32, 32), variant, **SMALL, capabilities=device.capabilities))
