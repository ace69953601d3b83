import numpy as np
import pytest
from convolution_oracle import assert_exact, convolve, whole_numbers
from harness import check, verify
from hypothesis import given, settings, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import conv2d
from uvkbench.model.errors import WrongResult

SMALL_TILE = {"local_size": 12, "tile_width": 2, "group_channels": 8}
PRODUCT = {"variant": "tiled", "local_size": 8, "group_channels": 8, "depth": 8, "teams": 2, "splits": 2}
LAYERS = [
    ((2, 3, 8, 12), {}),
    ((2, 2, 5, 12), {"variant": "shared", "stride": (2, 3), **SMALL_TILE}),
    ((3, 2, 4, 12), {"stride": (2, 3), **PRODUCT}),
]


def assert_right(device, shape, filter_shape, dtype="float32", **axes):
    filters = whole_numbers(filter_shape, dtype, seed=1)
    assert_exact(device, "conv2d", whole_numbers(shape, dtype), filters, filters, **axes)


@pytest.mark.parametrize(("filter_shape", "axes"), LAYERS)
@settings(max_examples=6)
@given(batch=st.sampled_from([(), (1,), (3,)]), height=st.integers(3, 30), width=st.integers(3, 20))
def test_equals_numpy_on_any_image(lavapipe, filter_shape, axes, batch, height, width):
    assert_right(lavapipe, (*batch, height, width, filter_shape[2]), filter_shape, **axes)


@pytest.mark.parametrize(("filter_shape", "axes"), LAYERS)
def test_equals_numpy_on_the_other_drivers(other_device, filter_shape, axes):
    assert_right(other_device, (3, 23, 16, filter_shape[2]), filter_shape, **axes)


@pytest.mark.parametrize("variant", ["direct", "shared"])
@settings(max_examples=4)
@given(
    filter_shape=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 17), st.integers(1, 21)),
    stride=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    local_size=st.integers(1, 40),
    tile_channels=st.sampled_from([4, 8]),
)
def test_equals_numpy_for_any_filters_and_workgroup(lavapipe, variant, filter_shape, stride, local_size, tile_channels):
    axes = {"variant": variant, "local_size": local_size, "tile_width": 2, "tile_channels": tile_channels, "depth": 8}
    assert_right(lavapipe, (2, 9, 11, filter_shape[2]), filter_shape, stride=stride, **axes)


@pytest.mark.parametrize("axes", [PRODUCT, {"variant": "coopmat", "local_size": 16, "tile_width": 8, "teams": 2}])
@pytest.mark.parametrize(
    ("filter_shape", "stride", "splits"),
    [((1, 1, 1, 1), (1, 1), 1), ((3, 2, 8, 24), (2, 1), 2), ((2, 3, 13, 9), (1, 3), 3)],
)
def test_the_matrix_product_variants_equal_numpy_in_f16(driver, new_glslang, axes, filter_shape, stride, splits):
    axes = axes | {"stride": stride, "splits": splits}
    assert_right(driver("new_lavapipe"), (2, 9, 11, filter_shape[2]), filter_shape, "float16", **axes)


@pytest.mark.parametrize("lanes", [4, 128])
def test_a_product_reads_nothing_past_its_unpadded_operands(driver, lanes):
    arrays = random_array((5, 7, 3), "f16"), random_array((3, 3, 3, 5), "f16", seed=1)
    verify(driver(f"emulator:{lanes}"), conv2d.kernel(*arrays, **PRODUCT))


@pytest.mark.parametrize("name", ["lavapipe8", "swiftshader"])
def test_winograd_equals_numpy_but_for_rounding(driver, name):
    device = driver(name)
    x, filters = random_array((2, 19, 21, 8)), random_array((2, 3, 8, 12), seed=1)
    axes = {"variant": "winograd", "local_size": 36, "stride": (2, 1)}
    np.testing.assert_allclose(evaluate(device, "conv2d", x, filters, **axes), convolve(x, filters, (2, 1)), atol=5e-5)


@pytest.mark.usefixtures("few_runs")
def test_winograd_is_within_its_bound_on_the_fewest_terms(lavapipe):
    arrays = random_array((200, 200, 1)), random_array((1, 3, 1, 8), seed=1)
    check(lavapipe, conv2d.kernel(*arrays, variant="winograd", local_size=8, tile_width=16, tile_channels=8))


@pytest.mark.parametrize(
    ("shape", "filter_shape", "axes"),
    [
        ((1, 1, 1), (1, 1, 1, 1), {}),
        ((23, 27, 3), (11, 11, 3, 4), {"stride": 4}),
        ((5, 5, 4), (2, 2, 4, 4), {"stride": 2**40}),
        ((6, 7, 3), (2, 2, 3, 5), {"dtype": "float16"}),
        ((6, 7, 8), (3, 3, 8, 8), {"dtype": "float16", "accumulator": "f16", "variant": "shared", **SMALL_TILE}),
        ((65_537, 1, 4), (1, 1, 4, 4), {"local_size": 1, "tile_width": 1}),
        # Near the loop limit of old lavapipe, where a loop left out of the count would cut the sum short.
        ((3, 3, 23_000), (3, 3, 23_000, 4), {"local_size": 4, "tile_width": 1}),
    ],
)
def test_unusual_problems(lavapipe, shape, filter_shape, axes):
    assert_right(lavapipe, shape, filter_shape, **axes)


@pytest.mark.parametrize("variant", ["direct", "shared", "tiled"])
def test_a_nan_reaches_only_the_windows_that_hold_it(lavapipe, variant):
    x, filters = whole_numbers((7, 9, 5)), whole_numbers((3, 2, 5, 11))
    x[0, 3, 0] = x[4, 0, 4] = x[-1, -1, -1] = filters[0, 0, 0, -1] = np.nan
    assert_exact(lavapipe, "conv2d", x, filters, filters, (2, 3), variant=variant, **SMALL_TILE)


def test_work_counts_only_the_pixels_that_are_read():
    kernel = conv2d.kernel(random_array((2, 10, 10, 3)), random_array((2, 2, 3, 5)), stride=3)
    assert kernel.operations == 2 * 12 * (2 * 3 * 3 * 5)
    assert kernel.bytes_moved == 4 * (2 * 6 * 6 * 3 + 60 + 2 * 3 * 3 * 5)


@pytest.mark.parametrize(
    ("filters", "axes", "error", "message"),
    [
        (random_array((3, 3, 5, 4)), {}, ValueError, "4 channels"),
        (random_array((9, 3, 4, 4)), {}, ValueError, "9×3 does not fit"),
        (random_array((3, 3, 4)), {}, ValueError, "3 dimensions"),
        (random_array((3, 3, 4, 4), "f16"), {}, ValueError, "must agree"),
        (None, {"stride": 0}, ValueError, "stride"),
        (None, {"stride": 1.5}, ValueError, "stride"),
        (None, {"stride": (1, 1, 1)}, ValueError, "one number or two"),
        (None, {"accumulator": "f64"}, ValueError, "accumulator"),
        (None, {"accumulator": "f16"}, Unsupported, "only f16"),
        (None, {"splits": 2}, Unsupported, "does not split"),
        (None, {"variant": "coopmat"}, Unsupported, "takes f16"),
        (None, {"variant": "shared", "depth": 0}, ValueError, "depth"),
        (random_array((8, 8, 4, 4)), {"variant": "shared"}, Unsupported, "up to 7×7"),
        (None, {"variant": "winograd", "stride": 2}, Unsupported, "stride 1"),
        (None, {"variant": "winograd", "tile_width": 4}, Unsupported, "multiple of 8"),
        (None, {"tile_width": 10**6}, Unsupported, "limit of 256"),
        (None, {"local_size": 2**31}, Unsupported, "limit"),
        (None, {"variant": "shared", "stride": 8}, Unsupported, "shared memory"),
        (None, {"variant": "shared", "local_size": 2**31}, Unsupported, "shared memory"),
    ],
)
def test_bad_arguments(lavapipe, filters, axes, error, message):
    with pytest.raises(error, match=message):
        evaluate(
            lavapipe,
            "conv2d",
            random_array((8, 8, 4)),
            random_array((3, 3, 4, 4)) if filters is None else filters,
            **axes,
        )


@pytest.mark.parametrize(
    ("variant", "dtype", "file", "old", "new"),
    [
        ("direct", "f32", "tensors.glsl", "x >= out_width", "x > out_width"),
        ("direct", "f32", "tensors.glsl", "(image * height + y * STRIDE_Y)", "(y * STRIDE_Y)"),
        ("direct", "f32", "direct.comp", "tiles(out_width, TILE_WIDTH)", "out_width / TILE_WIDTH"),
        ("direct", "f16", "direct.comp", "dy < WINDOW_Y;", "dy < WINDOW_Y - 1u;"),
        ("shared", "f32", "staged.glsl", "tiles(out_height, ROWS)", "out_height / ROWS"),
        ("shared", "f16", "staged.glsl", "in_quad < IN_QUADS;", "in_quad + 1u < IN_QUADS;"),
        ("winograd", "f32", "winograd.comp", "(1.0 / 12.0)", "(1.0 / 12.1)"),
    ],
)
@pytest.mark.usefixtures("few_runs")
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, dtype, file, old, new):
    arrays = random_array((13, 10, 8), dtype), random_array((2, 3, 8, 8), dtype, seed=1)
    axes = {"accumulator": dtype, "variant": variant, **SMALL_TILE, "tile_width": 8 if variant == "winograd" else 2}
    verify(driver("lavapipe4"), conv2d.kernel(*arrays, **axes))
    mutate(f"conv2d/{file}", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), conv2d.kernel(*arrays, **axes))


@pytest.mark.parametrize(
    ("channels", "old", "new"),
    [
        (4, "(width - WINDOW_X)", "(width - WINDOW_X - 1u)"),
        (4, "images == 1u", "true"),
        # On random data, one lost term of so long a sum is within the bound on rounding errors.
        (1001, "term < k", "term < k - 1u"),
    ],
)
def test_the_benchmark_catches_a_wrong_window(driver, mutate, channels, old, new):
    arrays = random_array((4, 5, channels)), random_array((3, 3, channels, 4), seed=1)
    mutate("matmul/windows.glsl", old, new)
    with pytest.raises(WrongResult):
        verify(driver("lavapipe4"), conv2d.kernel(*arrays, **PRODUCT))


def test_one_lost_product_shows_in_long_half_precision_sums(driver, mutate):
    arrays = random_array((4, 4, 256), "f16"), random_array((3, 3, 256, 4), "f16", seed=1)
    verify(driver("lavapipe4"), conv2d.kernel(*arrays, accumulator="f16", **SMALL_TILE))
    mutate("conv2d/tile.glsl", "CHANNELS % 4u != 0u && channel >= CHANNELS", "tap + channel == 0u")
    with pytest.raises(WrongResult, match="edge case"):
        check(driver("lavapipe4"), conv2d.kernel(*arrays, accumulator="f16", **SMALL_TILE))
