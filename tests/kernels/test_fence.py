import pytest
from harness import check
from hypothesis import given, strategies as st

from uvkbench import Unsupported, evaluate
from uvkbench.engine.binding.program import Program
from uvkbench.kernels import fence
from uvkbench.model.errors import WrongResult
from uvkbench.shader.module import Module
from uvkbench.shader.specialised import Specialised
from uvkbench.shader.tools import run_tool

RAGGED = {"n": 100, "local_size": 37, "steps": 5}

# These numbers are from the SPIR-V specification. Besides the order itself, the semantics have the bit for buffer
# memory, and the bits that make writes available or visible.
SCOPE_IDS = {"device": 1, "workgroup": 2, "subgroup": 3, "queue_family": 5}
SEMANTICS = {"relaxed": 0, "acquire": 0x4042, "release": 0x2044, "acquire_release": 0x6048}


def check_ragged(device, **axes):
    return check(device, fence.kernel(**RAGGED, **axes))


@pytest.mark.parametrize(
    "axes",
    [
        {"op": "atomic", "scope": "subgroup", "sharing": "subgroup"},
        {"op": "atomic", "scope": "device", "sharing": "all", "order": "relaxed"},
        {"op": "memory_barrier", "scope": "workgroup", "sharing": "workgroup"},
        {"op": "memory_barrier", "sharing": "none", "order": "release"},
        {"op": "barrier"},
        {"op": "boundary", "variant": "dependent"},
        {"op": "boundary", "variant": "independent"},
    ],
    ids=lambda axes: "-".join(axes.values()),
)
def test_right_on_every_driver(device, axes):
    check_ragged(device, **axes)


@pytest.mark.parametrize(
    ("scope", "sharing"), [("subgroup", "subgroup"), ("workgroup", "workgroup"), ("device", "all")]
)
def test_messages_are_read_and_none_is_stale(device, scope, sharing):
    counts = check_ragged(device, op="message", scope=scope, sharing=sharing).metrics
    assert counts["message_reads"] > 0
    assert counts["stale_reads"] == 0


@given(n=st.integers(1, 200), steps=st.integers(1, 40))
def test_a_workgroups_counter_holds_all_its_tickets(lavapipe, n, steps):
    counters = evaluate(lavapipe, "fence", sharing="workgroup", n=n, local_size=37, steps=steps)
    assert counters.reshape(-1, 37).tolist() == [[37 * steps] + [0] * 36] * -(-n // 37)


def synchronising_instructions(**axes):
    """The name, scope and semantics of each atomic and barrier that the specialised shader can reach."""
    [launch] = Program(fence.kernel(**axes)).job.launches
    settings = " ".join(f"{id_}:{('false', 'true')[word] if id_ == 3 else word}" for id_, word in launch.constants)
    passes = ["--freeze-spec-const", "--fold-spec-const-op-composite", "-O", "-o", "-"]
    module = Module(run_tool("spirv-opt", launch.spirv, f"--set-spec-const-default-value={settings}", *passes))
    scope_operand = {"OpMemoryBarrier": 0, "OpAtomicStore": 1, "OpAtomicLoad": 1, "OpAtomicIAdd": 1}
    return [
        (op, *map(Specialised(module).integer, found.operands[scope_operand[op] :][:2]))
        for found in module.instructions
        if (op := f"Op{found.op}") in scope_operand
    ]


# No result can show that a fence is missing or too narrow, so the compiled code is read.
@pytest.mark.parametrize(("scope", "order"), list(zip(SCOPE_IDS, SEMANTICS, strict=True)))
def test_the_shaders_carry_the_scope_and_order_asked_for(scope, order):
    axes, scope_id, semantics = {"scope": scope, "order": order}, SCOPE_IDS[scope], SEMANTICS[order]
    assert synchronising_instructions(op="atomic", sharing="none", **axes) == [("OpAtomicIAdd", scope_id, semantics)]
    barriers = [("OpMemoryBarrier", scope_id, semantics)] if semantics else []
    found = synchronising_instructions(op="memory_barrier", sharing="none", **axes)
    assert found == [*barriers, ("OpAtomicIAdd", scope_id, 0)]
    assert synchronising_instructions(op="message", **axes) == [
        ("OpAtomicStore", scope_id, SEMANTICS["release"] if "release" in order else 0),
        ("OpAtomicLoad", scope_id, SEMANTICS["acquire"] if "acquire" in order else 0),
    ]


@pytest.mark.parametrize(("variant", "barriers"), [("dependent", 2), ("independent", 0)])
def test_only_dependent_dispatches_wait(variant, barriers):
    assert sum(step.barrier for step in fence.kernel(op="boundary", variant=variant, steps=3).dispatches) == barriers


@pytest.fixture
def late_messages(mutate):
    """Each message is written only after the round in which it was announced."""
    write = "messages[me * steps + step] = me * steps + step + 1u;"
    mutate("fence/message.comp", write, "")
    mutate("fence/message.comp", "        }\n    }\n    totals", f"        }}\n{write}\n    }}\n    totals")


@pytest.mark.usefixtures("late_messages")
def test_a_stale_read_is_wrong_with_release_and_acquire(lavapipe):
    with pytest.raises(WrongResult, match="stale despite release and acquire"):
        check_ragged(lavapipe, op="message", scope="subgroup", sharing="subgroup")


@pytest.mark.usefixtures("late_messages")
@pytest.mark.parametrize(("order", "sharing"), [("relaxed", "subgroup"), ("acquire_release", "workgroup")])
def test_a_stale_read_is_a_result_where_nothing_is_promised(lavapipe, order, sharing):
    axes = {"scope": "subgroup", "order": order, "sharing": sharing}
    counts = check(lavapipe, fence.kernel(op="message", n=4, local_size=4, **axes)).metrics
    assert counts["stale_reads"] == counts["message_reads"] > 0


def test_a_report_that_was_never_written_is_wrong_where_nothing_is_promised(lavapipe, mutate):
    mutate("fence/message.comp", "reports[me] = total", "if (me > 0u) reports[me] = total")
    with pytest.raises(WrongResult, match="more stale reads than"):
        check_ragged(lavapipe, op="message", order="relaxed", sharing="all")


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"op": "lock"}, "unknown op"),
        ({"order": "sequential"}, "unknown order"),
        ({"scope": "workgroup", "sharing": "all"}, "too narrow"),
        ({"op": "message", "sharing": "none"}, "partner"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_arguments(lavapipe, axes, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lavapipe, "fence", **axes)


@pytest.mark.parametrize(("op", "limit"), [("atomic", "tickets"), ("message", "4 GiB"), ("boundary", "256")])
def test_too_many_steps_are_refused(op, limit):
    with pytest.raises(Unsupported, match=limit):
        fence.kernel(op=op, steps=2**30)


@pytest.mark.parametrize(
    ("op", "file", "old", "new"),
    [
        ("atomic", "tickets.comp", "step < steps", "step < steps - 1u"),
        ("atomic", "tickets.comp", "sum += ticket", "sum = ticket"),
        ("atomic", "tickets.comp", "SHARING == ALL ? 0u", "SHARING == ALL ? workgroup"),
        ("memory_barrier", "tickets.comp", "atomicAdd(counters[counter], count, RELAXING)", "counters[counter]++"),
        ("message", "message.comp", "step < steps", "step < steps - 1u"),
        ("barrier", "barrier.comp", "        barrier();", ""),
        ("boundary", "boundary.comp", "index < n)", "index < n - 1u)"),
    ],
)
def test_the_benchmark_catches_a_broken_shader(driver, mutate, op, file, old, new):
    mutate(f"fence/{file}", old, new)
    with pytest.raises(WrongResult):
        check_ragged(driver("lavapipe4"), op=op)
