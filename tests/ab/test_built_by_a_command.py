"""`ab --against` runs each side's own build script on its own files. B does 300 times the work."""

import os

from test_baseline_apart import against_head, commit, spinning, write

from uvkbench.shader.tools import compiler

INCLUDE = '\n#extension GL_GOOGLE_include_directive : require\n#include "work.h"\n'
SCRIPT = f'#!/bin/sh\nexec {compiler()} -V -DSCRIPTED=%du "$@"\n'
BENCH = """
import numpy as np
from uvkbench import Dispatch, Kernel, Output, sweep

WAYS = {
    "own header": ["tools/plain", "-Iinc"],
    "own script": ["build", "-Isame"],
    "folder of B": ["tools/plain", "-I%s/inc"],
}

@sweep(way=list(WAYS))
def test_spin(gpu_benchmark, way):
    y, words = Output(4096, "u32", reference=np.arange(4096)), [*WAYS[way], "{source}", "-o", "{output}"]
    gpu_benchmark(Kernel(Dispatch("spin.comp", [y], groups=64, push=[10, 0], compiler=words)))
"""


def test_a_is_built_from_its_own_files_or_not_at_all(tmp_path):
    write(folder := tmp_path / "b", {"tools/plain": SCRIPT % 1, "tools/build": SCRIPT % 1})
    for script in (folder / "tools").iterdir():
        script.chmod(0o755)
    files = {"spin.comp": spinning("INCLUDED * SCRIPTED").replace("\n", INCLUDE, 1), "bench_spin.py": BENCH % folder}
    commit(folder, files | dict.fromkeys(("inc/work.h", "same/work.h"), "#define INCLUDED 1u\n"))
    write(folder, {"tools/build": SCRIPT % 300, "inc/work.h": "#define INCLUDED 300u\n"})
    done, rows = against_head(folder, env={"PATH": f"{folder}/tools:{os.environ['PATH']}"})
    assert (done.returncode, rows["verdict"].tolist()) == (1, ["slower", "slower", "no baseline"])
    assert "this checkout's inc/work.h, though its own differs" in rows["reason"].iloc[2]
