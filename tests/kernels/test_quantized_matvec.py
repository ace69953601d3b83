import struct

import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st

from uvkbench import evaluate
from uvkbench.kernels import quantized_matvec
from uvkbench.kernels.quantized_matvec import BLOCK_BYTES, operands
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 6, "tile": 4, "loads": 2}


def weights(row, quant):
    """ggml's layout, byte by byte."""
    for scale, *fields in struct.iter_unpack("<e32b" if quant == "q8_0" else "<e16B", row.tobytes()):
        if quant == "q4_0":
            fields = [byte % 16 - 8 for byte in fields] + [byte // 16 - 8 for byte in fields]
        yield from (scale * field for field in fields)


def assert_right(device, n, k, quant, **axes):
    vector, blocks = operands(n, k, quant)
    matrix = np.array([list(weights(row, quant)) for row in blocks])
    found = evaluate(device, "quantized_matvec", vector, blocks, **axes)
    np.testing.assert_array_less(abs(found - matrix @ vector), 1e-6 * abs(matrix) @ abs(vector))


@pytest.mark.parametrize(("name", "quant"), [("lavapipe8", "q4_0"), ("reports32runs16", "q8_0")])
def test_passes_the_benchmarks_checks(driver, name, quant):
    check(
        driver(name), quantized_matvec.kernel(*operands(19, 32 * 23, quant), "subgroup", **{**SMALL, "local_size": 22})
    )


@given(
    n=st.integers(1, 20),
    blocks=st.integers(1, 9),
    quant=st.sampled_from(list(BLOCK_BYTES)),
    variant=st.sampled_from(["shared", "subgroup"]),
)
def test_equals_the_unpacked_product_at_any_shape(driver, n, blocks, quant, variant):
    assert_right(driver("emulator:4"), n, 32 * blocks, quant, variant=variant, **SMALL)


@pytest.mark.parametrize(("lanes", "local_size", "loads"), [(4, 16, 8), (8, 16, 3), (8, 14, 4), (32, 64, 8)])
def test_the_shuffles_give_way_where_neighbours_are_not_lanes_of_one_subgroup(driver, lanes, local_size, loads):
    axes = {"variant": "subgroup", "local_size": local_size, "tile": 8, "loads": loads}
    assert_right(driver(f"emulator:{lanes}"), 11, 32 * 70, "q4_0", **axes)


@pytest.mark.parametrize("name", ["new_lavapipe", "emulator:128"])
@pytest.mark.parametrize("quant", BLOCK_BYTES)
def test_dot_products(driver, new_glslang, name, quant):
    assert_right(driver(name), 9, 32 * 7, quant, variant="dot", **SMALL)


@pytest.mark.parametrize("blocks", [33, 34, 36, 40])
@pytest.mark.parametrize(("quant", "variant"), [("q4_0", "dot"), ("q8_0", "shared")])
def test_each_row_finds_the_factors_for_the_byte_that_it_starts_at(driver, new_glslang, quant, variant, blocks):
    assert_right(driver("new_lavapipe"), 37, 32 * blocks, quant, variant=variant, **SMALL)


@pytest.mark.parametrize("quant", BLOCK_BYTES)
@pytest.mark.parametrize(
    "element", [0.0, 2.0**-100, -(2.0**100), np.nextafter(np.float32(2), np.float32(0)), -1.9999999]
)
def test_dot_products_of_the_largest_weights_and_any_scale_do_not_overflow(driver, new_glslang, quant, element):
    lowest = {"q4_0": 0x00, "q8_0": 0x80}[quant]
    blocks = np.uint8([[*np.float16(1).tobytes(), *[lowest] * (BLOCK_BYTES[quant] - 2)]])
    vector = np.full(32, element, np.float32)
    found = evaluate(driver("emulator:4"), "quantized_matvec", vector, blocks, variant="dot", **SMALL)
    np.testing.assert_allclose(found, [list(weights(blocks[0], quant)) @ vector.astype(float)], rtol=1e-6)


@pytest.mark.parametrize("element", [np.inf, np.nan])
def test_dot_products_do_not_hide_an_infinity_or_a_nan(driver, new_glslang, element):
    vector, blocks = operands(3, 64, "q4_0")
    vector = np.where(np.arange(64) == 40, np.float32(element), vector)
    found = evaluate(driver("new_lavapipe"), "quantized_matvec", vector, blocks, variant="dot", **SMALL)
    assert np.isnan(found).all()


@pytest.mark.parametrize("vector", [[1, *[0.99 * 2**-22] * 31], [1e-36] * 32], ids=["all round one way", "tiny"])
def test_the_bound_allows_for_the_rounding_of_dot_products(driver, new_glslang, vector):
    blocks = np.uint8([[*np.float16(1).tobytes(), *[0] * 16]])
    verify(driver("emulator:4"), quantized_matvec.kernel(np.float32(vector), blocks, "dot", **SMALL))


def test_the_benchmark_catches_a_dropped_low_byte(driver, new_glslang, mutate):
    mutate("quantized_matvec/by_dots.glsl", "dotPacked4x8EXT(weights, bytes.x)", "0")
    with pytest.raises(WrongResult):
        verify(driver("emulator:4"), quantized_matvec.kernel(*operands(64, 32, "q4_0"), "dot", **SMALL))


def test_the_tolerance_is_a_small_share_of_a_product_at_a_models_size():
    expected = quantized_matvec.kernel(*operands(512, 4096, "q4_0")).dispatches[-1].buffers[2].reference()
    assert expected.error.max() < 0.01 * expected.values.std()


def test_defaults(driver):
    assert_right(driver("emulator:32"), 21, 4096, "q4_0")


@pytest.mark.parametrize(("k", "row_bytes", "message"), [(33, 18, "whole number of blocks"), (32, 20, "18 in q4_0")])
def test_bad_shapes(k, row_bytes, message):
    with pytest.raises(ValueError, match=message):
        quantized_matvec.kernel(np.ones(k, np.float32), np.ones((2, row_bytes), np.uint8))


@pytest.mark.parametrize(
    ("quant", "file", "old", "new"),
    [
        ("q4_0", "blocks.comp", "block + self < blocks ?", "block + self + 1u < blocks ?"),
        ("q4_0", "blocks.comp", "i <= last", "i < last"),
        ("q4_0", "row_sums.glsl", "subgroupShuffleXor(given", "subgroupShuffleXor(kept"),
        ("q4_0", "factors.comp", "< rows * blocks", "< rows * blocks - 1u"),
        ("q4_0", "layout.glsl", "- 2u - offset", "- 2u"),
        ("q8_0", "by_floats.glsl", "? 0x80u", "? 0u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, quant, file, old, new):
    mutate(f"quantized_matvec/{file}", old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:4"), quantized_matvec.kernel(*operands(8, 256, quant), "subgroup", **SMALL))
