"""Changed copies of a SPIR-V module. A copy that computes anything other than the original is never timed."""

import functools
from collections.abc import Collection, Mapping

from uvkbench.shader.binary import Binary, Op, text_words

# Numbers from the SPIR-V specification.
_COMPUTE = 5
_READ_WITHOUT_FORMAT, _WRITE_WITHOUT_FORMAT, _NON_UNIFORM, _BALLOT = 55, 56, 61, 64
_INPUT, _WORKGROUP, _PRIVATE, _STORAGE_BUFFER = 1, 4, 6, 12
_BLOCK, _BUILT_IN, _BINDING, _SET, _OFFSET = 2, 11, 33, 34, 35
_SUBGROUP_SIZE = 36
_WORKGROUP_SCOPE, _SUBGROUP_SCOPE = 2, 3
_MAXIMALLY_RECONVERGES = 6023
_HLSL, _SLANG = 5, 11
# The start of an instruction set's name, and the numbers of its instructions that give source lines.
DEBUG_INFO = "NonSemantic.Shader.DebugInfo"
DEBUG_OPS = {35: "DebugSource", 102: "DebugSourceContinued", 103: "DebugLine"}
DEBUG_PRINTF = "NonSemantic.DebugPrintf"


@functools.lru_cache(maxsize=64)
def with_known_language(spirv: bytes) -> bytes:
    """A module that names a source language which older tools and layers know, since they reject any other.

    The name changes no code. Slang becomes HLSL, whose matrices it shares, and any other becomes unknown.
    """
    binary = Binary(spirv)
    newer = [found for found in binary.find(Op.SOURCE) if found[1:] and found[1] > _HLSL]
    for found in newer:
        found[1] = _HLSL if found[1] == _SLANG else 0
    return binary.to_bytes() if newer else spirv


@functools.lru_cache(maxsize=64)
def without_idle_capability(spirv: bytes) -> bytes:
    """A module that does not ask to read storage images of no stated format, unless it reads any.

    Slang asks for that even if the shader only writes them, and many devices lack the feature.
    """
    binary, capability = Binary(spirv), [Op.CAPABILITY, _READ_WITHOUT_FORMAT]
    if capability not in binary.instructions or binary.find(Op.IMAGE_READ, Op.IMAGE_SPARSE_READ):
        return spirv
    binary.instructions = [found for found in binary.instructions if found != capability]
    return binary.to_bytes()


def without_image_formats(spirv: bytes, types: Collection[int]) -> bytes:
    """A module in which the image types with these ids state no format, and so take that of whatever is bound."""
    binary = Binary(spirv)
    for found in binary.find(Op.TYPE_IMAGE):
        if found[1] in types:
            found[8] = 0
    for op, capability in ((Op.IMAGE_READ, _READ_WITHOUT_FORMAT), (Op.IMAGE_WRITE, _WRITE_WITHOUT_FORMAT)):
        if binary.find(op):
            binary.instructions.insert(0, [Op.CAPABILITY, capability])
    return binary.to_bytes()


def readable(spirv: bytes) -> bytes:
    """A module without the parts that older SPIRV-Tools reject and uvkbench does not read.

    Those are the execution mode for maximal reconvergence, and all debug information except files and lines.
    """
    binary = Binary(spirv)
    name = text_words(DEBUG_INFO)[:-1]
    debug_sets = [found[1] for found in binary.find(Op.EXT_INST_IMPORT) if found[2:][: len(name)] == name]
    extended = (found for found in binary.find(Op.EXT_INST, Op.EXT_INST_WITH_FORWARD_REFS) if found[4:])
    dropped = {found[2] for found in extended if found[3] in debug_sets and found[4] not in DEBUG_OPS}

    def is_needed(found: list[int]) -> bool:
        if found[0] in (Op.EXT_INST, Op.EXT_INST_WITH_FORWARD_REFS):
            return dropped.isdisjoint(found[2:3])
        if found[0] in (Op.NAME, Op.DECORATE):
            return dropped.isdisjoint(found[1:2])
        return found[0] != Op.EXECUTION_MODE or found[2:] != [_MAXIMALLY_RECONVERGES]

    count, binary.instructions = len(binary.instructions), list(filter(is_needed, binary.instructions))
    return binary.to_bytes() if len(binary.instructions) < count else spirv


def with_unbound_variables_last(spirv: bytes) -> bytes:
    """A module with its shared and private variables last, so that spirv-val checks the buffers' layouts first."""
    binary = Binary(spirv)
    end = next((index for index, found in enumerate(binary.instructions) if found[0] == Op.FUNCTION), 0)
    head, unbound = binary.instructions[:end], ([_WORKGROUP], [_PRIVATE])
    binary.instructions[:end] = sorted(head, key=lambda found: found[0] == Op.VARIABLE and found[3:4] in unbound)
    return binary.to_bytes()


@functools.lru_cache(maxsize=64)
def without_printf(spirv: bytes) -> bytes:
    """A module without debugPrintfEXT.

    The calls change no result, and need an extension that Kompute does not enable.
    """
    if DEBUG_PRINTF.encode() not in spirv:
        return spirv
    binary = Binary(spirv)
    sets = {found[1]: found[2:] for found in binary.find(Op.EXT_INST_IMPORT) if found[1:]}
    dropped = {id_ for id_, name in sets.items() if name == text_words(DEBUG_PRINTF)}
    dropped |= {found[2] for found in binary.find(Op.EXT_INST) if not dropped.isdisjoint(found[3:4])}
    has_others = any(name[:3] == text_words("NonSemantic.")[:3] for id_, name in sets.items() if id_ not in dropped)

    def is_needed(found: list[int]) -> bool:
        if found[0] in (Op.EXT_INST_IMPORT, Op.NAME, Op.DECORATE):
            return dropped.isdisjoint(found[1:2])
        if found[0] == Op.EXT_INST:
            return dropped.isdisjoint(found[2:3])
        return has_others or found[0] != Op.EXTENSION or found[1:] != text_words("SPV_KHR_non_semantic_info")

    binary.instructions = list(filter(is_needed, binary.instructions))
    return binary.to_bytes()


def with_bindings(spirv: bytes, bindings: Mapping[int, int]) -> bytes:
    """A module in which each bound variable has the binding that is given for its id."""
    binary = Binary(spirv)
    for found in binary.find(Op.DECORATE):
        if found[2] == _BINDING:
            found[3] = bindings[found[1]]
    return binary.to_bytes()


def with_lengths(spirv: bytes, lengths: Mapping[int, int]) -> bytes:
    """A module in which each OpArrayLength with a given result id yields the given number, whatever is bound."""
    binary = Binary(spirv)
    for found in binary.find(Op.ARRAY_LENGTH):
        _, type_, result, *_ = found
        if result in lengths:
            found[:] = [Op.COPY_OBJECT, type_, result, binary.declare(Op.CONSTANT, type_, lengths[result])]
    return binary.to_bytes()


@functools.lru_cache(maxsize=64)
def with_lane_count(spirv: bytes, entry: str, binding: int) -> bytes:
    """A module that records its subgroup size and the most lanes that a ballot counts.

    `binding` of set 0 holds three words: the two results, and whether to run the shader's own code. That code is
    kept so that a driver which picks a width for each pipeline picks the same here.
    """
    binary = Binary(spirv)
    binary.require_version(1, 3)
    binary.instructions[:0] = [[Op.CAPABILITY, _NON_UNIFORM], [Op.CAPABILITY, _BALLOT]]
    point, shader, counts = _wrapped(binary, entry, binding, spirv[5])
    listed = point[3 + len(text_words(entry)) :]
    size, size_type = _subgroup_size(binary, binary.type(Op.TYPE_INT, 32, 0), listed)
    point += [] if size in listed else [size]
    _count_lanes(binary, shader, counts, size, size_type)
    return binary.to_bytes()


@functools.lru_cache(maxsize=64)
def with_last_loop(spirv: bytes, entry: str, binding: int) -> bytes:
    """A module that runs one more short loop after the shader's own code, and records whether that was cut short.

    lavapipe takes the trips of all loops from one allowance. Once that is spent, every loop ends after its first trip.
    `binding` of set 0 holds three words that start as 0. The first is set if the loop was cut short.
    """
    binary = Binary(spirv)
    binary.require_version(1, 3)
    _, shader, counts = _wrapped(binary, entry, binding, spirv[5])
    word, truth, void = binary.type(Op.TYPE_INT, 32, 0), binary.type(Op.TYPE_BOOL), binary.type(Op.TYPE_VOID)
    pointer = binary.type(Op.TYPE_POINTER, _STORAGE_BUFFER, word)
    number = [binary.declare(Op.CONSTANT, word, value) for value in range(4)]
    add, code = binary.append, binary.instructions
    start, loop, end, trips, following, missed = (binary.new_id() for _ in range(6))
    add(Op.FUNCTION_CALL, void, shader)
    result, zero = (add(Op.ACCESS_CHAIN, pointer, counts, index) for index in number[:2])
    # The bound comes from memory, so that the compiler cannot unroll the loop.
    bound = add(Op.ADD, word, add(Op.LOAD, word, zero), number[3])
    code += [[Op.BRANCH, start], [Op.LABEL, start], [Op.BRANCH, loop], [Op.LABEL, loop]]
    code += [[Op.PHI, word, trips, number[0], start, following, loop], [Op.ADD, word, following, trips, number[1]]]
    goes_on = add(Op.NOT_EQUAL, truth, following, bound)
    code += [[Op.LOOP_MERGE, end, loop, 0], [Op.BRANCH_CONDITIONAL, goes_on, loop, end], [Op.LABEL, end]]
    code.append([Op.SUBTRACT, word, missed, bound, following])
    add(Op.ATOMIC_MAX, word, result, number[_WORKGROUP_SCOPE], number[0], missed)
    code += [[Op.RETURN], [Op.FUNCTION_END]]
    return binary.to_bytes()


def _wrapped(binary: Binary, entry: str, binding: int, minor_version: int) -> tuple[list[int], int, int]:
    """Begin a function at the module's end that takes the entry point's place, and give it a buffer of three words.

    Returns the OpEntryPoint, the shader's own function and the buffer.
    """
    name = text_words(entry)
    point = next(one for one in binary.find(Op.ENTRY_POINT) if one[1] == _COMPUTE and one[3:][: len(name)] == name)
    shader, counts = point[2], _declare_counts(binary, binary.type(Op.TYPE_INT, 32, 0), binding)
    # From SPIR-V 1.4 an entry point lists every variable that it uses, and before that only its inputs.
    point += [counts] if minor_version >= 4 else []
    _, void, _, _, signature = next(found for found in binary.find(Op.FUNCTION) if found[2] == shader)
    point[2] = binary.append(Op.FUNCTION, void, 0, signature)
    binary.instructions.append([Op.LABEL, binary.new_id()])
    # The name goes too. MoltenVK names an entry point's function after it, even if another function has that name.
    for found in binary.find(Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID, Op.NAME):
        found[1] = point[2] if found[1] == shader else found[1]
    # A function that is called may not be an entry point, under any name.
    binary.instructions = [one for one in binary.instructions if one[0] != Op.ENTRY_POINT or one[2] != shader]
    return point, shader, counts


def _declare_counts(binary: Binary, word: int, binding: int) -> int:
    block = binary.type(Op.TYPE_STRUCT, word, word, word)
    counts = binary.declare(Op.VARIABLE, binary.type(Op.TYPE_POINTER, _STORAGE_BUFFER, block), _STORAGE_BUFFER)
    for decoration in ((block, _BLOCK), (counts, _SET, 0), (counts, _BINDING, binding)):
        binary.decorate(Op.DECORATE, *decoration)
    for member in range(3):
        binary.decorate(Op.MEMBER_DECORATE, block, member, _OFFSET, 4 * member)
    return counts


def _subgroup_size(binary: Binary, word: int, listed: list[int]) -> tuple[int, int]:
    """The built-in variable and the type that it holds. An entry point may have it only once."""
    for _, variable, *decoration in binary.find(Op.DECORATE):
        if decoration == [_BUILT_IN, _SUBGROUP_SIZE] and variable in listed:
            pointer = next(found[1] for found in binary.find(Op.VARIABLE) if found[2] == variable)
            return variable, next(found[3] for found in binary.find(Op.TYPE_POINTER) if found[1] == pointer)
    variable = binary.declare(Op.VARIABLE, binary.type(Op.TYPE_POINTER, _INPUT, word), _INPUT)
    binary.decorate(Op.DECORATE, variable, _BUILT_IN, _SUBGROUP_SIZE)
    return variable, word


def _count_lanes(binary: Binary, shader: int, counts: int, size: int, size_type: int) -> None:
    word, truth = binary.type(Op.TYPE_INT, 32, 0), binary.type(Op.TYPE_BOOL)
    quad, pointer = binary.type(Op.TYPE_VECTOR, word, 4), binary.type(Op.TYPE_POINTER, _STORAGE_BUFFER, word)
    number = [binary.declare(Op.CONSTANT, word, value) for value in range(4)]
    add, code = binary.append, binary.instructions
    reported = add(Op.LOAD, size_type, size)
    reported = reported if size_type == word else add(Op.BITCAST, word, reported)
    # Counted by hand, since OpGroupNonUniformBallotBitCount would trust the reported size.
    ballot = add(Op.BALLOT, quad, number[_SUBGROUP_SCOPE], binary.declare(Op.CONSTANT_TRUE, truth))
    bits, counted = add(Op.BIT_COUNT, quad, ballot), number[0]
    for part in range(4):
        counted = add(Op.ADD, word, counted, add(Op.COMPOSITE_EXTRACT, word, bits, part))
    members = [add(Op.ACCESS_CHAIN, pointer, counts, index) for index in number[:3]]
    for member, value in zip(members[:2], (reported, counted), strict=True):
        add(Op.ATOMIC_MAX, word, member, number[_WORKGROUP_SCOPE], number[0], value)
    wanted = add(Op.NOT_EQUAL, truth, add(Op.LOAD, word, members[2]), number[0])
    run, end = binary.new_id(), binary.new_id()
    code += [[Op.SELECTION_MERGE, end, 0], [Op.BRANCH_CONDITIONAL, wanted, run, end], [Op.LABEL, run]]
    add(Op.FUNCTION_CALL, binary.type(Op.TYPE_VOID), shader)
    code += [[Op.BRANCH, end], [Op.LABEL, end], [Op.RETURN], [Op.FUNCTION_END]]
