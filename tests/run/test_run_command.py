import json
import pickle
import subprocess
import sys

import harness
import numpy as np
import pytest
import without_summary
from harness import cli

import uvkbench
from uvkbench.results.folder import RunFolder, key_of_row

SMALL = ["argmax", "--axis", "n=2**12", "--axis", "variant=subgroup,grid", "--axis", "local_size=16,48"]
SMALL += ["--max-time=0.001"]

MIXED = """
import pytest
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(variant=["right", "broken", "unparsable", "raises", "fails_later", "forgets", "skips", "too_big", "last"])
def test_mixed(gpu_benchmark, variant):
    if variant == "raises":
        raise KeyError("oops")
    if variant == "skips":
        pytest.skip("not today")
    value = {"broken": "8u", "unparsable": "?"}.get(variant, "7u")
    output = Output(1, "u32", reference=lambda: [7])
    size = 4096 if variant == "too_big" else 1
    if variant != "forgets":
        gpu_benchmark(Kernel(Dispatch("seven.comp", [output], local_size=size, defines={"VALUE": value})))
    assert variant != "fails_later"
"""
SEVEN = """#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Result { uint result; };
void main() { result = VALUE; }
"""


def test_a_run_over_three_widths(tmp_path):
    out = tmp_path / "mes résultats"
    devices = [argument for lanes in (4, 8, 16) for argument in ("--device", f"lavapipe:{lanes}")]
    done = cli("run", *SMALL, *devices, "--label", '=1+1, "é"\nx', "--out", out)
    assert done.returncode == 0, done.stderr
    assert "software driver" in done.stdout and "[12/12]" in done.stderr
    rows = uvkbench.load(out)
    assert rows["subgroup_size_measured"].tolist() == [4] * 4 + [8] * 4 + [16] * 4
    assert rows["local_size"].tolist() == [16, 48] * 6
    assert set(zip(rows["status"], rows["backend"], rows["label"], strict=True)) == {("ok", "kompute", '=1+1, "é"\nx')}
    assert rows["subgroup_size"].isna().all()
    assert ((rows["min_us"] <= rows["ci_low_us"]) & (rows["ci_low_us"] <= rows["median_us"])).all()
    np.testing.assert_allclose(rows["gbytes_per_s"], 4 * 4096 / rows["median_us"] / 1000, rtol=1e-4)
    entries = [
        entry for path in sorted(out.glob("benchmark*.json")) for entry in json.loads(path.read_text())["benchmarks"]
    ]
    np.testing.assert_allclose(
        [np.median(entry["stats"]["data"]) * 1e6 for entry in entries], rows["median_us"], rtol=1e-5
    )
    assert len(json.loads((out / "run.json").read_text())["devices"]) == 3
    assert (out / "report.html").stat().st_size


def test_the_samples_are_in_the_rows_order_whichever_case_won(tmp_path):
    files = RunFolder(tmp_path)
    rows = [{"device": "d", "benchmark": "b", "n": n, "problem_axes": "n", "tunable_axes": ""} for n in (1, 2)]
    for row in reversed(rows):
        files.append_samples(0, {"name": row["n"], "extra_info": row})
    files.put_in_order(map(key_of_row, rows))
    files.write_samples(0, {})
    files.close()
    assert [one["name"] for one in json.loads((tmp_path / "benchmark-0.json").read_text())["benchmarks"]] == [1, 2]


def test_each_failure_costs_its_own_row(tmp_path):
    (tmp_path / "bench_mixed.py").write_text(MIXED)
    (tmp_path / "seven.comp").write_text(SEVEN)
    # None of this may change the run.
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -x --benchmark-disable\npython_functions = none\n")
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)")
    done = cli(
        "run", "bench_mixed.py", "--max-time=0.001", "--out=out", cwd=tmp_path, env={"PYTEST_ADDOPTS": "-k right"}
    )
    assert done.returncode == 1
    rows = uvkbench.load(tmp_path / "out").set_index("variant")
    assert rows["status"].tolist() == ["ok", "wrong", *["error"] * 4, "unsupported", "unsupported", "ok"]
    assert rows.index[rows["median_us"].notna()].tolist() == ["right", "last"]
    for variant, reason in [
        ("broken", "is 8, expected 7"),
        ("unparsable", "seven.comp:4"),
        ("raises", "mixed.py:8: KeyError"),
    ]:
        assert reason in rows["reason"][variant]
    assert len(json.loads((tmp_path / "out/benchmark-0.json").read_text())["benchmarks"]) == 2


def test_one_ranking_has_one_back_end(tmp_path):
    without_summary.cli("run", *SMALL, "--device", "lavapipe:8", "--axis", "subgroup_size=auto,8,64", "--out", tmp_path)
    rows = uvkbench.load(tmp_path)
    assert set(rows["backend"]) == {"vulkan"}
    assert set(zip(rows["subgroup_size"].fillna(0), rows["status"], strict=True)) == {
        (0, "ok"),
        (8, "ok"),
        (64, "unsupported"),
    }


def test_nothing_measured_is_a_failure(tmp_path):
    done = cli("run", *SMALL[:5], "--axis", "local_size=4096", "--out", tmp_path)
    assert done.returncode == 1
    assert set(uvkbench.load(tmp_path)["status"]) == {"unsupported"}


def test_a_value_past_a_familys_limit_is_unsupported(tmp_path):
    assert without_summary.cli("run", *SMALL, "--axis", "loads=100", "--out", tmp_path).returncode == 0
    assert set(uvkbench.load(tmp_path)["reason"]) == {"", "loads must be at most 64"}


FAULTY_FAMILY = """
from uvkbench import random_array
from uvkbench.kernels import argmax, reduce

argmax.kernel = lambda x, *axes, **named: x.reshape(-1, 2**30)

def test_sound(gpu_benchmark):
    gpu_benchmark(reduce.kernel(random_array(9)))
"""


def test_a_fault_in_a_family_is_not_taken_for_a_refused_value(tmp_path):
    (tmp_path / "bench_fault.py").write_text(FAULTY_FAMILY)
    assert without_summary.cli("run", "bench_fault.py", *SMALL, "--out", "out", cwd=tmp_path).returncode == 1
    rows = uvkbench.load(tmp_path / "out")
    assert set(zip(rows["benchmark"], rows["status"], strict=True)) == {("sound", "ok"), ("argmax", "error")}


def test_the_users_own_array(tmp_path):
    np.save(tmp_path / "logits.npy", np.asfortranarray(np.arange(600, dtype=">i4").reshape(3, 200)))
    done = cli(
        "run", "argmax", "--axis=local_size=32", "--input=logits.npy", "--max-time=0.001", "--out=out", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    rows = uvkbench.load(tmp_path / "out")
    assert set(zip(rows["dtype"], rows["rows"], rows["n"], rows["status"], strict=True)) == {("i32", 3, 200, "ok")}
    assert {path.name for path in tmp_path.iterdir()} == {"logits.npy", "out"}
    assert rows["input"][0].startswith("sha256:")


@pytest.fixture(scope="module")
def bad_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    arrays = {
        "doubles": np.ones(9),
        "none": np.ones(0, "f4"),
        "cube": np.ones((2, 2, 2), "f4"),
        "cut": np.ones(99, "f4"),
    }
    for name, array in {**arrays, "objects": np.array([{}]), "text": np.array(["a"])}.items():
        np.save(folder / name, array)
    np.savez(folder / "archive", x=np.ones(3))
    (folder / "header.npy").write_bytes((folder / "cut.npy").read_bytes()[:20])
    (folder / "cut.npy").write_bytes((folder / "cut.npy").read_bytes()[:-4])
    (folder / "empty.npy").touch()
    (folder / "pickle.npy").write_bytes(pickle.dumps([1.0] * 9))
    (folder / "bench_syntax.py").write_text("def test(:\n")
    (folder / "bench_none.py").write_text("def test_plain(): pass\n")
    return folder


MANY = ",".join(map(str, range(1, 300)))


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ("argmax --input empty.npy", {}, "is empty"),
        ("argmax --input none.npy", {}, "empty array"),
        ("argmax --input cut.npy", {}, "truncated"),
        ("argmax --input header.npy", {}, "truncated"),
        ("argmax --input objects.npy", {}, "pickled"),
        ("argmax --input pickle.npy", {}, "not a .npy file"),
        ("argmax --input archive.npz", {}, "not a .npy file"),
        ("argmax --input doubles.npy", {}, "float64"),
        ("argmax --input text.npy", {}, "<U1"),
        ("argmax --input cube.npy", {}, "3 dimensions"),
        ("argmax --input absent.npy", {}, "No such file"),
        ("argmin", {}, "unknown benchmark 'argmin'"),
        ("bench_syntax.py", {}, "SyntaxError"),
        ("bench_none.py", {}, "no test function"),
        ("argmax --axis colour=red", {}, "unknown axis 'colour'"),
        ("argmax --axis variant=best", {}, "cannot be 'best'"),
        ("fence --axis variant=dependent", {}, "try --preset full"),
        ("argmax vmt --axis dtype=f32", {}, "no case of vmt has dtype=f32"),
        ("argmax --axis n=0", {}, "from 1 up"),
        ("argmax --axis n=2**40", {}, "out of range"),
        pytest.param(f"argmax --axis n={MANY} --axis local_size={MANY} --axis groups={MANY}", {}, "100,000", id="many"),
        ("argmax --device Voodoo", {}, "unknown device 'Voodoo'"),
        ("argmax --timer sundial", {}, "invalid choice"),
        ("argmax --resume", {}, "needs --out"),
        ("argmax --out empty.npy/run", {}, "cannot write"),
        ("argmax", harness.only_driver("absent.json"), "no Vulkan driver"),
        ("argmax", {"PATH": ""}, "glslang"),
    ],
)
def test_bad_input_gets_one_line(bad_files, arguments, env, message):
    done = cli("run", *arguments.split(), cwd=bad_files, env=env, prepare=harness.memory_limit(1 << 30))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
    assert message in done.stderr
    assert not (bad_files / "results").exists()


def test_the_version_is_printed_without_loading_the_slow_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "uvkbench", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"uvkbench {uvkbench.__version__}\n"
    assert "argparse" in imported and not {"numpy", "pandas", "pytest", "vulkan"} & imported


def test_list_and_devices():
    listed = {benchmark["name"]: benchmark for benchmark in json.loads(cli("list", "--json").stdout)}
    assert all(benchmark["summary"] for benchmark in listed.values())
    assert listed["argmax"]["axes"]["variant"] == ["loop", "subgroup", "shared", "grid", "team"]
    [device] = json.loads(cli("devices", "--json", "--device", "lavapipe:16").stdout)
    assert (device["subgroup_size"], device["subgroup_size_measured"]) == (16, 16)
    assert ["shaderFloat16" in device["enabled"][backend] for backend in ("kompute", "vulkan")] == [False, True]
    table = cli("devices", "--device", "lavapipe").stdout
    assert ["scalarBlockLayout", "yes", "no", "yes"] in [line.split() for line in table.splitlines()]
