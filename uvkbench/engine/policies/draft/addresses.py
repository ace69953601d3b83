"""Checks that a drafted benchmark can set each address that its shader follows. An unset one would crash the driver."""

from uvkbench.engine.policies.draft.placeholders import holds_addresses
from uvkbench.model.errors import ShaderError
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.interface import Interface

_LIMIT = (
    "uvkbench can put an address only in a buffer_reference, uint64_t or uvec2 member of the push constants, or of a "
    "bound block that the shader only reads"
)


def require_givable(entry: EntryPoint, declared: Interface) -> None:
    if entry.accesses.follows_stored_address:
        raise ShaderError(f"it follows an address that is stored behind another address: {_LIMIT}")
    blocks = [declared.push]
    for aliases in declared.bindings.values():
        for one in aliases:
            if one.block and one.block.followed and any(alias.written for alias in aliases):
                raise ShaderError(f"it follows an address in {one.label}, which it also writes: {_LIMIT}")
            blocks.append(one.block)
    if entry.accesses.follows_address and not any(block and holds_addresses(block) for block in blocks):
        raise ShaderError(f"it follows an address that it puts together from other numbers: {_LIMIT}")
