"""What matmul, mmt and conv2d run by default on a GPU."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import real_devices
from harness import default_for, verify
from hypothesis import given, settings, strategies as st

import uvkbench
from uvkbench import MatrixShape, random_array, to_dtype
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import find_family
from uvkbench.kernels.common import product_choice
from uvkbench.model.family import build, preferred

REFERENCE = Path(__file__).parents[2] / "results/reference/nvidia-h200"
STORED = json.loads((REFERENCE / "run.json").read_text())["devices"][0]
H200 = replace(
    real_devices.NVIDIA,
    **{name: STORED[name] for name in ("name", "driver", "features", "max_shared_bytes")},
    matrix_shapes=tuple(MatrixShape(*shape) for shape in STORED["matrix_shapes"]),
)
# These have the cooperative matrices of AMD's and Intel's recent cards.
WITH_MATRICES = [
    replace(device, features=H200.features, matrix_shapes=(MatrixShape(*sides, "f16", "f32"),), max_shared_bytes=32768)
    for device, sides in ((real_devices.RDNA, (16, 16, 16)), (real_devices.INTEL, (8, 8, 16)))
]
SIDES = st.floats(0, 14).map(lambda power: round(2**power))


def zeros(dtype, *shapes):
    return [np.zeros(shape, to_dtype(dtype)) for shape in shapes]


def for_matmul(device, dtype, m, n, k, **axes):
    return preferred(find_family("matmul"), zeros(dtype, (m, k), (k, n)), axes, device)


@pytest.mark.parametrize(("name", "dtype"), [("matmul", "f32"), ("matmul", "f16"), ("matmul", "i8"), ("mmt", "i8")])
def test_the_choice_is_within_3_percent_of_the_fastest_reference_row(name, dtype):
    axes = preferred(find_family(name), zeros(dtype, (4096, 4096), (4096, 4096)), {}, H200)
    rows = uvkbench.load(REFERENCE).query("benchmark == @name and dtype == @dtype and status == 'ok' and m == 4096")
    agrees = [rows[axis].isna() | (rows[axis] == value) for axis, value in axes.items() if axis in rows]
    assert rows[np.logical_and.reduce(agrees)]["median_us"].min() <= 1.03 * rows["median_us"].min()


@pytest.mark.parametrize("device", [H200, *WITH_MATRICES, *real_devices.ALL], ids=lambda device: device.name)
def test_the_device_can_run_every_tile_that_it_may_be_given(new_glslang, device):
    for dtype in ("f32", "f16"):
        arrays = zeros(dtype, (8, 8), (8, 8))
        variants = ["coopmat", "packed"] if dtype == "f16" and device.matrix_shapes else ["tiled"]
        choices = [one for name in variants for one in product_choice.choices(device, name, dtype, "f32", (8, 8, 8))]
        assert len(choices) >= 2
        for choice in choices:
            kernel = build(find_family("matmul"), arrays, choice.axes, {"capabilities": device})
            assert why_device_cannot_run(Program(kernel, capabilities=device).job, device) is None, choice


@settings(max_examples=200)
@given(m=SIDES, n=SIDES, k=SIDES, cores=st.integers(1, 300), dtype=st.sampled_from(["f16", "i8"]))
def test_any_shape_stays_on_the_matrix_units_and_splits_only_to_fill_the_device(m, n, k, cores, dtype):
    axes = for_matmul(replace(H200, cores=cores), dtype, m, n, k)
    assert axes["variant"] in ("coopmat", "packed")
    tiles = -(-m // axes["tile_m"]) * -(-n // axes["tile_n"])
    assert axes["splits"] is None or tiles * axes["splits"] <= 6 * cores


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_small_result_of_long_sums_is_split_among_the_cores(dtype):
    assert for_matmul(H200, dtype, 8, 256, 16384)["splits"] >= 8
    assert for_matmul(H200, dtype, 8, 256, 64)["splits"] is None
    assert for_matmul(replace(H200, cores=1), dtype, 8, 4096, 16384)["splits"] is None


def test_the_choice_ignores_the_devices_name_and_sizes_a_wave_by_its_cores():
    other = replace(H200, name="another card", vendor_id=1, driver="another driver")
    assert for_matmul(other, "f16", 4096, 4096, 4096) == for_matmul(H200, "f16", 4096, 4096, 4096)
    assert for_matmul(H200, "f16", 4096, 4096, 4096)["wave"] == 264
    assert for_matmul(replace(H200, cores=114), "f16", 8192, 8192, 4096)["wave"] == 228


def test_a_given_axis_is_kept():
    assert not for_matmul(H200, "f16", 4096, 4096, 4096, variant="naive")
    assert "wave" not in (axes := for_matmul(H200, "f16", 4096, 4096, 4096, wave=228))
    assert axes["variant"] == "packed"
    assert for_matmul(H200, "f16", 4096, 4096, 4096, accumulator="f16")["variant"] == "tiled"


def test_a_choice_that_cannot_run_gives_way_to_the_next(new_glslang):
    operands = zeros("f16", (2048, 1024), (1024, 2048))
    assert default_for(H200, "matmul", *operands)["variant"] == "packed"
    # The operands and the result fit, but not the packed operands.
    long_sums = zeros("f16", (2048, 4096), (4096, 2048))
    assert default_for(replace(H200, max_buffer_bytes=17 << 20), "matmul", *long_sums)["variant"] == "coopmat"
    layer = zeros("f16", (30, 30, 64), (3, 3, 64, 64))
    without = replace(H200, features=real_devices.NVIDIA.features)
    assert default_for(without, "conv2d", *layer)["variant"] == "tiled"


def test_bytes_take_dot_products_where_those_are_fast():
    fast = replace(real_devices.GCN, features=("integerDotProduct4x8BitPackedSignedAccelerated",))
    assert [for_matmul(one, "i8", 64, 64, 64)["variant"] for one in (fast, real_devices.GCN)] == ["dot", "tiled"]


@settings(max_examples=40)
@given(
    side=st.integers(3, 256),
    window=st.sampled_from([1, 3]),
    channels=st.integers(1, 512),
    out_channels=st.integers(1, 512),
    dtype=st.sampled_from(["f32", "f16"]),
)
def test_conv2d_launches_the_tile_that_was_chosen(side, window, channels, out_channels, dtype):
    family = find_family("conv2d")
    arrays = zeros(dtype, (side, side, channels), (window, window, channels, out_channels))
    sizes = ((side - window + 1) ** 2, out_channels, window * window * channels)
    choice = product_choice.fastest(H200, dtype, "f32", sizes, may_pack=False)[0]
    step = build(family, arrays, preferred(family, arrays, {}, H200), {"capabilities": H200}).steps[0]
    tile = [step.constants[f"TILE_{side}"] for side in "MNK"]
    assert (step.path.stem, step.groups[2]) == ("tiled" if dtype == "f32" else "coopmat", choice.splits)
    assert tile == [choice.tiling.tile_m, choice.tiling.tile_n, choice.tiling.tile_k]


@pytest.mark.parametrize(
    ("name", "shapes"), [("mmt", [(3, 9000), (70, 9000)]), ("conv2d", [(9, 9, 256), (3, 3, 256, 24)])]
)
def test_a_gpus_choice_is_right_on_a_real_driver(driver, name, shapes):
    family, arrays = find_family(name), [random_array(shape, seed=seed) for seed, shape in enumerate(shapes)]
    axes = preferred(family, arrays, {}, H200)
    assert axes["teams"] > 1 and axes["splits"] > 1
    verify(driver("lavapipe4"), family(*arrays, **axes))
