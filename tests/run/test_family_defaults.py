"""On a GPU, each problem of a built-in benchmark also runs what `measure` would. lavapipe stands in for the GPU."""

import json
from dataclasses import replace

import pytest
import real_devices
from harness import benchmarks_in

import uvkbench
from uvkbench.analysis.ranking import rank
from uvkbench.cli import main
from uvkbench.device.selection import Target
from uvkbench.engine.plan import benchmarks, family_default
from uvkbench.engine.plan.cases import Plan
from uvkbench.engine.plan.settings import Settings
from uvkbench.engine.survey import remembered
from uvkbench.kernels import vmt
from uvkbench.model import family
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import Unsupported

[VMT] = benchmarks_in(benchmarks.built_in()["vmt"])
SMALL = ["--axis", "n=8", "--axis", "k=64", "--axis", "dtype=i8", "--device", "lavapipe:8", "--max-time", "0.001"]


@pytest.fixture
def prefer(monkeypatch):
    """Gives `vmt` a rule."""
    return lambda rule: monkeypatch.setattr(family, "_DECLARED", [family._Declared(vmt.kernel, "vmt", rule)])


@pytest.fixture
def as_gpu(monkeypatch):
    """Returns the facts that the probes will seem to have found."""
    facts = {"cores": 3, "cores_from": "measured", "starts_groups_in_order": True}
    monkeypatch.setattr(Capabilities, "is_real_gpu", True)
    monkeypatch.setattr(remembered, "_of_this_process", {})
    monkeypatch.setattr(remembered, "_read", lambda file: facts)
    return facts


def planned(benchmark=VMT, capabilities=real_devices.NVIDIA, preset="quick", **axis):
    """The cases that a GPU gains, and its defaults."""
    target = Target(None, {}, 0, capabilities)
    settings = Settings(preset=preset, axis={"dtype": ["i8"], **axis} if benchmark.name == "vmt" else axis)
    swept = {case.key for case in Plan(settings, [target], adds_defaults=False).cases(benchmark, target)}
    cases = Plan(settings, [target]).cases(benchmark, target)
    assert swept <= {case.key for case in cases} and len({case.key for case in cases}) == len(cases)
    return [case for case in cases if case.key not in swept], [case for case in cases if case.is_family_default]


@pytest.mark.parametrize("capabilities", [real_devices.NVIDIA, real_devices.VALHALL], ids=lambda one: one.name)
def test_every_problem_of_every_family_has_one_default(capabilities, monkeypatch):
    # Compiling them is left to the families' own tests.
    monkeypatch.setattr(family_default.FamilyDefaults, "_require_runnable", lambda *_: None)
    target = Target(None, {}, 0, capabilities)
    for path in benchmarks.built_in().values():
        cases = Plan(Settings(), [target]).cases(*benchmarks_in(path), target)
        # These stand-ins have no matrix units.
        problems = sorted({case.problem_key for case in cases if case.axes.get("op") != "matrix"})
        assert sorted(case.problem_key for case in cases if case.is_family_default) == problems


def test_a_default_that_the_sweep_has_is_not_run_twice(prefer):
    [added], defaults = planned()
    assert defaults == [added]
    target = Target(None, {}, 0, real_devices.NVIDIA)
    swept = Plan(Settings(axis={"dtype": ["i8"]}), [target], adds_defaults=False).cases(VMT, target)[-1]
    prefer(lambda *_, **__: {name: value for name, value in swept.configuration.items() if value})
    added, [default] = planned()
    assert not added and default.key == swept.key


def test_the_full_preset_gains_only_defaults_that_are_fitted(prefer):
    small = {"preset": "full", "n": [8], "k": [64]}
    assert not planned(**small)[0]
    prefer(lambda *_, **__: {"tile": 6})
    added, defaults = planned(**small)
    assert added == defaults != []


def test_an_axis_that_was_asked_for_narrows_the_default_too(prefer):
    prefer(lambda *_, **__: {"tile": 6, "local_size": 96})
    assert planned(variant=["subgroup"])[0] and planned(local_size=[32, 96])[0]
    for axis in ({"local_size": [32]}, {"variant": ["shared"]}, {"subgroup_size": [32]}):
        assert planned(**axis) == ([], [])
    assert [case.axes["n"] for case in planned(n=[5, 7])[1]] == [5, 7]


def test_a_preference_that_the_device_cannot_run_gives_way_as_in_measure(prefer):
    prefer(lambda *_, **__: {"local_size": 2048})
    assert planned()[1][0].axes["local_size"] == family.defaults(vmt.kernel)["local_size"]


def test_a_problem_whose_arrays_cannot_be_made_keeps_its_cases():
    def refuse():
        raise Unsupported("too large")

    refuse.uvk_sweep = VMT.sweep
    assert planned(replace(VMT, function=refuse)) == ([], [])


def test_a_users_sweep_and_a_software_driver_gain_nothing(tmp_path):
    assert planned(replace(VMT, path=tmp_path / "bench_vmt.py")) == ([], [])
    assert planned(capabilities=replace(real_devices.NVIDIA, device_type="cpu")) == ([], [])


def test_the_default_is_measures_and_is_named_resumed_and_compared(as_gpu, prefer, tmp_path, capsys, monkeypatch):
    real = vmt.kernel

    def with_an_axis_that_the_sweep_lacks(vector, matrix, variant="subgroup", local_size=32, tile=2, loads=1, times=1):
        return real(vector, matrix, variant, local_size, tile * times, loads)

    monkeypatch.setattr(vmt, "kernel", with_an_axis_that_the_sweep_lacks)
    prefer(lambda capabilities, **_: {"times": capabilities.cores, "loads": 3})
    out = tmp_path / "run"
    assert main(["run", "vmt", *SMALL, "--out", str(out)]) == 0
    rows = uvkbench.load(out)
    [default] = rows[rows["is_family_default"].notna()].to_dict("records")
    assert rows["is_default"].sum() == default["is_default"] == 1 and rank(rows)["contest"].nunique() == 1
    with uvkbench.open_device("lavapipe:8") as device:
        measured = uvkbench.measure(device, "vmt", *(uvkbench.random_array(shape, "i8") for shape in (64, (8, 64))))
    assert (default["kernel_digest"], default["times"], default["loads"]) == (measured["kernel_digest"], 3, 3)
    assert "The default on llvmpipe" in capsys.readouterr().out
    assert json.loads((out / "run.json").read_text())["devices"][0]["cores"] == 3

    # A resumed run goes by its manifest, whatever the probes now say.
    as_gpu["cores"], lines = 5, (out / "results.csv").read_text().splitlines(keepends=True)
    remembered._of_this_process.clear()
    (out / "results.csv").write_text("".join(lines[:-1]))
    assert main(["run", "--resume", "--out", str(out)]) == 0
    assert uvkbench.load(out)["kernel_digest"].tolist() == rows["kernel_digest"].tolist()

    assert main(["tune", "vmt", *SMALL, "--out", str(tmp_path / "tuned")]) == 0
    tuned = uvkbench.load(tmp_path / "tuned")
    assert tuned["times"][tuned["is_default"] == 1].tolist() == [5]
    assert main(["compare", str(out), str(out)]) == 0
