"""`uvkbench inspect`, on Mesa's real compilers for AMD and Intel."""

import io
import threading
from unittest.mock import Mock

import pandas as pd
import pytest
from drivers.imitation import imitating
from harness import cli
from own_shaders import adding, write_shader

import uvkbench
from uvkbench.device.client import Device
from uvkbench.device.selection import select
from uvkbench.device.worker.service import Service
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import compiled
from uvkbench.kernels import scan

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


def test_intel_spills_at_32_lanes_and_not_at_8_and_shows_its_code_on_request():
    done = cli("inspect", *TILED, "--axis", "subgroup_size=8,32", "--device", "mesa:tgl", "--code", "--csv", "-")
    rows = pd.read_csv(io.StringIO(done.stdout))
    assert done.returncode == 0 and rows["lanes"].tolist() == [8, 32]
    assert rows["spills"].gt(0).tolist() == [False, True]
    assert "spills, 1 pipeline" in done.stderr and "mad(8)" in done.stderr


PASSES = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

@sweep(variant=["right", "broken"])
def test_mine(gpu_benchmark, variant):
    print(variant, file=open("calls.txt", "a"), flush=True)
    y = Output(1, "u32", reference=np.ones(1))
    gpu_benchmark(Kernel(*[Dispatch(f"{variant}.comp", [y], name=name) for name in ("first", "second")]))
"""


def test_passes_have_times_beside_their_statistics_and_each_function_is_called_once(tmp_path):
    write_shader(tmp_path, "layout(binding = 0) buffer Y { uint y; }; void main() { y = 1u; }", "right.comp")
    write_shader(tmp_path, "no shader", "broken.comp")
    (tmp_path / "bench_mine.py").write_text(PASSES)
    env = imitating(tmp_path / "layer", type="cpu", executables="true")
    done = cli("inspect", "bench_mine.py", "--passes", "--csv=-", cwd=tmp_path, env=env)
    rows = pd.read_csv(io.StringIO(done.stdout))
    assert (done.returncode, rows["status"].tolist()) == (1, ["ok", "ok", "error"])
    assert rows[["pass", "registers"]].values.tolist()[:2] == [["first", 24], ["second", 24]]
    assert (rows["median_us"][:2] > 0).all() and (tmp_path / "calls.txt").read_text().split() == ["right", "broken"]


def test_with_no_gpu_it_names_the_chip_that_it_takes():
    done = cli("inspect", "argmax", "--axis=variant=grid", "--axis=n=99", "--axis=local_size=64")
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


def test_pipelines_inspected_meanwhile_have_the_same_figures():
    with uvkbench.open_device("mesa:navi21") as device:
        kernel = scan.kernel(uvkbench.random_array(99_999), variant="shared")
        work = Program(kernel, capabilities=device.capabilities).work
        in_turn = compiled.compiled(device, work, "vulkan")
        device.close()
        with compiled.inspected_meanwhile(device, work, "vulkan"):
            pass
        assert len(in_turn) > 1 and compiled.compiled(device, work, "vulkan") == in_turn


@pytest.mark.parametrize("offset", [1.0, 2.0])
def test_no_inspection_outlasts_the_checks_of_a_case(offset, tmp_path, monkeypatch):
    """The worker is in this process, and its inspection ends only once the kernel has run beside it."""
    service, has_run, requests = Service(), threading.Event(), []

    def request(timeout, name, *arguments):
        requests.append(name)
        answer = getattr(service, name)(*arguments)
        if name == "submit":
            has_run.set()
        return answer

    def inspect(*_):
        assert has_run.wait(60)
        return {"lanes": 0, "statistics": [("Registers used", 12)], "code": []}

    monkeypatch.setenv("MESA_SHADER_CACHE_DIR", "")
    monkeypatch.setattr("uvkbench.engine.stages.inspection_works", lambda _: True)
    monkeypatch.setattr(service, "_inspect", inspect)
    [target] = select(["lavapipe"])
    service.start({})
    with Device(target, link=Mock(request=request)) as device:
        kernel = adding(write_shader(tmp_path), uvkbench.random_floats(99), offset=offset)
        row = uvkbench.measure(device, kernel, backend="vulkan", budget=0.001)
        assert row.get("compiled_registers") == (12 if row.status == "ok" else None)
        assert row.status == ("ok" if offset == 1 else "wrong")
        assert requests.count("inspect_ahead") == requests.count("inspect") == 1 and not service._inspecting
