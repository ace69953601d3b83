"""The families at the ends of their types' ranges, and with infinities, NaNs and outliers, against NumPy in f64."""

import numpy as np
import pytest
import range_ends
from harness import verify
from range_ends import planted, wrong_result

from uvkbench import Kernel, Unsupported, WrongResult, evaluate, random_array
from uvkbench.kernels import find_family

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# These families and types are checked with a tolerance.
ROUNDED = [
    *[(family, "f32") for family in ("reduce", "scan", "transfer")],
    *[(family, dtype) for family in ("softmax", "matmul", "conv2d", "depthwise_conv2d") for dtype in ("f32", "f16")],
    ("vmt", "f16"),
]
# Each type costs a compilation, and these families' own edge cases already hold the ends of each.
ONE_TYPE_IS_ENOUGH = ("argmax", "topk", "sort", "compact")
EXACT = [
    (family, dtype)
    for family, (_, dtypes) in range_ends.FAMILIES.items()
    for dtype in (dtypes[:1] if family in ONE_TYPE_IS_ENOUGH else dtypes)
    if (family, dtype) not in ROUNDED
]
# Lavapipe takes half a minute to compile the tiles of a GPU's defaults. Other tests compile this tile too.
MATRIX_TILE = {"local_size": 16, "tile_m": 16, "tile_n": 16, "tile_k": 16}


def wrong_results(device, family, dtype, **axes):
    return [fault for case in range_ends.cases(family, dtype) if (fault := wrong_result(device, family, case, **axes))]


def without_edge_cases(family, *arrays, **axes):
    return Kernel(*find_family(family)(*arrays, **axes).steps)


@pytest.mark.parametrize(("family", "dtype"), ROUNDED + EXACT)
def test_the_default_is_right(driver, family, dtype):
    assert not wrong_results(driver("lavapipe4"), family, dtype)


@pytest.mark.parametrize(
    ("family", "dtype", "axes"),
    [
        ("matmul", "f16", {"variant": "packed", **MATRIX_TILE}),
        ("matmul", "i8", {"variant": "packed", **MATRIX_TILE}),
        ("mmt", "i8", {"variant": "coopmat", **MATRIX_TILE}),
        ("mmt", "f16", {"variant": "coopmat", **MATRIX_TILE, "teams": 2, "splits": 2}),
        ("conv2d", "f32", {"variant": "tiled", "local_size": 32, "teams": 2, "splits": 2}),
        ("conv2d", "f16", {"variant": "coopmat", "local_size": 32, "tile_width": 8, "tile_channels": 8, "splits": 2}),
    ],
)
def test_the_variants_that_gpus_use_by_default_are_right(driver, new_glslang, family, dtype, axes):
    assert not wrong_results(driver("new_lavapipe"), family, dtype, **axes)


def test_softmax_is_right_on_a_driver_whose_exp_of_nan_is_infinite(driver):
    assert not wrong_results(driver("swiftshader"), "softmax", "f32")


@pytest.mark.parametrize(("family", "dtype"), ROUNDED)
@pytest.mark.usefixtures("few_runs")
def test_the_check_passes_a_right_result_unless_it_could_overflow(driver, family, dtype):
    for case in range_ends.cases(family, dtype):
        kernel = without_edge_cases(family, *case.arrays, **case.axes)
        if case.overflows:
            with pytest.raises(Unsupported, match="overflow"):
                verify(driver("lavapipe4"), kernel)
        else:
            verify(driver("lavapipe4"), kernel)


def test_huge_filters_do_not_overflow_the_edge_case(driver):
    x, filters = np.full((3, 3, 3), 1e-30, np.float32), np.full((3, 3, 3, 16), 3e38, np.float32)
    verify(driver("lavapipe4"), find_family("conv2d")(x, filters))


def test_a_long_product_may_lose_every_small_term_beside_an_outlier(driver):
    a, b = planted(np.full(4096, 0.0019, np.float32), {0: 32768})[None], np.ones((4096, 1), np.float32)
    assert evaluate(driver("lavapipe4"), "matmul", a, b, variant="naive") == 32768
    verify(driver("lavapipe4"), without_edge_cases("matmul", a, b, variant="naive"))


def test_a_sum_may_round_up_to_where_f16_overflows(driver):
    x, filters = np.float16([65504, 16, -0.001]).reshape(1, 3, 1), np.ones((1, 3, 1), np.float16)
    assert evaluate(driver("lavapipe4"), "depthwise_conv2d", x, filters, variant="naive") == np.inf
    verify(driver("lavapipe4"), without_edge_cases("depthwise_conv2d", x, filters, variant="naive"))


def test_a_subnormal_times_an_infinity_has_no_one_answer(driver):
    with pytest.raises(Unsupported, match="subnormal operand meets an infinity"):
        verify(driver("lavapipe4"), without_edge_cases("matmul", np.float32([[1e-40]]), np.float32([[np.inf]])))


def outlier_meets_zeros():
    a, b = planted(random_array((4, 8)), {(..., 0): 1e30}), planted(random_array((8, 4), seed=1), {0: 0})
    return a, b


def outlier_in_one_pixel():
    return planted(random_array((5, 5, 4)), {(0, 0, 0): 1e30}), random_array((3, 3, 4), seed=1)


@pytest.mark.parametrize(
    ("family", "arrays", "axes", "file", "old", "new"),
    [
        ("matmul", outlier_meets_zeros(), {"variant": "naive"}, "matmul/naive.comp", "Word(0)", "Word(0.01)"),
        (
            "depthwise_conv2d",
            outlier_in_one_pixel(),
            {"variant": "naive"},
            "depthwise_conv2d/naive.comp",
            "Quad(0)",
            "Quad(0.01)",
        ),
        (
            "transfer",
            [planted(random_array((2, 8)), {(0, 0): 1e30})],
            {},
            "transfer/transfer.comp",
            "+= sources",
            "-= sources",
        ),
    ],
)
def test_an_outlier_does_not_widen_the_tolerance_of_other_sums(driver, mutate, family, arrays, axes, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(driver("lavapipe4"), without_edge_cases(family, *arrays, **axes))
