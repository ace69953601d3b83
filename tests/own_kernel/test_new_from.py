"""`uvkbench new --from` writes a benchmark that runs as it is, whatever the shader declares."""

import random
import re
import runpy
from pathlib import Path

import harness
import numpy as np
import pytest
from harness import check, cli
from own_shaders import ADD, read_rows, write_shader

from uvkbench import Kernel, Output, WrongResult, evaluate
from uvkbench.cli import main
from uvkbench.engine.binding.program import Program
from uvkbench.shader.binary import Binary, Op, text_words
from uvkbench.shader.glsl import compile_glsl
from uvkbench.shader.tools import run_tool

EXAMPLES = Path(__file__).parents[2] / "examples/bindings"
AWKWARD = """
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#include "far.h"
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const float LOWEST = -3.4028234e38;
layout(constant_id = 2) const int64_t WIDE = -5000000000l;
layout(constant_id = 3) const bool ON = true;
struct Light { vec3 colour; mat2x3 turn; int16_t tags[3]; };
layout(buffer_reference) buffer Word { uint word; };
layout(binding = 0) readonly buffer Lights { Light lambda[]; };
layout(binding = 0) readonly buffer Raw { uint raw[]; };
layout(binding = 2) buffer List { uint count; vec3 items[]; } np;
layout(binding = 3) buffer Idle { float idle; };
layout(binding = 4, std140) readonly buffer Spread { float spread[]; };
layout(binding = 5) readonly buffer Table { Word words[2]; };
layout(set = 2, binding = 0) uniform Scene { Light lights[2]; } n;
layout(set = 2, binding = 1) uniform utexture3D volume;
layout(set = 2, binding = 2) uniform sampler near;
layout(push_constant) uniform P { uint64_t address; uint64_t offset; uint stride; };
shared float tile[gl_WorkGroupSize.x / 32u];
void main() {
    tile[0] = LOWEST + float(WIDE) + GAIN + spread[stride] + float(raw[0] + words[1].word);
    if (ON) np.items[np.count] = lambda[1].colour + n.lights[1].turn[1] + tile[0];
    Word(address + 16ul * offset).word = texelFetch(usampler3D(volume, near), ivec3(0), 0).x + FAR;
}
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(*arguments, local_size=32):
    assert main(["new", "mine", "--from", *map(str, arguments)]) == 0
    return kernel_in_file(local_size)


def kernel_in_file(local_size=32):
    [benchmark] = harness.benchmarks_in(Path("bench_mine.py").absolute())
    return harness.kernel_of(benchmark, {"n": 256, "local_size": local_size})


def test_it_runs_unverified_until_a_reference_is_filled_in(tmp_path, lavapipe):
    write_shader(tmp_path, name='a "b".comp')
    assert main(["new", "my-add", "--from", 'a "b".comp']) == 0
    done = cli("run", tmp_path / "bench_my-add.py", "--max-time", "0.001", "--out", tmp_path / "out", cwd="/")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [(row["local_size"], row["status"], "unverified" in row["flags"]) for row in read_rows(tmp_path / "out")]
    assert rows == [(size, "ok", True) for size in ("32", "64", "128")]
    text = Path("bench_my-add.py").read_text().replace('"n": 1,', '"n": n,').replace("groups=1", "groups=n // 32")
    Path("bench_mine.py").write_text(text.replace("reference=None", "reference=lambda: in_ + 1"))
    assert "unverified" not in check(lavapipe, kernel_in_file()).flags
    Path("bench_mine.py").write_text(text.replace("reference=None", "reference=lambda: in_ + 2"))
    with pytest.raises(WrongResult):
        check(lavapipe, kernel_in_file())


@pytest.mark.parametrize(
    "shader", sorted(path.name for path in EXAMPLES.iterdir() if path.suffix in (".comp", ".hlsl"))
)
def test_each_kind_of_binding(lavapipe, shader):
    kernel = written(EXAMPLES / shader, *["--entry", "Fall"] * shader.endswith("hlsl"))
    assert "unverified" in check(lavapipe, kernel).flags


def test_everything_is_named_and_typed(tmp_path, lavapipe):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/far.h").write_text("#define FAR 7u\n")
    [dispatch] = written(write_shader(tmp_path, AWKWARD), "-Ifar", "-DGAIN=2.0", "--vulkan", "1.2").dispatches
    buffers = dispatch.buffers
    assert list(buffers) == ["Lights", "np", "Idle", "Spread", "Table", "n", "volume", "near"]
    assert dispatch.constants == {"LOWEST": float(np.finfo("f4").min), "WIDE": -5_000_000_000, "ON": True}
    assert dispatch.local_size == (32, 2, 1) and buffers["Idle"] is None and buffers["Spread"].shape == (256, 4)
    light = buffers["Lights"].dtype
    assert ([light.fields[name][1] for name in ("colour", "turn", "tags")], light.itemsize) == ([0, 16, 48], 64)
    assert isinstance(dispatch.push["address"], Output) and dispatch.push["offset"] == 1
    assert '"stride": 1,  # u32' in Path("bench_mine.py").read_text()
    assert evaluate(lavapipe, Kernel(dispatch, result=lambda read: read(dispatch.push["address"])))[4] == 7


def test_a_stripped_spv_file_with_another_entry_point(tmp_path, lavapipe):
    spirv = run_tool("spirv-opt", compile_glsl(write_shader(tmp_path)), "--strip-debug", "-o", "-")
    Path("mine.spv").write_bytes(spirv.replace(b"main", b"work"))
    [dispatch] = (kernel := written("mine.spv")).dispatches
    assert (dispatch.entry, list(dispatch.buffers), dispatch.constants) == ("work", [(0, 0), (0, 1)], {1: 1.0})
    assert evaluate(lavapipe, kernel)[0] == dispatch.buffers[0, 0][0] + 1


@pytest.mark.parametrize("name", ["\nraise SystemExit #", '"""\'\\', "class", "é\r\u2028(", "9"])
def test_names_in_a_module_stay_text(tmp_path, name):
    binary = Binary(compile_glsl(write_shader(tmp_path)))
    for opcode, operands in ((5, 1), (6, 2)):
        for number, found in enumerate(binary.find(opcode)):
            found[1 + operands :] = text_words(name + "x" * number)
    Path("mine.spv").write_bytes(binary.to_bytes())
    assert len(Program(written("mine.spv")).job.launches[0].descriptors) == 2


def test_a_damaged_module_gives_a_benchmark_or_one_line(tmp_path, capsys):
    spirv, chance = compile_glsl(EXAMPLES / "transform.comp"), random.Random(0)
    for attempt in range(40):
        binary = Binary(spirv)
        found = chance.choice(binary.find(5, 6, Op.DECORATE, Op.MEMBER_DECORATE, Op.CONSTANT, Op.EXECUTION_MODE))
        found[chance.randrange(1, len(found))] = chance.choice([0, 1, 3, 16, 2**31, chance.getrandbits(32)])
        Path("mine.spv").write_bytes(binary.to_bytes())
        if main(["new", f"k{attempt}", "--from", "mine.spv"]):
            assert re.fullmatch(r"uvkbench: mine\.spv: .*\n", capsys.readouterr().err)
        else:
            assert f"test_k{attempt}" in runpy.run_path(f"bench_k{attempt}.py")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "absent.comp"], "absent.comp: no such shader"),
        (["--from", "broken.comp"], "broken.comp:3: 'WIDTH'"),
        (["--from", "mine.comp", "-I", "absent"], "does not exist"),
        (["-DWIDTH=4"], "name it with --from"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, capsys, arguments, message):
    write_shader(tmp_path)
    write_shader(tmp_path, ADD.replace("local_size_x_id = 0", "local_size_x = WIDTH"), "broken.comp")
    assert main(["new", "other", *arguments]) == 2 and message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.comp", "mine.comp"]
