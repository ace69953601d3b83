"""`ab --against` builds A from A's own files, or says that it cannot. B does 300 times the work in every test."""

import json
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


BUILT = """
import pytest
from uvkbench import sweep

@sweep(shader=["spin.comp", *{listed}])
def test_built(gpu_benchmark, shader):
    if {skips} and not (HERE / shader).exists():
        pytest.skip("run make first")
    y = Output(64, "u32", reference=np.arange(64))
    gpu_benchmark(Kernel(Dispatch(shader, [y], push=[1, 0], include_dirs=["my build"])))
"""


@pytest.mark.parametrize(
    ("listed", "skips", "needed"),
    [
        ("['my build/new.spv']", False, "my build/new.spv"),
        ("['my build/new.spv']", True, "my build/new.spv"),
        ("[str(one.relative_to(HERE)) for one in HERE.glob('*/*.spv')]", False, "my build/new.spv"),
        ("['includes.comp']", False, "my build/made.h"),
        ("[one.name for one in HERE.glob('new.comp')]", False, None),
    ],
)
def test_a_case_that_a_lacks_fails_the_command_if_git_ignores_its_file(tmp_path, listed, skips, needed):
    files = {".gitignore": "*.spv\n*.h", "my build/.keep": "", "includes.comp": spinning('\n#include "made.h"\n')}
    folder = commit(tmp_path / "b", files, on_import=BUILT.format(listed=listed, skips=skips))
    built = {"my build/new.spv": glsl.compile_glsl(folder / "spin.comp", {}), "my build/made.h": "1u"}
    write(folder, {**built, "new.comp": spinning("1u")})
    done, rows = against_head(folder, "-k", "test_built", "--budget=0.01", "--threshold=900")
    expected = (1, "no baseline") if needed else (0, "only in B")
    assert (done.returncode, rows["verdict"].iloc[1]) == expected
    assert not needed or f"it needs {needed}, which only this checkout has" in rows["reason"].iloc[1]


def test_a_shader_that_both_sides_reach_through_a_link_is_refused(tmp_path):
    write(tmp_path, {"elsewhere/spin.comp": spinning("1u"), "b/.keep": ""})
    (tmp_path / "b/build").symlink_to(tmp_path / "elsewhere")
    done, rows = against_head(commit(tmp_path / "b", shader="'build/spin.comp'"), "-k", "test_spin")
    assert done.returncode == 1 and "its build/spin.comp leads through a link" in rows["reason"]["spin"]


def test_a_program_that_is_started_in_our_checkout_is_noticed(tmp_path):
    repeats = f"int(subprocess.check_output('cat work.txt', shell=True, cwd={str(tmp_path / 'b')!r}))"
    folder = commit(tmp_path / "b", {"work.txt": "1"}, on_import="import subprocess", repeats=repeats)
    write(folder, {"work.txt": "300"})
    done, rows = against_head(folder, "-k", "test_spin")
    assert done.returncode == 1 and "work.txt, though its own differs" in rows["reason"]["spin"]


@pytest.mark.parametrize(("times", "status"), [(1, 0), (300, 1)])
def test_a_package_that_was_installed_from_our_checkout_must_equal_the_revisions(tmp_path, times, status):
    folder = commit(tmp_path / "b", {"src/work.py": "TIMES = 1"}, on_import="import work", repeats="work.TIMES")
    record = {
        "work.py": f"TIMES = {times}",
        "work-1.dist-info/METADATA": "Name: work\nVersion: 1",
        "work-1.dist-info/RECORD": "work.py,,\nwork-1.dist-info/METADATA,,",
        "work-1.dist-info/direct_url.json": json.dumps({"url": folder.as_uri(), "dir_info": {}}),
    }
    write(site := tmp_path / "site-packages", record)
    options = "-k", "test_spin", "--budget=0.01", "--threshold=900"
    done, rows = against_head(folder, *options, env={"PYTHONPATH": str(site)})
    assert (done.returncode, "was installed from this checkout" in rows["reason"]["spin"]) == (status, bool(status))


def test_paths_from_an_untracked_working_folder_from_gits_top_and_beside_the_checkout_are_found(tmp_path):
    top = "Path(subprocess.check_output(['git', 'rev-parse', '--show-toplevel'], text=True).strip())"
    paths = ["Path('../work.txt')", f"{top} / 'work.txt'", "HERE.parent / 'common/one.txt'"]
    repeats = f"max(int(path.read_text()) for path in [{', '.join(paths)}])"
    folder = commit(tmp_path / "b", {"work.txt": "1"}, on_import="import subprocess", repeats=repeats)
    write(tmp_path, {"b/work.txt": "300", "b/build/.keep": "", "common/one.txt": "1"})
    done = cli("ab", "../bench_spin.py::test_spin", "--against=HEAD", *DEVICE, cwd=folder / "build")
    assert done.returncode == 1 and ": slower. " in done.stdout, done.stdout + done.stderr
    assert (tmp_path / "common/one.txt").exists()


def test_a_module_of_ours_that_a_names_outright_is_refused_even_from_its_cached_code(tmp_path):
    on_import = f"sys.path.insert(0, {str(tmp_path / 'b/lib')!r}); import work"
    folder = commit(tmp_path / "b", {"lib/work.py": "TIMES = 1"}, on_import=on_import, repeats="work.TIMES")
    write(folder, {"lib/work.py": "TIMES = 300"})
    subprocess.run([harness.command()[0], "-m", "compileall", "-q", folder / "lib"], check=True)
    done, rows = against_head(folder)
    assert done.returncode == 1 and rows["reason"].str.contains("lib/work.py, though its own differs").all()


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_command_leaves_no_checkout_for_good(tmp_path, whole_group):
    wait = "import time; HERE.parent.name == 'revision' and (Path(OURS, 'waiting').touch(), time.sleep(600))"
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
