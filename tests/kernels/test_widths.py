"""The emulator shows what lavapipe cannot: wide and partly filled subgroups, races, and the worst workgroup order."""

import pytest
from harness import verify

from uvkbench import random_array
from uvkbench.kernels import histogram, quantized_matvec, rms_norm, softmax, sort, topk

# This fills one subgroup of 128 lanes and a part of another.
SIZE = 136
KERNELS = {
    "sort": lambda variant: sort.kernel(random_array(99), random_array(99, "u32"), variant, SIZE, 1),
    "histogram": lambda variant: histogram.kernel(random_array(99, "u8"), variant, SIZE, 1, copies=4),
    "topk": lambda variant: topk.kernel(random_array(2001, "i32"), 3, variant, SIZE, 1),
    "softmax": lambda variant: softmax.kernel(random_array((2, 2001), "f16"), variant, SIZE, 1),
    "rms_norm": lambda variant: rms_norm.kernel(random_array((2, 99)), random_array(99), 0, variant, SIZE, 1),
    "quantized_matvec": lambda variant: quantized_matvec.kernel(
        *quantized_matvec.operands(3, 96, "q4_0"), variant, SIZE, 2, 2
    ),
}


@pytest.mark.parametrize("family", KERNELS)
@pytest.mark.parametrize(("device", "uses_subgroups"), [("128", True), ("32/12", True), ("64", False)])
def test_no_fault_on_the_emulator(driver, family, device, uses_subgroups):
    variant = "shared" if not uses_subgroups else "ballot" if family == "sort" else "subgroup"
    verify(driver(f"emulator:{device}"), KERNELS[family](variant))
