import pytest
from harness import check
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.kernels import image
from uvkbench.model.errors import WrongResult

SHAPES = st.one_of(st.integers(1, 3000), hnp.array_shapes(min_dims=2, max_dims=3, max_side=12))
FORMATS = [
    ("fetch", "f32", 4),
    ("fetch", "f16", 2),
    ("fetch", "u8", 4),
    ("sample", "f32", 1),
    ("sample", "i32", 2),
    ("sample", "f16", 4),
    ("buffer", "f32", 4),
    ("buffer", "f16", 4),
    ("buffer", "u8", 4),
]


def assert_keeps_every_bit(device, variant, dtype, channels, shape):
    # Random bits hold NaNs and subnormals.
    x = random_array(shape, f"u{dtype[1:]}").view(random_array(1, dtype).dtype)
    found = evaluate(device, "image", x, variant=variant, channels=channels, local_size=12, loads=3, patch_rows=8)
    assert (found.dtype, found.shape, found.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize(("variant", "dtype", "channels"), FORMATS)
@settings(max_examples=6)
@given(shape=SHAPES)
def test_keeps_every_bit_at_any_shape(lavapipe, variant, dtype, channels, shape):
    assert_keeps_every_bit(lavapipe, variant, dtype, channels, shape)


@pytest.mark.parametrize(("variant", "dtype", "channels"), FORMATS)
@pytest.mark.parametrize("name", ["lavapipe16", "swiftshader", "new_lavapipe"])
def test_keeps_every_bit_on_the_other_drivers(driver, name, variant, dtype, channels):
    assert_keeps_every_bit(driver(name), variant, dtype, channels, 2999)


@pytest.mark.parametrize(("local_size", "patch_rows"), [(1, 8), (17, 1), (256, 256)])
def test_any_workgroup_shape(lavapipe, local_size, patch_rows):
    assert check(lavapipe, image.kernel(random_array(20_011), "sample", local_size, patch_rows=patch_rows)).durations


def test_images_are_refused_on_the_driver_that_they_would_crash(driver):
    with pytest.raises(Unsupported, match="reports 32 lanes and runs 16"):
        evaluate(driver("reports32runs16"), "image", random_array(64))
    assert check(driver("reports32runs16"), image.kernel(random_array(999), "buffer")).durations


def test_kompute_cannot_bind_an_image(lavapipe):
    with pytest.raises(Unsupported, match="storage buffers"):
        evaluate(lavapipe, "image", random_array(64), backend="kompute")


@pytest.mark.parametrize(
    ("dtype", "axes", "error", "message"),
    [
        ("f64", {}, ValueError, "at most 32 bits"),
        ("f32", {"variant": "gather"}, ValueError, "unknown variant"),
        ("f32", {"channels": 3}, ValueError, "unknown channels"),
        ("f32", {"patch_rows": 0}, ValueError, "patch_rows"),
        ("u8", {"channels": 2}, Unsupported, "whole words"),
    ],
)
def test_bad_arguments(dtype, axes, error, message):
    with pytest.raises(error, match=message):
        image.kernel(random_array(10, dtype), **axes)


@pytest.mark.parametrize(
    ("variant", "old", "new"),
    [
        ("fetch", "ivec2(x, y)", "ivec2(y, x)"),
        ("fetch", "if (y < height)", "if (y < height - height % rows)"),
        ("sample", "+ 0.5", "+ 1.5"),
        ("sample", "vec2(width, height)", "vec2(width)"),
        ("buffer", "x >= width", "x >= width - 1u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, variant, old, new):
    mutate("image/copy.comp", old, new)
    with pytest.raises(WrongResult):
        check(driver("lavapipe4"), image.kernel(random_array(4096), variant, 32, patch_rows=4))
