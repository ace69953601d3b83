"""`uvkbench inspect`, on Mesa's real compilers for AMD and Intel."""

import io
import threading
from unittest.mock import Mock

import pandas as pd
import pytest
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
