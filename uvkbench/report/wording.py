"""Format numbers and lists for people to read, and escape a user's text for the terminal and for Markdown."""

import math
import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# An underscore inside a word is plain in CommonMark, which keeps `local_size` readable in the source.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|#(?=#*\s*$)")
# A command or an option in backticks. A compiler's `name' is not one.
CODE_SPAN = re.compile(r"`([^`\s](?:[^`\n]*[^`\s])?)`")
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def figure(value: float) -> str:
    """The value to three significant digits, or to a whole number if it is larger. A missing value gives ""."""
    if math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return f"{value:g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def times_as(ratio: float) -> str:
    """The ratio for use in a sentence, such as the "1.40 times" of "1.40 times as fast"."""
    return f"{ratio:,.2f} times"


def capitalised(clause: str) -> str:
    return clause[:1].upper() + clause[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and c", or "a, b and 5 more"."""
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def short_name(target: str) -> str:
    """A device's name without "(software)", for narrow tables."""
    return target.replace(" (software)", "")


def terminal_text(text: str) -> str:
    """Spell out control characters, which would move the cursor or break a table's line."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def terminal_lines(text: str) -> list[str]:
    """The lines of a failure's reason. Those after the first come from a compiler, and are indented under it."""
    first, *rest = text.split("\n")
    return [terminal_text(first), *(f"    {terminal_text(line.expandtabs())}".rstrip() for line in rest)]


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", terminal_text(text)).translate(_MARKDOWN_ENTITIES)


def markdown_prose(text: str) -> str:
    """As `markdown_text`, but what stands in backticks stays code, in which Markdown reads no markup."""
    parts = CODE_SPAN.split(text)
    return "".join(f"`{terminal_text(part)}`" if place % 2 else markdown_text(part) for place, part in enumerate(parts))
