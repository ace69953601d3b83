"""A SPIR-V module as instructions: spirv-dis names their opcodes and enumerants, and the binary gives literal bits."""

import functools
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uvkbench.model.errors import ShaderError
from uvkbench.shader.module import run_tool
from uvkbench.shader.patch import without_reconvergence

_MAGIC = (0x07230203).to_bytes(4, "little")
_HEADER_BYTES = 20
_LARGEST_SOURCE = 16 << 20
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s"]+|\n', re.DOTALL)
_DECLARATION = re.compile(r"\b(shared|const|layout)\b|^\w+ \w+\[")
_ALLOWANCE = re.compile(r"//.*\bcheck: allow ([a-z-]+)")


@dataclass(slots=True, eq=False)
class Instruction:
    """`op` lacks its `Op`. Among the operands an id is an int and a literal is text. `result` and `type` may be 0."""

    op: str
    result: int
    type: int
    operands: list[Any]
    # The instruction as it is in the binary.
    raw: bytes
    place: str
    # The kind of fault that a comment on its source line declares to be intended.
    allowed: str = ""

    @property
    def ids(self) -> list[int]:
        return [operand for operand in self.operands if isinstance(operand, int)]


@functools.lru_cache(maxsize=64)
def parse(spirv: bytes) -> tuple[Instruction, ...]:
    """Raises ShaderError unless the module is valid."""
    if not spirv.startswith(_MAGIC) or len(spirv) % 4 or len(spirv) <= _HEADER_BYTES:
        raise ShaderError("it is not a SPIR-V module")
    spirv = without_reconvergence(spirv)
    environment = "vulkan1.2" if spirv[5] <= 5 else "vulkan1.3"
    allowed = "--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"
    run_tool("spirv-val", spirv, "--target-env", environment, *allowed)
    text = run_tool("spirv-dis", spirv, "--raw-id", "--no-header", "--no-indent").decode(errors="replace")
    instructions: list[Instruction] = []
    types: set[int] = set()
    start, tokens = _HEADER_BYTES, []
    for token in _TOKEN.findall(text):
        if token != "\n":
            tokens.append(int(token[1:]) if token[0] == "%" else _unquoted(token))
        elif tokens:
            end = start + 4 * int.from_bytes(spirv[start + 2 : start + 4], "little")
            instructions.append(_instruction(tokens, spirv[start:end], types, len(instructions)))
            start, tokens = end, []
    _locate(instructions)
    return tuple(found for found in instructions if found.op not in ("Line", "NoLine"))


def _unquoted(token: str) -> Any:
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL) if token[0] == '"' else token


def _instruction(tokens: list[Any], raw: bytes, types: set[int], number: int) -> Instruction:
    result = type_ = 0
    if isinstance(tokens[0], int):
        result, tokens = tokens[0], tokens[2:]
    op, operands = tokens[0].removeprefix("Op"), tokens[1:]
    if op.startswith("Type"):
        types.add(result)
    elif result and operands and operands[0] in types:
        type_ = operands.pop(0)
    return Instruction(op, result, type_, operands, raw, f"SPIR-V instruction {number} (Op{op})")


def _locate(instructions: list[Instruction]) -> None:
    """Give each instruction its file and line, if the module was compiled with them."""
    files = {found.result: Path(found.operands[0]) for found in instructions if found.op == "String"}
    texts: dict[int, str] = {}
    file = 0
    for found in instructions:
        if found.op == "Source" and len(found.operands) == 4:
            file = found.operands[2]
            texts[file] = found.operands[3]
        elif found.op == "SourceContinued" and file:
            texts[file] += found.operands[0]
    # For SPIR-V 1.0 glslang puts lines of its own in front of the text.
    lines = {file: text.split("#line 1\n", 1)[-1].split("\n") for file, text in texts.items()}
    place = allowed = ""
    # The file and line of the latest OpLine, and those at which the current function starts.
    latest, start = (0, 0), None
    for found in instructions:
        if found.op == "Line":
            latest = file, line = found.operands[0], int(found.operands[1])
            if file not in lines:
                lines[file] = _read(files[file]).split("\n")
            text = "".join(lines[file][line - 1 : line])
            # Where code names an array of a specialised size, glslang slips to the line that declares it.
            if not (start and (file != start[0] or line < start[1]) and _DECLARATION.search(text)):
                allowance = _ALLOWANCE.search(text)
                place, allowed = f"{files[file].name}:{line}", allowance[1] if allowance else ""
        elif found.op == "Function":
            start = latest
        elif found.op == "FunctionEnd":
            place, allowed, start = "", "", None
        elif place:
            found.place, found.allowed = place, allowed


def _read(path: Path) -> str:
    """A module holds no text for a file that it knows only from a #line."""
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size < _LARGEST_SOURCE:
            return path.read_text(errors="replace")
    return ""
