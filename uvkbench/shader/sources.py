"""The files that a compile may read, and copies of them that glslang searches as it would the real ones."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

_GAP = rb"(?:[ \t]|\\\r?\n|/\*(?s:.*?)\*/)*+"
# glslang takes no macro for the name.
INCLUDE = re.compile(rb"(#" + _GAP + rb"include" + _GAP + rb')["<](.+?)[">]')


class Included(NamedTuple):
    """A file that `#include "name"` finds from `folder`.

    `home` is the real folder that it lies in. A file that is a link is not resolved, since glslang seeks its includes
    beside the link.
    """

    folder: Path
    name: Path
    home: Path
    text: bytes

    @property
    def path(self) -> Path:
        return self.home / self.name.name


class Copies(NamedTuple):
    """The copies of a shader and of the folders to search. `originals` has the real folder of each one copied."""

    shader: Path
    search: list[Path]
    originals: dict[Path, Path]


@dataclass(frozen=True)
class Sources:
    """A shader and every file that an #include could mean, which may be more than glslang reads but is never less.

    `search` has the shader's folder and the include folders, in order. `folders` also has those of the included files.
    """

    path: Path
    text: bytes
    included: tuple[Included, ...]
    search: tuple[Path, ...]
    folders: tuple[Path, ...]

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys([self.path, *(one.path for one in self.included)]))

    @property
    def identity(self) -> object:
        """All that decides what is compiled. It stays the same when a project is moved."""
        number = self.folders.index
        files = [(number(one.folder), str(one.name), number(one.home), one.text) for one in self.included]
        return self.text, [number(folder) for folder in self.search], files

    def edited(self, edit: Callable[[bytes], bytes]) -> "Sources":
        included = tuple(one._replace(text=edit(one.text)) for one in self.included)
        return replace(self, text=edit(self.text), included=included)

    def copy_to(self, root: Path) -> Copies:
        """Copy the files below `root`, each as deep as it lies on its own drive, so that `..` leads to the same files.

        A folder that no #include names is given a number instead, since Windows takes only 260 characters in a path.
        """
        named = {part.casefold() for one in self.included for part in one.name.parts}
        numbers: dict[str, str] = {}

        def copy_of(path: Path) -> Path:
            kept = named - {path.anchor.casefold()}
            parts = (
                one if one.casefold() in kept else numbers.setdefault(one, f"~{len(numbers)}") for one in path.parts
            )
            return Path(root, *parts)

        for folder in self.folders:
            copy_of(folder).mkdir(parents=True, exist_ok=True)
        for folder, name, _, text in self.included:
            for part in name.parent.parts:
                step, folder = folder / part, (folder / part).resolve()
                copy_of(folder).mkdir(parents=True, exist_ok=True)
                if step.is_symlink() and not copy_of(step).exists():
                    copy_of(step).symlink_to(copy_of(folder), target_is_directory=True)
            copy_of(folder / name.name).write_bytes(text)
        shader = copy_of(self.search[0]) / "uvkbench-amended"
        shader.write_bytes(self.text)
        return Copies(shader, list(map(copy_of, self.search)), {copy_of(folder): folder for folder in self.folders})


def gather(shader: Path, include_dirs: Sequence[Path], preamble: str) -> Sources:
    """Find all that a shader may include. glslang searches beside each file on the way, so every folder is tried."""
    text = shader.read_bytes()
    search = tuple(folder.resolve() for folder in (shader.parent, *include_dirs))
    folders, names = dict.fromkeys(search), _names(text) | _names(preamble.encode(errors="replace"))
    tried: dict[tuple[Path, Path], Included | None] = {}
    while untried := [(folder, name) for name in names for folder in folders if (folder, name) not in tried]:
        for folder, name in untried:
            tried[folder, name] = None
            if os.path.isfile(path := folder / name):  # noqa: PTH113
                home = path.parent.resolve() if name.parent.parts else folder
                tried[folder, name] = found = Included(folder, name, home, path.read_bytes())
                folders[home] = None
                names |= _names(found.text)
    return Sources(shader, text, tuple(filter(None, tried.values())), search, tuple(folders))


def _names(text: bytes) -> dict[Path, None]:
    """The names that a text includes. glslang takes either slash, and treats even an absolute name as relative."""
    return {Path(os.fsdecode(name).replace("\\", "/").lstrip("/")): None for _, name in INCLUDE.findall(text)}
