"""`uvkbench check`, as a shader's project would run it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import cli, command, environment, only_driver

from uvkbench.engine.plan.benchmarks import built_in

SHADER = """#version 450
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer Y { uint count; };
shared uint total;
void main() {
    if (gl_LocalInvocationIndex == 0u) total = 0u;
    if (VARIANT != 2) barrier();
    ivec4 votes = bitCount(subgroupBallot(x[gl_LocalInvocationIndex] % 2u == 1u));
    if (subgroupElect()) atomicAdd(total, uint(votes.x + votes.y + (VARIANT == 1 ? 0 : votes.z + votes.w)));
    barrier();
    if (gl_LocalInvocationIndex == 0u) count = total;
}
"""
BENCHMARK = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

VARIANTS = ["right", "two_words", "racy"]

def kernel(x, variant):
    count = Output(1, "u32", reference=lambda: [np.sum(x[:128] % 2)])
    return Kernel(Dispatch("odd.comp", [x, count], defines={"VARIANT": VARIANTS.index(variant)}))

@sweep(n=[128], dtype=["u32"], variant=VARIANTS)
def test_odd(gpu_benchmark, gpu_input, variant):
    gpu_benchmark(kernel(gpu_input, variant))

@sweep(subgroup_size=[64])
def test_edge(gpu_benchmark):
    timed = kernel(np.arange(128, dtype=np.uint32), "two_words")
    timed.edge_cases = lambda: [kernel(np.arange(100, dtype=np.uint32), "right")]
    gpu_benchmark(timed)
"""


@pytest.fixture
def check(tmp_path):
    """Runs with no Vulkan driver."""
    for name, text in {"odd.comp": SHADER, "bench_odd.py": BENCHMARK}.items():
        (tmp_path / name).write_text(text)
    bare = only_driver(tmp_path / "none.json")
    return lambda *arguments, **env: cli("check", *arguments, cwd=tmp_path, env=bare | env)


def cells(done, label):
    [line] = [line for line in done.stdout.splitlines() if line.strip().startswith(label)]
    return re.sub(r" \[[\d,]+\]", "", line).split()[1:]


def test_the_table_has_the_verdict_of_each_case_at_each_width(check, tmp_path):
    # Nor does it need the package `vulkan`.
    (tmp_path / "vulkan.py").write_text("raise ImportError")
    done = check("bench_odd.py", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert cells(done, "variant=right") == ["ok"] * 7
    assert cells(done, "variant=two_words") == ["ok"] * 5 + ["wrong", "ok"]
    # At 128 lanes one invocation makes both accesses.
    assert cells(done, "variant=racy") == ["race"] * 5 + ["ok", "race"]
    assert re.search(
        r"odd.comp:11: race: invocation 4 of workgroup 0 .* byte 0 of shared total.* odd.comp:8", done.stdout
    )
    assert "at 64 lanes, on an edge case, odd.comp:10: out-of-range" in done.stdout
    assert done.stdout.endswith("14 passed, 8 failed.\n")


def test_widths_are_chosen_by_axis_or_by_device(check):
    done = check("bench_odd.py::test_odd", "--axis", "variant=two_words", "--axis", "subgroup_size=1,64")
    assert (done.returncode, cells(done, "lanes")) == (0, ["1", "64"])
    done = check("bench_odd.py", "-k", "two_words", "--device", "emulator:128/64", "--device", "emulator:128:reverse")
    assert done.returncode == 1 and done.stdout.endswith("1 passed, 1 failed.\n")


def test_a_problem_too_large_is_skipped_with_advice(check):
    done = check("argmax", "--axis", "n=2**20,2**28", "--axis", "variant=loop")
    assert done.returncode == 1
    assert "Nothing was checked: 14 skipped" in done.stdout and "--axis n=" in done.stdout
    assert cells(done, "n=1048576") == ["skipped"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--axis", "subgroup_size=48"], "power of two"), (["--device", "lavapipe"], "emulator:N only")],
)
def test_bad_input_is_refused(check, arguments, message):
    done = check("argmax", *arguments)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.background
def test_every_family_passes_on_all_default_devices():
    done = subprocess.run(["nice", "-n", "9", *command("check")], env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    tables = {table.split()[0]: table for table in done.stdout.split("\n\n")[:-1]}
    assert tables.keys() == built_in().keys()
    assert [name for name, table in tables.items() if not re.search(r"( +ok){7}$", table, re.MULTILINE)] == []
    assert "the emulator lacks" not in done.stdout


def test_every_family_gives_what_lavapipe_does():
    script = Path(__file__).with_name("family_outputs.py")
    done = subprocess.run([sys.executable, script], env=environment(), capture_output=True, text=True, check=True)
    assert done.stdout == f"{len(built_in())} cases of {' '.join(sorted(built_in()))}\n"
