"""`uvkbench tune` on real shaders. Their times are set from their work, so that a busy machine changes no answer."""

import json
import signal

import harness
import numpy as np
import pytest
from harness import cli
from own_shaders import read_rows, write_shader

import uvkbench
from uvkbench.analysis.ranking import rank
from uvkbench.engine.policies.tune.choice import Choice, DeviceChoice, Tried
from uvkbench.report.shipping import table_header
from uvkbench.report.tuning import as_header

# `trips` is only the modelled cost.
# FAULT 1 is always wrong, 2 is wrong on the edge case alone, 3 never ends, and 4 crashes the driver.
SHADER = """
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint FAULT = 0u;
layout(binding = 0) buffer Out { uint y[]; };
layout(push_constant) uniform Work { uint trips; uint is_edge; uint far; };
void main() {
    uint state = gl_GlobalInvocationID.x + 1u;
    while (FAULT == 3u && state != 0u) {
        state ^= state << 13; state ^= state >> 17; state ^= state << 5;
        atomicAdd(y[0], state);  // A compiler may remove an endless loop that has no effect.
    }
    bool right = state != 0u && FAULT != 1u && !(FAULT == 2u && is_edge == 1u);
    y[FAULT == 4u ? far : gl_GlobalInvocationID.x] = right ? 1u : 0u;
}
"""
BENCH = """
import numpy as np
import pytest
from uvkbench import *
from uvkbench.engine.timing import sampling, timers

def by_work(loaded, count):
    launches = loaded.work.job.launches
    trips = int.from_bytes(launches[0].push[:4], "little")
    return [50.0 + trips + index % 3 for index, _ in enumerate(timers.by_timestamps(loaded, count))]

sampling.TIMERS["timestamp"] = by_work

FAULTS = {"wrong": 1, "edgy": 2, "endless": 3, "crashing": 4}

def work(trips, variant="", is_edge=0, reference=lambda: np.ones(512)):
    y = Output(512, "u32", reference=reference)
    constants = {"FAULT": FAULTS.get(variant, 0)}
    return Kernel(
        Dispatch("mine.comp", [y], groups=8, constants=constants, push=[trips, is_edge, 500_000_000]),
        bytes_moved=2048,
        edge_cases=lambda: [] if is_edge else [work(1, variant, 1)],
    )
"""


def write_bench(folder, tests):
    write_shader(folder, SHADER)
    (folder / "bench_mine.py").write_text(BENCH + tests)


def tune(folder, *options, env=None):
    return cli("tune", "bench_mine.py", "--out", "out", *options, cwd=folder, env=env)


def choices(folder):
    return json.loads((folder / "out/tune.json").read_bytes())["choices"]


def test_a_tuning_of_two_problems_and_all_that_it_writes(tmp_path, lavapipe):
    """One test, since a fixture would be tuned again by each process that got a part of them."""
    write_bench(
        tmp_path,
        """
@pytest.fixture
def trips(variant, unroll):
    return {"slow": 60_000, "plain": 20_000, "quick": 2000}.get(variant, 1) // unroll

@pytest.mark.parametrize("n", [1, 2])
@sweep(variant=["slow", "plain", "wrong", "edgy", "quick"], unroll=[1, 20], tunable=["unroll"],
       where=lambda variant, unroll: unroll == 1 or variant == "quick")
def test_mine(gpu_benchmark, n, variant, trips):
    gpu_benchmark(work(trips, variant))
""",
    )
    done = tune(tmp_path, "--default", "variant=plain", "--json", "a/choice.json", "--header", "tuned.glsl")
    the_fastest_right_configuration_wins_each_problem(tmp_path, done)
    the_folder_is_an_ordinary_run_that_agrees(tmp_path)
    gpus_get_the_default_from_a_software_driver_and_report_agrees(tmp_path, done)
    a_screened_row_is_never_ranked_best(tmp_path)
    a_shader_can_use_the_header(tmp_path, lavapipe)


def the_fastest_right_configuration_wins_each_problem(folder, done):
    assert done.returncode == 1, "two variants are wrong"
    assert (folder / "a/choice.json").read_bytes() == (folder / "out/tune.json").read_bytes()
    assert [choice["problem"] for choice in choices(folder)] == [{"n": 1}, {"n": 2}]
    for choice in choices(folder):
        [found] = choice["devices"]
        assert found["winner"]["configuration"] == {"variant": "quick", "unroll": 20}
        assert choice["configuration"] == found["default"]["configuration"] == {"variant": "plain", "unroll": 1}
        assert found["gain"] == pytest.approx(found["default"]["median_us"] / found["winner"]["median_us"], rel=0.02)
        assert found["gain_low"] <= found["gain"] <= found["gain_high"] and found["gain_verdict"] == "faster"
        assert f"is {found['gain']:,.2f} times as fast as the default" in done.stdout
    assert done.stdout.count("winner   variant=quick unroll=20") == 2
    reasons = {row["reason"] for row in read_rows(folder / "out") if row["status"] == "wrong"}
    assert reasons and all(reason in " ".join(done.stdout.split()) for reason in reasons)


def the_folder_is_an_ordinary_run_that_agrees(folder):
    frame = uvkbench.load(folder / "out")
    assert len(frame) == len(read_rows(folder / "out")) == 12
    assert set(frame[frame["status"] == "wrong"]["variant"]) == {"wrong", "edgy"}
    assert frame[frame["variant"] == "slow"]["flags"].str.contains("screened").all()
    best = rank(frame).query("best")
    assert list(best["median_us"]) == [choice["devices"][0]["winner"]["median_us"] for choice in choices(folder)]
    entries = json.loads((folder / "out/benchmark-0.json").read_bytes())["benchmarks"]
    timed = frame[frame["status"] == "ok"]
    assert [len(entry["stats"]["data"]) for entry in entries] == list(timed["samples"])
    assert [1e6 * entry["stats"]["median"] for entry in entries] == pytest.approx(list(timed["median_us"]), rel=1e-4)
    assert (best["samples"] >= 4).all() and (folder / "out/report.html").exists()


def gpus_get_the_default_from_a_software_driver_and_report_agrees(folder, done):
    said, header = "No real GPU was measured, so GPUs get the sweep's default", (folder / "tuned.glsl").read_text()
    assert said in done.stdout and said in header
    assert header.endswith(cli("report", folder / "out", "--header", "-").stdout)


def a_screened_row_is_never_ranked_best(folder):
    frame = uvkbench.load(folder / "out")
    frame.loc[frame["variant"] == "slow", ["median_us", "ci_low_us", "ci_high_us"]] = 0.001
    assert set(rank(frame).query("best or tied")["variant"]) == {"quick"}


def a_shader_can_use_the_header(folder, lavapipe):
    source = """
#extension GL_GOOGLE_include_directive : require
#include "tuned.glsl"
#include "tuned.glsl"
layout(binding = 0) buffer Out { uint y[]; };
void main() {
    y[0] = TUNED_MINE_N_1_UNROLL; y[1] = TUNED_MINE_N_2_VARIANT_PLAIN; y[2] = UVK_MINE_N_1_UNROLL(0, 32);
    y[3] = UVK_MINE_N_1_UNROLL(0x10005, LANES);
}
""".replace("LANES", read_rows(folder / "out")[0]["subgroup_size_reported"])
    dispatch = uvkbench.Dispatch(write_shader(folder, source, "user.comp"), [uvkbench.Output(4, "u32")])
    np.testing.assert_array_equal(uvkbench.evaluate(lavapipe, uvkbench.Kernel(dispatch)), [1, 1, 1, 20])


def test_a_users_text_cannot_break_the_header():
    winner = Tried({"variant": "a b\n#error", "fast": True, "scale": 0.5}, "ok", 1, 1, 1, [])
    device = DeviceChoice("gpu\n#error \\", winner, [], None, None, 1, 1, False, None)
    chosen = [Choice("gl__x", {"shift": shift}, [device], None, winner.configuration) for shift in (1, -1)]
    lines = as_header(chosen, "id").splitlines()
    assert [line for line in lines if line and not line.startswith("// ")] == [
        f"#define TUNED_GL_X_SHIFT_1{alternative}_{macro}"
        for alternative in ("", "_ALT2")
        for macro in ("VARIANT_A_B_ERROR 1", "FAST 1", "SCALE 0.5")
    ]
    assert not any(line.endswith("\\") for line in lines)


def test_the_portable_pick_is_verified_on_every_device(tmp_path):
    write_bench(
        tmp_path,
        """
@sweep(variant=["narrow", "wide", "fair"])
def test_mine(gpu_benchmark, gpu_capabilities, variant):
    suited = (variant == "narrow") == (gpu_capabilities.subgroup_size == 4)
    gpu_benchmark(work(3000 if variant == "fair" else 100 if suited else 60_000))
""",
    )
    done = tune(tmp_path, "--device", "lavapipe:4", "--device", "lavapipe:8", "--json", "-")
    assert done.returncode == 0
    [choice] = json.loads(done.stdout)["choices"]
    assert [found["winner"]["configuration"]["variant"] for found in choice["devices"]] == ["narrow", "wide"]
    assert choice["portable"]["configuration"] == {"variant": "fair"}
    [table] = json.loads(done.stdout)["tables"]
    assert {entry["subgroup_size"]: entry["configuration"]["variant"] for entry in table["entries"]} == {
        4: "narrow",
        8: "wide",
    }
    assert table["fallback"] == choice["configuration"] == {"variant": "narrow"}
    assert "Portable pick: variant=fair. On its worst device" in done.stderr
    assert not any("screened" in row["flags"] for row in read_rows(tmp_path / "out") if row["variant"] == "fair")


def test_a_gpu_gets_its_own_winner_and_what_gives_something_up_has_its_own_race(tmp_path):
    write_bench(
        tmp_path,
        """
from uvkbench.engine.recording import entry

def as_a_gpu(*arguments, result_of=entry.result_of):
    result = result_of(*arguments)
    result.row["device_type"] = "discrete"
    return result

entry.result_of = as_a_gpu

@sweep(variant=["rough", "plain", "quick"], gives_up={"rough": "accuracy"})
def test_mine(gpu_benchmark, variant):
    gpu_benchmark(work({"rough": 1, "plain": 9000, "quick": 900}[variant]))
""",
    )
    done = tune(tmp_path, "--header", "tuned.h")
    assert done.returncode == 0 and "give up accuracy, so they are ranked apart" in done.stdout
    assert [(choice["problem"], choice["configuration"], choice["basis"]) for choice in choices(tmp_path)] == [
        ({}, {"variant": "quick"}, "measured"),
        ({"gives_up": "accuracy"}, {"variant": "rough"}, "measured"),
    ]
    assert choices(tmp_path)[0]["devices"][0]["default"]["configuration"] == {"variant": "plain"}
    assert [line for line in (tmp_path / "tuned.h").read_text().splitlines() if "TUNED_" in line] == [
        "#define TUNED_MINE_VARIANT_QUICK 1",
        "#define TUNED_MINE_GIVES_UP_ACCURACY_VARIANT_ROUGH 1",
    ]


def test_an_unverified_kernel_cannot_win(tmp_path):
    write_bench(tmp_path, "def test_mine(gpu_benchmark):\n    gpu_benchmark(work(1, reference=None))\n")
    (tmp_path / "tuned.glsl").write_text(earlier := table_header([]))
    done = tune(tmp_path, "--header", "tuned.glsl")
    assert done.returncode == 1 and "only a verified configuration can win" in done.stdout
    assert choices(tmp_path)[0]["configuration"] is None and (tmp_path / "tuned.glsl").read_text() == earlier


MANY = """
@sweep(step=list(range(100)), tunable=["step"])
def test_mine(gpu_benchmark, step):
    gpu_benchmark(work(20_000 + step))
"""


def test_a_budget_too_small_for_a_search_still_gives_a_verified_answer(tmp_path):
    write_bench(tmp_path, MANY)
    done = tune(tmp_path, "--budget", "0.01")
    assert done.returncode == 0 and "tried 1 of 100 configurations, until the budget ran out" in " ".join(
        done.stdout.split()
    )
    [row] = read_rows(tmp_path / "out")
    assert row["step"] == "0" and "screened" not in row["flags"]


def test_an_interrupt_keeps_the_rows_so_far(tmp_path):
    wait = "    calls.append(step)\n    len(calls) > 3 and time.sleep(600)\n    gpu_benchmark"
    write_bench(tmp_path, "import time\ncalls = []\n" + MANY.replace("    gpu_benchmark", wait))
    tuning = harness.start_cli("tune", "bench_mine.py", "--out", "out", "--verbose", cwd=tmp_path)
    next(line for line in tuning.stderr if line.startswith("[3/"))
    tuning.send_signal(signal.SIGINT)
    assert harness.finished(tuning).returncode == 130 and len(uvkbench.load(tmp_path / "out")) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "nan"], "--budget takes seconds"),
        (["--default", "step"], "--default takes NAME=VALUE"),
        (["--default", "n=1"], "n, which is not a tunable axis"),
        (["--default", "step=500"], "step=500 is not among the configurations"),
        (["--header", "bench_mine.py"], "is one of the inputs"),
        (["--json", "out/run.json"], "is given for two outputs"),
        (["--header", "out/tune.json"], "is given for two outputs"),
        (["--header", "out"], "is given for two outputs"),
        (["--header", "mine.comp/tuned.h"], "cannot write mine.comp/tuned.h"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options, message):
    write_bench(tmp_path, MANY)
    done = tune(tmp_path, *options)
    assert done.returncode == 2 and message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_built_in_family_is_compared_with_its_own_defaults(tmp_path):
    axes = ["--axis=n=4096", "--axis=variant=subgroup,grid", "--axis=local_size=64,256", "--max-time=0.001"]
    assert cli("tune", "argmax", *axes, "--out", tmp_path / "out").returncode == 0
    default = choices(tmp_path)[0]["devices"][0]["default"]["configuration"]
    assert (default["variant"], default["local_size"]) == ("grid", 256)


@pytest.mark.parametrize("command", ["run", "tune"])
def test_a_shader_that_hangs_or_crashes_costs_its_own_row(tmp_path, command):
    write_bench(
        tmp_path,
        """
@sweep(variant=["before", "endless", "between", "crashing", "after"])
def test_mine(gpu_benchmark, variant):
    gpu_benchmark(work(1, variant))
""",
    )
    options = ["--device", "lavapipe", "--timeout", "4", "--out", "out"]
    # With one thread, the endless loop keeps only one core busy.
    env = harness.new_lavapipe(256) | {"LP_NUM_THREADS": "1"}
    done = cli(command, "bench_mine.py", *options, cwd=tmp_path, env=env)
    rows = {row["variant"]: row for row in read_rows(tmp_path / "out")}
    assert done.returncode == 1 and len(rows) == 5
    assert {variant for variant, row in rows.items() if row["status"] == "ok"} == {"before", "between", "after"}
    assert rows["endless"]["status"] == "error" and "within" in rows["endless"]["reason"]
    assert rows["crashing"]["status"] == "error" and "the worker died" in rows["crashing"]["reason"]
    assert command == "run" or choices(tmp_path)[0]["configuration"]["variant"] in ("before", "between", "after")


LUCKY = """
from uvkbench.engine.policies.tune import track

def in_the_final(self, *arguments, final=track.DeviceTrack.final):
    def by_other_times(loaded, count):
        return [FINAL if time < 100 else time for time in by_work(loaded, count)]

    sampling.TIMERS["timestamp"] = by_other_times
    return final(self, *arguments)

track.DeviceTrack.final = in_the_final

@sweep(variant=["plain", "lucky"])
def test_mine(gpu_benchmark, variant):
    gpu_benchmark(work(900 if variant == "plain" else 1))
"""


def test_a_leader_that_loses_to_the_default_in_the_final_is_not_shipped(tmp_path):
    write_bench(tmp_path, LUCKY.replace("FINAL", "2000.0"))
    tune(tmp_path, "--default", "variant=plain")
    [choice] = choices(tmp_path)
    assert choice["configuration"] == choice["devices"][0]["winner"]["configuration"] == {"variant": "plain"}


def test_a_gap_that_is_gone_in_the_final_names_no_winner(tmp_path):
    write_bench(tmp_path, LUCKY.replace("FINAL", "949.0"))
    done = tune(tmp_path, "--default", "variant=plain")
    [found] = choices(tmp_path)[0]["devices"]
    assert found["verdict"] != "best" and found["ties"] == [found["default"]] and "winner" not in done.stdout


@pytest.mark.parametrize(("variants", "left_out"), [(["wide"], 1), (["wide", "narrow"], 0)])
def test_what_is_wrong_on_one_device_is_shipped_only_to_the_other(tmp_path, variants, left_out):
    write_bench(
        tmp_path,
        f"""
@sweep(variant={variants}, trips=[1000, 1100, 1200, 1300, 1400, 1500], tunable=["trips"])
def test_mine(gpu_benchmark, gpu_capabilities, variant, trips):
    suited = (variant == "narrow") == (gpu_capabilities.subgroup_size == 4)
    gpu_benchmark(work(trips, "" if suited else "wrong"))
""",
    )
    done = tune(tmp_path, "--device", "lavapipe:4", "--device", "lavapipe:8", "--header", "tuned.h")
    [choice], header = choices(tmp_path), (tmp_path / "tuned.h").read_text()
    assert done.returncode == 1 and "No portable pick" in done.stdout and choice["configuration"] is None
    assert len(choice["portable"]["left_out"] if choice["portable"] else []) == left_out
    assert "TUNED_" not in header and "any other: no portable pick" in header and ", 8: variant=wide" in header
