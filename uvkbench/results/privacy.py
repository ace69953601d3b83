"""Results are made to be shared, so they spell the user's home folder as `~`."""

import functools
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

# Python's repr doubles a backslash, and does so again each time that an error quotes another.
_SEPARATOR = r"(?:/|\\+|%2[Ff]|%5[Cc])"
# The folder's name must end here: /home/al is no part of /home/alice or /home/al.smith.
_END = r"(?![\w-]|\.\w)"
_TILDE = re.compile(r"(?<![^\s=(])~(?=[/\\]|$)")


def without_home(text: str) -> str:
    """The text, with `~` for each spelling of the home folder."""
    pattern = _pattern(_home())
    return pattern.sub("~", text) if pattern else text


def without_home_in(data: Any) -> Any:
    """`without_home` for every text in a row, or in data that is bound for JSON."""
    if isinstance(data, Mapping):
        return {without_home_in(key): without_home_in(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(without_home_in, data))
    return without_home(data) if isinstance(data, str) else data


def with_home(text: str) -> str:
    """Undo `without_home`, for a stored path that must be opened again."""
    return _TILDE.sub(lambda _: _home().rstrip("/\\"), text)


def _home() -> str:
    # Path.home raises where the user has no home folder.
    return os.path.expanduser("~")  # noqa: PTH111


@functools.cache
def _pattern(home: str) -> re.Pattern[str] | None:
    """A home folder that is a link has two paths. The longer is tried first, since it may contain the other."""
    forms = {home, os.path.realpath(home)} if home.startswith("/") or os.name == "nt" else {home}
    patterns = list(filter(None, map(_spellings, sorted(forms, key=len, reverse=True))))
    if not patterns:
        return None
    name = re.split(r"[/\\]", home.rstrip("/\\"))[-1]
    # What follows the dots of a shortened value, if enough of the name is left to know it by.
    ends = [rf"(?<=\.\.\.){re.escape(name[cut:])}(?={_SEPARATOR})" for cut in range(len(name) - 2)]
    return re.compile(f"(?:{'|'.join([*patterns, *ends])}){_END}")


def _spellings(folder: str) -> str | None:
    """A pattern for every spelling of the folder. It is None for a root, which names nobody and is in every path."""
    drive, *names = re.split(r"[/\\]+", folder.rstrip("/\\"))
    if not names:
        return None
    *parents, last = map(_name_spellings, names)
    # pytest shortens a long value in its middle, which may be the middle of the user's name.
    starts = "|".join(re.escape(names[-1][:length]) for length in range(1, len(names[-1]) + 1))
    path = "".join(_SEPARATOR + name for name in [*parents, rf"(?:{last}|(?:{starts})(?=\.\.\.))"])
    if drive:
        return f"(?i:{re.escape(drive)}{path})"
    # /root is also in /srv/root and ssh://root@host. A longer path is the user's wherever it appears, as in a
    # compiler's copy.
    return path if len(names) > 1 else rf"(?:(?<![\w.~])(?<!:/)|(?<=-[A-Za-z])|(?<=\\[nt])){path}"


def _name_spellings(name: str) -> str:
    """A pattern for the name as it is, as in a file:// address, escaped as text or bytes, or with tidied spaces."""
    raw = os.fsencode(name)
    forms = {name, quote(raw), ascii(name)[1:-1], repr(raw)[2:-1], name.replace("'", r"\'"), " ".join(name.split())}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
