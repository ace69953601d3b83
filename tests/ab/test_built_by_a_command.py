"""`ab --against` runs each side's own build script on its own files. B's are edited to be wrong."""

import os

from test_baseline_apart import against_head, commit, write

from uvkbench.shader.tools import compiler

SOURCE = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "work.h"
layout(binding = 0) buffer Y { uint y; };
void main() { y = INCLUDED * SCRIPTED; }
"""
SCRIPT = f'#!/bin/sh\nexec {compiler()} -V -DSCRIPTED=%du "$@"\n'
BENCH = """
from uvkbench import Dispatch, Kernel, Output, sweep

WAYS = {
    "own header": ["tools/plain", "-Iinc"],
    "own script": ["build", "-Isame"],
    "folder of B": ["tools/plain", "-I%s/inc"],
}

@sweep(way=list(WAYS))
def test_spin(gpu_benchmark, way):
    y, words = Output(1, "u32", reference=lambda: [1]), [*WAYS[way], "{source}", "-o", "{output}"]
    gpu_benchmark(Kernel(Dispatch("spin.comp", [y], compiler=words)))
"""


def test_a_is_built_from_its_own_files_or_not_at_all(tmp_path):
    write(folder := tmp_path / "b", {"tools/plain": SCRIPT % 1, "tools/build": SCRIPT % 1})
    for script in (folder / "tools").iterdir():
        script.chmod(0o755)
    files = {"spin.comp": SOURCE, "bench_spin.py": BENCH % folder}
    commit(folder, files | dict.fromkeys(("inc/work.h", "same/work.h"), "#define INCLUDED 1u\n"))
    write(folder, {"tools/build": SCRIPT % 300, "inc/work.h": "#define INCLUDED 300u\n"})
    done, rows = against_head(folder, env={"PATH": f"{folder}/tools:{os.environ['PATH']}"})
    assert (done.returncode, rows["b_status"].tolist()) == (1, ["wrong", "wrong", "wrong"])
    # Had A been built from B's header, it would be wrong, and not refused.
    assert rows["a_status"].tolist() == ["ok", "ok", "error"]
