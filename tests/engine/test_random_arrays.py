import numpy as np
import pytest

from uvkbench import random_array, to_dtype
from uvkbench.model import random_arrays


@pytest.mark.parametrize("count", [1, 7, 64, 10_001])
@pytest.mark.parametrize(("dtype", "drawn_as"), [("f16", np.float32), ("f32", np.float32), ("f64", np.float64)])
def test_floats_made_in_parts_are_those_of_one_generator(dtype, drawn_as, count, monkeypatch):
    monkeypatch.setattr(random_arrays, "_DRAWN_AT_ONCE", 64)
    whole = np.random.Generator(np.random.SFC64(41)).random(count, drawn_as) * 2 - 1
    assert random_array(count, dtype, seed=41).tobytes() == whole.astype(to_dtype(dtype)).tobytes()


@pytest.mark.parametrize("count", [1, 7, 64, 10_001])
@pytest.mark.parametrize("dtype", ["u8", "i16", "u32", "i64"])
def test_integers_made_in_parts_are_the_generators_bits(dtype, count, monkeypatch):
    monkeypatch.setattr(random_arrays, "_DRAWN_AT_ONCE", 64)
    found = random_array(count, dtype, seed=41)
    assert found.tobytes() == np.random.SFC64(41).random_raw(count).tobytes()[: found.nbytes]
