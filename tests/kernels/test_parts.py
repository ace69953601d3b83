"""A reference that is computed in chunks equals what one NumPy call gives."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import random_array
from uvkbench.kernels import compact, histogram, quantized_matvec, scan
from uvkbench.kernels.common import float_sums, ordering


@given(
    keys=hnp.arrays(st.sampled_from(["float32", "int32", "uint32"]), st.integers(1, 200)),
    run=st.integers(7, 64),
    samples=st.integers(1, 8),
)
def test_a_sort_in_runs_is_numpys_stable_one(keys, run, samples):
    order = np.argsort(keys, kind="stable")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ordering, "_SORTED_AT_ONCE", run)
        patch.setattr(ordering, "_SAMPLES", samples)
        assert ordering.in_stable_order(keys, keys).tobytes() == keys[order].tobytes()
        assert ordering.in_stable_order(keys, np.arange(keys.size, dtype=np.uint32)).tolist() == order.tolist()


@pytest.mark.parametrize("dtype", ["u32", "i32", "f32"])
def test_running_sums(dtype, monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK", 64)
    array = float_sums.whole_floats(1001) if dtype == "f32" else random_array(1001, dtype)
    np.testing.assert_array_equal(
        scan._exact_reference.__wrapped__(array), np.cumsum(array, dtype=array.dtype), strict=True
    )


def test_counts_and_totals(monkeypatch):
    for module in (compact, histogram, float_sums):
        monkeypatch.setattr(module, "_CHUNK", 64)
    floats, data = float_sums.whole_floats(1001), random_array(1001, "u8")
    assert compact._count.__wrapped__(floats) == (floats > 0).sum()
    assert compact._reference.__wrapped__(floats).tolist() == floats[floats > 0].tolist()
    assert float_sums._totals.__wrapped__(floats) == (floats.sum(), np.abs(floats).sum())
    assert histogram.reference.__wrapped__(data).tolist() == np.bincount(data, minlength=256).tolist()


def test_quantized_blocks(monkeypatch):
    monkeypatch.setattr(quantized_matvec, "_BLOCKS_AT_ONCE", 7)
    expected = random_array((2, 5, 3, 18), "u8", seed=2).copy()
    expected[..., 1] = expected[..., 1] & 0x8F | 0x20
    _, blocks = quantized_matvec.operands.__wrapped__(5, 96, "q4_0", 2)
    np.testing.assert_array_equal(blocks, expected.reshape(2, 5, -1), strict=True)
