"""`.slang` files, through the real compiler: the library in slangpy, and slangc."""

import runpy
import sys
import time
from pathlib import Path

import harness
import numpy as np
import pytest

import uvkbench
from uvkbench import Dispatch, Kernel, Output
from uvkbench.cli import main
from uvkbench.engine.binding.program import Program
from uvkbench.model.errors import ShaderError

PARAMETERS = """
import factor;
struct Params { StructuredBuffer<float> x; StructuredBuffer<float> spare; float offset; };
ParameterBlock<Params> params;
uniform float2x2 turn;
RWStructuredBuffer<float> idle;
[vk::constant_id(0)] const uint WIDTH = 1;
[SpecializationConstant] const float EXTRA = 0;
[shader("compute")] [numthreads(WIDTH, 1, 1)]
void computeMain(uint3 id: SV_DispatchThreadID, uniform uint n, RWStructuredBuffer<float> y) {
    if (id.x < n) y[id.x] = factor() * params.x[id.x] + params.offset + turn[0][1] + EXTRA + DEFINED;
}
"""
X = np.arange(5, dtype="f4")


def every_parameter(folder, flags, **more):
    params = {"x": X, "spare": X, "offset": 10}
    buffers = {"params": params, "turn": [[0, 100], [-1, 0]], "y": Output(5), **more}
    launch = {"local_size": 8, "constants": {"EXTRA": 1000}, "push": {"n": 5}, "defines": {"DEFINED": 10_000}}
    return Kernel(Dispatch("a.slang", buffers, include_dirs=["my lib"], compiler_flags=flags, folder=folder, **launch))


@pytest.mark.parametrize(("way", "flags"), [("slangpy", []), ("slangc", ["-O0"])])
def test_parameters_go_by_their_names_and_an_edited_import_is_seen(tmp_path, request, lavapipe, way, flags):
    request.getfixturevalue(way)
    (tmp_path / "a.slang").write_text(PARAMETERS)
    (module := tmp_path / "my lib/factor.slang").parent.mkdir()
    for factor in (2, 3):
        module.write_text(f"float factor() {{ return {factor}; }}")
        # A file from the very moment of a compile is not trusted.
        time.sleep(0.02)
        got = uvkbench.evaluate(lavapipe, every_parameter(tmp_path, flags, idle=X))
        np.testing.assert_array_equal(got, factor * X + 11_110)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ShaderError, match="'idle' that it uses, so nothing"):
        # Nothing has changed, so Slang is not needed again.
        patch.delattr("uvkbench.shader.command._run")
        Program(every_parameter(tmp_path, flags, idle=Output(5)))


def test_the_example_is_right(slangpy, lavapipe):
    [benchmark] = harness.benchmarks_in(Path(__file__).parents[2] / "examples/slang/bench_centre.py")
    harness.verify(lavapipe, harness.kernel_of(benchmark, {"n": 1001, "workgroup": 64, "groups": 3}))


def test_a_draft_runs_and_faults_have_lines_and_can_be_allowed(slangpy, tmp_path, monkeypatch, driver):
    monkeypatch.chdir(tmp_path)
    Path("a.slang").write_text("""RWStructuredBuffer<uint> y;
        RWTexture2D<float4> image;
        [numthreads(4, 1, 1)] void paint(uint3 id: SV_DispatchThreadID, uniform float* far) {
            y[0] = id.x;  // check: allow race
            image[id.xy] = far[id.x];
            y[1] = id.x;
        }""")
    assert main(["new", "a", "--from", "a.slang"]) == 0
    kernels = []
    runpy.run_path("bench_a.py")["test_a"](kernels.append, n=4)
    assert "shaderStorageImageReadWithoutFormat" not in Program(kernels[0]).job.features
    with pytest.raises(Exception, match=r"a\.slang:6: race"):
        uvkbench.evaluate(driver("emulator:32"), kernels[0])


def test_errors_are_slangs_own(slangpy, tmp_path):
    (shader := tmp_path / "a.slang").write_text("[numthreads(1, 1, 1)] void main() { missing(); }")
    with pytest.raises(ShaderError, match=r"(?s)a\.slang: Slang failed.*\{ missing\(\); \}\n.* \^+"):
        Program(Kernel(Dispatch(shader)))


def test_without_slang_both_ways_to_get_it_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "slangpy", None)
    (shader := tmp_path / "a.slang").touch()
    with pytest.raises(ShaderError, match=r"slangc on the PATH.*uvkbench\[slang\]"):
        Program(Kernel(Dispatch(shader)))
