"""Compiling with glslang: includes, errors, and when the cache is used."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from uvkbench.model.errors import ShaderError, Unsupported, UsageError
from uvkbench.shader import glsl

INCLUDE_K = '#include "k.h"\n'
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


def write(folder, files):
    """A Path is the target of a link."""
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(contents) if isinstance(contents, Path) else (folder / name).write_text(contents)


def main(*lines):
    return "\n".join(["#version 450", *lines, "layout(binding = 0) buffer Y { uint y; };", "void main() { y = K; }"])


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"m.comp": main('#include "near/a.h"'), "near/a.h": Path("../far/a.h"), "far/a.h": INCLUDE_K}, "near/k.h"),
        ({"m.comp": Path("far/m.comp"), "far/m.comp": main(INCLUDE_K)}, "k.h"),
        ({"m.comp": main('#include "near/a.h"'), "near": Path("x/y"), "x/y/a.h": '#include "../k.h"\n'}, "x/k.h"),
        ({"m.comp": main('#include "self/self/k.h"'), "self": Path()}, "k.h"),
        ({"m.comp": main('# /* a */ include /* "b" */ \\', r'"x\\k.h"')}, "x/k.h"),
        (
            {
                "m.comp": main("#if 0", '#include "a.h"', "#endif", '#include "x/b.h"'),
                "a.h": INCLUDE_K,
                "x/b.h": '#include "../a.h"\n',
            },
            "x/k.h",
        ),
    ],
    ids=["linked include", "linked shader", "linked folder", "ring of folders", "odd spelling", "includer's folder"],
)
def test_an_edit_is_noticed_however_the_file_is_reached(source, files, edited):
    write(source.parent, files)
    results = []
    for value in (1, 2):
        write(source.parent, {edited: f"#define K {value}u\n"})
        results.append(glsl.compile_glsl(source.parent / "m.comp"))
    assert results[0] != results[1]
    assert source.parent / edited in glsl.sources(source.parent / "m.comp", glsl.Build()).paths


def test_an_include_named_by_a_macro_is_an_error(source):
    write(source.parent, {"m.comp": main('#define NAME "k.h"', "#include NAME"), "k.h": "#define K 1u\n"})
    with pytest.raises(ShaderError, match=r"m\.comp:3: '#include'"):
        glsl.compile_glsl(source.parent / "m.comp")


@pytest.mark.parametrize(
    ("first", "outer"),
    [
        ("", "#include <k.h>\n"),
        ("", f"\ufeff{INCLUDE_K}"),
        ("#ifdef ABSENT\n#extension GL_GOOGLE_include_directive : require\n#endif", INCLUDE_K),
    ],
    ids=["angle brackets", "byte-order mark", "inactive extension line"],
)
def test_includes_that_glslang_alone_refuses(source, first, outer):
    folder, shader = source.parent, main(first, '#include "x/outer.h"')
    write(folder, {"m.comp": shader, "x/outer.h": outer, "x/k.h": "#define K 1u\n"})
    assert glsl.compile_glsl(folder / "m.comp")
    for name, text, line in (("m.comp", shader + "\n", shader.count("\n") + 2), ("x/outer.h", outer, 2)):
        write(folder, {name: text + "uint a = b;\n"})
        with pytest.raises(ShaderError) as caught:
            glsl.compile_glsl(folder / "m.comp")
        assert f"{folder / name}:{line}: 'b'" in str(caught.value) and "uvkbench-" not in str(caught.value)


def test_only_a_new_compiler_compiles_again(source, tmp_path, monkeypatch):
    counts = []
    for version in ("1.0.0", "1.0.0", "2.0.0"):
        calls = counting_compiler(tmp_path, monkeypatch, version)
        glsl.compile_glsl(source, {"EXTRA": 1})
        counts.append(calls())
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(("includes", "compiles"), [(False, 2), (True, 3)])
def test_a_moved_shader_keeps_its_debug_build_only_if_that_holds_its_text(source, monkeypatch, includes, compiles):
    calls = counting_compiler(source.parent.parent, monkeypatch, "1.0.0")
    source.write_text(SHADER if includes else "#version 450\nvoid main() {}\n")
    moved = shutil.copytree(source.parent, source.parent.with_name("moved")) / source.name
    for path in (source, moved, shutil.copyfile(source, source.with_name("b.comp"))):
        assert path.name.encode() in glsl.compile_glsl(path, {"EXTRA": 1}, build=glsl.Build(flags=("-g",)))
    assert calls() == compiles


def test_a_cache_that_is_damaged_or_cannot_be_written_only_costs_time(source, monkeypatch):
    good = glsl.compile_glsl(source, {"EXTRA": 1})
    [entry] = glsl.cache_folder().iterdir()
    stored = entry.read_bytes()
    for damaged in (b"", stored[:-8], stored[:-1] + b"\x55"):
        entry.write_bytes(damaged)
        assert glsl.compile_glsl(source, {"EXTRA": 1}) == good
        assert entry.read_bytes() == stored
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


def test_a_compiler_that_lacks_an_extension_is_asked_once(source, monkeypatch):
    compiler = Mock(side_effect=Unsupported("needs a newer glslang"))
    monkeypatch.setattr(glsl, "_run_compiler", compiler)
    monkeypatch.setattr(glsl, "_refusals", {})
    for extra in (1, 1, 2):
        with pytest.raises(Unsupported, match="needs a newer glslang"):
            glsl.compile_glsl(source, {"EXTRA": extra})
    assert compiler.call_count == 2
