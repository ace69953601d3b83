"""What `open_device` and `evaluate` take from a script, and what they raise."""

import numpy as np
import pytest
from own_shaders import write_shader

from uvkbench import DeviceError, Dispatch, Kernel, Output, ShaderError, evaluate, open_device


def test_a_timeout_of_years_is_taken():
    with open_device("lavapipe:8", timeout=1e9) as device:
        assert evaluate(device, "argmax", np.array([3, 9, 9, 1], np.float32), variant="subgroup", local_size=64) == 1
        assert (device.name, device.capabilities.subgroup_size) == (device.capabilities.name, 8)


def test_of_two_entries_for_one_constant_the_later_counts(lavapipe, tmp_path):
    x, y = np.arange(8, dtype=np.float32), Output(8)
    dispatch = Dispatch(write_shader(tmp_path), [x, y], local_size=8, constants={"OFFSET": 5, 1: 7}, push=[8])
    assert np.array_equal(evaluate(lavapipe, Kernel(dispatch)), x + 7)


def test_a_buffer_of_group_counts_needs_indirect(tmp_path):
    with pytest.raises(ValueError, match="groups must be a whole number"):
        Dispatch(write_shader(tmp_path), groups=Output(3, "u32"))


def test_failures_can_be_caught_as_pythons_own():
    assert issubclass(ShaderError, ValueError) and issubclass(DeviceError, RuntimeError)
