import dataclasses

import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, settings, strategies as st

from uvkbench import Unsupported, evaluate, random_array
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import matmul
from uvkbench.kernels.common import product_launch
from uvkbench.kernels.common.product import reference
from uvkbench.model.capabilities import MatrixShape
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 16, "tile_m": 16, "tile_n": 16}
# The loop over a tile's terms is unrolled, so a small `tile_k` compiles much faster.
SHALLOW = {**SMALL, "tile_k": 8}
# Each sum is shared among two teams of a workgroup, and among up to three workgroups.
SHARED_OUT = {**SMALL, "tile_k": 16, "teams": 2, "splits": 3}
SIDES = st.integers(1, 70)


def assert_is_product(found, a, b):
    if a.dtype.kind == "i":
        np.testing.assert_array_equal(found, a.astype(np.int32) @ b.astype(np.int32), strict=True)
    else:
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, a.astype(float) @ b.astype(float), rtol=1e-5, atol=1e-5)


@settings(max_examples=5)
@given(m=SIDES, n=SIDES, k=SIDES)
def test_defaults_on_any_shape(lavapipe, m, n, k):
    a, b = matmul.operands(m, n, k, "f32")
    assert_is_product(evaluate(lavapipe, "matmul", a, b), a, b)


@pytest.mark.parametrize(
    ("name", "dtype", "axes"),
    [
        ("swiftshader", "f16", SHALLOW),
        ("lavapipe8", "i32", {"local_size": 7, "tile_m": 12, "tile_n": 20, "tile_k": 12, "stages": 2}),
        ("lavapipe8", "i32", {"local_size": 14, "tile_m": 8, "tile_n": 8, "tile_k": 12, "teams": 3, "splits": 64}),
        ("lavapipe8", "f32", {**SHALLOW, "b_from": "texture"}),
        ("lavapipe8", "f16", {**SHALLOW, "b_from": "texture", "accumulator": "f16"}),
        ("swiftshader", "i8", {**SHALLOW, "b_from": "texture"}),
        ("lavapipe8", "f32", {"variant": "naive", "local_size": 48}),
        ("reports32runs16", "i8", {"variant": "naive", "local_size": 1}),
    ],
)
def test_types_textures_and_odd_tiles(driver, name, dtype, axes):
    check(driver(name), matmul.kernel(*matmul.operands(33, 41, 50, dtype), **axes))


@pytest.mark.parametrize(
    ("dtype", "axes"),
    [
        ("i8", {"variant": "dot", "tile_k": 32, "teams": 2, "splits": 2}),
        ("i8", {"variant": "dot", "tile_k": 16, "b_from": "texture"}),
        ("i8", {"variant": "coopmat", "tile_k": 16}),
        ("f16", {"variant": "coopmat", "tile_k": 16, "stages": 2, "local_size": 40, "teams": 2, "splits": 2}),
        ("i8", {"variant": "packed", "tile_k": 16, "tile_m": 8}),
        ("f16", {"variant": "coopmat", "tile_k": 8, "accumulator": "f16", "local_size": 40}),
    ],
)
def test_dot_products_and_cooperative_matrices(driver, new_glslang, dtype, axes):
    device = driver("new_lavapipe")
    check(device, matmul.kernel(*matmul.operands(33, 40, 50, dtype), **SMALL | axes, capabilities=device.capabilities))


@settings(max_examples=8)
@given(m=SIDES, n=SIDES, k=st.integers(1, 300))
def test_teams_and_splits_on_any_shape(lavapipe, m, n, k):
    a, b = matmul.operands(m, n, k, "f32")
    assert_is_product(evaluate(lavapipe, "matmul", a, b, **SHARED_OUT), a, b)


@pytest.mark.parametrize("axes", [{}, SHARED_OUT | {"tile_k": 8}], ids=["defaults", "teams and splits"])
def test_partial_tiles_on_the_other_drivers(other_device, axes):
    a, b = matmul.operands(67, 70, 131, "f32")
    assert_is_product(evaluate(other_device, "matmul", a, b, **axes), a, b)


@pytest.mark.parametrize("lanes", [4, 128])
def test_teams_and_splits_have_no_race(driver, lanes):
    verify(driver(f"emulator:{lanes}"), matmul.kernel(*matmul.operands(9, 11, 50, "f32"), **SHARED_OUT))


@pytest.mark.parametrize(("k", "splits", "layers"), [(16, 3, 1), (17, 3, 2), (80, 4, 3), (2048, 64, 64)])
def test_no_split_is_left_without_terms(k, splits, layers):
    kernel = matmul.kernel(*matmul.operands(4, 4, k, "f32"), tile_k=16, splits=splits)
    assert (kernel.steps[0].groups[2], len(kernel.steps)) == (layers, 1 + (layers > 1))


@pytest.mark.parametrize(
    ("shape", "wave", "early", "steps"),
    [
        ((300, 300, 20), 329, 32, 6),
        ((300, 40, 70), 52, 5, 5),
        ((600, 20, 9), 41, 35, 5),
        ((33, 200, 50), 35, 4, 5),
        ((33, 40, 50), 5, 4, 4),
        ((33, 40, 50), 3, 0, 3),
        ((33, 40, 50), 10, 0, 3),
    ],
)
@pytest.mark.usefixtures("few_runs")
def test_tiles_left_over_by_whole_waves_go_first(driver, new_glslang, monkeypatch, shape, wave, early, steps):
    """The tiles that do not fill a wave of workgroups are multiplied while the other operands are still being packed.

    Lavapipe runs the steps in order, so such a tile comes out wrong if it needs any of those other operands.
    """
    # Tiles are then taken in the tallest bands, which would otherwise need a large k.
    monkeypatch.setattr(product_launch, "_TERMS_PER_BAND_TILE", 1)
    device = driver("new_lavapipe")
    a, b = matmul.operands(*shape, "f16")
    kernel = matmul.kernel(a, b, "packed", **SMALL, tile_k=16, wave=wave, capabilities=device.capabilities)
    products = [step.groups[0] for step in kernel.steps if step.path.name == "packed.comp"]
    assert (sum(products[:-1]), len(kernel.steps)) == (early, steps)
    check(device, kernel)


@settings(max_examples=20)
@given(m=st.integers(1, 600), n=st.integers(1, 300), k=SIDES, wave=st.integers(1, 400))
def test_any_wave_and_band_give_the_same_product(driver, new_glslang, monkeypatch, m, n, k, wave):
    monkeypatch.setattr(product_launch, "_TERMS_PER_BAND_TILE", 4)
    device = driver("new_lavapipe")
    a, b = matmul.operands(m, n, k, "f16")
    assert_is_product(evaluate(device, "matmul", a, b, variant="packed", **SMALL, tile_k=16, wave=wave), a, b)


@pytest.mark.parametrize(
    ("file", "old", "new"), [("pack.comp", "= first_tile + ", "= "), ("problem.glsl", "= first_group + ", "= ")]
)
def test_the_benchmark_catches_a_later_dispatch_that_ignores_its_first_tile(
    driver, new_glslang, mutate, file, old, new
):
    device = driver("new_lavapipe")
    mutate(f"matmul/{file}", old, new)
    a, b = matmul.operands(33, 200, 50, "f16")
    with pytest.raises(WrongResult):
        check(device, matmul.kernel(a, b, "packed", **SMALL, tile_k=16, wave=35, capabilities=device.capabilities))


@pytest.mark.parametrize("teams", [1, 2])
def test_coopmat_is_right_with_fewer_subgroups_than_planned(driver, new_glslang, teams):
    device = driver("new_lavapipe")
    narrower = dataclasses.replace(device.capabilities, name="a device of 4 or 8 lanes", subgroup_size=4)
    a, b = matmul.operands(32, 32, 16, "f16")
    verify(device, matmul.kernel(a, b, "coopmat", **SMALL, tile_k=16, teams=teams, capabilities=narrower))


@pytest.mark.parametrize(
    ("local_size", "tile_k", "vectors"),
    [(128, 32, 128 * 5 + 32 * 17), (1024, 16, 32 * 16 * 5)],
    ids=["the operands are larger", "the sums are larger"],
)
def test_coopmat_sums_reuse_the_operands_shared_memory(driver, new_glslang, local_size, tile_k, vectors):
    shapes = (MatrixShape(16, 16, 16, "f16", "f32"),)
    device = dataclasses.replace(
        driver("new_lavapipe").capabilities, name="a device of 32 lanes", subgroup_size=32, matrix_shapes=shapes
    )
    a, b = matmul.operands(1, 1, 1, "f16")
    kernel = matmul.kernel(a, b, "coopmat", local_size, 128, 128, tile_k, capabilities=device)
    [launch] = Program(kernel).job.launches
    assert launch.shared_bytes == 16 * vectors


def test_evaluate_takes_the_cooperative_matrix_shape_from_the_device(driver, new_glslang):
    a, b = matmul.operands(70, 131, 150, "f16")
    assert_is_product(evaluate(driver("new_lavapipe"), "matmul", a, b, variant="packed", **SMALL, tile_k=16), a, b)
    with pytest.raises(Unsupported, match="lavapipe crashes"):
        evaluate(driver("reports32runs16"), "matmul", a, b, variant="coopmat")


def test_coopmat2_needs_workgroup_matrices(driver, new_glslang):
    kernel = matmul.kernel(*matmul.operands(8, 8, 8, "f16"), "coopmat2")
    assert {"cooperativeMatrixWorkgroupScope", "cooperativeMatrixFlexibleDimensions"} <= Program(kernel).job.features
    with pytest.raises(Unsupported, match="cooperativeMatrixWorkgroupScope"):
        check(driver("new_lavapipe"), kernel)


@pytest.mark.parametrize("dtype", matmul.DTYPES)
def test_defaults_fit_the_smallest_devices(dtype):
    [launch] = Program(matmul.kernel(*matmul.operands(1, 1, 1, dtype))).job.launches
    assert launch.shared_bytes <= 16384


@pytest.mark.parametrize("shape", [(2, 3, 200_003), (66_001 * 4, 1, 1)])
def test_long_loops_and_many_tiles(driver, shape):
    a, b = matmul.operands(*shape, "i32")
    assert_is_product(evaluate(driver("lavapipe4"), "matmul", a, b, local_size=1, tile_m=4, tile_n=4), a, b)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_nan_or_infinity_stays_in_its_row_and_column(lavapipe):
    a, b = (operand.copy() for operand in matmul.operands(5, 6, 7, "f32"))
    a[4, 6], b[6, 5], a[1, 0] = np.inf, np.nan, np.nan
    assert_is_product(evaluate(lavapipe, "matmul", a, b), a, b)


def test_takes_views_and_the_problem_axes_of_a_result_row(lavapipe):
    a = random_array((9, 14))
    assert_is_product(evaluate(lavapipe, "matmul", a.T, a[:, ::2], m=14, n=7, k=9, dtype="f32"), a.T, a[:, ::2])


def test_the_integer_reference_wraps_as_numpy_does():
    a, b = matmul.operands(7, 9, 300, "i32")
    np.testing.assert_array_equal(reference(a, b, False, "i32").values, a @ b, strict=True)


def test_the_float_bound_is_far_below_a_typical_term():
    assert np.max(reference(*matmul.operands(4, 4, 4096, "f32"), False, "f32").error) < 0.05
    assert reference(*matmul.operands(4, 4, 1024, "f16", "f16"), False, "f16").error == 0


@pytest.mark.parametrize(
    ("b", "axes", "message"),
    [
        (np.ones((4, 2), "f4"), {}, "3 columns, but b has 4 rows"),
        (np.ones((3, 2), "i4"), {}, "same type"),
        (np.ones((3, 2)), {}, "float64"),
        (np.ones(3, "f4"), {}, "1 dimensions"),
        (np.ones((3, 0), "f4"), {}, "empty"),
        (np.ones((3, 2), "f4"), {"variant": "best"}, "unknown variant"),
        (np.ones((3, 2), "f4"), {"b_from": "disk"}, "unknown b_from"),
        (np.ones((3, 2), "f4"), {"tile_k": 0}, "tile_k"),
        (np.ones((3, 2), "f4"), {"splits": 0}, "splits"),
        (np.ones((3, 2), "f4"), {"teams": 65}, "teams"),
        (np.ones((3, 2), "f4"), {"n": 3}, "n is 3"),
    ],
)
def test_bad_arguments(lavapipe, b, axes, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "matmul", np.ones((2, 3), "f4"), b, **axes)


@pytest.mark.parametrize(
    ("axes", "reason"),
    [
        ({"variant": "dot"}, "multiplies i8, not f16"),
        ({"tile_m": 30}, "tile_m must be a multiple of 4"),
        ({"tile_k": 512}, "tile_k must be at most"),
        ({"tile_n": 10**9}, "at most 1024"),
        ({"local_size": 1}, "too many for an invocation"),
        ({"variant": "naive", "b_from": "texture"}, "does not read textures"),
        ({"variant": "coopmat", "tile_k": 24}, "tile_k must be a multiple of 16"),
        ({"variant": "coopmat", "accumulator": "f16"}, "lists no cooperative matrix"),
        ({"local_size": 1, "tile_m": 16, "tile_n": 16, "tile_k": 32}, "too long for an invocation"),
        ({"teams": 3}, "tile_k must be a multiple of 12"),
        ({"local_size": 1, "teams": 2}, "2 teams need as many invocations"),
        ({"variant": "naive", "teams": 2}, "has no teams"),
        ({"variant": "naive", "splits": 2}, "does not split"),
        ({"stages": 3}, "1 or 2 stages"),
        ({"wave": 4}, "no packing to overlap"),
        ({"variant": "packed"}, "give a subgroup_size"),
        ({"variant": "coopmat2", "local_size": 48}, "takes a local_size of"),
    ],
)
def test_configurations_that_cannot_run(lavapipe, axes, reason):
    shapes = (MatrixShape(16, 16, 16, "f16", "f32"),)
    device = dataclasses.replace(lavapipe.capabilities, matrix_shapes=shapes, subgroup_size_range=(8, 32))
    with pytest.raises(Unsupported, match=reason):
        matmul.kernel(*matmul.operands(2, 2, 2, "f16"), **axes, capabilities=device)


@pytest.mark.parametrize(
    ("variant", "dtype", "file", "old", "new"),
    [
        ("naive", "f32", "naive.comp", "first < k;", "first < k - 4u;"),
        ("naive", "f32", "problem.glsl", "group >= tiles.x * tiles.y", "group >= tiles.x * tiles.y - 1u"),
        ("tiled", "f32", "staging.glsl", "(k - 1u) / TILE_K", "k / TILE_K - 1u"),
        ("tiled", "f32", "results.glsl", "place.y < n) c[", "place.y < n - 1u) c["),
        (
            "tiled",
            "i8",
            "elements.glsl",
            "(ivec4(raw) << ivec4(24, 16, 8, 0)) >> 24",
            "ivec4(raw) >> ivec4(0, 8, 16, 24) & 255",
        ),
        ("coopmat", "f16", "results.glsl", "place.x >= m ||", "place.x >= m - 1u ||"),
        ("coopmat", "f16", "blocks.glsl", "done < SHAPE_M * WIDTH", "done < (SHAPE_M - 1u) * WIDTH"),
        ("packed", "f16", "packed.comp", "step < slices /", "step + 1u < slices /"),
        ("packed", "f16", "pack.comp", "(slices + 1u)", "slices"),
        ("packed", "f16", "packed.comp", "].LEFT_ORDER;", "];"),
        ("packed", "f16", "pack.comp", "place.y < pitch", "place.y < pitch - 1u"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, new_glslang, mutate, variant, dtype, file, old, new):
    device = driver("new_lavapipe")
    mutate(f"matmul/{file}", old, new)
    a, b = matmul.operands(32, 32, 32, dtype)
    tile_k = 16 if variant == "packed" else 8
    with pytest.raises(WrongResult):
        check(device, matmul.kernel(a, b, variant, **SMALL, tile_k=tile_k, capabilities=device.capabilities))


@pytest.mark.parametrize(
    ("variant", "file", "old", "new"),
    [
        ("tiled", "tiled.comp", "other < TEAMS", "other < TEAMS - 1u"),
        ("tiled", "staging.glsl", "first_step + split_steps - 1u", "first_step + split_steps"),
        ("tiled", "join.comp", "total +=", "total -="),
        ("coopmat", "coopmat.comp", "share * TEAM_SLICES + slice", "slice"),
    ],
)
def test_the_benchmark_catches_a_wrong_share_of_the_terms(driver, new_glslang, mutate, variant, file, old, new):
    device = driver("new_lavapipe")
    mutate(f"matmul/{file}", old, new)
    a, b = matmul.operands(16, 16, 96, "f16")
    axes = SHARED_OUT | {"tile_k": 16 if variant == "coopmat" else 8}
    with pytest.raises(WrongResult):
        verify(device, matmul.kernel(a, b, variant, **axes, capabilities=device.capabilities))
