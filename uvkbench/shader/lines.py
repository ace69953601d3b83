"""The source line of each instruction, from OpLine or from the debug information that Slang and `glslang -gV` write."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from uvkbench.model.faults import Place
from uvkbench.shader.module import Instruction, Module
from uvkbench.shader.patch import DEBUG_INFO, DEBUG_OPS

_LARGEST_SOURCE = 16 << 20
# A declaration of a shared array, a constant or a block. It is outside any function, so it is not indented.
_DECLARATION = re.compile(r"^(?!\s|.*\breturn\b)(.*\b(shared|const|layout)\b|\w+ \w+\[)")
_ALLOWANCE = re.compile(r"/[/*].*\bcheck: allow ([a-z-]+(?:, *[a-z-]+)*)")


def located(module: Module, folder: Path) -> dict[int, list[Instruction]]:
    """Each function's parameters and blocks, with their places and without what is only there for debuggers.

    A source whose text the module lacks is sought from `folder`, for its comments.
    """
    sources = _Sources(module, folder)
    return {id_: list(_placed(module, sources, code)) for id_, code in module.functions.items()}


def _placed(module: Module, sources: "_Sources", code: list[Instruction]) -> Iterator[Instruction]:
    start = _line_of(module, module.instructions[code[0].number - 1])
    place, allowed = None, frozenset[str]()
    for found in code[1:-1]:
        if position := _line_of(module, found):
            file, line = position
            text = sources.line(file, line)
            # Where code names an array of a specialised size, glslang slips to the line that declares it.
            if not (start and (file != start[0] or line < start[1]) and _DECLARATION.search(text)):
                allowance = _ALLOWANCE.search(text)
                place = Place(sources.name(file), line)
                allowed = frozenset(allowance[1].replace(",", " ").split() if allowance else ())
        elif found.op not in ("Line", "NoLine") and not module.instruction_set(found).startswith("NonSemantic."):
            yield replace(found, line=place, allowed=allowed)


def _debug_op(module: Module, found: Instruction) -> str:
    """The name of a debug instruction, or "".

    It goes by number, since spirv-dis cannot name a set newer than itself.
    """
    return DEBUG_OPS[found.words[4]] if module.instruction_set(found).startswith(DEBUG_INFO) else ""


def _line_of(module: Module, found: Instruction) -> tuple[int, int] | None:
    """The id of the file's name, and the line, if the instruction states them. Line 0 is no line."""
    if found.op == "Line":
        file, line = found.operands[0], int(found.operands[1])
    elif _debug_op(module, found) == "DebugLine":
        source, number = (module.definitions[id_] for id_ in found.operands[2:4])
        file, line = source.operands[2], number.words[3]
    else:
        return None
    return (file, line) if line else None


class _Sources:
    def __init__(self, module: Module, folder: Path) -> None:
        self._folder = folder
        self._strings = strings = {found.result: found.operands[0] for found in module.find("String")}
        self._texts: dict[str, str] = {}
        self._lines: dict[int, list[str]] = {}
        file = ""
        for found in module.declarations:
            op, operands = _debug_op(module, found) or found.op, found.operands
            if op in ("Source", "DebugSource") and len(operands) == 4:
                file = strings[operands[2]]
                self._texts[file] = strings.get(operands[3], operands[3])
            elif op in ("SourceContinued", "DebugSourceContinued") and file:
                self._texts[file] += strings.get(operands[-1], operands[-1])

    def name(self, file: int) -> str:
        """The file's name without its folder, whichever kind of slash the path has."""
        return PureWindowsPath(self._strings[file]).name

    def line(self, file: int, number: int) -> str:
        if file not in self._lines:
            # For SPIR-V 1.0 glslang puts lines of its own in front of the text.
            text = self._texts.get(self._strings[file], "").split("#line 1\n", 1)[-1]
            self._lines[file] = (text or self._read(file)).split("\n")
        return "".join(self._lines[file][number - 1 : number])

    def _read(self, file: int) -> str:
        """The text of a source file, or "".

        Its recorded path may be from another folder or machine, so its tails are tried.
        """
        parts = PureWindowsPath(self._strings[file]).parts
        ends = (self._folder.joinpath(*parts[start:]) for start in range(1, len(parts)))
        for path in (self._folder / self._strings[file], Path(self._strings[file]), *ends):
            with suppress(OSError, ValueError):
                if path.is_file() and path.stat().st_size < _LARGEST_SOURCE:
                    return path.read_text(encoding="utf-8", errors="replace")
        return ""
