"""`:lax` computes with the least that Vulkan allows, and changes nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from emulation import evaluate
from rows import run_rows

import uvkbench
from uvkbench import Dispatch, Kernel, Output
from uvkbench.device.selection import select
from uvkbench.emulator.journal import Journal
from uvkbench.engine.evaluation import open_emulator
from uvkbench.model.faults import Kind

# ONE keeps the compiler from working out the result.
DECLARED = "#define ONE float(x[0])\n#define BITS(value) PUT(floatBitsToUint(value))"
INF, NAN = np.inf, np.nan
# An expression, what it usually gives, and what it may give.
FORMULAS = {
    "tanh(100 * ONE)": (1, NAN),
    "sinh(1e-9 * ONE)": (1e-9, 0),
    "cosh(89 * ONE)": (np.cosh(89.0), INF),
    "asinh(-1e5 * ONE)": (np.arcsinh(-1e5), -INF),
    "acosh(1e20 * ONE)": (np.arccosh(1e20), INF),
    "atanh(1e-9 * ONE)": (1e-9, 0),
    "mod(1e9 * ONE, 7)": (6, 64),
    "fma(4097 * ONE, 4097, -16785408)": (1, 0),
    "round(2.5 * ONE)": (2, 3),
    "roundEven(2.5 * ONE)": (2, 2),
    "float(tanh(float16_t(12 * ONE)))": (1, NAN),
    "tanh(vec2(1, 100) * ONE).x": (np.tanh(1), np.tanh(1)),
    "tan(ONE) + asin(ONE) + acos(-ONE)": (np.tan(1) + 1.5 * np.pi,) * 2,
    "pow(ONE - 1, 2) + pow(3 * ONE, 2) + sqrt(ONE - 1) + sqrt(49 * ONE)": (16, 16),
    "normalize(vec2(3, 4) * ONE).x + normalize(-2 * ONE)": (-0.4, -0.4),
}
MEDIUM = {
    "mediump float a = 2049 * ONE; BITS(a);": (2049, 2048),
    "mediump vec2 a = vec2(300 * ONE); BITS(dot(a, a));": (180_000, INF),
    "mediump float a[2]; a[id & 1] = 2049 * ONE; BITS(a[id & 1]);": (2049, 2048),
    "struct S { mediump float a; }; @ S s = S(2049 * ONE); BITS(s.a);": (2049, 2048),
    "float same(mediump float a) { return a; } @ BITS(same(2049 * ONE));": (2049, 2048),
    "mediump float a = 300 * ONE; highp float b = a; BITS(b * b);": (90_000, 90_000),
    "mediump float a = 1.5 * ONE; highp uint b = floatBitsToUint(a); PUT(b);": (1.5, 1.5),
    "mediump int a = 200 * int(x[0]); highp int b = a * a; BITS(float(b));": (40_000, 40_000 - 65_536),
    "mediump int a = -32768 * int(x[0]); highp int b = a; BITS(float(b));": (-32_768, -32_768),
    "mediump uint a = 65535 * x[0]; highp uint b = a + 2; BITS(float(b));": (65_537, 1),
}


@pytest.mark.parametrize("lax", [False, True])
def test_formulas_and_mediump(tmp_path, lax):
    rows = {f"BITS({text});": results for text, results in FORMULAS.items()} | MEDIUM
    output, faults = run_rows(tmp_path, rows, "emulator:8" + ":lax" * lax, DECLARED)
    assert not faults
    for (row, results), found in zip(rows.items(), output.view(np.float32), strict=True):
        np.testing.assert_allclose(found, results[lax], rtol=1e-6, err_msg=row)


def test_an_undefined_value_stays_so(tmp_path):
    row = "mediump float a = ROOT; BITS(tanh(a));"
    assert run_rows(tmp_path, [row], "emulator:8:lax", DECLARED)[1][row].kind == "undefined"


@pytest.mark.parametrize(("value", "differs"), [(2048, False), (2049, True)])
def test_an_exact_run_asks_for_a_lax_one_only_if_that_would_differ(tmp_path, value, differs):
    (path := tmp_path / "s.comp").write_text(
        "#version 450\nlayout(binding = 0) buffer Y { float y; };\nvoid main() { mediump float a = y; y = a; }"
    )
    [target], journal = select(["emulator:8"]), Journal()
    with open_emulator(target, replace(target.host.settings, journal=journal)) as device:
        result = uvkbench.evaluate(device, Kernel(Dispatch(path, [Output(1, initial=np.float32([value]))], groups=1)))
    assert (result[0], bool(journal.suspects[Kind.PRECISION])) == (value, differs)


def test_mediump_adds_nothing_to_the_work_that_decides_how_many_schedules_are_tried(tmp_path):
    def work(precision):
        (path := tmp_path / f"{precision}.comp").write_text(
            "#version 450\nlayout(binding = 0) buffer Y { float y; };\n"
            f"void main() {{ {precision} float a = y; y = a; }}"
        )
        [target], journal = select(["emulator:8"]), Journal()
        with open_emulator(target, replace(target.host.settings, journal=journal)) as device:
            uvkbench.evaluate(device, Kernel(Dispatch(path, [Output(1, initial=np.float32([1]))], groups=1)))
        return journal.work

    assert work("mediump") == work("highp") > 0


def test_min16float(tmp_path):
    (path := tmp_path / "s.hlsl").write_text(
        "RWStructuredBuffer<float> y;\n[numthreads(1, 1, 1)] void main() { min16float a = y[0]; y[0] = a * a; }"
    )
    dispatch = Dispatch(path, [Output(1, initial=np.float32([300]))], groups=1)
    assert [evaluate(device, dispatch)[0] for device in ("emulator:8", "emulator:8:lax")] == [90_000, INF]
