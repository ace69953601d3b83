"""`uvkbench inspect`, on Mesa's real compilers for AMD and Intel."""

import io

import pandas as pd
import pytest
from harness import cli

import uvkbench
from uvkbench.engine import compiled, probes

TILED = ("matmul", "--axis", "variant=tiled", "--axis", "dtype=f32", "--axis", "local_size=64")


def inspected(chip, *arguments):
    done = cli("inspect", *arguments, "--device", f"mesa:{chip}", "--csv", "-")
    assert done.returncode == 0, done.stderr
    assert max(map(len, done.stderr.splitlines())) <= 100
    return pd.read_csv(io.StringIO(done.stdout)), done.stderr


@pytest.mark.parametrize(("chip", "widths"), [("navi21", {32, 64}), ("navi31", {32, 64}), ("vega10", {64})])
def test_amd_gives_registers_at_each_width(chip, widths):
    rows, _ = inspected(chip, *TILED)
    assert set(rows["lanes"]) == widths
    # A tile is 16 sums an invocation.
    assert rows["registers"].between(16, 256).all() and (rows["spills"] == 0).all()
    assert (rows["shared_bytes"] >= 1280).all() and (rows[["instructions", "occupancy"]] > 0).all(axis=None)


def test_intel_spills_at_32_lanes_and_not_at_8():
    rows, text = inspected("tgl", *TILED, "--axis", "subgroup_size=8,32")
    assert rows["lanes"].tolist() == [8, 32]
    assert rows["spills"].gt(0).tolist() == [False, True]
    assert "spills, 1 pipeline" in text


def test_the_machine_code_on_request():
    done = cli("inspect", *TILED, "--axis", "subgroup_size=8", "--device", "mesa:tgl", "--code")
    assert "mad(8)" in done.stdout


def test_with_no_gpu_it_names_the_chip_that_it_takes():
    done = cli("inspect", "argmax", "--axis", "variant=grid")
    assert done.returncode == 0 and "mesa:navi21" in done.stderr and "registers" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "argmax", "--device", "mesa:navi21"), "never gives a time"),
        (("tune", "argmax", "--axis", "n=4096", "--device", "mesa:navi21"), "never gives a time"),
        (("inspect", "argmax", "--device", "mesa:voodoo"), "the chips are"),
        (("inspect", "argmax", "--device", "lavapipe"), "name a GPU"),
    ],
)
def test_refusals(arguments, message, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in " ".join(done.stderr.split())


def test_code_size_is_in_bytes_whatever_the_driver_counts():
    amd = compiled.Compiled("x", 64, {"Subgroups per SIMD": 24, "Code size": 2380}, [])
    adreno = compiled.Compiled("x", 64, {"Max Waves Per Core": 6, "Code size": 3264}, [])
    assert (amd.figures["code_bytes"], adreno.figures["code_bytes"]) == (2380, 13056)


def test_a_compiler_runs_nothing():
    assert "not measured" in cli("devices", "--device", "mesa:navi21").stdout
    with uvkbench.open_device("mesa:navi21") as device, pytest.raises(uvkbench.Unsupported, match="runs nothing"):
        uvkbench.evaluate(device, "argmax", uvkbench.random_array(9))


def test_a_row_has_its_own_pipelines_width_and_figures(lavapipe, monkeypatch):
    """As on Adreno, whose compiler may choose half of the pinned width."""
    answer = {"lanes": 4, "statistics": [("Registers used", 12), ("STP Count", 3)], "code": []}
    monkeypatch.setattr("uvkbench.engine.trial.can_inspect", lambda _: True)
    monkeypatch.setattr(lavapipe, "inspect", lambda *_: answer)
    monkeypatch.setattr(compiled, "_known", probes.per_worker(lambda *_: {}))
    row = uvkbench.measure(lavapipe, "argmax", uvkbench.random_array(99), subgroup_size=8, budget=0.001)
    assert (row["subgroup_size_measured"], row["compiled_registers"], row["compiled_spills"]) == (4, 12, 3)
    assert {"spills", "subgroup-mismatch"} <= set(row.flags)
