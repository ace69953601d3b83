"""`check` finds what lock step hides and says how to repeat it, and no schedule fails a kernel that is right."""

import csv
import io
import random
import re

import pytest
from emulation import HEAD, evaluate
from harness import cli

from uvkbench import Dispatch, Fault, Output, Scratch

# Each kernel leaves 1 in all of y. The last subgroup of a workgroup is not full.
GROUPS, SIZE = 6, 20
FRAME = f"""{HEAD}layout(local_size_x = {SIZE}) in;
layout(binding = 0) buffer Y {{ uint y[]; }};
layout(binding = 1) coherent buffer Work {{ uint count, other, flags[{GROUPS}], data[]; }};
const uint GROUPS = {GROUPS}u, SIZE = {SIZE}u, ALL = GROUPS * SIZE;
shared uint total, held, tile[SIZE];
uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x, group = gl_WorkGroupID.x;
#define FENCE memoryBarrier();
uint passed(uint v) {{ tile[me] = v; barrier(); v = tile[(me + 1u) % SIZE]; barrier(); return v; }}
uint from_first(uint v) {{ if (me == 0u) total = v; barrier(); v = total; barrier(); return v; }}
uint ticket() {{ return from_first(me == 0u ? atomicAdd(count, 1u) : 0u); }}
void main() {{
bool right = true; uint spins = 0u;
if (me == 0u) {{ total = 0u; held = 0u; }}
barrier();
"""
LOOK_BACK = """uint place = {place}, sum = 0u;
if (me == 0u) {{ data[place] = 2u; FENCE atomicExchange(flags[place], 1u); }}
for (uint i = 0u; i < place; ++i) {{ {wait} FENCE sum += me == 0u ? data[i] : 2u; }}
atomicMax(other, spins); right = sum == 2u * place;"""
ONE_WAITS = "if (me == 0u) while (atomicOr(flags[i], 0u) == 0u) ++spins;"
ALL_WAIT = "while (from_first(me == 0u ? atomicOr(flags[i], 0u) : 0u) == 0u) ++spins;"

# The kind of fault, and the code.
WRONG = {
    "no_barrier_after_reset": (
        "schedule",
        "if (me == 0u) atomicExchange(total, 0u); atomicAdd(total, 1u); barrier(); right = total == SIZE;",
    ),
    "order_of_lanes": ("schedule", "if (gl_SubgroupID == 0u) right = atomicAdd(total, 1u) == me;"),
    "order_of_subgroups": ("schedule", "if (subgroupElect()) right = atomicAdd(total, 1u) == gl_SubgroupID;"),
    "order_of_workgroups": ("schedule", "right = ticket() == group;"),
    "reader_happens_to_be_last": (
        "race",
        "data[id] = 1u; FENCE spins = atomicAdd(count, 1u); FENCE if (id == ALL - 1u) right = data[0] + spins > 0u;",
    ),
    "looks_at_another_flag": (
        "race",
        "if (id == 0u) { data[0] = 1u; FENCE atomicExchange(count, 1u); }"
        "if (id == ALL - 1u && atomicOr(other, 0u) == 0u) { FENCE right = data[0] == 1u; }",
    ),
    "waits_for_a_workgroup": ("step-limit", LOOK_BACK.format(place="group", wait=ONE_WAITS)),
    "all_wait_for_a_workgroup": ("step-limit", LOOK_BACK.format(place="group", wait=ALL_WAIT)),
    "waits_with_no_atomic": (
        "step-limit",
        "if (me == 0u) { while (count != group) {} count = group + 1u; } // check: allow race",
    ),
    "waits_for_a_subgroup": (
        "step-limit",
        "if (subgroupElect()) { while (atomicOr(total, 0u) != gl_SubgroupID) ++spins; atomicAdd(total, 1u); }",
    ),
}
RIGHT = {
    "the last to arrive": "data[id] = id; FENCE barrier(); if (ticket() == GROUPS - 1u) { FENCE "
    "for (uint i = me; i < ALL; i += SIZE) right = right && data[i] == i; }",
    "a look back by tickets": LOOK_BACK.format(place="ticket()", wait=ONE_WAITS),
    "a look back by all": LOOK_BACK.format(place="ticket()", wait=ALL_WAIT),
    "compare and swap": "for (uint old = 0u; (spins = atomicCompSwap(total, old, old + 1u)) != old;) old = spins;"
    "barrier(); right = total == SIZE;",
    "a lock between subgroups": "if (subgroupElect()) { while (atomicCompSwap(held, 0u, 1u) != 0u) {} FENCE "
    "++total; FENCE atomicExchange(held, 0u); } barrier(); right = total == gl_NumSubgroups;",
    "a lock between workgroups": "if (me == 0u) { while (atomicCompSwap(other, 0u, 1u) != 0u) {} FENCE "
    "right = ++data[count++] == 1u; FENCE atomicExchange(other, 0u); }",
    "barriers that differ by workgroup": "uint v = me, turns = ticket(); for (uint i = 0u; i < turns; ++i) "
    "if ((i + group) % 2u == 0u) v = passed(v); else v = passed(v + 1u) - 1u; right = v == (me + turns) % SIZE;",
}


def written(folder, name, code):
    (path := folder / f"{name}.comp").write_text(f"{FRAME}{code}\ny[id] = uint(right);\n}}\n")
    return path


def is_right(path, device):
    buffers = [Output(GROUPS * SIZE, "u32"), Scratch(200)]
    return (evaluate(device, Dispatch(path, buffers, groups=GROUPS)) == 1).all()


def test_check_finds_what_lock_step_hides_and_names_a_device_that_repeats_it(tmp_path):
    paths = {name: written(tmp_path, name, code) for name, (_, code) in WRONG.items()}
    (tmp_path / "bench_wrong.py").write_text(f"""
from uvkbench import Dispatch, Kernel, Output, Scratch, sweep

@sweep(variant={list(WRONG)})
def test_wrong(gpu_benchmark, variant):
    y = Output({GROUPS * SIZE}, "u32", reference=lambda: [1] * {GROUPS * SIZE})
    gpu_benchmark(Kernel(Dispatch(f"{{variant}}.comp", [y, Scratch(200)], groups={GROUPS})))
""")
    done = cli("check", "bench_wrong.py", "--device", "emulator:8", "--csv", "-", cwd=tmp_path)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["variant"], row["fault"]) for row in rows] == [(name, kind) for name, (kind, _) in WRONG.items()]
    for row in rows:
        path, device = paths[row["variant"]], re.search(r"repeat it with --device (\S+)", row["message"])[1]
        if row["fault"] == "schedule":
            assert not is_right(path, device)
        else:
            with pytest.raises(Fault, match=f": {row['fault']}: "):
                is_right(path, device)
        assert is_right(path, "emulator:8")


@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_that_is_right_passes_under_any_schedule(tmp_path, name):
    path, generator = written(tmp_path, "s", RIGHT[name]), random.Random(name)
    for order in ("together", "reverse", *(f"seed={generator.randrange(10**6)}" for _ in range(4))):
        device = f"emulator:{generator.choice([4, 8, 16, '32/8'])}:{order}"
        assert is_right(path, device), device


def test_a_loop_of_barriers_that_one_subgroup_ends_late_is_not_taken_for_a_wait(tmp_path):
    code = "do { barrier(); if (me == 0u && ++spins == 400u) total = 1u; barrier(); } while (total == 0u);"
    path = written(tmp_path, "s", f"if (group == 0u) {code}")
    assert is_right(path, "emulator:16:reverse")


@pytest.mark.parametrize(("vulkan", "size", "lanes"), [("1.2", 32, 8), ("1.3", 32, 32), ("1.3", 40, 8)])
def test_fewer_lanes_run_only_where_vulkan_does_not_require_full_subgroups(tmp_path, vulkan, size, lanes):
    (path := tmp_path / "s.comp").write_text(
        f"{HEAD}layout(local_size_x = {size}) in; layout(binding = 0) buffer Y {{ uint y; }};"
        "void main() { y = subgroupAdd(1u); }"
    )
    assert evaluate("emulator:32/8", Dispatch(path, [Output(1, "u32")], vulkan=vulkan)).tolist() == [lanes]
