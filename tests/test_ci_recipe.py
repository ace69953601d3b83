"""The commands of docs/ci.md, taken from the page and run on a user's shader in a git repository."""

import re
import shlex
import subprocess

import pytest
from drivers.imitation import imitating
from harness import cli

from uvkbench.model import paths

PAGE = (paths.ROOT / "docs/ci.md").read_text()
[SHELL], [WORKFLOW] = (re.findall(rf"^```{name}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL) for name in ("sh", "yaml"))
CHECK, AB = (shlex.split(line)[1:] for line in SHELL.splitlines())

SHADER = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
shared uint tile[64];
void main() {
    uint i = gl_LocalInvocationID.x;
    tile[i] = x[i];
    barrier();
    if (gl_WorkGroupID.x == 0) y[i] = tile[63 - i];
}
"""
BENCH = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output

def test_reverse(gpu_benchmark):
    x = np.arange(64, dtype=np.uint32)
    gpu_benchmark(Kernel(Dispatch("reverse.comp", [x, Output(64, "u32", reference=x[::-1])], groups=1)))
"""
FILES = {"reverse.comp": SHADER, "bench_reverse.py": BENCH}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, files):
    for name, text in files.items():
        (folder / "benchmarks").mkdir(exist_ok=True)
        (folder / "benchmarks" / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change")


@pytest.fixture
def pull_request(tmp_path):
    """Gives what the workflow's runner has: a shallow clone of a branch of two commits, merged into its base."""

    def checked_out(change, base=FILES):
        (origin := tmp_path / "origin").mkdir()
        git(origin, "init", "--initial-branch=main")
        commit(origin, base)
        git(origin, "switch", "--create", "change")
        commit(origin, change)
        commit(origin, {})
        git(origin, "switch", "main")
        git(origin, "merge", "--no-ff", "--no-edit", "change")
        [depth] = re.findall(r"fetch-depth: (\d+)", WORKFLOW)
        git(tmp_path, "clone", "--depth", depth, origin.as_uri(), "runner")
        return tmp_path / "runner"

    return checked_out


def test_the_workflow_runs_the_shell_blocks_commands_with_the_manuals_packages():
    assert re.findall(r"run: (uvkbench .*)", WORKFLOW) == SHELL.splitlines()
    [packages] = re.findall(r"apt-get install -y (.*)", WORKFLOW)
    assert f"apt-get install {packages}\n" in (paths.ROOT / "docs/install.md").read_text()


def test_a_harmless_change_with_a_new_benchmark_passes(pull_request, tmp_path):
    new = {"new.comp": SHADER, "bench_new.py": BENCH.replace("reverse", "new")}
    runner = pull_request({"reverse.comp": SHADER.replace("63 - i", "63 ^ i"), **new})
    modelled = imitating(tmp_path / "layer", type="cpu", kernel_groups=1)
    checked, compared = cli(*CHECK, cwd=runner), cli(*AB, cwd=runner, env=modelled)
    assert (checked.returncode, compared.returncode) == (0, 0), checked.stdout + compared.stdout + compared.stderr
    assert checked.stdout.endswith("14 passed.\n") and "new: only in B." in compared.stdout
    assert re.search(r"\| reverse +\|.*\| (same|inconclusive)\.", (runner / "ab.md").read_text())


def test_check_fails_on_a_race(pull_request):
    done = cli(*CHECK, cwd=pull_request({"reverse.comp": SHADER.replace("barrier();", "")}))
    assert done.returncode == 1 and re.search(r"\brace\b", done.stdout)


def test_ab_fails_on_a_wrong_result(pull_request):
    done = cli(*AB, cwd=pull_request({"reverse.comp": SHADER.replace("63 - i", "i")}))
    assert done.returncode == 1 and "reverse: wrong." in done.stdout


def test_ab_fails_on_many_times_more_work(pull_request, tmp_path):
    """The driver's times are modelled from the number of workgroups, so a busy machine cannot change the verdict."""
    runner = pull_request({"bench_reverse.py": BENCH.replace("groups=1", "groups=10")})
    done = cli(*AB, cwd=runner, env=imitating(tmp_path / "layer", type="cpu", kernel_groups=1))
    assert done.returncode == 1 and "reverse: slower." in done.stdout, done.stdout + done.stderr


def test_ab_is_refused_until_the_base_has_a_benchmark(pull_request):
    done = cli(*AB, cwd=pull_request(FILES, base={}))
    assert done.returncode == 2 and "HEAD^ has no benchmarks/bench_*.py" in done.stderr
