"""Each feature of the public API, on real drivers."""

import itertools
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from harness import check
from own_shaders import ADD, write_shader

from uvkbench import Device, Dispatch, Expected, Kernel, Output, Scratch, evaluate, random_floats
from uvkbench.model.errors import WrongResult
from uvkbench.shader import glsl

X = random_floats(100)
BACKENDS = ["auto", "vulkan"]
IN_PLACE = ADD.replace("writeonly ", "").replace("x[i] + OFFSET", "y[i] + OFFSET")
CONSTANTS = """
layout(constant_id = 3) const int SIGNED = -5;
layout(constant_id = 4) const bool FLAG = true;
layout(constant_id = 6) const float SCALE = 0.1;
layout(constant_id = 7) const float LOWEST = -1.0 / 0.0;
layout(binding = 0) writeonly buffer Out { float y[]; };
layout(push_constant) uniform Push { int a; vec2 b; float c[2]; };
void main() {
    y[0] = SIGNED; y[1] = FLAG ? 1.0 : 0.0; y[2] = SCALE; y[3] = LOWEST;
    y[4] = a; y[5] = b.y; y[6] = c[1]; y[7] = DEFINED;
}
"""


def add(shader, x, y, **settings):
    return Dispatch(shader, [x, y], groups=4, local_size=32, push=[100], **settings)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("constants", "expected"),
    [
        ({}, [-5, 1, 0.1]),
        ({"SIGNED": np.int64(-9), "FLAG": np.False_, "SCALE": 3}, [-9, 0, 3]),
        ({6: 2.5}, [-5, 1, 2.5]),
    ],
)
def test_constants_arrive_in_their_declared_types(tmp_path, lavapipe, backend, constants, expected):
    padding = 0
    push = [-2, padding, 0, 7, 0, 9]
    shader = write_shader(tmp_path, CONSTANTS)
    dispatch = Dispatch(shader, [Output(8)], constants=constants, push=push, defines={"DEFINED": 11})
    found = evaluate(lavapipe, Kernel(dispatch), backend=backend)
    np.testing.assert_array_equal(found, np.float32([*expected, -np.inf, -2, 7, 9, 11]))


def test_a_wide_constant_keeps_its_default(tmp_path, lavapipe):
    source = ADD.replace("const float", "const double").replace("+ OFFSET", "+ float(OFFSET)")
    found = evaluate(lavapipe, Kernel(add(write_shader(tmp_path, source), X, Output(100))))
    np.testing.assert_array_equal(found, X + 1)


@pytest.mark.parametrize("options", [["-V"], ["-V", "-g"], ["-V", "-g0"], ["--target-env", "vulkan1.2"]], ids=" ".join)
def test_a_ready_spv_file(tmp_path, lavapipe, options):
    spv = tmp_path / "mine.spv"
    subprocess.run([glsl.compiler(), *options, "-o", spv, write_shader(tmp_path)], check=True, capture_output=True)
    found = check(lavapipe, Kernel(add(spv, X, Output(100, reference=lambda: X + 3), constants={1: 3})))
    assert found.durations and "unverified" not in found.flags


def test_includes_are_found_beside_the_shader_and_in_the_package(tmp_path, lavapipe):
    (tmp_path / "near.glsl").write_text("const float NEAR = 2.0;\n")
    includes = '#extension GL_GOOGLE_include_directive : require\n#include "near.glsl"\n#include "argmax_key.glsl"\n'
    shader = write_shader(tmp_path, includes + ADD.replace("+ OFFSET", "+ (NEAR + float(argmax_key(3u)))"))
    np.testing.assert_array_equal(evaluate(lavapipe, Kernel(add(shader, X, Output(100)))), X + 5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_passes_see_what_the_last_one_wrote(tmp_path, device, backend):
    shader, between = write_shader(tmp_path), Scratch(100, "f32")
    kernel = Kernel(add(shader, X, between), add(shader, between, Output(100), constants={"OFFSET": 10}))
    np.testing.assert_array_equal(evaluate(device, kernel, backend=backend), X + 1 + 10)


def test_an_in_place_kernel_starts_every_run_from_its_input(tmp_path, lavapipe):
    y = Output(100, initial=X, reference=lambda: X + 1)
    kernel = Kernel(add(write_shader(tmp_path, IN_PLACE), X, y))
    # A cold run first reads a buffer that is as large as the device allows, up to 64 MiB.
    small = replace(lavapipe.capabilities, max_buffer_bytes=1 << 20)
    with Device(replace(lavapipe.target, capabilities=small)) as device:
        for timer, cache in itertools.product(["timestamp", "submit"], ["hot", "cold"]):
            assert len(check(device, kernel, timer=timer, cache=cache).durations) >= 3, (timer, cache)


def test_state_that_is_not_restored_is_caught(tmp_path, lavapipe):
    counter = Scratch(100, "f32")
    y = Output(100, reference=lambda: np.full(100, 2))
    counting = add(write_shader(tmp_path, IN_PLACE, "count.comp"), X, counter)
    with pytest.raises(WrongResult, match="in run 2"):
        check(lavapipe, Kernel(counting, add(write_shader(tmp_path), counter, y)))


@pytest.mark.parametrize(
    ("judge", "verdict"),
    [
        ({"reference": lambda: X + 1.001}, "wrong"),
        ({"reference": lambda: X + 1.001, "atol": 0.002}, "ok"),
        ({"reference": lambda: (X + 1) * 1.001, "rtol": 0.002}, "ok"),
        ({"reference": lambda: (X + 1) * 1.001, "rtol": 0.0005}, "wrong"),
        ({"reference": lambda: Expected((X + 1)[:10] + 0.5, error=0.6, prefix=True)}, "ok"),
        ({"check": lambda y: None if y.min() >= 0 else "negative"}, "ok"),
        ({"check": lambda y: None if y.max() < 1 else "too large"}, "wrong"),
        ({}, "unverified"),
    ],
)
def test_how_an_output_is_judged(tmp_path, lavapipe, judge, verdict):
    kernel = Kernel(add(write_shader(tmp_path), X, Output(100, **judge)))
    if verdict == "wrong":
        with pytest.raises(WrongResult):
            check(lavapipe, kernel)
    else:
        assert ("unverified" in check(lavapipe, kernel).flags) == (verdict == "unverified")
