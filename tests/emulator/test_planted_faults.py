"""Planted faults of each kind are reported, with their place, and their harmless neighbours are not."""

import re

import numpy as np
import pytest
from emulation import FRAME, evaluate, line_of, run

from uvkbench import Dispatch, Fault, Output, Scratch

LAST_ARRIVES = """
if (me == 0u) {{ work[1u + group] = v; {release} total = atomicAdd(work[0], 1u); {acquire} }}
controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared | gl_StorageSemanticsBuffer, 8);
if (total == 2u && me < 3u) y[me] = work[1u + me]; // here
"""
FENCE = "memoryBarrierBuffer();"
ORDERS = ("together", "forward", "reverse")

# The kind, a pattern of the message, and the shader, whose faulty line says "here". Where an undefined
# value is used on another line, that says "used".
PLANTED = {
    "read past a buffer": (
        "out-of-range",
        r"127 of workgroup 2 reads byte 1,536 of binding 0 \(X\)",
        "y[id] = x[id + 1u]; // here",
    ),
    "write before a buffer": (
        "out-of-range",
        r"0 of workgroup 0 writes byte -4 of binding 1",
        "y[id - 1u] = v; // here",
    ),
    "atomic past a buffer": ("out-of-range", "atomically updates byte 1,536", "atomicAdd(work[v], 1u); // here"),
    "past a shared array": (
        "out-of-range",
        "shared tile by index 128 of an array of 128",
        "tile[me + 1u] = v; // here",
    ),
    "into the next row": ("out-of-range", "byte 512 of shared grid by index 128", "grid[0][me + 1u] = v; // here"),
    "past a private array": ("out-of-range", "index 4 in own", "uint own[4];\nown[me % 5u] = v; // here"),
    "no barrier before a read": (
        "race",
        "0 of workgroup 0 reads byte 4 of shared tile, which invocation 1 of workgroup 0 wrote .* Put barrier",
        "tile[me] = v;\ny[id] = tile[me ^ 1u]; // here",
    ),
    "no barrier before a write": (
        "race",
        "writes byte 0 of shared tile, which invocation 127 of workgroup 0 read",
        "tile[me] = v; barrier(); v += tile[SIZE - 1u - me];\ntile[me] = v; // here",
    ),
    "a fence for a barrier": ("race", "tile", "tile[me] = v; memoryBarrierShared();\ny[id] = tile[me ^ 1u]; // here"),
    "a subgroup's barrier for all": ("race", "tile", "tile[me] = v; subgroupBarrier();\nv = tile[me ^ 32u]; // here"),
    "two values at once": ("race", "writes another value there", "total = v; // here"),
    "a count read too soon": (
        "race",
        r"shared total, which invocation \d+ of workgroup 0 atomically wrote",
        "total = 0u; barrier(); atomicAdd(total, 1u); memoryBarrierShared();\ny[id] = total; // here",
    ),
    "an atomic before the reset": ("race", "total", "if (me == 0u) total = 0u;\natomicAdd(total, 1u); // here"),
    "across workgroups": (
        "race",
        r"binding 2 \(Work\), which invocation 0 of workgroup .* move one access to a later Dispatch",
        "if (me == 0u) work[0] += v; // here",
    ),
    "a barrier with no buffer fence": (
        "race",
        "Call memoryBarrierBuffer",
        "work[id] = v; barrier();\ny[id] = work[id ^ 1u]; // here",
    ),
    "a barrier for other workgroups": (
        "race",
        "Work",
        f"work[id] = v; {FENCE} barrier();\ny[id] = work[(id + SIZE) % (3u * SIZE)]; // here",
    ),
    "no release": ("race", "Work", LAST_ARRIVES.format(release="", acquire=FENCE)),
    "no acquire": ("race", "Work", LAST_ARRIVES.format(release=FENCE, acquire="")),
    "too narrow a release": ("race", "Work", LAST_ARRIVES.format(release="groupMemoryBarrier();", acquire=FENCE)),
    "a count read after one's own turn": (
        "race",
        "shared total",
        "total = 0u; barrier(); v = atomicAdd(total, 1u); memoryBarrierShared();\nif (me == 0u) y[id] = total; // here",
    ),
    "fences and a count for a barrier": (
        "race",
        "shared tile",
        "total = 0u; barrier(); tile[me] = v; memoryBarrierShared(); v = atomicAdd(total, 1u); memoryBarrierShared();"
        "\ny[id] = tile[SIZE - 1u - me]; // here",
    ),
    "a look before the release": (
        "race",
        "shared tile",
        "total = 0u; barrier(); tile[me] = v; if (me == 127u) v = atomicAdd(total, 0u); memoryBarrierShared();"
        "atomicAdd(total, 1u);\nif (me == 127u) y[id] = tile[0]; // here",
    ),
    "one subgroup reads again and writes": (
        "race",
        "writes byte 0 of shared total, which invocation 127 of workgroup 0 read",
        "total = 5u; barrier(); y[id] = total; if (gl_SubgroupID == 0u) { v = total; subgroupBarrier();"
        "\nif (me == 0u) total = v + 1u; } // here",
    ),
    "one workgroup reads again and writes": (
        "race",
        r"\(Work\), which invocation \d+ of workgroup 2 read",
        "y[id] = work[0]; if (group == 0u) { v = work[0]; barrier();\nif (me == 0u) work[0] = v + 1u; } // here",
    ),
    "a neighbour's read after a barrier": (
        "race",
        "which invocation 0 of workgroup 0 read",
        "y[id] = work[group]; barrier(); if (me < 2u) v = work[group];\nif (me == 1u) work[group] = v + 1u; // here",
    ),
    "an unwritten component": (
        "uninitialised",
        "byte 12 of shared quads, which nothing has written, and invocation 0 of workgroup 0 writes to binding 1",
        "quads[me].xyz = uvec3(v);\nuvec4 all = quads[me]; // here\ny[id] = all.x + all.w; // used",
    ),
    "a choice by a shuffle off the end": (
        "inactive-lane",
        "lane 32.* 31 of workgroup 0 writes to binding 1",
        "uint best = 0u; if (subgroupShuffleDown(v, 1u) > 999u && v > 0u) best = 1u; // here\ny[id] = best; // used",
    ),
    "a return by a shuffle off the end": (
        "inactive-lane",
        "branches on",
        "if (subgroupShuffleDown(v, 1u) > 999u) return; // here\ny[id] = v;",
    ),
    "an atomic on a copy of nothing": (
        "uninitialised",
        "shared quads, which nothing has written, and .* writes to binding 1",
        "quads[me] += uvec4(1u); // here\nbarrier(); y[id] = atomicAdd(quads[me].x, 1u); // used",
    ),
    "a load by a shuffle off the end": (
        "inactive-lane",
        "indexes with",
        "uint far = subgroupShuffleDown(v, 1u); // here\nif (far > 999u) v = x[far]; // used\n"
        "if (lane == 0u) y[id] = v;",
    ),
    "half a tile": (
        "uninitialised",
        "byte 256 of shared tile, .* invocation 64 of workgroup 0",
        "if (me < 64u) tile[me] = v; barrier();\ny[id] = tile[me]; // here",
    ),
    "a count never reset": (
        "uninitialised",
        "shared total",
        "atomicAdd(total, 1u); // here\nbarrier(); y[id] = total; // used",
    ),
    "a barrier in a branch": (
        "divergent-barrier",
        "127 of 128 .* invocation 5 of",
        "if (me != 5u)\nbarrier(); // here",
    ),
    "a return before a barrier": ("divergent-barrier", "workgroup 2", "if (id >= 300u) return;\nbarrier(); // here"),
    "a barrier in a ragged loop": (
        "divergent-barrier",
        "72 of 128",
        "for (uint i = me; i < 200u; i += SIZE)\nbarrier(); // here",
    ),
    "a shuffle off the end": (
        "inactive-lane",
        "lane 32.* 31 of workgroup 0 writes to binding 1",
        "v += subgroupShuffleDown(v, 1u); // here\ny[id] = v; // used",
    ),
    "a shuffle in a branch": (
        "inactive-lane",
        "lane 1.* branches on",
        "if (lane % 2u == 0u) v = subgroupShuffleXor(v, 1u); // here\nif (v > 9u) y[id] = 1u; // used",
    ),
    "through a sum and shared memory": (
        "inactive-lane",
        "invocation 9 of workgroup 0 indexes with",
        "tile[me] = subgroupAdd(subgroupShuffleUp(v, 1u)); barrier(); // here\n"
        "if (me == 9u) y[tile[3] & 1u] = v; // used",
    ),
    "too large a cluster": ("inactive-lane", "writes to", "y[id] = subgroupClusteredAdd(v, 64u); // here"),
    "an endless loop round a short one": (
        "step-limit",
        "repeats this loop forever",
        "while (v != 0u) { // here\nfor (uint i = 0u; i < 99u; ++i) v |= i;\n}",
    ),
    "a very long loop round a short one": (
        "step-limit",
        "after the limit of 20,000 steps",
        "while (v != 0u) { // here\nfor (uint i = 0u; i < 99u; ++i) v += 2u * i;\n}",
    ),
}
# In these orders the reader's turn at the atomic comes last, so that it has seen every write.
NO_RACE_IN = {"a count read after one's own turn": "reverse", "a look before the release": "forward"}
HARMLESS = {
    "a count that is never reset or read": "atomicAdd(total, 1u);",
    "a barrier": "tile[me] = v; barrier(); y[id] = tile[me ^ 33u];",
    "a subgroup's barrier": "tile[me] = v; subgroupBarrier(); v = tile[me ^ 1u]; subgroupBarrier(); tile[me] = v;",
    "one value from all": "total = group; work[0] = 1u; barrier(); y[id] = total;",
    "atomics": "total = 0u; barrier(); atomicAdd(total, v); atomicMax(work[0], v); barrier(); y[id] = total;",
    "a buffer fence and a barrier": f"work[id] = v; {FENCE} barrier(); y[id] = work[id ^ 1u];",
    "a read, a barrier and a write": "v = work[id ^ 1u]; barrier(); work[id] = v + 1u;",
    "release and acquire": LAST_ARRIVES.format(release=FENCE, acquire=FENCE),
    "a release for the whole workgroup": f"work[id | 1u] = 5u; {FENCE} barrier();"
    f"if (me == 0u) total = atomicAdd(work[0], 1u); barrier(); {FENCE} if (total == 2u) y[me] = work[3u * me | 1u];",
    "a barrier that whole workgroups skip": "if (group == 1u) return; barrier();",
    "an unused shuffle": "uint up = subgroupShuffleUp(v, 1u); y[id] = (lane > 0u ? up : 0u) + up * uint(lane > 0u);",
    "a sum by shuffles": "for (uint d = 16u; d > 0u; d /= 2u) v += subgroupShuffleDown(v, d);"
    "tile[me] = v; barrier(); y[id] = tile[me & ~31u];",
    "an argmax by shuffles": "uint at = me; for (uint d = 16u; d > 0u; d /= 2u) {"
    "uint other = subgroupShuffleDown(v, d), there = subgroupShuffleDown(at, d);"
    "if (other > v || (other == v && there < at)) { v = other; at = there; } } if (lane == 0u) y[id] = at;",
    "three components of four": "quads[me].xyz = uvec3(v); barrier(); uvec4 all = quads[me ^ 1u]; y[id] = all.z;",
    "the last ticket within a workgroup": "total = 0u; barrier(); tile[me] = v; memoryBarrierShared();"
    "v = atomicAdd(total, 1u); memoryBarrierShared(); if (v == SIZE - 1u) y[id] = tile[0] + tile[64] + total;",
    "the last subgroup to arrive": "total = 0u; tile[0] = 5u; barrier(); work[id] = tile[0]; subgroupBarrier();"
    "if (subgroupElect() && atomicAdd(total, 1u, gl_ScopeWorkgroup, gl_StorageSemanticsShared | "
    "gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease) == gl_NumSubgroups - 1u)"
    "tile[0] = work[group * SIZE + 1u];",
    "an allowed race": "tile[me] = v; // check: allow race\ny[id] = tile[me ^ 1u];",
}


@pytest.mark.parametrize(
    ("name", "order"), [(name, order) for name in PLANTED for order in ORDERS if NO_RACE_IN.get(name) != order]
)
def test_a_planted_fault_is_reported_with_its_line(tmp_path, name, order):
    kind, pattern, body = PLANTED[name]
    with pytest.raises(Fault) as caught:
        run(tmp_path, body, f"emulator:32:{order}:steps=20000")
    assert caught.value.kind == kind and re.search("GPU (may|would|need|hangs)", caught.value.text)
    if order == "together":
        assert str(caught.value.place) == line_of(body, "// here") and re.search(pattern, str(caught.value))
    if "// used" in body:
        assert f"at {line_of(body, '// used')}. " in caught.value.text


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_pattern_runs_to_its_end(tmp_path, name, order):
    y = run(tmp_path, HARMLESS[name] + "\nif (id == 383u) y[id] = 77u;", f"emulator:32:{order}")
    assert y[-1] == 77


def test_the_first_workgroup_to_arrive_has_not_seen_the_others(tmp_path):
    body = LAST_ARRIVES.format(release=FENCE, acquire=FENCE).replace("total == 2u", "total == 0u")
    with pytest.raises(Fault, match=r"race: .* which invocation 0 of workgroup 1 wrote"):
        run(tmp_path, body)


def test_bytes_of_one_word_are_apart_but_race_with_the_word(tmp_path):
    path = tmp_path / "s.comp"
    text = FRAME.replace("shared uint total;", "layout(binding = 1) buffer Bytes { uint8_t bytes[]; };")
    buffers = [np.zeros(8, np.uint32), Output(8, "u8"), Scratch(1)]
    path.write_text(text + "bytes[id] = uint8_t(id); }")
    assert evaluate("emulator:4", Dispatch(path, buffers, local_size=8)).tolist() == list(range(8))
    path.write_text(text + "if (id == 0u) v = y[1]; bytes[id] = uint8_t(id); }")
    with pytest.raises(Fault, match=r"invocation 4 of workgroup 0 writes byte 4 .* invocation 0 of workgroup 0 read"):
        evaluate("emulator:4", Dispatch(path, buffers, local_size=8))


def test_dispatches_with_no_barrier_between_them_race(tmp_path):
    path = tmp_path / "s.comp"
    path.write_text(FRAME + "y[id] = v + 1u; }")
    first, second = Output(4, "u32"), Output(4, "u32")

    def chain(barrier):
        return evaluate(
            "emulator:4",
            Dispatch(path, [np.zeros(4, np.uint32), first], local_size=4),
            Dispatch(path, [first, second], local_size=4, barrier=barrier),
        )

    assert chain(True).tolist() == [2] * 4
    with pytest.raises(Fault, match=r"which an earlier dispatch wrote .* Remove `barrier=False`"):
        chain(False)


def test_waiting_for_an_earlier_workgroup_ends_only_if_that_runs_first(tmp_path):
    body = """
    if (me == 0u) {
        while (atomicAdd(work[0], 0u) != group) {}
        y[group] = atomicAdd(work[0], 1u);
    }"""
    assert run(tmp_path, body, "emulator:32:steps=2000")[:3].tolist() == [0, 1, 2]
    with pytest.raises(Fault, match="step-limit: invocation 0 of workgroup 2"):
        run(tmp_path, body, "emulator:32:reverse:steps=2000")
