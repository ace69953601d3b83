"""The launches that reduce, scan, compact, sort, histogram and quantized_matvec choose for a size and a device."""

from dataclasses import replace

import numpy as np
import pytest
import real_devices
from real_devices import NVIDIA, RDNA

from uvkbench import evaluate, random_array
from uvkbench.kernels import find_family, quantized_matvec
from uvkbench.model.family import preferred

FAST_DOTS = tuple(f"integerDotProduct4x8BitPacked{kind}Accelerated" for kind in ("Signed", "MixedSignedness"))
WITH_DOTS = replace(RDNA, features=(*RDNA.features, "shaderIntegerDotProduct", *FAST_DOTS))
ANSWERS = {
    "reduce": lambda x: x.sum(dtype=x.dtype),
    "scan": lambda x: np.cumsum(x, dtype=x.dtype),
    "compact": lambda x: x[x > 0],
    "sort": np.sort,
    "histogram": lambda x: np.bincount(x, minlength=256),
}


def chosen(name, device, *shapes, **axes):
    return preferred(find_family(name), [np.broadcast_to(np.uint8(0), shape) for shape in shapes], axes, device)


def for_matrix(device, n, k):
    return chosen("quantized_matvec", device, k, (n, k // 32 * 18))


@pytest.mark.parametrize("device", real_devices.ALL, ids=lambda device: device.name)
def test_every_workgroup_fits_the_device(device):
    sizes = [round(2 ** (third / 3)) for third in range(85)]
    launches = [chosen(name, device, n) for name in ANSWERS for n in sizes]
    launches += [for_matrix(device, n, 32 * blocks) for n in sizes[:60:3] for blocks in sizes[:32]]
    for axes in filter(None, launches):
        assert axes["local_size"] <= device.max_workgroup()
        assert axes["local_size"] % axes.get("teams", 1) == 0


@pytest.mark.parametrize(
    ("name", "n", "variant"), [("reduce", 2**24, "gather"), ("scan", 2**16, "gather"), ("compact", 2**16, "gather")]
)
def test_gather_is_chosen_for_long_inputs_only_where_workgroups_start_in_order(name, n, variant):
    assert chosen(name, NVIDIA, n)["variant"] == variant
    assert chosen(name, replace(NVIDIA, starts_groups_in_order=False), n).get("variant") != variant
    assert chosen(name, replace(NVIDIA, starts_groups_in_order=False), 100)["variant"] == variant


def test_naming_an_order_keeps_the_variant_that_looks_back():
    assert not chosen("scan", NVIDIA, 100, order="ticket")


def test_with_more_cores_longer_inputs_are_sorted_by_comparing():
    assert chosen("sort", NVIDIA, 8192)["variant"] == "compare"
    assert chosen("sort", replace(NVIDIA, cores=8), 8192)["variant"] != "compare"


def test_short_rows_share_a_workgroup_and_dot_products_need_to_be_fast():
    assert for_matrix(WITH_DOTS, 150_000, 896) == {
        "variant": "dot",
        "local_size": 112,
        "teams": 4,
        "tile": 8,
        "loads": 4,
    }
    emulated = replace(RDNA, features=(*RDNA.features, "shaderIntegerDotProduct"))
    assert for_matrix(emulated, 150_000, 896)["variant"] == "shared"
    assert for_matrix(WITH_DOTS, 896, 896)["variant"] == "fused"


@pytest.mark.parametrize("name", ANSWERS)
def test_a_large_gpus_launch_is_right(driver, name):
    x = random_array(20_011, "u8" if name == "histogram" else "i32")
    found = evaluate(driver("lavapipe16"), name, x, **chosen(name, NVIDIA, x.shape))
    np.testing.assert_array_equal(found, ANSWERS[name](x))


def test_a_large_gpus_launch_for_short_rows_is_right(driver):
    arrays = quantized_matvec.operands(700, 1152, "q4_0")
    found = evaluate(driver("lavapipe16"), "quantized_matvec", *arrays, **for_matrix(NVIDIA, 700, 1152))
    values, magnitudes, _ = quantized_matvec.reference(*arrays).T
    np.testing.assert_array_less(abs(found - values), 1e-6 * magnitudes)
