"""The types of buffer blocks as their source declares them, for the code that fills them from the host."""

from dataclasses import replace

from uvkbench.shader.types import Pointer, Repeated, Scalar, Struct, Type

_TWO_WORDS = Repeated(Scalar("u32"), 2, 4, "vector")


def takes_address(type_: Type) -> bool:
    """Whether the type can hold a device address: a buffer_reference, a uint64_t or a uvec2."""
    return isinstance(type_, Pointer) or type_ in (Scalar("u64"), _TWO_WORDS)


def element(type_: Type | None) -> tuple[str, int]:
    """The kind of scalar that the type is made of, or "" if it mixes several, and the length of its vectors."""
    if isinstance(type_, Struct):
        found = [element(member.type) for member in type_.members]
        return max(found, key=lambda one: one[1] == 2) if len({kind for kind, _ in found}) == 1 else ("", 1)
    if isinstance(type_, Repeated):
        kind, components = element(type_.element)
        return kind, type_.length or 1 if type_.form == "vector" else components
    return type_.kind if isinstance(type_, Scalar) else "", 1


def describe(type_: Type) -> str:
    """The type's name in a message, such as `f32`, `u32×2`, `f32 matrix 3×4` or `Light[8]`."""
    if isinstance(type_, Repeated):
        inner = type_.element
        if type_.form == "matrix" and isinstance(inner, Repeated):
            return f"{describe(inner.element)} matrix {type_.length}×{inner.length}"
        if type_.form == "vector":
            return f"{describe(inner)}×{type_.length}"
        base, bracket, rest = describe(inner).partition("[")
        return f"{base}[{type_.length or ''}]{bracket}{rest}"
    return type_.kind if isinstance(type_, Scalar) else "buffer" if isinstance(type_, Pointer) else type_.name


def as_written(type_: Type, from_hlsl: bool) -> Type:
    """The type with each matrix made of rows, as in NumPy. SPIR-V's are made of columns, which are HLSL's rows."""
    if isinstance(type_, Struct):
        members = tuple(member._replace(type=as_written(member.type, from_hlsl)) for member in type_.members)
        return _unwrapped(replace(type_, members=members))
    if isinstance(type_, Repeated) and type_.form == "matrix":
        return type_ if from_hlsl else _transposed(type_)
    if isinstance(type_, Repeated):
        return replace(type_, element=as_written(type_.element, from_hlsl))
    if isinstance(type_, Pointer) and type_.target:
        return replace(type_, target=as_written(type_.target, from_hlsl))
    return type_


def _transposed(matrix: Repeated) -> Repeated:
    line = matrix.element
    assert isinstance(line, Repeated)
    return Repeated(Repeated(line.element, matrix.length, matrix.stride, "vector"), line.length, line.stride, "matrix")


def _unwrapped(struct: Struct) -> Type:
    """Slang puts each array and matrix of a block into a structure of its own, which its source does not have."""
    inner = struct.members[0].type if len(struct.members) == 1 else None
    if not isinstance(inner, Repeated) or not struct.name.startswith(("_Array_", "_MatrixStorage_")):
        return struct
    if struct.name.startswith("_Array_") or not isinstance(inner.element, Repeated):
        return inner
    return _transposed(inner) if "_ColMajor" in struct.name else replace(inner, form="matrix")
