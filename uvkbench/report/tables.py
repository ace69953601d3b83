"""A document of headings, paragraphs and tables, printed for the terminal or as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from uvkbench.report.wording import markdown_text, terminal_text


@dataclass(frozen=True)
class Heading:
    level: int
    text: str


@dataclass(frozen=True)
class Table:
    """Columns with nothing in them are not printed."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()


Block = Heading | Table | str


def as_text(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            text = terminal_text(block.text)
            parts.append(f"\n{text}\n{'=' * len(text)}" if block.level <= 2 else f"-- {text}")
        elif isinstance(block, Table):
            lines = zip(*_padded_columns(block, terminal_text).values(), strict=True)
            parts.append("\n".join("  ".join(cells).rstrip() for cells in lines))
        else:
            parts.append(terminal_text(block))
    return "\n\n".join(parts).lstrip("\n") + "\n"


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in blocks:
        if isinstance(block, Heading):
            parts.append(f"{'#' * block.level} {markdown_text(block.text)}")
        elif isinstance(block, Table):
            columns = _padded_columns(block, markdown_text)
            for name, cells in columns.items():
                cells.insert(1, "--:" if name in block.numeric else "---")
            parts.append("\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns.values(), strict=True)))
        else:
            parts.append(markdown_text(block))
    return "\n\n".join(parts) + "\n"


def _padded_columns(table: Table, escape: Callable[[str], str]) -> dict[str, list[str]]:
    columns = {}
    for name, cells in zip(table.header, zip(*table.rows, strict=True), strict=False):
        if not any(cells):
            continue
        texts = {cell: escape(cell) for cell in {name, *cells}}
        # One long cell, such as a compiler's message, should not widen every line.
        width = min(max(map(len, texts.values())), 80)
        pad = str.rjust if name in table.numeric else str.ljust
        padded = {cell: pad(text, width) for cell, text in texts.items()}
        columns[name] = [padded[cell] for cell in (name, *cells)]
    return columns
