"""debugPrintfEXT: its formats, what `evaluate` and `check` show of it, and the flag of a timed run."""

import csv
import io
import re

import numpy as np
import pytest
from emulation import FRAME, evaluate, gathered
from harness import cli
from own_shaders import ADD, adding, write_shader

from uvkbench import Dispatch, Fault, Kernel, Output, Scratch, measure, random_array
from uvkbench.emulator.printout import MOST_LINES

EXTENSION = "#extension GL_EXT_debug_printf : require\n"
FORMATS = {
    '"%d %i %u %x %X %o", -v, -1, -1, 255, 255, 8': "-1 -1 4294967295 ff FF 10",
    '"[%5d|%-5d|%05d|%+d|%.3d|%#x|%#o]", 42, 42, -42, 42, 42, 42, 42': "[   42|42   |-0042|+42|042|0x2a|052]",
    '"%f %.2F %e %E %g %G", 1.5, 1.5, 1.5, 1.5, 1e-5, 1e-5': "1.500000 1.50 1.500000e+00 1.500000E+00 1e-05 1E-05",
    '"%a %A %.1a %a", 1.5, -0.75, 1.3, 0.0': "0x1.8p+0 -0X1.8P-1 0x1.5p+0 0x0p+0",
    '"%05f %F", uintBitsToFloat(0x7f800000u), uintBitsToFloat(0x7fc00000u)': "  inf NAN",
    '"%lu %lx %ld %ul %ulanes", 1ul << 40, 1ul << 40, -5l, 255ul, 8': "1099511627776 10000000000 -5 ff 8lanes",
    '"%1.2v3f; %v2u; %v2lu", vec3(1, 2, 3), uvec2(v, 7), u64vec2(1, 2)': "1.00, 2.00, 3.00; 1, 7; 1, 2",
    '"%d %v2u", v == 1u, bvec2(false, true)': "1 0, 1",
    '"%d %u %x", int8_t(-3), uint8_t(200), int16_t(-1)': "-3 200 ffffffff",
    '"%f %.12f", 0.5hf, 0.1lf': "0.500000 0.100000000000",
    r'"100%% of 5%\n"': "100% of 5%",
    '"%08x", 1.0': "3f800000",
    '"%d %f", 1.5, -2': "1.5 -2 [%d is given a float; %f is given an integer]",
    '"%v3u and %u", uvec2(1, 2)': "1, 2 and %u [%v3u is given 2 components; %u has no argument]",
    '"%s", 1, 2': "1 [%s is given an integer; the format has no place for 1 of the arguments]",
    '"%999999999999d", 1': " " * 99 + "1",
    r'"\x1b[2J\b"': r"\x1b[2J\x08",
}


def dispatch(folder, body, groups=1, local_size=1, **more):
    path, count = folder / "s.comp", groups * local_size
    path.write_text(FRAME.replace("450\n", f"450\n{EXTENSION}", 1) + f"{body}\n}}\n")
    buffers = [np.arange(1, count + 1, dtype=np.uint32), Output(count, "u32"), Scratch(count)]
    return Dispatch(path, buffers, groups=groups, local_size=local_size, **more)


@pytest.fixture
def printed(tmp_path, capsys):
    def lines(body, device="emulator:32", **launch):
        evaluate(device, dispatch(tmp_path, body, **launch))
        return capsys.readouterr().err.splitlines()

    return lines


def texts(lines):
    return [line.split(": ", 1)[-1] for line in lines]


def test_every_format(printed):
    assert texts(printed("\n".join(f"debugPrintfEXT({call});" for call in FORMATS))) == list(FORMATS.values())


@pytest.mark.parametrize("device", ["emulator:4", "emulator:32/8:seed=3", "emulator:128:reverse"])
def test_active_lanes_print_in_one_order_under_any_schedule(printed, device):
    body = r'if (me == 5u) for (uint i = 0u; i < 2u; ++i) debugPrintfEXT("trip %u\nof %u\n", i, id);'
    lines = printed(body, device, groups=2, local_size=40, name="first")
    assert texts(lines) == [text for id_ in (5, 45) for trip in (0, 1) for text in (f"trip {trip}", f"of {id_}")]
    line = FRAME.count("\n") + 2
    assert lines[-1] == f"s.comp:{line}, pass first, global id 45 (invocation 5 of workgroup 1): of 45"


def test_an_undefined_value_is_shown_and_is_no_fault(printed):
    body = """uvec2 pair; pair.x = 3u;
    debugPrintfEXT("%v2u %u", pair, total);
    if (pair.y > 7u) debugPrintfEXT("taken"); else debugPrintfEXT("taken");
    y[id] = 1u;"""
    lines = printed(body)
    assert texts(lines) == ["3, undefined undefined", "taken"]
    assert "after a branch on an undefined value" in lines[1]


def test_printing_what_an_atomic_found_orders_nothing(tmp_path):
    body = """if (id == 0u) { work[1] = 7u; memoryBarrierBuffer(); atomicExchange(work[0], 1u); }
    if (id == 2u) { debugPrintfEXT("%u", atomicAdd(work[0], 0u)); memoryBarrierBuffer(); y[0] = work[1]; }"""
    _, faults = gathered("emulator:32", Kernel(dispatch(tmp_path, body, groups=2, local_size=2)))
    assert [fault.kind for fault in faults] == ["race"]


def test_a_pass_that_is_started_again_prints_once(printed):
    body = """debugPrintfEXT("before");
    if (id == 0u) atomicExchange(work[1], 0u); else while (atomicAdd(work[0], 0u) == 0u) {}
    if (id == 0u) atomicExchange(work[0], 1u);"""
    assert texts(printed(body, groups=2)) == ["before"] * 2


def test_a_million_lines_are_cut_to_the_limit_and_hide_no_other_call(printed):
    body = 'debugPrintfEXT("%u", id);\nif (id == 999999u) debugPrintfEXT("rare");'
    *lines, last = printed(body, groups=4096, local_size=256)
    assert texts(lines) == [*map(str, range(MOST_LINES - 1)), "rare"]
    assert f"and {2**20 + 1 - MOST_LINES:,} more" in last


def test_an_endless_loop_shows_its_first_trips(tmp_path, capsys):
    with pytest.raises(Fault, match="step-limit"):
        evaluate(
            "emulator:4:steps=9000", dispatch(tmp_path, 'for (uint i = 0u; i != v; i += 2u) debugPrintfEXT("%u", i);')
        )
    assert texts(capsys.readouterr().err.splitlines())[:3] == ["0", "2", "4"]


def test_hlsl_prints_too(tmp_path, capsys):
    (tmp_path / "s.hlsl").write_text("""RWStructuredBuffer<uint> y;
    [numthreads(1, 2, 1)] void main(uint3 id : SV_DispatchThreadID) { printf("row %u", id.y); y[id.y] = 1; }""")
    evaluate("emulator:8", Dispatch(tmp_path / "s.hlsl", [Output(2, "u32")]))
    assert capsys.readouterr().err.endswith("global id (0, 1, 0) (invocation (0, 1, 0) of workgroup 0): row 1\n")


SHADER = f"""{EXTENSION}#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Y {{ uint y[]; }};
layout(binding = 1) buffer Tickets {{ uint tickets; }};
layout(push_constant) uniform Tag {{ uint tag; }};
void main() {{
    uint i = gl_LocalInvocationIndex, ticket = atomicAdd(tickets, 1u);
    if (i == 0u) debugPrintfEXT("tag %u, ticket %u, root %g", tag, ticket, sqrt(float(tag)));
    if (i == 1u) debugPrintfEXT("wide %d", gl_SubgroupSize > 64u);
    y[i] = tag == 4u && gl_SubgroupSize > 64u || tag == 25u ? 0u : 1u;
}}
"""
BENCHMARK = """
from uvkbench import Dispatch, Kernel, Output, Scratch

def kernel(tag, reference=[1] * 8, **more):
    return Kernel(Dispatch("mine.comp", [Output(8, "u32", reference=reference), Scratch(1)], push=[tag]), **more)

def test_wide(gpu_benchmark):
    gpu_benchmark(kernel(4, reference=kernel(9), edge_cases=lambda: [kernel(16)]))

def test_edge(gpu_benchmark):
    gpu_benchmark(kernel(1, edge_cases=lambda: [kernel(25)]))
"""


def test_check_shows_each_line_once_and_a_failing_run_first(tmp_path):
    write_shader(tmp_path, SHADER)
    (tmp_path / "bench_mine.py").write_text(BENCHMARK)
    done = cli("check", "bench_mine.py", "--csv", "-", cwd=tmp_path)
    assert [row["fault"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["wrong"] * 2
    assert [line.split("): ")[-1].strip() for line in done.stderr.splitlines() if re.search("Printf|global", line)] == [
        "debugPrintfEXT printed 2 lines at 128 lanes (wrong):",
        "tag 4, ticket 0, root 2",
        "wide 1",
        "debugPrintfEXT printed 2 lines at 4, 8, 16, 32, 64, 32/8 lanes, of which 1 is as above:",
        "wide 0",
        "debugPrintfEXT printed 2 lines on an edge case, at 4, 8, 16, 32, 64, 32/8 lanes (wrong):",
        "tag 25, ticket 0, root 5",
        "wide 0",
        "debugPrintfEXT printed 2 lines on an edge case, at 128 lanes (wrong), of which 1 is as above:",
        "wide 1",
        "debugPrintfEXT printed 2 lines at 4, 8, 16, 32, 64, 32/8 lanes, of which 1 is as above:",
        "tag 1, ticket 0, root 1",
        "debugPrintfEXT printed 2 lines at 128 lanes, of which 2 are as above.",
    ]


def printing_add(folder, before="", inside=""):
    source = EXTENSION + ADD.replace("void main() {", f"{before}\nvoid main() {{\n{inside}")
    return adding(write_shader(folder, source), random_array(100))


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
@pytest.mark.parametrize("flags", [[], ["-O"]])
def test_a_timed_run_is_flagged(device, tmp_path, flags, backend):
    kernel = printing_add(tmp_path, inside='debugPrintfEXT("%f", x[0]);')
    kernel.dispatches[0].compiler_flags = flags
    result = measure(device, kernel, backend=backend, budget=0.001)
    assert result.status == "ok" and "debug-printf" in result.flags


def test_a_call_that_cannot_be_reached_is_not_flagged(lavapipe, tmp_path):
    kernel = printing_add(tmp_path, 'void unused() { debugPrintfEXT("a"); }', '#if 0\ndebugPrintfEXT("b");\n#endif\n')
    result = measure(lavapipe, kernel, budget=0.001)
    assert result.status == "ok" and "debug-printf" not in result.flags
