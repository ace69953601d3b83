import numpy as np
import pytest
from harness import check, verify
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as hnp

from uvkbench import evaluate, random_array
from uvkbench.kernels import histogram
from uvkbench.model.errors import WrongResult

SMALL = {"local_size": 22, "loads": 2, "groups": 3, "copies": 3}


def test_passes_the_benchmarks_checks(device):
    check(device, histogram.kernel(random_array(9001, "u8"), "subgroup", **SMALL))


@pytest.mark.parametrize("variant", histogram.VARIANTS)
@given(x=hnp.arrays("uint8", st.integers(1, 3000)))
def test_equals_numpy_on_any_array(lavapipe, variant, x):
    found = evaluate(lavapipe, "histogram", x, variant=variant, **SMALL)
    np.testing.assert_array_equal(found, np.bincount(x, minlength=256), strict=True)


def test_a_workgroup_has_no_more_copies_than_invocations():
    assert histogram.kernel(random_array(99, "u8"), local_size=2).dispatches[0].constants["COPIES"] == 2


def test_defaults_on_an_image_and_on_one_bin_with_a_phones_limits(driver):
    for x in (random_array((99, 101, 3), "u8"), np.full(70_001, 7, np.uint8)):
        found = evaluate(driver("swiftshader"), "histogram", x)
        np.testing.assert_array_equal(found, np.bincount(x.ravel(), minlength=256))


def test_the_benchmark_catches_a_ticket_counter_that_is_not_reset(lavapipe, mutate):
    mutate("histogram/bytes.comp", "taken == gl_NumWorkGroups.x - 1u", "false")
    with pytest.raises(WrongResult):
        check(lavapipe, histogram.kernel(random_array(9001, "u8"), **SMALL))


def test_the_benchmark_catches_a_lone_workgroup_that_does_not_replace_the_counts(driver, mutate):
    mutate("histogram/bytes.comp", "counts[bin] = total", "counts[bin] += total")
    with pytest.raises(WrongResult):
        verify(driver("emulator:32"), histogram.kernel(random_array(99, "u8"), **SMALL))


def test_only_bytes_are_taken():
    with pytest.raises(ValueError, match="uint32"):
        histogram.kernel(np.zeros(4, np.uint32))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("i < n % 16u", "i + 1u < n % 16u"),
        ("ticket == 0u ? found[i] : 0u", "0u"),
        ("copy < COPIES", "copy < COPIES - 1u"),
        ("load_vector(index + step)", "load_vector(index)"),
        ("differs || !present", "!present"),
        ("16u * lanes", "16u * gl_SubgroupSize"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, old, new):
    mutate("histogram/bytes.comp", old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:32"), histogram.kernel(random_array(1024, "u8"), "subgroup", **SMALL))
