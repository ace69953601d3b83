"""The files that a compiler's command reads, as far as that can be told, and whether they have changed since."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

# A larger file is a program or a library, and its size and times will do.
_MOST_HASHED = 1 << 20
_NAME_IN_RULE = re.compile(r"(?:\\[ #:\\]|\S)+")


def named_in(words: Sequence[str], folder: Path) -> list[Path]:
    """The files and folders that words name: alone, after a flag as in -Iinc or --root=inc, or within a longer text."""
    pieces = (piece for word in words for piece in (word, *word.split()))
    names = (name for piece in pieces for name in (piece, piece.partition("=")[2], piece[2:] * piece.startswith("-")))
    return list(dict.fromkeys(folder / name for name in names if name and os.path.exists(folder / name)))  # noqa: PTH110


def listed_in(depfile: Path, folder: Path) -> list[Path] | None:
    """The prerequisites in a Make rule, or None if it lists none or one of them is missing."""
    with suppress(OSError):
        found: list[Path] = []
        for rule in re.sub(r"\\\r?\n", " ", os.fsdecode(depfile.read_bytes())).splitlines():
            names = _NAME_IN_RULE.findall(re.split(r":(?:\s|$)", rule, maxsplit=1)[-1])
            found += (folder / re.sub(r"\\([ #:\\])", r"\1", name).replace("$$", "$") for name in names)
        if found and all(path.is_file() for path in found):
            return found
    return None


def with_folders_searched(paths: Sequence[Path]) -> list[Path]:
    """The paths, and every folder in which a new file could take the place of one of them."""
    roots = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
    below = {inner.relative_to(outer) for inner in roots for outer in roots if inner.is_relative_to(outer)}
    return list(dict.fromkeys([*paths, *(root / name for root in roots for name in sorted(below))]))


def changed_since(paths: Iterable[Path], moment_ns: int) -> bool:
    """Whether a file was saved at that time of the file system's clock, or later."""
    found = (path.stat() for path in paths if path.is_file())
    return any(max(one.st_ctime_ns, one.st_mtime_ns) >= moment_ns for one in found)


def state_of(path: Path) -> object:
    """A value that changes with a file's contents, or with the names in a folder."""
    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            with os.scandir(path) as entries:
                return {entry.name: entry.is_symlink() and Path(entry).resolve() for entry in entries}
        is_hashed = stat.S_ISREG(found.st_mode) and found.st_size <= _MOST_HASHED
        # On Windows `st_ctime` is when the file was created.
        times = found.st_ctime_ns, found.st_mtime_ns
        return hashlib.sha256(path.read_bytes()).digest() if is_hashed else (found.st_size, times)
    except OSError:
        return None
