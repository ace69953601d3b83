"""A user's files, from a folder of their own: `uvkbench new`, the examples, and sweeps as users write them."""

import shutil
from collections import defaultdict
from pathlib import Path

import harness
import pytest
from harness import check, cli
from own_shaders import read_rows, write_shader

from uvkbench import random_floats
from uvkbench.cli import main
from uvkbench.model.errors import WrongResult

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_CASES = {
    "saxpy": {"n": 1001, "local_size": 48},
    "count_above": {"gpu_input": random_floats(1001), "n": 1001, "local_size": 48, "groups": 5},
    "softmax": {"gpu_input": random_floats((3, 101)), "n": 101, "local_size": 48, "variant": "registers"},
}


def example_kernel(folder, name, **changes):
    [benchmark] = harness.benchmarks_in(folder / f"bench_{name}.py")
    return harness.kernel_of(benchmark, {**SMALL_CASES[name], **changes})


def assert_all_verified(rows, count):
    assert [(row["status"], "unverified" in row["flags"]) for row in rows] == [("ok", False)] * count


def test_new_files_run_as_they_are_under_a_bare_pytest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "my-kernel"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bench_my-kernel.py", "my-kernel.comp"]
    (tmp_path / "bench_of_another_project.py").write_text("raise ImportError")
    done = harness.plain_pytest("--uvk-max-time", 0.001, "--uvk-axis", "n=1003", fresh=True)
    assert done.returncode == 0, done.stdout
    [folder] = (tmp_path / "results").iterdir()
    assert_all_verified(read_rows(folder), 6)


@pytest.mark.parametrize("taken", ["mine.comp", "bench_mine.py"])
def test_new_never_overwrites(tmp_path, monkeypatch, capsys, taken):
    monkeypatch.chdir(tmp_path)
    (tmp_path / taken).write_text("precious")
    assert main(["new", "mine"]) == 2 and taken in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {taken: "precious"}


@pytest.mark.parametrize("name", ["", "../up", "a b", "9lives", "x.comp", 'q"uote', "line\n", "x" * 300])
def test_new_refuses_a_name_that_is_no_identifier(tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    assert main(["new", name]) == 2 and "cannot name a kernel" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "changes"), [("count_above", {}), ("softmax", {}), ("softmax", {"variant": "reread"})]
)
def test_the_examples_that_use_subgroups_are_right_at_every_width(device, name, changes):
    assert "unverified" not in check(device, example_kernel(EXAMPLES / name, name, **changes)).flags


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("saxpy", "i < n", "i + 1u < n"), ("count_above", "wg_sum", "wg_max"), ("softmax", "wg_max(top)", "0.0")],
)
def test_the_examples_notice_a_broken_shader(tmp_path, lavapipe, name, old, new):
    shader = shutil.copytree(EXAMPLES / name, tmp_path / name) / f"{name}.comp"
    shader.write_text(shader.read_text().replace(old, new))
    with pytest.raises(WrongResult):
        check(lavapipe, example_kernel(shader.parent, name))


SWEEPS = """
import pytest
from uvkbench import *

def add(n, local_size=32, checked=True, **settings):
    x = random_floats(n)
    y = Output(n, reference=(lambda: x + 1) if checked else None)
    groups = ceil_div(n, local_size)
    return Kernel(Dispatch("mine.comp", [x, y], groups=groups, local_size=local_size, push=[n], **settings))

@sweep(n=[40, 100], local_size=[32, 64], where=lambda n, local_size: local_size <= n)
def test_constrained(gpu_benchmark, n, local_size):
    gpu_benchmark(add(n, local_size))

@pytest.mark.parametrize("shape", [(5, 8), (10, 10)])
@pytest.mark.parametrize("local_size", [32, 64])
def test_marked(gpu_benchmark, shape, local_size):
    gpu_benchmark(add(shape[0] * shape[1], local_size))

def test_unchecked(gpu_benchmark):
    gpu_benchmark(add(40, checked=False))

def test_mistaken(gpu_benchmark):
    gpu_benchmark(add(40, constants={"TILE": 4}))
"""


def test_the_examples_and_a_users_sweeps_run_from_another_folder(tmp_path):
    write_shader(tmp_path)
    (tmp_path / "bench_mine.py").write_text(SWEEPS)
    examples = [EXAMPLES / name / f"bench_{name}.py" for name in SMALL_CASES]
    done = cli("run", *examples, "bench_mine.py", "--max-time", 0.001, "--out", "out", cwd=tmp_path)
    assert done.returncode == 1, done.stderr
    rows = defaultdict(list)
    for row in read_rows(tmp_path / "out"):
        rows[row["benchmark"]].append(row)
    for name, count in {"saxpy": 3, "count_above": 5, "softmax": 4, "constrained": 3, "marked": 4}.items():
        assert_all_verified(rows[name], count)

    # A constraint drops combinations.
    assert [(int(row["n"]), int(row["local_size"])) for row in rows["constrained"]] == [(40, 32), (100, 32), (100, 64)]

    # Plain parametrize marks are axes.
    assert len({(row["shape"], row["local_size"]) for row in rows["marked"]}) == 4
    assert all(row["problem_axes"] == "shape" and "local_size" in row["tunable_axes"] for row in rows["marked"])

    # A kernel with no reference is timed and flagged.
    [row] = rows["unchecked"]
    assert row["status"] == "ok" and float(row["median_us"]) > 0 and "unverified" in row["flags"].split()

    # A mistake is a row that names the file and what is wrong.
    [row] = rows["mistaken"]
    assert row["status"] == "error"
    assert row["reason"].startswith("mine.comp: it declares no specialisation constant 'TILE'")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("n=[1], where=lambda size: True", "`where` takes size, which is not an axis"),
        ("n=[1], where=lambda n: 1 / 0", "ZeroDivisionError"),
        ("n=[1], where=lambda n: False", "no case"),
        ("n=[1], tunable=['tile']", "`tunable` names tile"),
        ("status=[1]", "cannot be named status"),
    ],
)
def test_a_bad_sweep_is_refused_in_one_line(tmp_path, capsys, arguments, message):
    file = tmp_path / "bench_bad.py"
    file.write_text(f"from uvkbench import sweep\n@sweep({arguments})\ndef test_bad(gpu_benchmark): pass\n")
    assert main(["run", str(file), "--out", str(tmp_path / "out")]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
