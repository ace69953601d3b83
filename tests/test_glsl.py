import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from uvkbench.model.errors import ShaderError, UsageError
from uvkbench.shader import glsl

SHADER = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "parts/outer.glsl"
layout(binding = 0) buffer Result { uint result; };
void main() { result = INNER + EXTRA; }
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("UVKBENCH_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "mes données"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/outer.glsl").write_text('#include "inner.glsl"\n')
    (folder / "parts/inner.glsl").write_text("#define INNER 1u\n")
    (folder / "a.comp").write_text(SHADER)
    return folder / "a.comp"


def counting_compiler(folder, monkeypatch, version):
    """The real compiler under another version, leaving a line for each compile."""
    program, calls = folder / f"glslang-{version}", folder / "calls"
    real = shutil.which("glslangValidator")
    program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo {version}\necho >>{calls}\nexec {real} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("UVKBENCH_GLSLANG", str(program))
    return lambda: len(calls.read_text())


def test_every_input_is_in_the_key(source):
    first = glsl.compile_glsl(source, {"EXTRA": 1})
    results = [first, glsl.compile_glsl(source, {"EXTRA": 2}), glsl.compile_glsl(source, {"EXTRA": 1}, "1.2")]
    (source.parent / "parts/inner.glsl").write_text("#define INNER 50u\n")
    results.append(glsl.compile_glsl(source, {"EXTRA": 1}))
    source.write_text(SHADER.replace("+", "*"))
    results.append(glsl.compile_glsl(source, {"EXTRA": 1}))
    assert len(set(results)) == 5


def test_only_a_new_compiler_compiles_again(source, tmp_path, monkeypatch):
    counts = []
    for version in ("1.0.0", "1.0.0", "2.0.0"):
        calls = counting_compiler(tmp_path, monkeypatch, version)
        glsl.compile_glsl(source, {"EXTRA": 1})
        counts.append(calls())
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-8], lambda old: old[:-1] + b"\x55"])
def test_a_damaged_entry_is_replaced(source, damage):
    good = glsl.compile_glsl(source, {"EXTRA": 1})
    [entry] = glsl.cache_folder().iterdir()
    stored = entry.read_bytes()
    entry.write_bytes(damage(stored))
    assert glsl.compile_glsl(source, {"EXTRA": 1}) == good
    assert entry.read_bytes() == stored


def test_a_cache_that_cannot_be_written_only_costs_time(source, monkeypatch):
    good = glsl.compile_glsl(source, {"EXTRA": 1})
    monkeypatch.setenv("UVKBENCH_CACHE", str(source))
    assert glsl.compile_glsl(source, {"EXTRA": 1}) == good


def test_concurrent_compiles_agree(source):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: glsl.compile_glsl(source, {"EXTRA": 1}), range(6)))) == 1
    assert len(list(glsl.cache_folder().iterdir())) == 1


def test_an_error_names_file_line_and_message(source):
    with pytest.raises(ShaderError, match=r"a\.comp:5: 'EXTRA' : undeclared identifier"):
        glsl.compile_glsl(source)
    (source.parent / "parts/inner.glsl").write_text("\n\nuint oops = missing;\n")
    with pytest.raises(ShaderError, match=r"inner\.glsl:3: 'missing'"):
        glsl.compile_glsl(source)


def test_a_missing_compiler(source, monkeypatch):
    monkeypatch.setenv("PATH", str(source.parent))
    with pytest.raises(UsageError, match="install glslang-tools"):
        glsl.compile_glsl(source)
