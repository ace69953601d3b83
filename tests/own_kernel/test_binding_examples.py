"""The example for each kind of binding, and the one for ggml."""

import shutil
from dataclasses import replace
from pathlib import Path

import harness
import numpy as np
import pytest
from harness import check
from own_shaders import write_shader

from uvkbench import Dispatch, Kernel, Output, Unsupported, WrongResult

EXAMPLES = Path(__file__).parents[2] / "examples"
# For each benchmark, an edit that its check must notice.
FAULTS = {
    "uniform_block": ("transform.comp", "camera.view * points[i]", "points[i] * camera.view"),
    "storage_image": ("halve.comp", "corner >> 1", "corner & 1"),
    "sampled_image": ("shrink.comp", "+ 0.5", "+ 0.25"),
    "texel_buffer": ("luminance.comp", ".rgb", ".bgr"),
    "descriptor_array": ("add_three.comp", "terms[2]", "terms[1]"),
    "buffer_address": ("reverse.comp", "target.at[i]", "target.at[i + 1u]"),
    "indirect_dispatch": ("positives.comp", "== 0u) atomicAdd", "== 63u) atomicAdd"),
    "hlsl_structures": ("fall.hlsl", "+= 1", "+= 2"),
}


def kernels(folder=EXAMPLES / "bindings"):
    return {
        one.name: harness.kernel_of(one, {"n": 1001}) for one in harness.benchmarks_in(folder / "bench_bindings.py")
    }


@pytest.mark.parametrize("name", ["lavapipe8", "swiftshader"])
def test_every_kind_is_right_and_the_validation_layer_is_silent(driver, name):
    found = kernels()
    assert found.keys() == FAULTS.keys()
    for kernel in found.values():
        assert "unverified" not in check(driver(name), kernel).flags


@pytest.mark.parametrize("name", FAULTS)
def test_each_notices_a_broken_shader(tmp_path, lavapipe, name):
    file, old, new = FAULTS[name]
    shader = shutil.copytree(EXAMPLES / "bindings", tmp_path / "copy") / file
    shader.write_text(shader.read_text().replace(old, new))
    with pytest.raises(WrongResult):
        check(lavapipe, kernels(shader.parent)[name])


def test_records_are_judged_by_member_and_their_padding_is_not(tmp_path, lavapipe):
    source = """struct S { vec2 at; uint tag; }; layout(binding = 0) buffer Y { S y[]; };
    void main() { for (uint i = 0u; i < 3u; ++i) y[i] = S(vec2(i, 0.5), i); }"""
    record = np.dtype({"names": ["at", "tag"], "formats": ["2f4", "u4"], "itemsize": 16})
    shader, y = write_shader(tmp_path, source), Output(3, record, atol=1)

    def judge(reference):
        check(lavapipe, Kernel(Dispatch(shader, [replace(y, reference=lambda: reference)])))

    judge(np.array([((i, 1.25), i) for i in range(3)], record))
    with pytest.raises(WrongResult, match=r"member at: 3 of 6 elements differ: \[0, 1\] is 0.5, expected 2"):
        judge(np.array([((i, 2), i) for i in range(3)], record))
    with pytest.raises(WrongResult, match=r"member tag: 1 of 3 elements differ: \[2\] is 2, expected 1"):
        judge(np.array([((i, 0.5), min(i, 1)) for i in range(3)], record))
    with pytest.raises(ValueError, match=r"holds records .* its reference float64"):
        judge(np.zeros(3))


def test_the_ggml_example_says_where_it_sought_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GGML_DIR", str(tmp_path))
    benchmarks = harness.benchmarks_in(EXAMPLES / "ggml/bench_ggml.py")
    assert len(benchmarks) == 3
    for benchmark in benchmarks:
        with pytest.raises(Unsupported, match=rf"there is no {tmp_path}/src/.*set GGML_DIR"):
            harness.kernel_of(benchmark, {"rows": 2, "n": 64, "local_size": 32, "variant": "shared"})
