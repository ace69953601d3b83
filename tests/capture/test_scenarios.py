"""What programs do with Vulkan, captured under the validation layer and replayed against their own results."""

import shutil
from dataclasses import replace

import harness
import numpy as np
import pandas as pd
import pytest
from capturing import PROGRAM, capture, kernel_in, runs, said, table, uncaptured
from harness import cli
from own_shaders import write_shader
from plain_shader import DECLARATIONS

import uvkbench
from uvkbench import Part, WrongResult
from uvkbench.engine.binding.program import Program

SCENARIOS = """
    plain run_on template push_descriptors dynamic_offsets ranges overlap in_place aliased partial records indirect
    images texel_buffers resubmitted simultaneous secondary threads submit2 late_signal subgroup_size counter launches
    abandoned labels append clock address base
""".split()  # noqa: SIM905
LAVAPIPE = ["--device", "lavapipe:8"]
# What the scenario `plain` runs, as its author would have it, with a place for a fault.
PLAIN = (
    DECLARATIONS
    + """
void main() {
    uint i = gl_GlobalInvocationID.x;
    float rest = float(shift * STEP) + pair.x * pair.y + weights[pick];
    if (i < n) y[i] = (NEGATE ? -1.0 : 1.0) * fma(GAIN * scale, x[i], rest) + FAULT;
}
"""
)


def test_every_scenario_is_captured_and_replays(tmp_path, driver):
    """One test, since a fixture would be captured again by each process that got a part of them."""
    taken, validated = tmp_path / "taken", harness.validation("") | {"LP_NATIVE_VECTOR_WIDTH": "256"}
    done = capture(taken, *SCENARIOS, env=validated)
    # The validation layer prints to standard output.
    assert (done.returncode, done.stdout) == (0, uncaptured([*PROGRAM, *SCENARIOS], validated))
    assert "unsupported" not in done.stdout and "Validation" not in done.stdout
    assert said(done).count("private") == 1
    assert {path.suffix for path in taken.rglob("*") if path.is_file()} == {".py", ".spv", ".npy", ".csv"}
    counts_and_reasons(taken)

    moved = taken.rename(tmp_path / "elsewhere")
    cli("run", moved, *LAVAPIPE, "--max-time", 0.001, "--out", tmp_path / "run", cwd="/")
    rows = uvkbench.load(tmp_path / "run").set_index("benchmark")
    assert rows["status"].eq("ok").all() and len(rows) == table(moved)["file"].ne("").sum() > 40
    assert rows.index[rows["flags"].str.contains("unverified|loose")].tolist() == ["clock"]
    what_outputs_hold(moved)
    for name in ("plain", "partial", "overlap", "records", "append", "images", "resubmitted"):
        with pytest.raises(WrongResult):
            harness.verify(driver("lavapipe8"), without_most_groups(kernel_in(moved / f"bench_{name}.py")))


def counts_and_reasons(taken):
    found = table(taken)
    counts = {"resubmitted": 40, "simultaneous": 6, "secondary": 3, "threads_3": 10, "counter": 200, "late_signal": 2}
    assert runs(taken).items() >= counts.items()
    assert sorted(found[found["name"] == "launches"][["groups", "runs"]].values.tolist()) == [["2", 5], ["4", 3]]
    assert found["share"].sum() == pytest.approx(1, abs=1e-3) and found["share"].is_monotonic_decreasing
    notes = found[found["note"] != ""].set_index("name")
    reasons = {"address": "device address", "base": "do not start at 0", "clock": "does not repeat on the same device"}
    reasons["counter"] = "many different push constants"
    reasons["append"] = "does not repeat in order"
    assert set(notes.index) == set(reasons) and all(words in notes["note"][name] for name, words in reasons.items())
    assert set(found["name"][found["file"] == ""]) == {"address", "base"}


def what_outputs_hold(taken):
    def outputs(name):
        return Program(kernel_in(taken / f"bench_{name}.py")).outputs

    [whole], [every_other], [words] = outputs("plain"), outputs("partial"), outputs("resubmitted")
    assert (whole.initial, whole.rtol, whole.private) == (None, 1e-4, True) and 0 < whole.atol < 0.01
    assert (every_other.initial == every_other.reference).tolist() == [False, True] * 256
    assert (words.rtol, words.atol) == (0, 0) and np.array_equal(words.initial + 1, words.reference)
    [dispatch] = kernel_in(taken / "bench_overlap_read_back.py").dispatches
    assert any(isinstance(one, Part) for one in dispatch.buffers.values())
    arrays = [np.load(file) for file in (taken / "arrays").iterdir()]
    assert len({(one.tobytes(), one.dtype, one.shape) for one in arrays}) == len(arrays)


def without_most_groups(kernel):
    kernel.steps = (replace(kernel.steps[0], groups=1),)
    return kernel


def test_what_only_a_new_driver_has_and_that_a_wrapper_may_choose_it(tmp_path):
    scenarios, variables = ["destroyed", "spare", "bindless", "shader_object", "maintenance"], harness.new_lavapipe(256)
    command = ["env", *(f"{name}={value}" for name, value in variables.items()), *PROGRAM, *scenarios]
    done = cli("capture", "--out", tmp_path, "--", *command)
    assert (done.returncode, done.stdout) == (0, uncaptured(command)) and "unsupported" not in done.stdout
    notes = table(tmp_path).set_index("name")["note"].to_dict()
    # With no note, a kernel has been replayed and gave the program's very bits.
    assert "updated after it is bound" in notes.pop("bindless")
    assert notes == dict.fromkeys(["destroyed", "spare", "shader_object", "maintenance"], "")


def test_a_capture_is_swept_edited_and_compared_and_its_values_stay_in_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    capture("taken", "plain")
    file = shutil.copytree(tmp_path / "taken", tmp_path / "edited") / "bench_plain.py"
    as_taken = file.read_text()
    file.write_text(as_taken.replace("\n@sweep()", '\n@sweep(local_size=[8, 48], STEP=[2, 3], tunable=["STEP"])'))
    done = cli("run", "edited", *LAVAPIPE, "--max-time", 0.001, "--axis", "subgroup_size=8", "--out", "run")
    rows = uvkbench.load("run").sort_values(["STEP", "local_size"])
    assert "ragged" not in done.stdout
    assert rows["status"].tolist() == ["ok", "ok", "wrong", "wrong"] and not (tmp_path / "run/wrong").exists()
    [output] = Program(kernel_in(file)).outputs
    digits = f"{abs(output.reference[0]):.5f}"[:-1]
    assert "the first at [0]" in rows["reason"].iloc[-1] and digits not in rows["reason"].iloc[-1]

    faulty = as_taken.replace("test_plain", "test_faulty")
    (tmp_path / "taken/bench_faulty.py").write_text(faulty)
    for name, text, fault in (("plain", as_taken, "0.0"), ("faulty", faulty, "0.5")):
        source = write_shader(file.parent, PLAIN.replace("FAULT", fault), f"{name}.comp")
        file.with_name(f"bench_{name}.py").write_text(text.replace('"plain.spv"', repr(source.name)))
    cli("ab", "edited", "--against", "taken", *LAVAPIPE, "--budget", 0.01, "--csv", "ab.csv")
    verdicts = pd.read_csv("ab.csv")[["benchmark", "a_status", "b_status"]].values.tolist()
    assert sorted(verdicts) == [["faulty", "ok", "wrong"], ["plain", "ok", "ok"]]
    assert cli("check", "taken/bench_plain.py").stdout.endswith("7 passed.\n")
