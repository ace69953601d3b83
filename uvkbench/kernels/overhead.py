"""What a launch costs apart from its work: the dispatch, the submit and wait, a barrier, and making the pipeline."""

from uvkbench import Dispatch, Fill, Kernel, Output, family, require_at_most, require_choice, require_positive

OPS = ("dispatch", "submit", "barrier", "pipeline", "cached_pipeline")

_MAX_DISPATCHES = 4096
_TIMERS = {"submit": "submit", "pipeline": "pipeline", "cached_pipeline": "pipeline"}


@family
def kernel(op: str = "dispatch", groups: int = 1, local_size: int = 32, dispatches: int = 16) -> Kernel:
    """The result counts the dispatches that ran in order: `dispatches` of them for `barrier`, otherwise one."""
    require_choice("op", op, OPS)
    count = dispatches if op == "barrier" else 1
    require_positive(dispatches=count)
    require_at_most(_MAX_DISPATCHES, dispatches=count)
    result = Output(1, "u32", reference=lambda: [count])
    step = Dispatch(
        "overhead/step.comp",
        [result],
        groups=groups,
        local_size=local_size,
        constants={"CHAINED": op == "barrier"},
        defines={"UNCACHED": 1} if op == "pipeline" else {},
    )
    if op == "barrier":
        return Kernel(Fill(result), *[step] * count, dependent_steps=count)
    return Kernel(step, timer=_TIMERS.get(op))
