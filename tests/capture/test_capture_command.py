"""`uvkbench capture`: its options, its messages, and programs that end badly."""

import os
import platform
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from capturing import PROGRAM, capture, kernel_in, runs, said, table, uncaptured
from harness import cli

import uvkbench
from uvkbench.cli import main
from uvkbench.engine.binding.program import Program
from uvkbench.model import paths


def test_a_real_wgpu_program_is_captured_and_replayed(tmp_path):
    command = [sys.executable, Path(__file__).with_name("wgpu_program.py")]
    variables = {"WGPU_BACKEND_TYPE": "Vulkan"}
    done = cli("capture", "--out", tmp_path / "taken", "--", *command, env=variables)
    assert (done.returncode, done.stdout) == (0, uncaptured(command, variables))
    expected = dict.fromkeys(["saxpy", "matmul", "histogram", "plan", "square", "blur"], 1) | {"reduce": 2}
    assert runs(tmp_path / "taken").items() >= expected.items()
    cli("run", tmp_path / "taken", "--device", "lavapipe:4", "--max-time", 0.001, "--out", tmp_path / "run")
    rows = uvkbench.load(tmp_path / "run")
    assert rows["status"].tolist() == ["ok"] * len(table(tmp_path / "taken"))
    assert not rows["flags"].str.contains("unverified|loose").any()


@pytest.mark.parametrize(("ending", "status"), [("crash", 128 + signal.SIGABRT), ("exit3", 3)])
def test_a_program_that_ends_badly_keeps_its_status_and_its_kernels(tmp_path, ending, status):
    done = capture(tmp_path, "resubmitted", ending)
    assert (done.returncode, runs(tmp_path)) == (status, {"resubmitted": 40})
    assert (tmp_path / "bench_resubmitted.py").exists() and ("signal: Aborted" in said(done)) == (ending == "crash")


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL)]
)
def test_no_signal_loses_what_was_captured(tmp_path, send, number):
    command = harness.command("capture", "--out", tmp_path, "--", *PROGRAM, "plain", "wait")
    options = {"env": harness.environment(), "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        assert [process.stdout.readline()[:5] for _ in range(2)] == [b"plain", b"waiti"]
        if number == signal.SIGKILL:
            assert "still recording" in said(cli("capture", "--out", tmp_path))
        send(process.pid, number)
        status = process.wait(120)
    if number == signal.SIGKILL:
        assert "give no command to finish it" in said(capture(tmp_path, "plain"))
        assert cli("capture", "--out", tmp_path).returncode == 0
    else:
        assert status == 128 + number
    assert sorted(path.name for path in tmp_path.iterdir()) == ["arrays", "bench_plain.py", "kernels.csv", "plain.spv"]
    assert ("not been replayed" in table(tmp_path)["note"][0]) == (number == signal.SIGTERM)


def test_only_chooses_by_name_and_skip_leaves_out_the_warm_up(tmp_path):
    options = ["--only", "RESUB*", "--only", "counter", "--skip", 25]
    capture(tmp_path / "later", "resubmitted", "launches", options=options)
    found = table(tmp_path / "later").set_index("name")
    assert runs(tmp_path / "later") == {"resubmitted": 15, "launches": 8}
    assert found["note"]["launches"].eq("its name does not match --only").all()
    capture(tmp_path / "first", "resubmitted")
    [later], [first] = (
        Program(kernel_in(tmp_path / name / "bench_resubmitted.py")).outputs for name in ("later", "first")
    )
    assert (later.initial == first.initial + 25).all()
    assert "none came after the 40 of --skip" in said(capture(tmp_path / "none", "resubmitted", options=["--skip", 40]))


def test_many_launches_are_counted_together_but_a_warm_up_crowds_none_out(tmp_path):
    capture(tmp_path / "all", "sizes", options=["--only", "none"])
    assert table(tmp_path / "all").set_index("groups")["runs"].to_dict() == {
        **{str(groups): 1 for groups in range(1, 33)},
        "various": 12,
    }
    capture(tmp_path / "later", "sizes", options=["--skip", 40])
    assert table(tmp_path / "later").set_index("groups")["runs"].to_dict() == {"50": 2, "60": 2}


def test_the_folder_stays_within_its_budget(tmp_path):
    capture(tmp_path, "threads", "append", options=["--disk", 0.012])
    found = table(tmp_path).set_index("name")
    assert "more than --disk allows" in found["note"]["append"]
    assert 0 < found["file"].ne("").sum() < 4 and found["note"].str.contains("do not fit").any()
    files = (path for path in tmp_path.rglob("*.*") if path.name != "kernels.csv")
    assert sum(path.stat().st_size for path in files) <= 0.012 * 2**20
    kept = found.drop("append")["file"].ne("").tolist()
    assert kept == sorted(kept, reverse=True)


def test_memory_stays_flat_over_100_000_dispatches(tmp_path):
    program = runpy.run_path(str(paths.ROOT / "scripts/capture_check.py"))["built_program"](tmp_path)
    # With no threads of its own, lavapipe is quicker over so small a kernel. Huge pages would come 2 MiB at a time.
    variables = {"LP_NUM_THREADS": "0", "GLIBC_TUNABLES": ""}
    done = cli("capture", "--out", tmp_path / "taken", "--", *program, "reusable", 100, 100_000, 1, env=variables)
    assert table(tmp_path / "taken")["runs"].tolist() == [110_000]
    # Ten bytes for each dispatch would be too much.
    assert int(done.stdout.split()[1]) < 1000


def test_a_program_with_no_dispatch_keeps_its_streams_and_is_told_what_to_look_at(tmp_path):
    done = cli("capture", "--out", tmp_path / "taken", "--", "sh", "-c", 'echo "$@"; exit 5', "sh", "--out", "--")
    assert (done.returncode, done.stdout) == (5, "--out --\n")
    assert "WGPU_BACKEND_TYPE" in said(done) and not (tmp_path / "taken").exists()
    assert "opened a Vulkan device, but made no compute dispatch" in said(capture(tmp_path))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "new"], "name the program after --"),
        (["--out", "new/inner", "--", "./absent"], "cannot run ./absent"),
        (["--out", "used", "--", "touch", "ran"], "used is not an empty folder"),
        (["--out", "used/notes", "--", "touch", "ran"], "is not an empty folder"),
        (["--out", "a::b", "--", "touch", "ran"], "pytest could not run"),
        (["--out", "new", "--disk", "nan", "--", "touch", "ran"], "--disk takes MiB"),
        (["--out", "new", "--skip", "-1", "--", "touch", "ran"], "--skip takes a number"),
        (["--out", "new", "--only", "x" * 5000, "--", "touch", "ran"], "4,095 bytes in all"),
    ],
)
def test_bad_input_is_refused_before_the_program_runs(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    Path("used").mkdir()
    Path("used/notes").write_text("mine")
    assert main(["capture", *arguments]) == 2 and words in capsys.readouterr().err
    assert sorted(map(str, Path().rglob("*"))) == ["used", "used/notes"]


def test_other_systems_are_told_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    assert main(["capture", "--out", str(tmp_path / "new"), "--", "true"]) == 2
    assert "works only on Linux" in capsys.readouterr().err
