"""A document of headings, paragraphs, lists and tables, printed to the terminal's width or as Markdown."""

import functools
import itertools
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from uvkbench.report.wording import markdown_prose, markdown_text, terminal_lines, terminal_text

_GAP = "  "
_NARROWEST_SCREEN = 40
_NARROWEST_COLUMN = 12


@dataclass(frozen=True)
class Heading:
    """In the terminal, level 4 is a plain line, and the others follow a blank one."""

    level: int
    text: str


@dataclass(frozen=True)
class Item:
    """An entry of a list."""

    text: str


@dataclass(frozen=True)
class Table:
    """Columns with nothing in them are not printed. Those that are not `numeric` wrap to fit."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Location:
    """Some words followed by a path. The path is never wrapped, so that it can be copied."""

    words: str
    path: str

    def __str__(self) -> str:
        return f"{self.words} {self.path}"


@dataclass(frozen=True)
class Reason:
    """A paragraph that ends in the reason for a failure. The reason's lines after its first are never wrapped."""

    lead: str
    reason: str
    indent: str = ""

    @property
    def opening(self) -> str:
        return f"{self.lead}: ".removeprefix(": ") + self.reason.partition("\n")[0]

    @property
    def rest(self) -> list[str]:
        return terminal_lines(self.reason)[1:]


# An empty paragraph is a blank line.
Block = Heading | Location | Item | Reason | Table | str


def screen_width() -> int:
    return max(shutil.get_terminal_size((100, 24)).columns, _NARROWEST_SCREEN)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(_lines(blocks, screen_width())).lstrip("\n") + "\n"


def line_count(blocks: Iterable[Block]) -> int:
    return sum(1 for _ in _lines(blocks, screen_width()))


def _lines(blocks: Iterable[Block], width: int) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, Table):
            yield from _table_lines(block, width)
        elif isinstance(block, Item):
            yield from _paragraph(block.text, width, indent=_GAP)
        elif isinstance(block, Reason):
            yield from (*_paragraph(block.opening, width, block.indent), *block.rest)
        elif isinstance(block, Location):
            fits = cell_len(line := terminal_text(str(block))) <= width
            yield from [line] if fits else [*_paragraph(block.words, width), terminal_text(block.path)]
        elif isinstance(block, str):
            yield from _paragraph(block, width)
        elif block.level >= 4:
            yield from _paragraph(block.text, width)
        else:
            yield ""
            yield from _paragraph(f"== {block.text}" if block.level <= 2 else f"-- {block.text}", width)


def _paragraph(text: str, width: int, indent: str = "") -> list[str]:
    return [indent + line for line in _hanging(terminal_text(text), width - len(indent))]


@functools.lru_cache(maxsize=4096)
def _hanging(text: str, width: int) -> list[str]:
    """The text wrapped, with its later lines indented where there is room."""
    if cell_len(text) <= width:
        return [text]
    indent = _GAP if width > _NARROWEST_COLUMN else ""
    first, *rest = Text(text).wrap(_console(), width - len(indent), overflow="fold")
    return [first.plain.rstrip(), *(indent + line.plain.rstrip() for line in rest)]


@functools.cache
def _console() -> Console:
    return Console()


def _table_lines(table: Table, width: int) -> Iterator[str]:
    columns = _columns(table, terminal_text)
    widths = {name: max(map(cell_len, set(cells))) for name, cells in columns.items()}
    texts, numbers = ([name for name in columns if (name in table.numeric) == kind] for kind in (False, True))

    def excess(names: Iterable[str]) -> int:
        return sum(widths[name] + len(_GAP) for name in names) - len(_GAP) - width

    # Too many numbers for one line: the table goes on below, with its text columns again.
    if len(numbers) > 1 and excess(numbers) + sum(min(widths[name], 20) + len(_GAP) for name in texts) > 0:
        for half in (numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]):
            kept = [place for place, name in enumerate(table.header) if name in texts or name in half]
            rows = [[row[place] for place in kept] for row in table.rows]
            yield from _table_lines(Table([table.header[place] for place in kept], rows, half), width)
        return
    for name in columns:
        widths[name] = min(widths[name], width)
    for _ in range(excess(columns)):
        widest = max(columns, key=lambda name: (name in texts and widths[name] > _NARROWEST_COLUMN, widths[name]))
        widths[widest] = max(widths[widest] - 1, 1)
    for row in zip(*columns.values(), strict=True):
        wrapped = (_hanging(cell, widths[name]) for name, cell in zip(columns, row, strict=True))
        for cells in itertools.zip_longest(*wrapped, fillvalue=""):
            padded = (_padded(cell, widths[name], name in numbers) for name, cell in zip(columns, cells, strict=True))
            yield _GAP.join(padded).rstrip()


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for previous, block in itertools.pairwise(["", *filter(None, blocks)]):
        parts.append("\n" if isinstance(previous, Item) and isinstance(block, Item) else "\n\n")
        if isinstance(block, Heading):
            parts.append(f"{'#' * block.level} {markdown_text(block.text)}")
        elif isinstance(block, Reason):
            parts.append("\n\n".join(filter(None, [markdown_prose(block.opening), "\n".join(block.rest)])))
        elif isinstance(block, Table):
            columns = []
            for name, cells in _columns(block, markdown_text).items():
                # One long cell, such as a compiler's message, should not widen every line.
                width, numeric = min(max(map(len, cells)), 80), name in block.numeric
                padded = [cell.rjust(width) if numeric else cell.ljust(width) for cell in cells]
                columns.append([padded[0], "--:" if numeric else "---", *padded[1:]])
            parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True)))
        else:
            parts.append(f"- {markdown_prose(block.text)}" if isinstance(block, Item) else markdown_prose(str(block)))
    return "".join(parts[1:]) + "\n"


def _columns(table: Table, escape: Callable[[str], str]) -> dict[str, list[str]]:
    """The columns that hold anything, escaped. Each starts with its heading."""
    columns = {}
    for name, cells in zip(table.header, zip(*table.rows, strict=True), strict=False):
        if any(cells):
            texts = {cell: escape(cell) for cell in {name, *cells}}
            columns[name] = [texts[cell] for cell in (name, *cells)]
    return columns


def _padded(text: str, width: int, on_the_left: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if on_the_left else text + padding
