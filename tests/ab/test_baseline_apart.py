"""`ab --against` builds A from A's own files, or says that it cannot.

Each command starts a second process, so a test puts many benchmarks into one command. Where B's files are edited, they
give a wrong result, so a verdict shows whose files a side has read.
"""

import functools
import json
import os
import signal
import site
import subprocess
import sys
import tempfile
import time

import harness
import pandas as pd
import pytest
from harness import cli
from test_ab import DEVICE, SHADER, git

from uvkbench.shader import glsl

HEAD = """
import json, subprocess, sys
from pathlib import Path
import numpy as np
import pytest
from uvkbench import Dispatch, Kernel, Output, sweep

HERE, OURS = Path(__file__).parent, Path({ours!r})

def spin(shader="spin.comp", error=0, **more):
    return Kernel(Dispatch(shader, [Output(64, "u32", reference=np.arange(64))], push=[1, int(error)], **more))
"""
QUICKLY = ["--budget=0.01", "--threshold=900"]


def shader(error="0u"):
    return SHADER.replace("REPEATS", "1u").replace("ERROR", error)


def write(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())


def commit(folder, files=(), more="", **kernels):
    """Each of `kernels` is an expression, and becomes a benchmark of that name. `more` comes after them."""
    tests = "".join(f"\ndef test_{name}(gpu_benchmark):\n    gpu_benchmark({one})\n" for name, one in kernels.items())
    write(folder, {"bench_spin.py": HEAD.format(ours=str(folder)) + tests + more, "spin.comp": shader(), **dict(files)})
    for step in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(folder, *step)
    return folder


def against_head(folder, cwd=".", **options):
    arguments = [folder / "bench_spin.py", "--against=HEAD", *DEVICE, *QUICKLY, "--csv", folder.parent / "ab.csv"]
    done = cli("ab", *arguments, cwd=folder / cwd, **options)
    return done, pd.read_csv(folder.parent / "ab.csv").set_index("benchmark")


def assert_refused(done, rows, **reasons):
    """These have no baseline, and that alone fails the command, since every other pair is timed."""
    assert done.returncode == 1 and rows.index[rows["verdict"] == "no baseline"].tolist() == list(reasons)
    assert all(reason in rows["reason"][name] for name, reason in reasons.items()), rows["reason"].tolist()
    assert rows["ratio"].notna().any() and not rows["verdict"].isin(["slower", "wrong", "error"]).any()


def test_a_finds_its_own_copies_and_the_working_tree_is_left_alone(tmp_path):
    def edited(error):
        modules = dict.fromkeys(["lib/inserted.py", "path/inherited.py"], f"ERROR = {error}")
        return {"error.json": str(error), "error.h": f"#define OFF {error}u", **modules}

    inner = commit(tmp_path / "b/shaders")
    top = "Path(subprocess.check_output(['git', 'rev-parse', '--show-toplevel'], text=True).strip())"
    kernels = {
        "from_the_working_folder": "spin(error=json.load(open('../error.json')))",
        "preamble": "spin('open.comp', preamble=open('../error.h').read())",
        "through_sys_path": "spin(error=inserted.ERROR)",
        "through_pythonpath": "spin(error=inherited.ERROR)",
        "from_gits_top": f"spin(error=({top} / 'error.json').read_text())",
        "in_a_submodule": "spin(Path('../shaders/spin.comp').resolve())",
        "beside_the_checkout": "spin(error=(HERE.parent / 'common/error.txt').read_text())",
    }
    imports = "sys.path.insert(0, '../lib')\nimport inherited, inserted"
    folder = commit(tmp_path / "b", {**edited(0), "open.comp": shader("OFF")}, imports, **kernels)
    # The working folder, `build`, is not in git.
    write(folder, {**edited(1), "shaders/spin.comp": shader("1u"), "build/.keep": "", "../common/error.txt": "0"})
    git(inner, "commit", "-am", "Wrong")
    git(folder, "add", "error.h")
    (folder / ".git/info/exclude").write_text("__pycache__")
    before = git(folder, "status", "--porcelain"), git(folder, "diff", "HEAD")

    done, rows = against_head(folder, "build", env={"PYTHONPATH": str(folder / "path")})
    assert (done.returncode, rows.index.tolist()) == (1, list(kernels))
    assert rows["a_status"].eq("ok").all() and rows["b_status"].tolist() == ["wrong"] * 6 + ["ok"]
    assert before == (git(folder, "status", "--porcelain"), git(folder, "diff", "HEAD"))
    assert (tmp_path / "common/error.txt").exists()


def test_a_file_that_git_ignores_or_that_lies_behind_a_link_fails_the_command(tmp_path):
    write(tmp_path, {"elsewhere/spin.comp": shader(), "b/my build/.keep": ""})
    (tmp_path / "b/linked").symlink_to(tmp_path / "elsewhere")
    folder = commit(
        tmp_path / "b",
        {".gitignore": "*.spv"},
        bystander="spin()",
        relative="spin('built.spv')",
        resolved="spin(Path('built.spv').resolve())",
        spaced="spin('my build/new.spv')",
        linked="spin('linked/spin.comp')",
        ours="spin(OURS / 'built.spv')",
    )
    write(folder, dict.fromkeys(["built.spv", "my build/new.spv"], glsl.compile_glsl(folder / "spin.comp", {})))
    assert_refused(
        *against_head(folder),
        relative="it needs built.spv, which only this checkout has",
        resolved="it needs built.spv, which only this checkout has",
        spaced="it needs my build/new.spv, which only this checkout has",
        linked="its linked/spin.comp leads through a link",
        ours="it read this checkout's built.spv, of which it has no copy",
    )


LISTED = """
@sweep(name=[str(one.relative_to(HERE)) for one in HERE.glob("*/*.spv")])
def test_listed(gpu_benchmark, name):
    gpu_benchmark(spin(name))

@sweep(name=[one.name for one in HERE.glob("new.comp")])
def test_new(gpu_benchmark, name):
    gpu_benchmark(spin(name))
"""


def test_a_case_that_a_lacks_fails_the_command_if_git_ignores_its_file(tmp_path):
    folder = commit(
        tmp_path / "b",
        {".gitignore": "*.spv\n*.h", "my build/.keep": "", "includes.comp": shader('\n#include "made.h"\n')},
        LISTED,
        bystander="spin()",
        skipped="spin(path) if (path := HERE / 'my build/new.spv').exists() else pytest.skip('run make first')",
        includes="spin('includes.comp', include_dirs=['my build'])",
    )
    built = {"my build/new.spv": glsl.compile_glsl(folder / "spin.comp", {}), "my build/made.h": "0u"}
    write(folder, {**built, "new.comp": shader()})
    done, rows = against_head(folder)
    lacks = "it needs my build/{}, which only this checkout has".format
    assert_refused(done, rows, skipped=lacks("new.spv"), includes=lacks("made.h"), listed=lacks("new.spv"))
    assert rows["verdict"]["new"] == "only in B"


def test_a_shader_of_ours_serves_a_only_while_its_own_is_equal(tmp_path):
    kernels = {"equal": "spin(OURS / 'spin.comp')", "edited": "spin(OURS / 'edited.comp')"}
    folder = commit(tmp_path / "b", {"edited.comp": shader()}, **kernels)
    write(folder, {"edited.comp": shader("0u * zero")})
    done, rows = against_head(folder)
    assert_refused(done, rows, edited="it read this checkout's edited.comp, though its own differs")
    assert rows["reason"]["equal"] == "both have the same SPIR-V and launch" and "same SPIR-V" in done.stdout
    unknown = cli("ab", "bench_spin.py", "--against=v9", *DEVICE, cwd=folder)
    assert unknown.returncode == 2 and "v9 is neither a folder nor a revision" in unknown.stderr


def test_a_program_that_is_started_in_our_checkout_is_noticed(tmp_path):
    started = "spin(error=subprocess.check_output('cat error.txt', shell=True, cwd=OURS))"
    folder = commit(tmp_path / "b", {"error.txt": "0"}, bystander="spin()", started=started)
    write(folder, {"error.txt": "00"})
    assert_refused(*against_head(folder), started="error.txt, though its own differs")


def test_a_package_that_was_installed_from_our_checkout_must_equal_the_revisions(tmp_path):
    kernels = {name: f"spin(error=__import__('{name}').ERROR)" for name in ("equal", "edited")}
    folder = commit(tmp_path / "b", {f"src/{name}.py": "ERROR = 0" for name in kernels}, **kernels)
    record = {
        "equal.py": "ERROR = 0",
        "edited.py": "ERROR = 1 - 1",
        "work-1.dist-info/METADATA": "Name: work\nVersion: 1",
        "work-1.dist-info/RECORD": "equal.py,,\nedited.py,,\nwork-1.dist-info/METADATA,,",
        "work-1.dist-info/direct_url.json": json.dumps({"url": folder.as_uri(), "dir_info": {}}),
    }
    write(packages := tmp_path / "site-packages", record)
    found = against_head(folder, prepare=functools.partial(site.addsitedir, str(packages)))
    assert_refused(*found, edited="edited.py, which was installed from this checkout")


def test_a_module_of_ours_is_refused_even_from_its_cached_code_and_for_every_later_case(tmp_path):
    imports = "sys.path.insert(0, str(OURS / 'lib'))\nimport work"
    folder = commit(tmp_path / "b", {"lib/work.py": "ERROR = 0"}, imports, first="spin()", later="spin()")
    write(folder, {"lib/work.py": "ERROR = 1 - 1"})
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "lib"], check=True)
    done, rows = against_head(folder)
    assert done.returncode == 1 and rows["reason"].str.contains("lib/work.py, though its own differs").all()


def in_a_session_of_its_own(temporary):
    os.setsid()
    # A fork has inherited the temporary folder that its parent chose, so TMPDIR would come too late.
    tempfile.tempdir = str(temporary)


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_command_leaves_no_checkout_for_good(tmp_path, whole_group):
    wait = "import time; HERE.parent.name == 'revision' and ((OURS / '../waiting').touch(), time.sleep(600))"
    folder = commit(tmp_path / "b", more=wait, spin="spin()")
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": folder, "prepare": functools.partial(in_a_session_of_its_own, temporary)}
    process = harness.start_cli("ab", "bench_spin.py", "--against=HEAD", *DEVICE, **options)
    try:
        wait_for(lambda: (tmp_path / "waiting").exists())
        cli("ab", "bench_spin.py", "--against=v9", **options)
        assert list(temporary.glob("*/revision")), "a checkout that is in use must stay"
    finally:
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
        process.communicate()
    if whole_group:
        cli("ab", "bench_spin.py", "--against=v9", **options)
    wait_for(lambda: not list(temporary.glob("*/revision")))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
