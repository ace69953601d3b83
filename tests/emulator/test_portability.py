"""`uvkbench check` finds, with no option, what only another GPU would get wrong, and says where."""

import csv
import io
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from emulation import evaluate
from harness import cli

from uvkbench import Dispatch, Fault, Output, WrongResult
from uvkbench.shader.binary import Binary, Op, text_words
from uvkbench.shader.tools import compiler

HERE = Path(__file__).parent
# By the number of the fault: its kind, and a part of each line that is to blame.
EXPECTED = {
    1: ("undefined", "% 5"),
    2: ("undefined", "pow(float"),
    3: ("undefined", "1u << bits"),
    4: ("uninitialised", "min(least"),
    5: ("not-visible", "parts[0] + parts[1]"),
    6: ("non-uniform", "tables[v & 1]"),
    7: ("precision", "= tanh("),
    8: ("precision", "square *= square"),
    9: ("fewer-lanes", "/ gl_SubgroupSize"),
}


def checked(*arguments, cwd=None):
    done = cli("check", *arguments, "--csv", "-", cwd=cwd)
    assert "Traceback" not in done.stderr
    return done, list(csv.DictReader(io.StringIO(done.stdout)))


def lines_with(text, part):
    return [number for number, line in enumerate(text.splitlines(), 1) if part in line]


def test_all_nine_faults_are_found_and_their_twins_pass():
    done, rows = checked(HERE / "portability.py")
    source = (HERE / "portability.comp").read_text()
    assert done.returncode == 1
    assert [(row["axis_fault"], row["fixed"], row["fault"], row["file"], row["line"]) for row in rows] == [
        (str(number), "0", kind, "portability.comp", str(line))
        for number, (kind, part) in EXPECTED.items()
        for line in lines_with(source, part)
    ]
    assert len(re.findall(r"fixed=1( +ok){7}$", done.stderr, re.MULTILINE)) == 9


HEAD = """#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { int x[]; };
layout(binding = 1) coherent buffer Y { int y[]; };
#define i gl_GlobalInvocationID.x
"""
BENCHMARK = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, Scratch, sweep

X = np.arange(-64, 64, dtype="i4")

@sweep({sweep})
def test_mine(gpu_benchmark, mode):
    y, between = Output(128, "i32", reference=lambda: {reference}), Scratch(128, "i32")
    gpu_benchmark(Kernel({steps}))
"""


def project(folder, steps, reference="X", sweep="mode=[0]", **shaders):
    for name, text in shaders.items():
        (folder / f"{name}.comp").write_text(HEAD + text)
    (folder / "bench_mine.py").write_text(BENCHMARK.format(steps=steps, reference=reference, sweep=sweep))
    return folder / "bench_mine.py"


def test_every_fault_is_reported_once_with_its_pass_and_shader(tmp_path):
    (tmp_path / "help.glsl").write_text("int wrapped(int v) {\n    return v % 5;\n}\n")
    first = '#include "help.glsl"\nvoid main() {\nint a = wrapped(x[i]);\nint b = 7 / x[i];\ny[i] = a + b;\n}'
    second = "void main() {\nint own[2] = int[](1, 2);\ny[i] = x[i] + own[i % 3u];\ny[i] += x[i + 1u];\n}"
    steps = """Dispatch("first.comp", [X, between], groups=2, name="=prepare"),
        *(Dispatch("second.comp", [between, y], groups=2) for _ in range(2))"""
    done, rows = checked(project(tmp_path, steps, sweep="mode=[0, 1]", first=first, second=second))
    found = [(row["fault"], row["pass"], row["shader"], row["file"], int(row["line"])) for row in rows]
    expected = [
        ("undefined", "'=prepare", "first.comp", "help.glsl", 2),
        ("undefined", "'=prepare", "first.comp", "first.comp", 10),
        *(("out-of-range", f"second {n}", "second.comp", "second.comp", line) for n in (1, 2) for line in (9, 10)),
    ]
    assert sorted(found) == sorted(2 * expected) and {row["mode"] for row in rows} == {"0", "1"}
    notes = re.findall(r"^  \[\d\] .*", done.stderr, re.MULTILINE)
    assert len(notes) == 4 and all("128, 32/8 lanes; in 1 more case" in note for note in notes)
    assert sum(note.endswith("in pass second 2") for note in notes) == 2


def test_the_printed_device_repeats_a_fault_of_another_schedule(tmp_path):
    # Right in lock step and in reverse, where tickets go to neighbours.
    body = """shared int count;
    void main() {
        if (gl_LocalInvocationIndex == 0u) count = 0;
        barrier();
        int ticket = atomicAdd(count, 1), own = int(gl_LocalInvocationIndex);
        y[i] = ticket == own || ticket == 63 - own ? x[i] : 0;
    }"""
    path = project(tmp_path, 'Dispatch("s.comp", [X, y], groups=2)', s=body)
    _, [row] = checked(path)
    assert (row["fault"], [int(row["line"])]) == ("schedule", lines_with(HEAD + body, "atomicAdd"))
    device = re.search(r"--device (emulator:\S+:seed=\d+)", row["message"])[1]
    _, [again] = checked(path, "--device", device)
    assert (again["fault"], again["message"]) == (
        "schedule",
        row["message"].replace(f". You can repeat it with --device {device}", ""),
    )


def test_a_race_is_one_fault_whichever_access_comes_first(tmp_path):
    body = """shared int first, count;
    void main() {
        if (i == 0u) first = atomicExchange(count, 1) * 0;
        y[i] = x[i] + first * 0;
    }"""
    _, rows = checked(project(tmp_path, 'Dispatch("s.comp", [X, y], groups=2)', s=body), "--device", "emulator:8")
    assert [(row["fault"], row["line"]) for row in rows] == [("race", "10")]


def test_an_inlined_statement_keeps_its_line(tmp_path):
    body = (
        "int wrapped(int v) {\n    const int rest = v % 5;\n    return rest;\n}\nvoid main() { y[i] = wrapped(x[i]); }"
    )
    _, [row] = checked(project(tmp_path, 'Dispatch("s.comp", [X, y], groups=2, compiler_flags=["-O"])', s=body))
    assert (row["fault"], row["line"]) == ("undefined", "8")


def test_comments_allow_what_only_check_finds(tmp_path):
    body = """void main() {
        mediump int small = x[i]; // check: allow precision
        small *= 1000; /* check: allow undefined, precision */
        y[i] = small + x[i + 128u]; // check: allow out-of-range
    }"""
    steps = 'Dispatch("s.comp", [X, y], groups=2)'
    done, rows = checked(project(tmp_path, steps, "1000 * X", s=body.replace("range", "range, precision")))
    assert (done.returncode, rows) == (0, [])
    _, rows = checked(project(tmp_path, steps, "1000 * X", s=body.replace("undefined, precision", "race")))
    assert {row["fault"] for row in rows} == {"precision"}


def test_the_csv_file_replaces_only_its_like(tmp_path):
    path = project(tmp_path, 'Dispatch("s.comp", [X, y], groups=2)', s="void main() { y[i] = 1; }")
    for _ in range(2):
        assert cli("check", path, "--csv", tmp_path / "faults.csv").returncode == 1
    [row] = csv.DictReader((tmp_path / "faults.csv").read_text().splitlines())
    assert (row["fault"], row["line"]) == ("wrong", "") and "differ" in row["message"]
    done = cli("check", path, "--csv", tmp_path / "s.comp")
    assert done.returncode == 2 and "left alone" in done.stderr


@pytest.mark.parametrize("flag", ["-g", "-gV", "-gVS", "-g0"])
def test_a_compiled_shader_has_its_lines_and_comments(tmp_path, new_glslang, flag):
    """-gV writes the debug information that Slang does, and leaves the text in its file."""
    (tmp_path / "source").mkdir()
    body = "void main() {\nint v = x[i + 1u]; // check: allow out-of-range\ny[i] = v % 5;\n}"
    (tmp_path / "source" / "s.comp").write_text(HEAD + body)
    subprocess.run([compiler(), "-V", flag, "source/s.comp", "-o", "s.spv"], cwd=tmp_path, check=True)
    # Slang also gives names to its debug instructions.
    binary = Binary((tmp_path / "s.spv").read_bytes())
    for found in binary.find(Op.EXT_INST):
        binary.insert_before((Op.NAME,), Op.NAME, found[2], *text_words("v"))
    (tmp_path / "s.spv").write_bytes(binary.to_bytes())
    with pytest.raises(WrongResult) as caught:
        evaluate("emulator:8", Dispatch(tmp_path / "s.spv", [np.arange(-32, 32, dtype="i4"), Output(64, "i32")]))
    fault = caught.value
    assert isinstance(fault, Fault) and (fault.pass_name, fault.shader) == ("s", "s.spv")
    expected = ("out-of-range", "s.spv", None) if flag == "-g0" else ("undefined", "s.comp", 9)
    assert (fault.kind, fault.file, fault.line) == expected
