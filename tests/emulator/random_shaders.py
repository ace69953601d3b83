"""Seeded random shaders whose results Vulkan defines exactly, to hold the emulator against a driver.

`python tests/emulator/random_shaders.py [DEVICE]` compares a device with the emulator at that device's width.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

import numpy as np

import uvkbench

GROUPS = 3
LOCAL_SIZE = 128
_EXTENSIONS = {
    "subgroupBasic": "basic",
    "subgroupVote": "vote",
    "subgroupArithmetic": "arithmetic",
    "subgroupBallot": "ballot",
    "subgroupShuffle": "shuffle",
    "subgroupShuffleRelative": "shuffle_relative",
    "subgroupClustered": "clustered",
    "subgroupQuad": "quad",
}
# How a word becomes an operand, and a result a word. Sums and products of these floats are exact in any order.
_OPERANDS = {
    "uint": ("X", "{}"),
    "int": ("int(X)", "uint({})"),
    "float": ("((X & 8u) == 0u ? 1.0 : -1.0) * ((X & 48u) == 0u ? 2.0 : 1.0)", "floatBitsToUint({} + 0.25)"),
    "uvec2": ("uvec2(X, ~Y)", "fold(uvec4({}, 0u, 0u))"),
    "bool": ("(X % 7u != 0u)", "uint({})"),
}
_FOLDS = {
    **dict.fromkeys(("Add", "Mul", "Min", "Max"), ("uint", "int", "float", "uvec2")),
    **dict.fromkeys(("And", "Or", "Xor"), ("uint", "int", "bool")),
}
_BALLOT = "subgroupBallot((X & 4u) == 0u)"


def _read_from(call, source):
    """Keeps the result only if the lane that it came from is active."""
    return f"kept({call}, {source})"


def _folds(*forms):
    for form in forms:
        for fold, types in _FOLDS.items():
            for operand, result in map(_OPERANDS.get, types):
                yield result.format(f"subgroup{form}{fold}({operand}{', CLUSTER' * (form == 'Clustered')})")


OPERATIONS = {
    "subgroupBasic": ["uint(subgroupElect())", "lane", "gl_SubgroupSize"],
    "subgroupVote": [
        "uint(subgroupAll(X % 29u != 0u))",
        "uint(subgroupAny(X % 29u == 0u))",
        "uint(subgroupAllEqual(X % 29u / 28u))",
        "uint(subgroupAllEqual(vec2(1.0, X % 29u / 28u)))",
    ],
    "subgroupArithmetic": list(_folds("", "Inclusive", "Exclusive")),
    "subgroupBallot": [
        f"fold({_BALLOT})",
        "subgroupBroadcastFirst(X)",
        _read_from("subgroupBroadcast(X, 2u)", "2u"),
        *(f"subgroupBallot{count}BitCount({_BALLOT})" for count in ("", "Inclusive", "Exclusive")),
        *(f"subgroupBallotFind{end}({_BALLOT} | uvec4(4u, 0u, 0u, 0u))" for end in ("LSB", "MSB")),
        f"uint(subgroupInverseBallot(~{_BALLOT}))",
        f"uint(subgroupBallotBitExtract({_BALLOT}, Y % gl_SubgroupSize))",
        *(f"fold(gl_Subgroup{mask}Mask & subgroupBallot(true))" for mask in ("Eq", "Ge", "Gt", "Le", "Lt")),
    ],
    "subgroupShuffle": [
        _read_from("subgroupShuffle(X, Y % gl_SubgroupSize)", "Y % gl_SubgroupSize"),
        _read_from("subgroupShuffleXor(X, DELTA)", "lane ^ DELTA"),
    ],
    "subgroupShuffleRelative": [
        # Times 1, unknown to the compiler: at 16 lanes without AVX-512, a constant distance can crash LLVM 15.
        _read_from("subgroupShuffleUp(X, DELTA * gl_NumWorkGroups.y)", "lane - DELTA"),
        _read_from("subgroupShuffleDown(X, DELTA * gl_NumWorkGroups.y)", "lane + DELTA"),
    ],
    "subgroupClustered": list(_folds("Clustered")),
    "subgroupQuad": [
        _read_from("subgroupQuadBroadcast(X, DELTA)", "lane & ~3u | DELTA"),
        *(
            _read_from(f"subgroupQuadSwap{way}(X)", f"lane ^ {flip}u")
            for flip, way in enumerate(("Horizontal", "Vertical", "Diagonal"), 1)
        ),
    ],
}
_FRAME = """#version 450
{extensions}
layout(local_size_x = {local_size}) in;
layout(binding = 0) readonly buffer Seeds {{ uvec4 seeds[]; }};
layout(binding = 1) writeonly buffer Results {{ uint results[]; }};
#define lane gl_SubgroupInvocationID

uint fold(uvec4 words) {{ return words.x + 3u * words.y + 5u * words.z + 7u * words.w; }}

uint kept(uint value, uint source) {{
    bool present = subgroupBallotBitExtract(subgroupBallot(true), source % gl_SubgroupSize);
    return source < gl_SubgroupSize && present ? value : 1u;
}}

uint climb(uint value) {{
    for (uint i = 0u; i < 4u; ++i) {{
        if ((value >> i & 3u) == 0u) continue;
        if ((value >> i & 7u) == 5u) return value + i;
        switch (value % 5u) {{
            case 0u: value += 11u;
            case 1u: value *= 3u; break;
            case 3u: value ^= 0x5a5au; break;
            default: value = value >> 1 | value << 31;
        }}
    }}
    return value;
}}

void main() {{
    uvec4 v = seeds[gl_GlobalInvocationID.x];
    uint r;
{body}
}}
"""


def shader(operations, features, generator):
    """Runs each operation under random control flow, and writes a row of results for each."""
    lines = []
    for row, operation in enumerate(operations):
        x, y, z = (f"v.{name}" for name in generator.sample("xyzw", 3))
        words = {"X": x, "Y": y, "DELTA": f"{generator.randint(1, 3)}u", "CLUSTER": f"{generator.choice([1, 2, 4])}u"}
        for name, word in words.items():
            operation = re.sub(rf"\b{name}\b", word, operation)
        control = generator.choice(
            [
                "{}",
                f"if ({z} % 3u != 0u) {{{{ {{}} }}}}",
                f"if ({z} % 5u == 0u) {{{{ {{}} }}}} else r = 7u;",
                f"for (uint i = 0u; i < {z} % 3u; ++i) {{{{ {{}} }}}}",
            ]
        )
        lines += [
            f"r = 0u; {control.format(f'r = 31u * r + ({operation});')}",
            f"results[{row * GROUPS * LOCAL_SIZE}u + gl_GlobalInvocationID.x] = r;",
            f"{x} = ({x} + {'climb' if row % 16 == 0 else ''}(r ^ {y})) * 0x9e3779b1u; {x} ^= {x} >> 15;",
        ]
    extensions = (f"#extension GL_KHR_shader_subgroup_{_EXTENSIONS[name]} : require" for name in features)
    return _FRAME.format(extensions="\n".join(extensions), local_size=LOCAL_SIZE, body="\n".join(lines))


def differences(device, folder, seed, features=OPERATIONS, per_shader=32):
    """The operations compared, and those on which the device and the emulator at its width first part ways."""
    features = [name for name in features if name in device.capabilities.features]
    generator = random.Random(seed)
    operations = [operation for name in features for operation in OPERATIONS[name]]
    generator.shuffle(operations)
    seeds = np.random.default_rng(seed).integers(0, 2**32, (GROUPS * LOCAL_SIZE, 4), np.uint32)
    found, size = [], device.capabilities.subgroup_size
    # A driver with a choice of widths is held to one.
    pinned = size if len(device.capabilities.subgroup_sizes) > 1 else None
    with uvkbench.open_device(f"emulator:{size}") as emulator:
        for start in range(0, len(operations), per_shader):
            part, path = operations[start : start + per_shader], Path(folder, f"random_{seed}_{start}.comp")
            path.write_text(shader(part, sorted({*features, "subgroupBallot"}), generator))
            results = uvkbench.Output((len(part), len(seeds)), "u32")
            kernel = uvkbench.Kernel(uvkbench.Dispatch(path, [seeds, results], groups=GROUPS))
            real, emulated = (
                uvkbench.evaluate(one, kernel, backend="vulkan", subgroup_size=pinned) for one in (device, emulator)
            )
            found += [part[row] for row in np.flatnonzero((real != emulated).any(axis=1))[:1]]
    return operations, found


def main():
    with uvkbench.open_device(*sys.argv[1:2]) as device, tempfile.TemporaryDirectory() as folder:
        runs = [differences(device, folder, seed) for seed in range(4)]
        compared, differing = (
            sum(len(operations) for operations, _ in runs),
            [one for _, found in runs for one in found],
        )
        print(
            f"{device.name}, {device.capabilities.subgroup_size} lanes: {compared} operations, {len(differing)} differ"
        )
        print(*differing, sep="\n", end="\n" * bool(differing))
    return int(bool(differing) or not compared)


if __name__ == "__main__":
    sys.exit(main())
