"""What the capture layer costs a program, and whether a replayed kernel takes as long as it did there.

python scripts/capture_check.py cost [REPEATS]    needs cc, and uses the first Vulkan device
python scripts/capture_check.py times TAKEN RUN   a captured folder, and a run of it with --axis cache=hot,cold
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import uvkbench
from uvkbench.device.capture.build import SOURCES, built_layer, switched_on, vulkan_header
from uvkbench.device.capture.program import given_environment
from uvkbench.device.capture.spool import Spool
from uvkbench.shader.glsl import compile_glsl

SHADER = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };
layout(push_constant) uniform Push { uint steps; uint frame; };
void main() {
    uint word = words[gl_GlobalInvocationID.x];
    for (uint step = 0u; step < steps; ++step) word = word * word + frame;
    words[gl_GlobalInvocationID.x] = word;
}
"""
DISPATCHES, SUBMISSIONS = 100_000, 10_000
LEAST_MICROSECONDS = 50


def built_program(folder: Path) -> list[Path]:
    """The start of a command for dispatches.c."""
    program, spirv, source = folder / "dispatches", folder / "step.spv", folder / "step.comp"
    source.write_text(SHADER)
    spirv.write_bytes(compile_glsl(source))
    includes = f"-I{SOURCES}", f"-I{vulkan_header().parent}"
    code = Path(__file__).with_name("dispatches.c")
    subprocess.run(["cc", "-O2", "-w", *includes, code, "-o", program, "-l:libvulkan.so.1"], check=True)
    return [program, spirv]


def cost(repeats: int, folder: Path) -> None:
    """Runs with and without the layer take turns. The kernel does next to nothing, which is the worst case."""
    program, spool = built_program(folder), Spool(folder / "spool")
    spool.create([], 0, 1 << 30, 1 << 30)
    environments = given_environment(), switched_on(built_layer(), spool.folder, folder, given_environment())
    print("recorded  batch  µs without  µs with  ratio  KiB grown without, with")
    for mode, batch in ((mode, batch) for mode in ("once", "reusable", "again") for batch in (1, 100)):
        command = [str(word) for word in (*program, mode, batch, min(DISPATCHES, batch * SUBMISSIONS), 1)]
        runs = [[subprocess.check_output(command, env=one).split() for one in environments] for _ in range(repeats)]
        plain, layered = (statistics.median(float(pair[side][0]) for pair in runs) for side in (0, 1))
        ratio = statistics.median(float(second[0]) / float(first[0]) for first, second in runs)
        grown = [max(int(pair[side][1]) for pair in runs) for side in (0, 1)]
        print(f"{mode:8}  {batch:5}  {plain:10.2f}  {layered:7.2f}  {ratio:5.3f}  {grown}", flush=True)


def times(taken: Path, run: Path) -> None:
    inside = pd.read_csv(taken / "kernels.csv").dropna(subset="file")
    inside.index = pd.Index(inside["file"].str.removeprefix("bench_").str.removesuffix(".py"))
    replayed = uvkbench.load(run).pivot_table("median_us", "benchmark", "cache")
    table = inside[["runs", "time_us"]].join(replayed.div(inside["time_us"], axis=0))
    print("The replayed time over the time inside the program:")
    print(table[table["time_us"] > LEAST_MICROSECONDS].round(3).to_string())


if __name__ == "__main__":
    if sys.argv[1:2] == ["times"]:
        times(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            cost(int(sys.argv[2]) if sys.argv[2:] else 5, Path(scratch))
