import struct

import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st

from uvkbench import Unsupported, evaluate
from uvkbench.kernels import quantized_matvec
from uvkbench.kernels.quantized_matvec import BLOCK_BYTES, operands
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 6, "tile": 4, "loads": 2}


def weights(row, quant):
    """Unpack a row of blocks in ggml's layout, byte by byte."""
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
    variant=st.sampled_from(["shared", "subgroup", "fused"]),
    teams=st.sampled_from([1, 2, 3]),
    tile=st.sampled_from([2, 4]),
)
def test_equals_the_unpacked_product_at_any_shape(driver, n, blocks, quant, **axes):
    assert_right(driver("emulator:4"), n, 32 * blocks, quant, **{**SMALL, **axes})


@pytest.mark.parametrize(("lanes", "local_size", "loads"), [(4, 16, 8), (8, 16, 3), (8, 14, 4), (32, 64, 8)])
def test_right_whether_or_not_the_invocations_of_a_row_can_shuffle_in_one_subgroup(driver, lanes, local_size, loads):
    axes = {"variant": "subgroup", "local_size": local_size, "tile": 8, "loads": loads}
    assert_right(driver(f"emulator:{lanes}"), 11, 32 * 70, "q4_0", **axes)


@pytest.mark.parametrize("name", ["new_lavapipe", "emulator:128"])
@pytest.mark.parametrize("quant", BLOCK_BYTES)
def test_dot_products(driver, new_glslang, name, quant):
    assert_right(driver(name), 9, 32 * 7, quant, variant="dot", **SMALL)


@pytest.mark.parametrize("blocks", [33, 34, 36])
@pytest.mark.parametrize(("quant", "variant"), [("q4_0", "dot"), ("q8_0", "shared")])
def test_rows_may_start_at_any_alignment(driver, new_glslang, quant, variant, blocks):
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


def hard_operands(k, quant):
    """Vectors and matrices with outliers, infinities and values at the ends of the range.

    A shader gets them wrong if it only rounds the vector to fixed point, or sums a block before scaling it.
    """
    generator = np.random.default_rng(k)
    normal, place = generator.standard_normal(k), np.arange(k)
    _, dense = operands(21, k, quant)
    fields = dense.reshape(21, -1, BLOCK_BYTES[quant]).copy()
    # Every third row has a zero for element 0 of each block, and the last has one weight that is not zero.
    zero = 0x88 if quant == "q4_0" else 0
    fields[::3, :, 2] = fields[-1, :, 2:] = zero
    fields[-1, -1, 7] = 0x83
    matrix = fields.reshape(21, -1)
    for size in (1, 30, 1e3, 1e5, 1e9, 1e30, np.inf, -np.inf, np.nan):
        yield np.where(place == 0, size, normal), matrix
    yield np.where(place % 32 == 0, 1e9, normal), matrix
    yield np.where(place % 32 == 0, 2.0**100, normal * 2.0**-60), matrix
    yield np.where(place % 32 == 0, 2.0**22, -1.0), np.where(fields > 128, 127, fields).reshape(21, -1)
    yield np.where(place == 0, np.inf, np.where(place == k - 1, -np.inf, normal)), matrix
    yield normal * 10.0 ** generator.uniform(-20, 20, k), matrix
    yield np.copysign(1 + abs(normal), normal) * 1e-33, _with_scales(fields, [1, -60000])
    yield np.sign(normal) * 3e38, _with_scales(fields, [2.0**-24, -(2.0**-20)])
    yield abs(normal), _with_scales(fields, [np.inf, 1, np.nan, 0, 65504])


def _with_scales(fields, scales):
    changed = fields.copy()
    changed[..., :2] = np.resize(np.float16(scales), len(fields))[:, None, None].view(np.uint8)
    return changed.reshape(len(fields), -1)


@np.errstate(all="ignore")
def assert_as_accurate_as_f32(device, k, quant, **axes):
    for number, (vector, blocks) in enumerate(hard_operands(k, quant)):
        vector = np.float32(vector)
        terms = np.array([list(weights(row, quant)) for row in blocks]) * vector
        found, wanted = evaluate(device, "quantized_matvec", vector, blocks, **axes), terms.sum(axis=1)
        finite = np.isfinite(wanted)
        np.testing.assert_array_equal(found[~finite], wanted[~finite], f"input {number}")
        assert (abs(found - wanted) <= 1e-6 * abs(terms).sum(axis=1))[finite].all(), f"input {number}"


@pytest.mark.parametrize(
    ("name", "variant", "quant", "blocks", "teams"),
    [
        ("new_lavapipe", "dot", "q4_0", 1, 1),
        ("new_lavapipe", "dot", "q4_0", 13, 2),
        ("new_lavapipe", "dot", "q8_0", 13, 2),
        ("lavapipe4", "shared", "q4_0", 13, 2),
        ("lavapipe4", "fused", "q8_0", 13, 2),
        ("lavapipe8", "subgroup", "q8_0", 1, 1),
        ("lavapipe8", "subgroup", "q8_0", 13, 2),
    ],
)
def test_as_accurate_as_f32_on_hard_operands(driver, new_glslang, name, variant, quant, blocks, teams):
    axes = {**SMALL, "variant": variant, "teams": teams, "local_size": 8}
    assert_as_accurate_as_f32(driver(name), 32 * blocks, quant, **axes)


@pytest.mark.usefixtures("few_runs")
def test_the_check_passes_a_right_result_on_hard_operands(driver, new_glslang):
    for vector, blocks in hard_operands(64, "q4_0"):
        verify(driver("new_lavapipe"), quantized_matvec.kernel(np.float32(vector), blocks, "dot", **SMALL))


def test_terms_that_may_overflow_in_some_order_are_not_judged(driver):
    _, blocks = operands(3, 4096, "q8_0")
    with pytest.raises(Unsupported, match="overflow"):
        verify(driver("emulator:4"), quantized_matvec.kernel(np.full(4096, 3e38, np.float32), blocks, **SMALL))


@pytest.mark.parametrize("quant", BLOCK_BYTES)
def test_ordinary_rows_of_dot_products_are_not_summed_again(driver, new_glslang, mutate, quant):
    mutate("quantized_matvec/redo.glsl", "= value_of(row_sum(i))", "= 0.0")
    vector = np.random.default_rng(1).standard_normal(2048, np.float32)
    blocks = operands(64, 2048, quant)[1]
    assert evaluate(driver("new_lavapipe"), "quantized_matvec", vector, blocks, variant="dot", **SMALL).all()


def test_the_benchmark_catches_an_inaccurate_row_that_is_not_summed_again(driver, new_glslang, mutate):
    mutate("quantized_matvec/by_dots.glsl", " && is_finite(sum.y) && sum.y <= 0.0", "")
    with pytest.raises(WrongResult, match="edge case"):
        verify(driver("emulator:4"), quantized_matvec.kernel(*operands(8, 32, "q4_0"), "dot", **SMALL))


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


def test_teams_are_equal_and_as_many_as_fit_unless_they_are_named():
    assert quantized_matvec.kernel(*operands(2, 1152, "q4_0")).dispatches[-1].constants["TEAMS"] == 2
    with pytest.raises(ValueError, match="teams must divide local_size"):
        quantized_matvec.kernel(*operands(2, 32, "q4_0"), teams=3)


def test_defaults(driver):
    assert_right(driver("emulator:32"), 21, 4096, "q4_0")


@pytest.mark.parametrize(("k", "row_bytes", "message"), [(33, 18, "whole number of blocks"), (32, 20, "18 in q4_0")])
def test_bad_shapes(k, row_bytes, message):
    with pytest.raises(ValueError, match=message):
        quantized_matvec.kernel(np.ones(k, np.float32), np.ones((2, row_bytes), np.uint8))


@pytest.mark.parametrize(
    ("quant", "file", "old", "new"),
    [
        ("q4_0", "blocks.comp", "block + member >= blocks", "block + member + 1u >= blocks"),
        ("q4_0", "blocks.comp", "row < n", "row + 1u < n"),
        ("q4_0", "redo.glsl", "four < 8u * blocks", "four + 1u < 8u * blocks"),
        ("q4_0", "row_sums.glsl", "subgroupShuffleXor(given", "subgroupShuffleXor(kept"),
        ("q4_0", "factors.comp", "8u * group < rows * blocks", "8u * group + 8u < rows * blocks"),
        ("q4_0", "layout.glsl", "- 2u - offset", "- 2u"),
        ("q4_0", "redo.glsl", "* TEAMS + own_team()", "* TEAMS"),
        ("q8_0", "by_floats.glsl", "8u * first + four", "four"),
        ("q8_0", "by_floats.glsl", "? 0x80u", "? 0u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, quant, file, old, new):
    mutate(f"quantized_matvec/{file}", old, new)
    variant = "fused" if quant == "q8_0" else "subgroup"
    with pytest.raises(WrongResult):
        verify(driver("emulator:4"), quantized_matvec.kernel(*operands(8, 256, quant), variant, 8, 4, 2, teams=2))
