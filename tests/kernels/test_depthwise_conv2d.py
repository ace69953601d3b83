import numpy as np
import pytest
from convolution_oracle import assert_exact, whole_numbers
from harness import check
from hypothesis import given, settings, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import depthwise_conv2d
from uvkbench.model.errors import WrongResult

LAYERS = [((3, 3, 8), {}), ((3, 2, 5), {"variant": "naive", "stride": (2, 3), "local_size": 7})]


def assert_right(device, shape, filter_shape, dtype="float32", **axes):
    """The answer is that of a dense convolution in which each output channel has weights for one input channel."""
    filters = whole_numbers(filter_shape, dtype, seed=1)
    flat = filters.reshape(*filter_shape[:2], 1, -1)
    sources = np.repeat(np.eye(shape[-1]), flat.shape[-1] // shape[-1], axis=1)
    assert_exact(device, "depthwise_conv2d", whole_numbers(shape, dtype), filters, flat * sources, **axes)


@pytest.mark.parametrize(("filter_shape", "axes"), LAYERS)
@settings(max_examples=6)
@given(batch=st.sampled_from([(), (1,), (3,)]), height=st.integers(3, 30), width=st.integers(3, 20))
def test_equals_numpy_on_any_image(lavapipe, filter_shape, axes, batch, height, width):
    assert_right(lavapipe, (*batch, height, width, filter_shape[2]), filter_shape, **axes)


@pytest.mark.parametrize(("filter_shape", "axes"), LAYERS)
def test_equals_numpy_on_the_other_drivers(other_device, filter_shape, axes):
    assert_right(other_device, (3, 23, 16, filter_shape[2]), filter_shape, **axes)


@settings(max_examples=7)
@given(
    filter_shape=st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 13)),
    stride=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    local_size=st.integers(1, 40),
    tile_height=st.integers(1, 3),
    loads=st.integers(1, 12),
)
def test_equals_numpy_for_any_filters_and_tile(lavapipe, filter_shape, stride, local_size, tile_height, loads):
    axes = {"stride": stride, "local_size": local_size, "tile_height": tile_height, "loads": loads}
    assert_right(lavapipe, (2, 13, 11, filter_shape[2]), filter_shape, **axes)


@pytest.mark.parametrize(
    ("shape", "filter_shape", "axes"),
    [
        ((1, 1, 1), (1, 1, 1), {}),
        ((6, 7, 8), (3, 3, 8, 1), {}),
        ((6, 7, 8), (3, 3, 1, 8), {}),
        ((6, 7, 3), (2, 2, 3, 2), {}),
        ((6, 7, 3), (2, 2, 1, 6), {}),
        ((6, 7, 1), (2, 2, 1, 4), {}),
        ((33, 35, 4), (31, 31, 4), {}),
        ((6, 7, 3), (2, 2, 3), {"dtype": "float16"}),
        ((6, 7, 8), (3, 3, 8), {"dtype": "float16", "accumulator": "f16"}),
    ],
)
def test_unusual_problems(lavapipe, shape, filter_shape, axes):
    assert_right(lavapipe, shape, filter_shape, **axes)


def test_the_reference_follows_a_channel_multiplier(lavapipe):
    check(lavapipe, depthwise_conv2d.kernel(random_array((6, 7, 3)), random_array((2, 2, 3, 2), seed=1)))


@pytest.mark.parametrize(
    ("filter_shape", "axes", "error", "message"),
    [
        ((3, 3, 8), {}, ValueError, "C = 4"),
        ((3, 3, 1), {}, ValueError, "C = 4"),
        ((3, 3, 1, 6), {}, ValueError, "C = 4"),
        ((3, 3, 2, 2), {}, ValueError, "C = 4"),
        ((3, 3), {}, ValueError, "2 dimensions"),
        ((3, 3, 4), {"variant": "best"}, ValueError, "unknown variant"),
        ((3, 3, 4), {"tile_height": 0}, ValueError, "tile_height"),
        ((3, 3, 4), {"tile_height": 10**6}, Unsupported, "128 pixels"),
        ((8, 8, 4), {"variant": "sliding"}, Unsupported, "49 taps"),
    ],
)
def test_bad_arguments(lavapipe, filter_shape, axes, error, message):
    with pytest.raises(error, match=message):
        evaluate(lavapipe, "depthwise_conv2d", random_array((8, 8, 4)), random_array(filter_shape), **axes)


@pytest.mark.parametrize(
    ("variant", "dtype", "file", "old", "new"),
    [
        ("naive", "f16", "naive.comp", "x < WINDOW_X;", "x < WINDOW_X - 1u;"),
        ("naive", "f32", "naive.comp", "tile.image >= images", "tile.image >= 1u"),
        ("sliding", "f32", "channels.glsl", "tiles(out_height, tile_height)", "out_height / tile_height"),
        ("sliding", "f16", "sliding.comp", "load_weights(tap,", "load_weights(8u - tap,"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, dtype, file, old, new):
    arrays = random_array((10, 10, 8), dtype), random_array((3, 3, 8), dtype, seed=1)
    axes = {"accumulator": dtype, "variant": variant, "tile_height": 2}
    check(driver("lavapipe4"), depthwise_conv2d.kernel(*arrays, **axes))
    mutate(f"depthwise_conv2d/{file}", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), depthwise_conv2d.kernel(*arrays, **axes))
