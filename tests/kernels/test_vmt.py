import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, settings, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import vmt
from uvkbench.model.errors import WrongResult

LAUNCHES = [
    ("i8", {}),
    ("f16", {"local_size": 24, "tile": 3, "loads": 1}),
    ("i8", {"variant": "shared", "local_size": 7, "tile": 1, "loads": 2}),
]


def operands(n, k, dtype="i8", seed=0):
    return random_array(k, dtype, seed + 1), random_array((n, k), dtype, seed)


def assert_equals_numpy(device, vector, matrix, **axes):
    found = evaluate(device, "vmt", vector, matrix, **axes)
    if matrix.dtype == np.int8:
        np.testing.assert_array_equal(found, matrix.astype(np.int32) @ vector.astype(np.int32), strict=True)
    else:
        expected = matrix.astype(np.float32) @ vector.astype(np.float32)
        np.testing.assert_allclose(found, expected, atol=1e-4, strict=True)


@pytest.mark.parametrize(("dtype", "axes"), LAUNCHES)
@settings(max_examples=8)
@given(n=st.integers(1, 9), k=st.integers(1, 900) | st.sampled_from([16, 256, 4112]), seed=st.integers(0, 99))
def test_equals_numpy_on_any_shape(lavapipe, dtype, axes, n, k, seed):
    assert_equals_numpy(lavapipe, *operands(n, k, dtype, seed), **axes)


@pytest.mark.parametrize(("dtype", "axes"), LAUNCHES)
def test_equals_numpy_on_the_other_drivers(other_device, dtype, axes):
    """Rows of 4,112 elements are whole vectors, and rows of 333 are not."""
    assert_equals_numpy(other_device, *operands(7, 333 if axes else 4112, dtype), **axes)


@pytest.mark.parametrize("k", [1, 1023, 4096])
def test_the_dot_product_variant(driver, new_glslang, k):
    assert_equals_numpy(driver("new_lavapipe"), *operands(5, k), variant="dot")


def test_the_largest_bytes_and_a_sum_that_wraps(lavapipe):
    matrix = np.repeat(np.array([[-128], [127]], np.int8), 140_000, axis=1)
    assert evaluate(lavapipe, "vmt", matrix[0], matrix).tolist() == [140_000 * 16384 - 2**32, 2**32 - 140_000 * 16256]


@pytest.mark.parametrize("k", [5, 8])
def test_an_infinity_or_nan_stays_in_its_row(lavapipe, k):
    matrix = np.ones((4, k), np.float16)
    matrix[1, [0, -1]] = np.inf
    matrix[3, 0] = np.nan
    found = evaluate(lavapipe, "vmt", matrix[0], matrix, local_size=24, tile=3, loads=1)
    np.testing.assert_array_equal(found, [k, np.inf, k, np.nan])


def test_more_workgroups_than_fit_along_an_axis(driver):
    assert_equals_numpy(driver("lavapipe4"), *operands(65_537, 3), local_size=4, tile=1, loads=1)


def test_the_longest_row_that_a_driver_admits_is_right(lavapipe):
    axes = {"local_size": 1, "tile": 2, "loads": 2}
    assert_equals_numpy(lavapipe, *operands(2, 65_000 * 32), **axes)
    try:
        assert_equals_numpy(lavapipe, *operands(2, 66_000 * 32), **axes)
    except Unsupported as refusal:
        assert "ends loops after 65,535" in str(refusal)


@pytest.mark.parametrize(
    ("arrays", "axes", "error", "message"),
    [
        ((random_array(4, "i8"), random_array((2, 5), "i8")), {}, ValueError, "4 elements"),
        ((random_array(4, "f16"), random_array((2, 4), "i8")), {}, ValueError, "must agree"),
        (operands(2, 4)[::-1], {}, ValueError, "2 dimensions"),
        (operands(2, 4, "f32"), {}, ValueError, "float32"),
        (operands(2, 4), {"n": 4, "k": 4}, ValueError, "n is 4"),
        (operands(2, 4), {"tile": 0}, ValueError, "tile"),
        (operands(2, 4), {"variant": "best"}, ValueError, "unknown variant"),
        (operands(2, 4), {"tile": 10**6}, Unsupported, "limit of 64"),
        (operands(2, 4, "f16"), {"variant": "dot"}, Unsupported, "only i8"),
    ],
)
def test_bad_arguments(lavapipe, arrays, axes, error, message):
    with pytest.raises(error, match=message):
        evaluate(lavapipe, "vmt", *arrays, **axes)


@pytest.mark.parametrize(
    ("variant", "dtype", "k", "file", "old", "new"),
    [
        ("subgroup", "i8", 1024, "rows.glsl", "if (first >= n)", "if (first + TILE > n)"),
        ("subgroup", "i8", 1024, "rows.glsl", "bitfieldExtract(int(a), bit, 8)", "int(bitfieldExtract(a, bit, 8))"),
        ("subgroup", "f16", 1024, "rows.glsl", "gl_WorkGroupSize.x < chunks ?", "gl_WorkGroupSize.x <= chunks ?"),
        ("subgroup", "f16", 1023, "rows.glsl", "(row_bytes - 1u) / 16u + 1u", "row_bytes / 16u"),
        ("subgroup", "f16", 1024, "subgroup.comp", "wg_sum(mine)", "subgroupAdd(mine)"),
        ("shared", "i8", 1024, "shared.comp", "left > 1u", "left > 2u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, dtype, k, file, old, new):
    arguments = (*operands(8, k, dtype), variant, 16, 2, 2)
    verify(driver("lavapipe4"), vmt.kernel(*arguments))
    mutate(f"vmt/{file}", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), vmt.kernel(*arguments))
