"""A damaged module is refused or run, and what the emulator lacks is named."""

import random
from collections import Counter

import numpy as np
import pytest
from emulation import FRAME, HEAD, evaluate

from uvkbench import Dispatch, Fault, Output
from uvkbench.emulator.backend import Emulator
from uvkbench.emulator.settings import Settings
from uvkbench.model.errors import ShaderError, Unsupported
from uvkbench.model.job import Buffer, Descriptor, Job, Launch
from uvkbench.shader.glsl import compile_glsl

BODY = """
const uint HALF = SIZE / 2u + 1u;
uint own[HALF];
mat2 turn = mat2(v, 1, 2, me);
total = 0u;
tile[me] = subgroupInclusiveAdd(v) + subgroupBallotBitCount(subgroupBallot(v > 2u));
barrier();
for (uint i = 0u; i < HALF; ++i) own[i] = tile[(me + i) % SIZE] << (i & 3u);
switch (v % 3u) { case 0u: v = findMSB(v); break; case 1u: v = uint(length(turn * vec2(v))); default: v += x.length(); }
atomicMax(total, subgroupShuffleXor(own[v % HALF], 1u) + subgroupClusteredMin(v, 2u));
memoryBarrierBuffer();
y[id] = atomicCompSwap(work[me & 1u], 0u, uint(uint64_t(v) * 3ul >> 1)) + packHalf2x16(vec2(v).yx);
}
"""


def mutated(spirv, generator):
    """Most changes are small ones to an operand, since those are the ones that get past spirv-val."""
    words = np.frombuffer(spirv, np.uint32).copy()
    position, choice = generator.randrange(5, len(words)), generator.random()
    if choice < 0.03:
        return spirv[: generator.randrange(len(spirv))]
    if choice < 0.6:
        words[position] = (int(words[position]) + generator.choice([-3, -2, -1, 1, 2, 3])) % 2**32
    elif choice < 0.8:
        words[position] = words[generator.randrange(5, len(words))]
    else:
        words[position] ^= 1 << generator.randrange(32)
    return words.tobytes()


def outcome(spirv):
    emulator, buffers = Emulator(Settings(4, 4, step_limit=5000)), [Buffer(name, 64) for name in "xyw"]
    for buffer in buffers:
        emulator.allocate(buffer)
        emulator.fill(buffer, 5)
    descriptors = tuple(Descriptor(0, binding, buffer) for binding, buffer in enumerate(buffers))
    try:
        emulator.prepare(0, Job((Launch(spirv, descriptors, tuple(buffers[1:]), (2, 1, 1), (8, 1, 1), ((0, 8),)),)))
        emulator.submit([0], False)
    except (ShaderError, Unsupported, Fault) as error:
        return type(error)
    return None


def test_a_mutated_module_is_refused_or_run(tmp_path):
    (tmp_path / "s.comp").write_text(FRAME + BODY)
    spirv = compile_glsl(tmp_path / "s.comp")
    assert outcome(spirv) is None
    outcomes = Counter(outcome(mutated(spirv, random.Random(seed))) for seed in range(600))
    assert outcomes[None] > 10 and outcomes[ShaderError] > 10 and outcomes[Fault]


@pytest.mark.parametrize(
    ("declarations", "value", "name"),
    [
        ("#extension GL_EXT_shader_realtime_clock : require", "clockRealtime2x32EXT().x", "shaderDeviceClock"),
        ("#extension GL_ARB_shader_ballot : require", "readFirstInvocationARB(y[0])", "(?i)subgroup"),
        ("uint many[1 << 20];", "many[y[0]]", "a value of 1,048,576 scalars"),
    ],
)
def test_what_it_lacks_is_unsupported_by_name(tmp_path, declarations, value, name):
    path = tmp_path / "s.comp"
    path.write_text(
        f"{HEAD}{declarations}\nlayout(binding = 0) buffer Y {{ uint y[]; }};\nvoid main() {{ y[0] = {value}; }}"
    )
    with pytest.raises(Unsupported, match=name):
        evaluate("emulator:8", Dispatch(path, [Output(1, "u32")]))
