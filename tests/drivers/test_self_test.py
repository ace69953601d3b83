"""`uvkbench doctor --self-test`, on real software drivers and on imitations of others."""

import getpass
import itertools
import json
import platform
from dataclasses import replace

import harness
import pytest
from drivers.imitation import imitating, wait_as_modelled

import uvkbench
from uvkbench.cli import doctor, main
from uvkbench.device.hosts import SshHost
from uvkbench.engine.checking import guards
from uvkbench.engine.policies.self_test import assumptions, times
from uvkbench.engine.policies.self_test.finding import SelfTest, judged
from uvkbench.engine.timing import sampling, timers
from uvkbench.report.self_test import as_json

NAMES = [assumption.name for assumption in assumptions.ASSUMPTIONS]
ONE_CASE = ("argmax", "--axis=n=99", "--axis=variant=loop", "--max-time=0.001", "--clocks=as-is")


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(times, "_HOLDING_SECONDS", 0.3)
    monkeypatch.setattr(times, "_RACE_SECONDS", 0.1)


@pytest.fixture
def self_test(tmp_path, monkeypatch, capsys):
    """Runs the command under these variables. Returns its status, its text, and the names of its checks by outcome."""

    def run(environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        status = main(["doctor", "--self-test", f"--report={tmp_path / 'report.json'}"])
        [tested] = json.loads((tmp_path / "report.json").read_text())["self_test"]
        assert [check["name"] for check in tested["checks"]] == NAMES and tested["passed"] == (not status)
        outcomes = {"failed": [], "skipped": []}
        for check in tested["checks"]:
            outcomes.get(check["outcome"], []).append(check["name"])
        return status, capsys.readouterr().out, outcomes

    return run


def finding(name, device):
    return next(one for one in assumptions.ASSUMPTIONS if one.name == name).trial(device)


@pytest.mark.parametrize(
    ("environment", "skipped"), [(dict, []), (harness.swiftshader, ["pinning"])], ids=["lavapipe", "swiftshader"]
)
def test_software_drivers_pass(self_test, environment, skipped):
    status, text, outcomes = self_test(environment())
    assert (status, outcomes["failed"]) == (0, []), text
    assert {"clock", "cache"} <= set(outcomes["skipped"]) <= {"clock", "cache", *skipped}


def test_a_gpu_passes_despite_what_the_harness_makes_up_for_and_is_then_no_longer_new(
    self_test, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("uvkbench.engine.survey.cache_files.cache_folder", lambda: tmp_path)
    environment = imitating(tmp_path, vendor=0x1002, timestamps="tiler", executables="xgl")

    def suggestions(folder):
        assert main(["run", *ONE_CASE, f"--out={tmp_path / folder}"]) == 0
        return [line for line in capsys.readouterr().out.splitlines() if "doctor --self-test" in line]

    assert suggestions("on lavapipe") == []
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert len(suggestions("before")) == 1
    status, text, outcomes = self_test(environment)
    assert (status, outcomes) == (0, {"failed": [], "skipped": []}), text
    assert all(f"If not, {assumption.if_false}." in text for assumption in assumptions.ASSUMPTIONS)
    assert suggestions("after") == []


def test_a_driver_with_several_faults_fails_at_each(self_test, tmp_path, monkeypatch):
    monkeypatch.setattr(assumptions, "_TRIES", 1)
    faults = {"cache": "radv", "sizes": (8, 16), "fail": "twin"}
    status, text, outcomes = self_test(imitating(tmp_path, **faults) | {"LP_NATIVE_VECTOR_WIDTH": "256"})
    assert (status, outcomes["failed"]) == (1, ["probes", "widths", "pinning", "cache"]), text
    assert "VkErrorInitializationFailed" in text and "8 lanes run where 16 are requested" in text
    assert "So the column subgroup_size_measured may be empty or wrong." in text


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("timestamps", {"timestamps": "late"}, "miss the start"),
        ("timestamps", {"timestamp_scale": 2}, "more time than the host waited"),
        ("widths", {"executables": "true", "stated_lanes": 4, "sizes": (4, 16)}, "the driver states 4"),
        ("clock", {"governor": "pixel", "governor_load": 0.9, "cap": 0.5, "cap_after_s": 1}, "falls to"),
        ("cache", {"cache": "always"}, "1.00 times"),
    ],
    ids=str,
)
def test_each_imitated_fault_fails_its_trial(tmp_path, monkeypatch, name, settings, words):
    environment = imitating(tmp_path, **settings) | {"LP_NATIVE_VECTOR_WIDTH": "256"}
    with uvkbench.open_device(environment=environment, timeout=120) as device:
        if "timestamp_scale" in settings:
            wait_as_modelled(device, settings["timestamp_scale"])
        # The cap comes after a second of work, which takes any number of trials.
        found = finding(name, device)
        for _ in range(100 if "cap" in settings else 0):
            found = found if found.outcome == "failed" else finding(name, device)
    assert found.outcome == "failed" and words in found.detail


def test_a_false_timer_fails_scaling_and_twins(tmp_path, monkeypatch):
    """It adds a fixed time, which is longer for whichever kernel it met first."""
    met = {}

    def false_timer(loaded, count):
        extra = met.setdefault(loaded.work, 1000 + 500 * (len(met) % 2))
        return [time + extra for time in timers.by_timestamps(loaded, count)]

    with uvkbench.open_device(environment=imitating(tmp_path), timeout=120) as device:
        monkeypatch.setitem(sampling.TIMERS, "timestamp", false_timer)
        monkeypatch.setattr(times, "_RACE_SECONDS", 30)
        monkeypatch.setattr("uvkbench.engine.race.finish.empty_dispatch", lambda *_: None)
        assert finding("twins", device).outcome == "failed"
        monkeypatch.setattr(times, "_RACE_SECONDS", 0.05)
        monkeypatch.setitem(
            sampling.TIMERS, "timestamp", lambda *given: [2000 + time for time in timers.by_timestamps(*given)]
        )
        assert finding("scaling", device).outcome == "failed"


def test_outputs_that_are_not_poisoned_fail_that_trial(lavapipe, monkeypatch):
    zeros = tuple(itertools.repeat(0, 8))
    monkeypatch.setattr(
        guards, "poison", lambda loaded, word, guard: (loaded.poison(0), guards.fill(loaded, loaded.work.slots, guard))
    )
    monkeypatch.setattr("uvkbench.engine.checking.checksums.poisons", lambda _: zeros)
    monkeypatch.setattr("uvkbench.engine.checking.guards.inspect_padding", lambda *_: None)
    found = finding("poison", lavapipe)
    assert found.outcome == "failed" and "never written" in found.detail


def test_guards_that_show_no_stray_write_fail_that_trial(lavapipe, monkeypatch):
    monkeypatch.setattr(guards, "inspect", lambda *_: None)
    found = finding("guards", lavapipe)
    assert found.outcome == "failed" and "past the end of scratch" in found.detail


def test_without_timestamps_a_slow_host_fails_nothing(tmp_path, monkeypatch):
    """Whether the clock holds is left out, since on the host's clock that would follow this machine's load."""
    kept = [one for one in assumptions.ASSUMPTIONS if one.name in ("timestamps", "scaling", "cache")]
    with uvkbench.open_device(environment=imitating(tmp_path, timestamps="none", wake_us=1500), timeout=120) as device:
        monkeypatch.setattr(assumptions, "ASSUMPTIONS", kept)
        outcomes = [found.outcome for _, found in assumptions.try_assumptions(device)]
    assert outcomes == ["skipped", "ok", "skipped"]


def test_the_report_names_nobody(lavapipe):
    host, _ = SshHost.parse("ada@bench-7.example:2222")
    capabilities = replace(lavapipe.capabilities, name=f"Mali @ {host.name}", phone=(("serial", "R58M"), ("chip", "X")))
    names = ["ada", "bench-7", "R58M", "grace", f'"{capabilities.identity}"', platform.node(), getpass.getuser()]
    paths = r"/home/grace/icd.json, C:\Users\grace hopper\x, \\nas\grace\x"
    said = f"bench-7.example refused Ada: {paths} on {names[-2]} as {names[-1]}"
    target = replace(lavapipe.target, host=host, capabilities=capabilities)
    text = as_json([SelfTest(target, [(assumptions.ASSUMPTIONS[0], judged(False, said))])])
    [tested] = json.loads(text)["self_test"]
    assert tested["checks"][0]["detail"] == "<name> refused <name>: <path> <path> <path> on <name> as <name>"
    assert (tested["device"]["name"], tested["device"]["phone"]) == ("Mali", {"chip": "X"})
    assert not [name for name in names[1:5] if name in text]


@pytest.mark.parametrize(("release", "is_too_old"), [("1.2.11", True), ("1.10.0", False)])
def test_doctor_knows_which_moltenvk_is_too_old(lavapipe, monkeypatch, capsys, release, is_too_old):
    target = replace(lavapipe.target, capabilities=replace(lavapipe.capabilities, driver=f"MoltenVK {release}"))
    monkeypatch.setattr(doctor, "select", lambda _: [target])
    doctor._check_drivers([])
    assert ("brew upgrade molten-vk" in capsys.readouterr().out) == is_too_old


def test_a_report_replaces_no_other_file(tmp_path, capsys):
    (notes := tmp_path / "notes.json").write_text('{"mine": 1}')
    assert main(["doctor", f"--report={notes}"]) == 2
    assert "left alone" in capsys.readouterr().err and notes.read_text() == '{"mine": 1}'
