"""`uvkbench ab` and `uvkbench.ab`. Times are modelled, or the work differs 300-fold, wherever they decide a verdict."""

import itertools
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from harness import cli
from own_shaders import adding, write_shader

import uvkbench
from uvkbench.analysis.verdict import Change, Standing
from uvkbench.engine.policies.ab.comparison import Untimed
from uvkbench.engine.timing import sampling
from uvkbench.model import paths
from uvkbench.report.ab import sentence

SHADER = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform Work { uint steps; uint zero; };
void main() {
    uint state = gl_GlobalInvocationID.x;
    for (uint step = 0u; step < steps * REPEATS; ++step) state += state * state * zero;
    y[gl_GlobalInvocationID.x] = state + ERROR;
}
"""
BENCH = """
import numpy as np
from sizes import SIZES
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(n=SIZES, variant=["quick", "slow", "broken"], tunable=["variant"])
def test_spin(gpu_benchmark, n, variant):
    y, steps = Output(n, "u32", reference=np.arange(n)), 3000 if variant == "slow" else 10
    gpu_benchmark(Kernel(Dispatch("spin.comp", [y], groups=n // 64, push=[steps, int(variant == "broken")])))
"""
# A step is said to take 100 µs, so that a slow side needs only a few more of them.
MODELLED = (
    BENCH.replace("3000", "30")
    + """
from uvkbench.engine.timing import sampling

def by_steps(loaded, count):
    loaded.run()
    return [100.0 * int.from_bytes(loaded.work.job.launches[0].push[:4], "little")] * count

sampling.TIMERS["timestamp"] = by_steps
"""
)
DEVICE = ["--device", "lavapipe:4", "--threshold", "20"]


def write_project(folder, bench=BENCH, sizes=(4096,)):
    folder.mkdir(exist_ok=True)
    (folder / "spin.comp").write_text(SHADER.replace("REPEATS", "1u").replace("ERROR", "0u"))
    (folder / "bench_spin.py").write_text(bench)
    (folder / "sizes.py").write_text(f"SIZES = {list(sizes)}")
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def ab(folder, *arguments):
    done = cli("ab", "bench_spin.py", *arguments, *DEVICE, "--csv", folder.parent / "ab.csv", cwd=folder)
    return done, pd.read_csv(folder.parent / "ab.csv")


def test_between_two_values(tmp_path):
    done, rows = ab(write_project(tmp_path / "b"), "--between=variant=quick,slow", "--markdown", tmp_path / "ab.md")
    [row] = rows.to_dict("records")
    assert (done.returncode, row["verdict"]) == (1, "slower")
    assert 1 < row["ratio_low"] <= row["ratio"] <= row["ratio_high"]
    said = done.stdout.splitlines()[-1].partition(": ")[2]
    assert said.startswith(f"slower. B takes {row['ratio']:,.3f} times as long as A (")
    assert said in (tmp_path / "ab.md").read_text()


def test_the_page_has_every_verdict_in_the_terminals_words():
    page = (paths.ROOT / "docs/ab.md").read_text()
    table = page.partition("| Verdict |")[2].partition("\n\n")[0]
    listed = {word for line in table.splitlines()[2:] for word in re.findall("`(.+?)`", line.split("|")[1])}
    timed = [{"verdict": one, "ratio": 2, "ratio_low": 1, "ratio_high": 3} for one in (*Change, Standing.UNPROVEN)]
    rows = [*timed, {"verdict": Change.INCONCLUSIVE, "ratio": 2}, *({"verdict": one, "reason": "x"} for one in Untimed)]
    printed = [sentence(uvkbench.Comparison({"benchmark": "blur", **row})) for row in rows]
    assert {re.match(r"blur: (.+?)\. ", line)[1] for line in printed} == listed
    shown = re.findall(r"^argmax .*?(: .*)", page, re.MULTILINE)
    assert shown and set(map(without_numbers, shown)) <= {without_numbers(line[len("blur") :]) for line in printed}


def without_numbers(text):
    return re.sub(r"\d+\.\d+", "", text)


@pytest.mark.parametrize(
    ("values", "verdict", "status"), [("quick,broken", "wrong", 1), ("broken,quick", "no baseline", 0)]
)
def test_a_wrong_side_is_not_timed(tmp_path, values, verdict, status):
    done, rows = ab(write_project(tmp_path / "b"), "--between", f"variant={values}")
    assert (done.returncode, rows["verdict"].tolist()) == (status, [verdict])
    assert rows["ratio"].isna().all() and "is wrong: " in done.stdout


def test_between_two_devices(tmp_path):
    by_width = MODELLED.replace("n, variant):", "gpu_capabilities, n, variant):")
    folder = write_project(tmp_path / "b", by_width.replace('variant == "slow"', "gpu_capabilities.subgroup_size == 8"))
    options = ["ab", "bench_spin.py", "--axis=variant=quick", "--threshold=20", "--csv=ab.csv"]
    done = cli(*options, "--between=device=lavapipe:4,lavapipe:8", cwd=folder)
    [row] = pd.read_csv(folder / "ab.csv").to_dict("records")
    assert (done.returncode, row["verdict"], pd.isna(row["reason"])) == (1, "slower", True)
    assert "128 bits" in row["device"].split(" / ")[0] and "B is device=lavapipe:8" in done.stdout
    same = cli(*options, "--between=device=lavapipe:4,lavapipe:4", cwd=folder)
    assert same.returncode == 2 and "two different devices" in same.stderr


def test_against_a_folder_with_its_own_modules(tmp_path):
    write_project(tmp_path / "a", MODELLED.replace("else 10", "else 30"), sizes=[4096, 64])
    folder = write_project(tmp_path / "b", MODELLED, sizes=[4096, 128])
    done, rows = ab(folder, "--against", "../a", "--axis", "variant=quick")
    assert (done.returncode, rows["verdict"].tolist()) == (0, ["faster", "only in B", "only in A"])
    assert "faster. B is 3.000 times as fast as A (interval 3.000 to 3.000)" in done.stdout
    assert "n=128" in done.stdout and "only in B. A has no such case" in done.stdout


def test_a_side_with_no_reference_is_never_faster_and_even_sizes_draw_a_caution(tmp_path):
    folder = write_project(tmp_path / "b", MODELLED.replace(", reference=np.arange(n)", ""))
    done, rows = ab(folder, "--between", "variant=slow,quick")
    assert rows["verdict"].tolist() == ["unproven"] and "fast" not in done.stdout
    assert "Add a ragged size, such as 4097" in done.stderr


def test_a_built_in_family_against_another_checkout_uses_its_shaders(tmp_path):
    for name in ("shaders", "benchmarks", "uvkbench/kernels"):
        shutil.copytree(paths.ROOT / name, tmp_path / name)
    shader = tmp_path / "shaders/argmax/loop.comp"
    shader.write_text(shader.read_text() + "\n#error only in the other checkout\n")
    axes = ["--axis", "n=1000", "--axis", "variant=loop,subgroup", "--axis", "local_size=64"]
    done = cli("ab", "argmax", "--against", tmp_path, *axes, *DEVICE, "--budget", 0.01, "--csv", tmp_path / "ab.csv")
    rows = pd.read_csv(tmp_path / "ab.csv")
    assert rows["a_status"].tolist() == ["error", "ok"] and set(rows["b_status"]) == {"ok"}
    assert "only in the other checkout" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--between", "variant=quick"], "AXIS=A,B"),
        (["--between", "colour=red,green"], "colour"),
        (["--between", "variant=quick,rapid"], "rapid"),
        (["--between", "variant=quick,slow", "--markdown", "spin.comp"], "is source code"),
        (["--against", "HEAD"], "in no git repository"),
        (["--against", ".."], "has no bench_spin.py"),
        (["--between", "variant=quick,slow", "--device", "lavapipe:8"], "one device"),
        (["--between", "device=lavapipe:8,lavapipe:16"], "both --between and --device"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    done = cli("ab", "bench_spin.py", *arguments, *DEVICE, cwd=write_project(tmp_path / "b"))
    assert done.returncode == 2 and message in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_baseline_that_cannot_be_built_passes_nothing(tmp_path):
    [shader] = write_project(tmp_path / "a").rglob("*.comp")
    shader.write_text("not GLSL")
    done, rows = ab(write_project(tmp_path / "b"), "--against", tmp_path / "a", "--axis", "variant=quick")
    assert (done.returncode, rows["verdict"].tolist()) == (1, ["no baseline"])


def test_when_one_sides_timestamps_fail_both_go_by_the_hosts_clock(lavapipe, tmp_path, monkeypatch):
    calls = itertools.count()
    monkeypatch.setitem(
        sampling.TIMERS,
        "timestamp",
        lambda loaded, count: loaded.run() and [1.0] * count * (next(calls) not in (9, 10, 11)),
    )
    monkeypatch.setitem(sampling.TIMERS, "submit", lambda loaded, count: loaded.run() and [50.0] * count)
    shader, x = write_shader(tmp_path), uvkbench.random_array(64)
    found = uvkbench.ab(lavapipe, adding(shader, x), adding(shader, x))
    assert (found.verdict, found["a_us"], found["b_us"]) == ("same", 50, 50)
    assert found["a_flags"] == found["b_flags"] == "host-timed"


def test_from_python(lavapipe, tmp_path, monkeypatch):
    def by_groups(loaded, count):
        loaded.run()
        return [1000.0 * loaded.work.job.launches[0].groups[0]] * count

    monkeypatch.setitem(sampling.TIMERS, "timestamp", by_groups)
    shader, x = write_shader(tmp_path), uvkbench.random_array(640)
    found = uvkbench.ab(lavapipe, adding(shader, x), adding(shader, x[:64]))
    assert found.verdict == "faster" and found.ratio_high < 1 and not found.fails
    wrong = uvkbench.ab(lavapipe, adding(shader, x[:64]), adding(shader, x[:64], offset=2.0))
    assert (wrong.verdict, wrong.ratio, wrong.fails) == ("wrong", None, True)
    assert pd.DataFrame([found, wrong])["verdict"].tolist() == ["faster", "wrong"]


@pytest.mark.parametrize("bias", ["drift", "placement"])
def test_what_is_not_the_kernels_doing_is_no_difference(lavapipe, tmp_path, monkeypatch, bias):
    """Simulated times: a device that slows with every round, or a speed that is drawn whenever a side is loaded."""
    generator, turns, placed = np.random.default_rng(0), itertools.count(), {}

    def simulated(loaded, count):
        loaded.run()
        luck = placed.setdefault(loaded.job.handle, generator.choice([100.0, 110.0]))
        return [luck if bias == "placement" else 100 * 1.001 ** next(turns)] * count

    monkeypatch.setitem(sampling.TIMERS, "timestamp", simulated)
    monkeypatch.setattr("uvkbench.engine.policies.ab.comparison.DEFAULT_SECONDS", 1e-9)
    shader, x = write_shader(tmp_path), uvkbench.random_array(64)
    found = uvkbench.ab(lavapipe, adding(shader, x), adding(shader, x + 1), backend="vulkan")
    assert found.verdict == ("same" if bias == "drift" else "inconclusive")
    assert len(placed) >= 2 * found["blocks"]
