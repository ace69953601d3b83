"""The latency and throughput of each subgroup operation, beside a shuffle tree and a shared-memory loop."""

import functools

import numpy as np

from uvkbench import (
    Array,
    Capabilities,
    Dispatch,
    IllegalAxis,
    Kernel,
    Output,
    Unsupported,
    ceil_div,
    family,
    random_array,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.chains import latency_steps
from uvkbench.kernels.subgroup_ops.model import (
    ARITHMETIC,
    BALLOTS,
    BITWISE,
    FORMS,
    MAX_LANES,
    OPS,
    Operation,
    final_states,
)

DTYPES = ("f32", "i32", "f16")
VARIANTS = ("intrinsic", "shuffle", "shared")

# A report's first word holds the lane, and above it the local index of the subgroup's first invocation.
_LANE_BITS = 8
_TREE_LEVELS = 7


def why_illegal(op: str, form: str | None, dtype: str, variant: str) -> str | None:
    """Return the reason why these axes cannot be combined, or None if they can."""
    if op in (*BITWISE, *BALLOTS) and dtype != "i32":
        return f"{op} takes dtype i32 only"
    if op not in ARITHMETIC and form is not None:
        return f"{op} has no form"
    if (variant == "shuffle" and op not in ARITHMETIC) or (variant == "shared" and op in (*BALLOTS, "none")):
        return f"{op} has no {variant} variant"
    return None


@family
def kernel(
    *,
    op: str = "add",
    form: str | None = None,
    dtype: str = "i32",
    variant: str = "intrinsic",
    n: int = 128,
    local_size: int = 128,
    steps: int = 64,
    capabilities: Capabilities | None = None,
) -> Kernel:
    """`n` invocations, rounded up to whole workgroups, each run a chain of `steps` operations.

    `form` applies to arithmetic, which is a reduction without it. The result has a row per invocation: the local index
    of its subgroup's first invocation, its lane, and its final state.
    """
    require_choice("op", op, OPS)
    require_choice("form", form or "reduce", FORMS)
    require_choice("dtype", dtype, DTYPES)
    require_choice("variant", variant, VARIANTS)
    require_positive(n=n, local_size=local_size, steps=steps)
    if reason := why_illegal(op, form, dtype, variant):
        raise IllegalAxis(reason)
    operation = Operation(op, form or "reduce", dtype)
    groups = ceil_div(n, local_size)
    seeds = random_array(local_size, "u32")
    reports = Output((groups, local_size, 2), "u32", check=functools.partial(_fault, operation, seeds, steps))
    shader, defines = _shader(operation, variant)
    if "EVERY_SCAN" in defines and capabilities and capabilities.runs_on_metal:
        raise Unsupported(f"Metal has no {form} scan of {op}: the variants shuffle and shared do without it")
    varying, always_set = operation.operand_bits
    inner_trips = {"intrinsic": 0, "shuffle": _TREE_LEVELS, "shared": min(local_size, MAX_LANES)}[variant]
    dispatch = Dispatch(
        f"subgroup_ops/{shader}.comp",
        [seeds, reports],
        groups=groups,
        local_size=local_size,
        constants={
            "OP": OPS.index(op),
            "FORM": FORMS.index(operation.form),
            "VARYING_BITS": varying,
            "SET_BITS": always_set,
        },
        push=[steps],
        defines=dict.fromkeys([f"ELEMENT_{dtype}", *defines], 1),
        loop_iterations=steps * (1 + inner_trips),
    )
    return Kernel(
        dispatch,
        operations=groups * local_size * steps,
        dependent_steps=latency_steps(n, steps),
        result=lambda read: np.stack(_unpacked(read(reports).reshape(-1, 2)), axis=1),
    )


def _shader(operation: Operation, variant: str) -> tuple[str, list[str]]:
    """One module per class of operations, so that a device which lacks a class still runs the others."""
    op = operation.op
    if variant != "intrinsic":
        return variant, []
    if op in ARITHMETIC and operation.form == "clustered":
        return "arithmetic", ["IN_CLUSTERS"]
    if op in ARITHMETIC:
        return "arithmetic", [] if operation.form == "reduce" or op in ("add", "mul") else ["EVERY_SCAN"]
    if op in BALLOTS:
        return "ballot", []
    if op in ("shuffle_up", "shuffle_down"):
        return "move", ["BY_relative"]
    return "move", [] if op == "none" or op.startswith("broadcast") else [f"BY_{op.partition('_')[0]}"]


def _unpacked(reports: Array) -> tuple[Array, Array, Array]:
    places, states = reports.T
    return places >> _LANE_BITS, places & (1 << _LANE_BITS) - 1, states


def _fault(operation: Operation, seeds: Array, steps: int, reports: Array) -> str | None:
    # All workgroups have the same seeds, so those that report the same bytes are judged once.
    distinct = {report.tobytes(): group for group, report in enumerate(reports)}
    for group in distinct.values():
        leaders, lanes, states = _unpacked(reports[group])
        if not _is_a_mapping(leaders, lanes):
            return f"workgroup {group} did not report a possible mapping of invocations to lanes"
        expected = final_states(operation, seeds, leaders, lanes, steps)
        if (wrong := np.flatnonzero(states != expected)).size:
            first = wrong[0]
            return (
                f"{wrong.size} of {len(seeds)} invocations of workgroup {group} differ: "
                f"[{first}], in lane {lanes[first]}, is {states[first]:#x}, expected {expected[first]:#x}"
            )
    return None


def _is_a_mapping(leaders: Array, lanes: Array) -> bool:
    """Each subgroup is led by its own lowest lane, and no lane holds two invocations."""
    if leaders.max() >= len(leaders) or lanes.max() >= MAX_LANES:
        return False
    distinct = len(np.unique(leaders * MAX_LANES + lanes)) == len(lanes)
    return bool(distinct and np.all(leaders[leaders] == leaders) and np.all(lanes[leaders] <= lanes))
