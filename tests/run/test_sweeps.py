import harness
import pytest
import real_devices as real
from hypothesis import given, strategies as st

from uvkbench import random_array, sweep
from uvkbench.device.support import why_device_cannot_run, why_kompute_cannot_run
from uvkbench.engine.binding.program import Program
from uvkbench.engine.plan import benchmarks
from uvkbench.engine.plan.axes import parse_axes
from uvkbench.kernels import argmax
from uvkbench.model.errors import UsageError

BUILT_IN = {name: harness.benchmarks_in(path)[0] for name, path in benchmarks.built_in().items()}
ARGMAX = BUILT_IN["argmax"]


def declared(**arguments):
    return sweep(**arguments)(lambda: None).uvk_sweep


@pytest.mark.parametrize(
    ("device", "sizes", "largest_workgroup", "largest_n"),
    [
        (real.NVIDIA, {None}, 1024, 2**28),
        (real.GCN, {None}, 1024, 2**28),
        (real.RDNA, {None, 32, 64}, 1024, 2**28),
        (real.INTEL, {None, 8, 16, 32}, 1024, 2**28),
        (real.APPLE, {None}, 1024, 2**28),
        (real.ADRENO, {None, 64, 128}, 1024, 2**22),
        (real.BIFROST, {None}, 256, 2**22),
        (real.VALHALL, {None}, 512, 2**22),
        (real.POWERVR, {None}, 512, 2**22),
        (real.PI, {None}, 256, 2**22),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_full_sweep_fits_real_devices(device, sizes, largest_workgroup, largest_n):
    cases = ARGMAX.sweep.cases("full", {}, device)
    assert {case["subgroup_size"] for case in cases} == sizes
    assert max(case["local_size"] for case in cases) == largest_workgroup
    assert max(case["n"] for case in cases) == largest_n
    assert {16, 32, 64} <= {case["local_size"] for case in cases}


@pytest.mark.parametrize("device", real.ALL, ids=lambda device: device.name)
@pytest.mark.parametrize("preset", ["quick", "full"])
def test_every_family_has_cases_on_real_devices(device, preset):
    assert not [one.name for one in BUILT_IN.values() if not one.sweep.cases(preset, {}, device)]


def test_narrow_subgroups_lower_the_largest_workgroup():
    cases = ARGMAX.sweep.cases("full", {}, real.INTEL)
    assert max(case["local_size"] for case in cases if case["subgroup_size"] == 8) == 512


def test_values_that_were_asked_for_stay():
    cases = ARGMAX.sweep.cases("quick", {"variant": ["grid"], "local_size": [512], "n": [2**26]}, real.PI)
    assert [(case["local_size"], case["n"]) for case in cases] == [(512, 2**26)]


@pytest.mark.parametrize(
    ("device", "variant", "local_size", "subgroup_size", "reason"),
    [
        (real.PI, "subgroup", 64, None, "does not support subgroupArithmetic, subgroupBallot"),
        (real.PI, "shared", 512, None, "limit of 256"),
        (real.PI, "shared", 256, None, None),
        (real.RDNA, "grid", 64, 16, "offers 32, 64"),
        (real.RDNA, "grid", 64, 32, None),
        (real.APPLE, "grid", 64, 32, "pins none"),
        (real.INTEL, "grid", 1024, 8, "64 subgroups of 8"),
    ],
)
def test_what_real_devices_refuse(device, variant, local_size, subgroup_size, reason):
    job = Program(argmax.kernel(random_array(64), variant, local_size), subgroup_size).job
    found = why_device_cannot_run(job, device)
    assert found is None if reason is None else reason in found
    assert found or bool(why_kompute_cannot_run(job, device)) == bool(subgroup_size)


def test_branches_have_their_own_axes():
    branching = declared(
        n=[1],
        quick={"variant": {"a": {"local_size": 1}, "b": {"local_size": [2]}}},
        full={"variant": {"c": {"k": [3]}}},
    )

    def spanned(**overrides):
        return [
            (case["variant"], case["local_size"], case["k"]) for case in branching.cases("quick", overrides, real.GCN)
        ]

    assert spanned() == [("a", 1, None), ("b", 2, None)]
    assert spanned(local_size=[7, 9]) == [("a", 1, None), ("b", 7, None), ("b", 9, None)]
    assert spanned(variant=["c"]) == [("c", None, 3)]


def test_constraints_and_axes_from_the_device():
    constrained = declared(a=[8, 64, 128], b=lambda device: device.subgroup_sizes, where=lambda a, b: a == b)
    assert {(case["a"], case["b"]) for case in constrained.cases("quick", {}, real.ADRENO)} == {(64, 64), (128, 128)}


def test_a_huge_sweep_is_refused():
    with pytest.raises(UsageError, match="more than 100,000"):
        declared(a=range(1000), b=range(1000), c=range(1000)).cases("quick", {}, real.GCN)


def test_an_axis_cannot_take_a_columns_name():
    with pytest.raises(UsageError, match="status"):
        sweep(status=[1])
    with pytest.raises(UsageError, match="an axis of its own"):
        sweep(local_size=[(8, 8)])


@given(st.lists(st.integers(0, 2**32), min_size=1, unique=True))
def test_numbers_survive_parsing(values):
    assert parse_axes([" n = " + " , ".join(map(str, values))]) == {"n": values}


def test_ways_to_write_a_value():
    assert parse_axes(["n=2**20,2^4+1,1e3", "n=32.0,", "v=grid,0.5"]) == {
        "n": [2**20, 17, 1000, 32],
        "v": ["grid", 0.5],
    }


@pytest.mark.parametrize("text", ["n=2**40", "n=9**99999999999", "n=1e999", "n", "n=", "=1"])
def test_values_that_are_refused(text):
    with pytest.raises(UsageError):
        parse_axes([text])


def test_words_that_python_takes_for_numbers_are_text():
    assert parse_axes(["fill=nan,inf,-Infinity,1e3"]) == {"fill": ["nan", "inf", "-Infinity", 1000]}
