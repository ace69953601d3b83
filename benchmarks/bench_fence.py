from uvkbench import powers_of_two, sweep
from uvkbench.kernels import fence
from uvkbench.kernels.common.chains import scaled
from uvkbench.kernels.fence.orders import ORDERS, SCOPES

BOTH_ENDS = ["relaxed", "acquire_release"]
# The most invocations that each scope lets share a word.
WIDEST_SHARING = {"subgroup": "subgroup", "workgroup": "workgroup", "queue_family": "all", "device": "all"}


def ordered(op, scopes, orders, sharing, steps=(128,)):
    return {"op": {op: {"scope": scopes, "order": orders, "sharing": [sharing]}}, "steps": scaled(*steps)}


def by_scope_and_order(op, orders):
    contended = [ordered(op, [scope], orders, sharing) for scope, sharing in WIDEST_SHARING.items()]
    return [ordered(op, list(SCOPES), orders, "none"), *contended]


@sweep(
    n=[4096],
    local_size=[128],
    quick=[
        ordered("atomic", ["queue_family"], BOTH_ENDS, "all"),
        ordered("message", ["queue_family"], ["acquire_release"], "all"),
        {"op": {"barrier": {}}, "n": [1024], "steps": scaled(1024), "local_size": [32, 256]},
    ],
    full=[
        *by_scope_and_order("atomic", ORDERS),
        *by_scope_and_order("memory_barrier", ORDERS[1:]),
        ordered("message", ["subgroup"], BOTH_ENDS, "subgroup"),
        ordered("message", ["workgroup"], BOTH_ENDS, "workgroup"),
        ordered("message", ["workgroup", "queue_family"], ["acquire_release"], "all"),
        ordered("message", ["device"], ORDERS, "all"),
        # These double the steps, to show that the time grows with them.
        ordered("atomic", ["device"], BOTH_ENDS, "none", steps=[256]),
        ordered("atomic", ["device"], ["relaxed"], "all", steps=[256]),
        ordered("memory_barrier", ["device"], ["acquire_release"], "none", steps=[256]),
        ordered("message", ["device"], ["acquire_release"], "all", steps=[256]),
        {"op": {"barrier": {}}, "n": [1024], "steps": scaled(8192), "local_size": [256]},
        {"op": {"barrier": {}}, "n": [1024], "steps": scaled(4096), "local_size": powers_of_two(5, 10)},
        {"op": {"boundary": {"variant": fence.VARIANTS}}, "steps": [16, 32]},
        # Independent dispatches are so cheap that the launch hides them in a shorter chain.
        {"op": {"boundary": {"variant": ["independent"]}}, "steps": scaled(64, 128)},
    ],
    where=lambda op, scope, order, sharing: not fence.why_illegal(op, scope, order, sharing),
    describe={
        "dependent": "each dispatch waits at a barrier for the one before",
        "independent": "dispatches with no barrier between them",
    },
    gives_up=fence.gives_up,
)
def test_fence(gpu_benchmark):
    """The cost of atomics, memory barriers, barrier() and pipeline barriers, and how often a read is stale."""
    gpu_benchmark(fence.kernel)
