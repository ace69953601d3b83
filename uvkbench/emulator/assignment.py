"""Which of a function's variables are certainly set before they are read. Only the others need to be watched."""

from collections.abc import Sequence

from uvkbench.shader.module import Instruction


def always_set(code: Sequence[list[Instruction]], targets: Sequence[Sequence[int]]) -> set[int]:
    """The ids of the variables that are stored to before any other use, on every path.

    `code` has the blocks in the order of `flow.in_order`, and `targets` the positions that each branches to. A loop's
    back edge is not followed, since whatever was set on entering the loop is still set then.
    """
    variables = {found.result for found in code[0] if found.op == "Variable" and not found.ids}
    doubtful: set[int] = set()
    unset_at: dict[int, set[int]] = {0: set(variables)}
    for position, block in enumerate(code):
        unset = unset_at.pop(position, set())
        for found in block:
            if found.op == "Store":
                unset.discard(found.operands[0])
            doubtful |= unset.intersection(found.ids)
        for target in targets[position]:
            unset_at[target] = unset_at.get(target, set()) | unset
    return variables - doubtful
