"""`Dispatch(compiler=[...])`, with glslang and shell scripts as the commands, and sources that need a further word."""

import ast
import os
import re
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from harness import cli

import uvkbench
from uvkbench import Dispatch, Kernel, Output
from uvkbench.cli import main
from uvkbench.engine.binding.compiling import spirv_of
from uvkbench.engine.binding.program import Program
from uvkbench.model.errors import ShaderError
from uvkbench.shader.tools import compiler

BODY = """layout(local_size_x = 1) in;
layout(binding = 0) buffer Y { uint y[]; };
layout(push_constant) uniform Unused { uint n; };
void main() { y[0] = VALUE; }
"""
SHADER = '#version 450\n#extension GL_GOOGLE_include_directive : require\n#include "value.h"\n' + BODY
GLSLANG = [compiler(), "-V", "-S", "comp", "{source}", "-o", "{output}"]
PLACES = ["{source}", "{output}"]


@pytest.fixture
def shader(tmp_path):
    (folder := tmp_path / "my project/inc").mkdir(parents=True)
    (folder / "value.h").write_text("#ifndef VALUE\n#define VALUE 1\n#endif\n")
    (path := folder.parent / "a.txt").write_text(SHADER)
    return path


def script(shader, text):
    (path := shader.with_name("build.sh")).write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return "./build.sh"


def kernel(shader, **options):
    return Kernel(Dispatch(shader, [Output(1, "u32")], **{"push": [0], "folder": shader.parent, **options}))


@pytest.fixture
def value(driver):
    return lambda built: int(uvkbench.evaluate(driver("emulator:32"), built)[0])


@pytest.mark.parametrize("places", [[], ["{defines}", "{include_dirs}"], ["-DVALUE={VALUE}", "-I{include_dirs}"]])
def test_defines_and_folders_reach_the_command(shader, value, places):
    assert value(kernel(shader, compiler=[*GLSLANG, *places], defines={"VALUE": 7}, include_dirs=["inc"])) == 7


def test_the_words_are_filled_in_and_no_shell_reads_them(shader):
    words = [
        Path(script(shader, 'printf "%s\\n" "$PWD" "$@"; exit 1')),
        "-i={source}",
        "-Fo{output}",
        '{"a": {b}} $X *',
    ]
    words += ["{defines}", "--set {defines}", "--inc={include_dirs}", "cc {defines} -E {entry}", "{A}", "v{vulkan}"]
    with pytest.raises(ShaderError) as caught:
        Program(kernel(shader, compiler=words, defines={"B": "{A} c", "A": 1}, include_dirs=["inc"], vulkan="1.2"))
    _, folder, source, output, *rest = str(caught.value).splitlines()
    assert (folder, source) == (str(shader.parent), f"-i={shader}") and re.fullmatch(r"-Fo/.*\.spv", output)
    assert rest == [
        *('{"a": {b}} $X *', "-DA=1", "-DB={A} c", "--set", "A=1", "--set", "B={A} c", f"--inc={shader.parent}/inc"),
        *("cc -DA=1 '-DB={A} c' -E main", "1", "v1.2"),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cc {source} {output}", "list of words"),
        ([], "needs {source}"),
        (["cc", "{source}"], "needs {output}"),
        (["cc", ["-O"], *PLACES], "string or a path"),
    ],
)
def test_what_is_no_command_is_refused(shader, words, message):
    with pytest.raises(ValueError, match=message):
        Dispatch(shader, compiler=words)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "printf 'a:1: no\\n  x + y\\n    ^\\n' >&2; exit 3",
            {},
            "build.sh failed with status 3:\na:1: no\n  x + y\n    ^",
        ),
        ("cat; echo done", {}, "wrote nothing to {output}:\ndone"),
        ('echo DXBC >"$2"', {}, "not binary SPIR-V, and starts with b'DXBC"),
        ("kill -SEGV $$", {}, "crashed (Segmentation fault)"),
        ("seq 100000; exit 1", {}, "bytes are left out]"),
        ("", {"compiler": ["no-such-compiler", *PLACES]}, "no-such-compiler is neither on the PATH nor in"),
        ("", {"compiler": ["./a.txt", *PLACES]}, "a.txt is not executable"),
        ("", {"defines": {"A": 1}}, 'the define A cannot reach its compiler: add the word "{defines}"'),
        ("", {"include_dirs": ["inc"]}, 'add the word "{include_dirs}"'),
        ("", {"vulkan": "1.3"}, "put {vulkan} in the command"),
        ("", {"compiler_flags": ["-g"]}, "put -g among the words"),
        ("", {"preamble": "#define A"}, "only glslang can be given a preamble"),
        ("", {"compiler": [*GLSLANG, "-Iinc"], "entry": "other"}, "no compute entry point named other"),
    ],
)
def test_a_failure_names_its_cause(shader, text, options, message):
    with pytest.raises(ShaderError, match=f"(?s)^a.txt: .*{re.escape(message)}"):
        Program(kernel(shader, **{"compiler": [script(shader, text), *PLACES], **options}))


def test_a_command_that_hangs_is_stopped_with_its_children(shader, monkeypatch):
    monkeypatch.setenv("UVKBENCH_COMPILE_TIMEOUT", "0.3")
    with pytest.raises(ShaderError, match=r"stopped after 0\.3 s") as caught:
        Program(kernel(shader, compiler=[script(shader, "sleep 60 & echo $!; wait"), *PLACES]))
    child = int(str(caught.value).split()[-1])
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(100):
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(child)
            time.sleep(0.05)


def counted(shader, *more):
    """A command, and a function that says how often it has run."""
    (log := shader.parents[1] / "runs").touch()
    words = [script(shader, f'echo >>"{log}"; exec "$@"'), *GLSLANG, "-Iinc", *more]
    # A file from the very moment of a compile is not trusted.
    time.sleep(0.02)
    return words, lambda: len(log.read_text())


@pytest.mark.parametrize("more", [[], ["--depfile", "{depfile}"]])
def test_a_stale_output_is_never_used(shader, value, more):
    # glslang does not escape a space in its depfile.
    shader = shader.parent.rename(shader.parents[1] / "project") / shader.name
    words, runs = counted(shader, *more)
    built, header = kernel(shader, compiler=words), shader.parent / "inc/value.h"
    assert (value(built), value(built), runs()) == (1, 1, 1 if more else 2)
    before = header.stat()
    header.write_text(header.read_text().replace("1", "2"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(0.02)
    assert value(built) == 2
    shader.with_name("value.h").write_text("#define VALUE 3\n")
    assert value(built) == 3
    shader.with_name("value.h").write_text("#error broken\n")
    with pytest.raises(ShaderError, match="broken"):
        value(built)


def test_a_file_that_is_saved_during_the_compile_is_read_again(shader, value):
    text = '"$@" && echo "#define VALUE 5" >inc/value.h && echo "a: inc/value.h" >"${1#*=}"'
    words = [script(shader, text.replace('"$@"', 'env "$@"')), "DEPS={depfile}", *GLSLANG, "-Iinc"]
    assert [value(kernel(shader, compiler=words)) for _ in range(2)] == [1, 5]


def test_passes_share_a_run_and_equal_code_makes_equal_bytes(shader):
    words, runs = counted(shader, "-e", "{output}", "--source-entrypoint", "main")
    [first], [second] = (kernel(shader, compiler=words).steps for _ in range(2))
    Program(Kernel(first, second))
    assert runs() == 1 and spirv_of(first) == spirv_of(second)


def test_what_an_optimiser_removes_may_still_be_given(shader, value):
    assert value(kernel(shader, compiler_flags=["-O"], include_dirs=["inc"])) == 1


def test_check_gives_the_lines_that_the_compiler_recorded(shader, value):
    shader.write_text(SHADER.replace("y[0]", "y[9]"))
    with pytest.raises(Exception, match=r"a\.txt:7: out-of-range"):
        value(kernel(shader, compiler=[*GLSLANG, "-g", "-Iinc"]))


def test_wgsl_is_told_the_line_to_add(tmp_path, shader, value, monkeypatch, capsys):
    shader = shader.rename(shader.with_suffix(".wgsl"))
    with pytest.raises(ShaderError, match=r"a\.wgsl: WGSL needs a compiler") as caught:
        Program(kernel(shader))
    words = ast.literal_eval(re.search(r"compiler=(\[.*?\])", str(caught.value))[1])
    script(shader, f'{compiler()} -V -S comp -Iinc "$2" -o "$3"')
    shader.with_name("build.sh").rename(tmp_path / "naga")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert value(kernel(shader, compiler=words)) == 1
    monkeypatch.chdir(shader.parent)
    assert main(["new", "k", "--from", "a.wgsl"]) == 2
    option = re.search(r"add --compiler '(.*)'", capsys.readouterr().err)[1]
    assert main(["new", "k", "--from", "a.wgsl", "--compiler", option]) == 0
    assert f"compiler={words}".replace("'", '"') in shader.with_name("bench_k.py").read_text()


@pytest.mark.parametrize(
    ("start", "preamble"), [("// no #version\n#define VALUE 4\n", ""), ("\n\n", "#define VALUE 4")]
)
def test_glsl_with_no_version_is_told_the_line_to_add(shader, value, start, preamble):
    shader.write_text(start + BODY)
    with pytest.raises(ShaderError, match="it has no #version line") as caught:
        Program(kernel(shader, preamble=preamble))
    advised = ast.literal_eval(str(caught.value).partition("preamble=")[2])
    assert value(kernel(shader, preamble=advised)) == 4
    assert value(kernel(shader, preamble=preamble, compiler_flags=["--glsl-version", "450"])) == 4
    shader.write_text(start + BODY.replace("y[0]", "z"))
    with pytest.raises(ShaderError, match=r"a\.txt:6: 'z'"):
        Program(kernel(shader, preamble=advised))


def test_a_name_that_the_source_lacks_is_still_a_mistake(shader):
    buffers = {"y": Output(1, "u32"), "nothing": np.zeros(1, "u4")}
    with pytest.raises(ShaderError, match="it has no binding 'nothing'"):
        Program(Kernel(Dispatch(shader, buffers, push=[0], compiler=[*GLSLANG, "-Iinc"], folder=shader.parent)))


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--device", "lavapipe:4", "--out", "run"],
        ["check"],
        ["tune", "--device", "lavapipe:4"],
        ["inspect", "--device", "mesa:navi21"],
        ["ab", "--device", "lavapipe:4", "--between", "variant=a,b"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_command_shows_a_compilers_lines_as_they_are(shader, arguments):
    words = [script(shader, "printf 'a:1: \\033[1;31mno\\033[0m\\n  x  +  <y>\\n        ^\\n'; exit 3"), *PLACES]
    shader.with_name("bench_a.py").write_text(
        "from uvkbench import *\n"
        "@sweep(variant=['a', 'b'])\n"
        "def test_a(gpu_benchmark):\n"
        f"    gpu_benchmark(Kernel(Dispatch('a.txt', [Output(1)], compiler={words})))\n"
    )
    done, log = cli(*arguments, "bench_a.py", cwd=shader.parent), "\n    a:1: no\n      x  +  <y>\n            ^\n"
    assert done.returncode == 1 and log in done.stdout and "\\n" not in done.stdout
    if "run" in arguments:
        assert log in cli("report", "run", "--markdown", "-", cwd=shader.parent).stdout
