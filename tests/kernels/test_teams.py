"""The `team` variants, in which a few invocations share a row, however those invocations fall into subgroups."""

import pytest
from harness import verify

from uvkbench import random_array
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import find_family
from uvkbench.model.errors import WrongResult

FAMILIES = ("argmax", "softmax", "rms_norm", "topk")
INDEX = "uint self = gl_LocalInvocationIndex,"


def kernel_of(family, local_size, team_size):
    """Each row has an odd number of f16 elements, so neighbouring rows share a word."""
    others = {"rms_norm": [random_array(37, "f16", 1)], "topk": [3]}.get(family, [])
    axes = {"variant": "team", "local_size": local_size, "team_size": team_size, "loads": 2}
    return find_family(family)(random_array((5, 37), "f16"), *others, **axes)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("device", "local_size", "team_size"),
    [("128", 136, 4), ("4", 16, 8), ("32/12", 32, 8), ("16", 22, 4)],
    ids=["many teams to a subgroup", "a team of two subgroups", "fewer lanes than reported", "a ragged workgroup"],
)
def test_right_at_any_width(driver, family, device, local_size, team_size):
    verify(driver(f"emulator:{device}"), kernel_of(family, local_size, team_size))


@pytest.mark.parametrize("family", FAMILIES)
def test_there_is_no_shared_memory(family):
    [launch] = Program(kernel_of(family, 32, 4)).job.launches
    assert launch.shared_bytes == 0


@pytest.mark.parametrize("family", ["softmax", "topk"])
def test_right_if_some_subgroups_hold_invocations_out_of_order(driver, mutate, family):
    """No test driver orders invocations that way, so the shader itself renumbers those of two subgroups."""
    renumbered = "gl_LocalInvocationIndex < 16u ? gl_LocalInvocationIndex * 5u % 16u : gl_LocalInvocationIndex"
    mutate("include/team.glsl", INDEX, f"uint self = {renumbered},")
    verify(driver("emulator:8"), kernel_of(family, 32, 4))


@pytest.mark.parametrize(
    ("family", "file", "old", "new"),
    [
        ("softmax", "include/team.glsl", "2u * TEAM | first | lanes |", "2u * TEAM |"),
        ("topk", "topk/team.comp", "distance = 1u; distance < n", "distance = 2u; distance < n"),
    ],
)
def test_the_benchmark_catches_a_fault_in_teams_wider_than_a_subgroup(driver, mutate, family, file, old, new):
    mutate(file, old, new)
    with pytest.raises(WrongResult):
        verify(driver("emulator:4"), kernel_of(family, 16, 8))
