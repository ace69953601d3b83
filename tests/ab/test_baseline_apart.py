"""`ab --against` builds A from A's own files, or says that it cannot. B does 300 times the work in every test."""

import os
import signal
import subprocess
import time

import harness
import pandas as pd
import pytest
from harness import cli
from test_ab import DEVICE, SHADER, git

from uvkbench.shader import glsl

BENCH = """
import json, sys
from pathlib import Path
import numpy as np
from uvkbench import Dispatch, Kernel, Output

HERE = Path(__file__).parent
{on_import}

def test_spin(gpu_benchmark):
    y = Output(4096, "u32", reference=np.arange(4096))
    gpu_benchmark(Kernel(Dispatch({shader}, [y], groups=64, push=[10 * {repeats}, 0], {more})))

def test_bystander(gpu_benchmark):
    gpu_benchmark(Kernel(Dispatch("spin.comp", [Output(64, "u32", reference=np.arange(64))], push=[1, 0])))
"""


def spinning(repeats):
    return SHADER.replace("REPEATS", str(repeats)).replace("ERROR", "0u")


def write(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())


def commit(folder, files=(), **parts):
    parts = {"on_import": "", "shader": "'spin.comp'", "repeats": "1", "more": ""} | parts
    write(folder, {"bench_spin.py": BENCH.format(**parts), "spin.comp": spinning("1u"), **dict(files)})
    for step in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(folder, *step)
    return folder


def against_head(folder, *options, env=None):
    arguments = ["bench_spin.py", "--against=HEAD", *DEVICE, "--csv", folder.parent / "ab.csv", *options]
    done = cli("ab", *arguments, cwd=folder, env=env)
    return done, pd.read_csv(folder.parent / "ab.csv").set_index("benchmark")


OWN_FILES = {
    "JSON from the working folder": ({"repeats": "json.load(open('work.json'))"}, "work.json", "{}"),
    "a preamble from the working folder": (
        {"shader": "'open.comp'", "more": "preamble=open('work.h').read()"},
        "work.h",
        "#define TIMES {}u",
    ),
    "a module found through sys.path": (
        {"on_import": "sys.path.insert(0, 'lib'); import work", "repeats": "work.TIMES"},
        "lib/work.py",
        "TIMES = {}",
    ),
}


@pytest.mark.parametrize("kind", OWN_FILES)
def test_a_finds_its_own_copy(tmp_path, kind):
    parts, name, text = OWN_FILES[kind]
    folder = commit(tmp_path / "b", {name: text.format(1), "open.comp": spinning("TIMES")}, **parts)
    write(folder, {name: text.format(300)})
    done, rows = against_head(folder, "-k", "test_spin")
    assert (done.returncode, rows["verdict"].tolist()) == (1, ["slower"])


def test_a_module_on_pythonpath_is_its_own_too(tmp_path):
    folder = commit(tmp_path / "b", {"lib/work.py": "TIMES = 1"}, on_import="import work", repeats="work.TIMES")
    write(folder, {"lib/work.py": "TIMES = 300"})
    _, rows = against_head(folder, "-k", "test_spin", env={"PYTHONPATH": str(folder / "lib")})
    assert rows["verdict"].tolist() == ["slower"]


def test_a_submodule_is_at_the_commit_that_the_revision_records(tmp_path):
    inner = commit(tmp_path / "b/shaders")
    folder = commit(tmp_path / "b", shader="Path('shaders/spin.comp').resolve()")
    write(inner, {"spin.comp": spinning("300u")})
    git(inner, "commit", "-am", "Slower")
    _, rows = against_head(folder, "-k", "test_spin")
    assert rows["verdict"].tolist() == ["slower"]


@pytest.mark.parametrize(
    ("shader", "message"),
    [
        ("'built.spv'", "it needs built.spv, which only this checkout has"),
        ("Path('built.spv').resolve()", "it needs built.spv, which only this checkout has"),
        ("OURS + '/built.spv'", "it read this checkout's built.spv, of which it has no copy"),
    ],
)
def test_a_file_that_git_ignores_fails_the_command_though_other_cases_compare(tmp_path, shader, message):
    folder = commit(tmp_path / "b", {".gitignore": "*.spv"}, on_import=f"OURS = {str(tmp_path / 'b')!r}", shader=shader)
    write(folder, {"built.spv": glsl.compile_glsl(folder / "spin.comp", {})})
    done, rows = against_head(folder, "--budget=0.01")
    assert done.returncode == 1 and message in rows["reason"]["spin"] and rows["verdict"]["spin"] == "no baseline"


def test_a_module_of_ours_that_a_names_outright_is_refused_even_from_its_cached_code(tmp_path):
    on_import = f"sys.path.insert(0, {str(tmp_path / 'b/lib')!r}); import work"
    folder = commit(tmp_path / "b", {"lib/work.py": "TIMES = 1"}, on_import=on_import, repeats="work.TIMES")
    write(folder, {"lib/work.py": "TIMES = 300"})
    subprocess.run([harness.command()[0], "-m", "compileall", "-q", folder / "lib"], check=True)
    done, rows = against_head(folder)
    assert done.returncode == 1 and rows["reason"].str.contains("lib/work.py, though its own differs").all()


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_command_leaves_no_checkout_for_good(tmp_path, whole_group):
    wait = "import time; HERE.name == 'revision' and (Path(OURS, 'waiting').touch(), time.sleep(600))"
    folder = commit(tmp_path / "b", on_import=f"OURS = {str(tmp_path)!r}; {wait}")
    (temporary := tmp_path / "tmp").mkdir()
    env = harness.environment({"TMPDIR": str(temporary)})
    command = harness.command("ab", "bench_spin.py", "--against=HEAD", *DEVICE)
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True) as process:
        wait_for(lambda: (tmp_path / "waiting").exists())
        cli("ab", "bench_spin.py", "--against=v9", cwd=folder, env=env)
        assert list(temporary.glob("*/revision")), "a checkout that is in use must stay"
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    if whole_group:
        cli("ab", "bench_spin.py", "--against=v9", cwd=folder, env=env)
    wait_for(lambda: not list(temporary.glob("*/revision")))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
