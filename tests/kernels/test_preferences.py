"""What families run by default where the device or the problem calls for other axes than their usual ones."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import real_devices

import uvkbench
from uvkbench import MatrixShape, random_array, to_dtype
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import find_family, quantized_matvec
from uvkbench.model.family import build, preferred

REFERENCE = Path(__file__).parents[2] / "results/reference/nvidia-h200"
STORED = json.loads((REFERENCE / "run.json").read_text())["devices"][0]
H200 = replace(
    real_devices.NVIDIA,
    **{name: STORED[name] for name in ("name", "driver", "features", "max_shared_bytes")},
    matrix_shapes=tuple(MatrixShape(*shape) for shape in STORED["matrix_shapes"]),
)
LARGE = {"matmul": [(2048, 2048)] * 2, "mmt": [(2048, 2048)] * 2, "conv2d": [(1, 258, 258, 16), (3, 3, 16, 256)]}
SMALL = {"matmul": [(70, 50), (50, 90)], "mmt": [(70, 50), (90, 50)], "conv2d": [(1, 9, 12, 8), (3, 3, 8, 24)]}
PROBLEMS = [("matmul", "f32"), ("matmul", "f16"), ("matmul", "i8"), ("mmt", "i8"), ("conv2d", "f16")]


def zeros(shapes, dtype):
    return [np.zeros(shape, to_dtype(dtype)) for shape in shapes]


@pytest.mark.parametrize(("name", "dtype"), PROBLEMS)
def test_the_preference_is_within_2_percent_of_the_fastest_reference_row_and_the_card_can_run_it(
    new_glslang, name, dtype
):
    arrays = zeros(LARGE[name], dtype)
    axes = preferred(find_family(name), arrays, {}, H200)
    rows = uvkbench.load(REFERENCE).query("benchmark == @name and dtype == @dtype and status == 'ok'")
    rows = rows if name == "conv2d" else rows[rows["n"] == 4096]
    agrees = [rows[axis].isna() | (rows[axis] == value) for axis, value in axes.items()]
    agrees.append(rows["wave"].fillna(0) == axes.get("wave", 0))
    [ours] = rows[np.logical_and.reduce(agrees)]["median_us"]
    assert ours <= 1.02 * rows["median_us"].min()
    program = Program(build(find_family(name), arrays, axes, {"capabilities": H200}), capabilities=H200)
    assert why_device_cannot_run(program.job, H200) is None


@pytest.mark.parametrize(("name", "dtype"), PROBLEMS)
def test_other_devices_small_problems_and_a_named_variant_keep_the_defaults(name, dtype):
    family, large = find_family(name), zeros(LARGE[name], dtype)
    assert not preferred(family, large, {}, real_devices.RDNA)
    assert not preferred(family, large, {}, replace(H200, driver="NVK Mesa 25.2"))
    assert not preferred(family, zeros(SMALL[name], dtype), {}, H200)
    assert not preferred(family, large, {"variant": "naive"}, H200)


@pytest.mark.parametrize(
    ("card", "axes", "wave"),
    [("NVIDIA H200", {}, 264), ("NVIDIA H100 PCIe", {}, None), ("NVIDIA H200", {"wave": 228}, None)],
)
def test_a_wave_is_chosen_only_for_a_known_card_and_if_none_is_given(card, axes, wave):
    chosen = preferred(find_family("matmul"), zeros(LARGE["matmul"], "f16"), axes, replace(H200, name=card))
    assert (chosen["variant"], chosen.get("wave")) == ("packed", wave)


@pytest.mark.parametrize(
    ("name", "tile"),
    [("matmul", {"tile_m": 16, "tile_n": 16, "tile_k": 16}), ("conv2d", {"tile_width": 8, "tile_channels": 8})],
)
def test_the_matrix_units_keep_an_infinity_where_the_defaults_do(driver, new_glslang, name, tile):
    """With smaller tiles, since lavapipe takes half a minute to compile the preferred ones."""
    device, axes = driver("new_lavapipe"), preferred(find_family(name), zeros(LARGE[name], "f16"), {}, H200)
    arrays = [random_array(shape, "f16", seed=seed).copy() for seed, shape in enumerate(SMALL[name])]
    arrays[0].flat[-1] = np.inf
    result = uvkbench.evaluate(device, name, *arrays, **{**axes, **tile, "local_size": 32})
    np.testing.assert_allclose(result, uvkbench.evaluate(device, name, *arrays), rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("quant", quantized_matvec.BLOCK_BYTES)
def test_quantized_weights_take_dot_products_on_the_reference_driver_alone(new_glslang, quant):
    family, arrays = find_family("quantized_matvec"), quantized_matvec.operands(2, 64, quant)
    assert preferred(family, arrays, {}, H200) == {"variant": "dot"}
    assert why_device_cannot_run(Program(family(*arrays, "dot"), capabilities=H200).job, H200) is None
    assert not preferred(family, arrays, {}, real_devices.RDNA)
