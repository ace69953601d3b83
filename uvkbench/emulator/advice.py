"""The sentences that end a fault's message: why a GPU may get the shader wrong, and what to change.

A fault whose advice depends on its details is worded where it is found. For races that is in `conflicts`.
"""

from uvkbench.model.faults import Kind

ADVICE = {
    Kind.OUT_OF_RANGE: (
        "Vulkan leaves an access out of range undefined, so a GPU may use other data or crash. "
        "Compare the index with the size before the access"
    ),
    Kind.UNDEFINED: (
        "Vulkan does not define that result, so it may differ from one GPU to another. "
        "Keep the operands valid, or discard the result with `?:` or `if`"
    ),
    Kind.UNINITIALISED: (
        "A GPU need not clear variables or shared memory, so they may hold anything. Store a value before the read"
    ),
    Kind.INACTIVE_LANE: (
        "A GPU may return anything for a lane that is inactive or outside the subgroup. "
        "Use the result only where that lane is active, and do not assume a subgroup size"
    ),
    Kind.BARRIER: (
        "A GPU may then hang, or let invocations pass too early. "
        "Move the barrier out of the branch or loop in which they differ, and let none return before it"
    ),
}
