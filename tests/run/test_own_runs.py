"""Picking a file's cases, and finishing its runs."""

import re
import subprocess

import harness
import pytest
from own_shaders import ADD, write_shader
from without_summary import cli

import uvkbench

BENCH = """
import signal
from pathlib import Path
from uvkbench import Dispatch, Kernel, Output, ceil_div, random_array, sweep

HERE = Path(__file__).parent

def add(name, n, local_size=64):
    with (HERE / "calls").open("a") as calls:
        print(name, n, local_size, file=calls)
    if n == 300 and (HERE / "stop").exists():
        signal.raise_signal(signal.SIGTERM)
    x = random_array(n)
    buffers = [x, Output(n, reference=lambda: x + 1)]
    return Kernel(Dispatch("mine.comp", buffers, groups=ceil_div(n, local_size), local_size=local_size, push=[n]))

@sweep(n=[100, 200, 300], local_size=[16, 32])
def test_plain(gpu_benchmark, n, local_size):
    gpu_benchmark(add("plain", n, local_size))

class TestGroup:
    @sweep(n=[256])
    def test_method(self, gpu_benchmark, n):
        gpu_benchmark(add("method", n))

@sweep(revision=["1.1", "1.10", "1e3", "007"], tunable=["revision"])
def test_named(gpu_benchmark, revision):
    gpu_benchmark(add(revision, 50))
"""
PLAIN = ["bench_mine.py::test_plain", "--device", "lavapipe:4", "--max-time", "0.001", "--out", "out"]


@pytest.fixture
def project(tmp_path):
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(BENCH)
    return tmp_path


def stopped(project, command="run"):
    (project / "stop").touch()
    done = cli(command, *PLAIN, cwd=project)
    (project / "stop").unlink()
    assert done.returncode == 143
    return uvkbench.load(project / "out")


def test_each_function_is_called_once_for_each_case(project):
    assert cli("run", "bench_mine.py", "--max-time=0.001", "--out", "out", cwd=project).returncode == 0
    calls, rows = (project / "calls").read_text().splitlines(), uvkbench.load(project / "out")
    assert len(calls) == len(set(calls)) == len(rows) == 11
    assert set(rows["benchmark"]) == {"plain", "method", "named"}
    assert sorted(rows["revision"].dropna()) == ["007", "1.1", "1.10", "1e3"]


@pytest.mark.parametrize(
    ("picks", "calls"),
    [
        (["bench_mine.py", "-k", "plain and 200 and not 16"], ["plain 200 32"]),
        (
            ["bench_mine.py::TestGroup::test_method", "bench_mine.py::test_named", "--axis", "revision=1.10,007"],
            ["method 256 64", "1.10 50 64", "007 50 64"],
        ),
    ],
)
def test_picking_cases(project, picks, calls):
    done = harness.cli("run", *picks, "--max-time=0.001", "--out", "out", cwd=project)
    assert done.returncode == 0 and (project / "calls").read_text().splitlines() == calls
    cautioned = re.findall(r"Every size of (.*?) divides .* ragged", " ".join(done.stdout.split()))
    assert cautioned == (["method"] if "method" in calls[0] else [])


@pytest.mark.parametrize(
    ("picks", "message"),
    [
        (["bench_mine.py::test_missing"], "it has test_plain, TestGroup::test_method"),
        (["bench_mine.py", "-k", "nothing"], "no case matches"),
        (["bench_mine.py", "-k", "a and"], "-k"),
    ],
)
def test_picking_nothing(project, picks, message):
    done = cli("run", *picks, "--out", "out", cwd=project)
    assert done.returncode == 2 and message in done.stderr and not (project / "out").exists()


def test_sigterm_keeps_what_a_tuning_has_measured(project):
    assert stopped(project, "tune")["n"].tolist() == [100, 100, 200, 200]


def test_a_run_is_resumed_from_anywhere_unless_what_the_device_is_sent_has_changed(project, tmp_path_factory):
    (project / "lib").mkdir()
    (project / "lib/sizes.py").write_text("SIZE = 1")
    (project / "seed.json").write_text("0")
    bench = f"from lib import sizes\n{BENCH}".replace("push=[n]", "push=[n * sizes.SIZE]")
    bench = bench.replace("random_array(n)", "random_array(n, seed=int((HERE / 'seed.json').read_text()))")
    (project / "bench_mine.py").write_text(bench)
    before, elsewhere = stopped(project), tmp_path_factory.mktemp("elsewhere")
    resume = ["run", "--out", project / "out", "--resume"]
    for name, edited, message in [
        ("mine.comp", f"#version 450\n{ADD.replace('i < n', 'n > i')}", "other code or another launch (mine.comp)"),
        ("mine.comp", "not GLSL", "can no longer be built"),
        ("lib/sizes.py", "SIZE = 22", "other code or another launch"),
        ("seed.json", "1", "other inputs"),
        ("bench_mine.py", bench.replace("[100, 200, 300]", "[300]"), "none of the finished cases of plain"),
    ]:
        original = (project / name).read_text()
        (project / name).write_text(edited)
        done = cli(*resume, cwd=elsewhere)
        assert done.returncode == 2 and message in done.stderr and len(uvkbench.load(project / "out")) == len(before)
        (project / name).write_text(original)
    (project / "bench_mine.py").write_text(f"{bench}# A comment changes no kernel.")
    assert cli(*resume, cwd=elsewhere).returncode == 0
    assert uvkbench.load(project / "out")["n"].tolist() == [100, 100, 200, 200, 300, 300]


def test_a_shader_that_was_edited_during_the_run_stops_a_resume(project):
    edit = "    if n == 200:\n        (HERE / 'mine.comp').write_text((HERE / 'edited.comp').read_text())\n"
    write_shader(project, ADD.replace("i < n", "n > i"), "edited.comp")
    (project / "bench_mine.py").write_text(BENCH.replace("    x = random_array", f"{edit}    x = random_array"))
    stopped(project)
    done = cli("run", "--out", "out", "--resume", cwd=project)
    assert done.returncode == 2 and "plain n=100 local_size=16 in bench_mine.py now has other code" in done.stderr


def test_inputs_that_are_drawn_anew_in_each_call_do_not_stop_a_resume(project):
    drawn = "__import__('numpy').random.default_rng().random(n, 'f4')"
    (project / "bench_mine.py").write_text(BENCH.replace("random_array(n)", drawn))
    stopped(project)
    assert cli("run", "--out", "out", "--resume", cwd=project).returncode == 0


def test_a_closed_standard_output_loses_nothing(project):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(harness.command("run", *PLAIN), cwd=project, env=harness.environment(), **pipes) as process:
        process.stdout.close()
        complaints = process.stderr.read()
    assert b"Traceback" not in complaints and b"BrokenPipe" not in complaints
    assert len(uvkbench.load(project / "out")) == 6 and (project / "out/report.html").exists()


@pytest.mark.parametrize("name", ["argmax", "copy", "scan"])
def test_an_oversized_input_is_refused_before_it_is_made(tmp_path, name):
    harness.cli(
        "run", name, "--axis", "n=1600000000", "--out", "out", cwd=tmp_path, prepare=harness.memory_limit(2 << 30)
    )
    rows = uvkbench.load(tmp_path / "out")
    assert set(rows["status"]) == {"unsupported"} and rows["reason"].str.contains("GiB").all()
