"""Points the process of side A of `ab --against` at A's checkout, and notices if it still reads files of B's."""

import filecmp
import glob
import importlib.metadata
import importlib.util
import itertools
import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import uvkbench.kernels
from uvkbench.engine.policies.ab.checkout import Checkout, is_installed, why_lacking
from uvkbench.model import paths

_WRITING = os.O_WRONLY | os.O_CREAT


class Isolation:
    """Make this in a new process, before it imports a family or any module of the user's."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        engine = Path(uvkbench.__file__).parent, paths.SHADERS, paths.cache_folder()
        python = (Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "scripts"))
        self._exempt = [path.resolve() for path in (*engine, *python)]
        self._installed = _installed_from(checkout)
        self._read: dict[Path, None] = {}
        os.environ["UVKBENCH_CACHE"] = str(paths.cache_folder().absolute())
        # A build script is a process of its own. It too must find A's modules and programs, and not B's.
        projects = [self._moved(entry) for entry in sys.path if self._is_moved(entry)]
        sys.path[:] = map(self._moved, sys.path)
        given = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
        os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*map(self._moved, given), *projects]))
        # A tool that git ignores is only in B, and serves both sides.
        folders = ([self._moved(one), one] if self._is_moved(one) else [one] for one in os.get_exec_path())
        os.environ["PATH"] = os.pathsep.join(itertools.chain(*folders))
        folder = checkout.counterpart(Path.cwd().resolve())
        os.chdir(folder := next(one for one in (folder, *folder.parents) if one.is_dir()))
        os.environ["PWD"] = str(folder)
        if (checkout.root / "uvkbench/kernels").is_dir() and (checkout.root / "shaders").is_dir():
            # A checkout of uvkbench brings its families and shaders. The engine is ours on both sides.
            paths.SHADERS = checkout.root / "shaders"
            uvkbench.kernels.__path__[:] = [str(checkout.root / "uvkbench/kernels")]
        sys.addaudithook(self._hear)

    def note_read(self, files: Iterable[Path]) -> None:
        """Note files that a compiler read, which no audit hook sees. A folder stands for every file below it."""
        for path in filter(self._is_watched, (file.resolve() for file in files)):
            below = (one for one in path.rglob("*") if ".git" not in one.parts) if path.is_dir() else [path]
            self._read |= dict.fromkeys(filter(self._is_watched, below))

    def why_not_apart(self, failure: BaseException | None) -> str | None:
        """A message if A has read a file of B's and has no equal copy, or if it failed for lack of a file of B's.

        A change to that file would go unseen. Every later case is refused too, since it may use what was read.
        """
        checkout = self._checkout
        for path in list(self._read):
            own = checkout.counterpart(path)
            if path in self._installed:
                if not any(
                    filecmp.cmp(one, path, shallow=False) for one in checkout.root.rglob(glob.escape(path.name))
                ):
                    return f"it read {path}, which was installed from this checkout. Install it with `pip install -e`"
            elif checkout.is_shared_tool(path):
                continue
            elif path.is_file() and not (own.is_file() and filecmp.cmp(own, path, shallow=False)):
                return (
                    f"it read this checkout's {path.relative_to(checkout.our_root)}, "
                    f"{'though its own differs' if own.is_file() else 'of which it has no copy'}. "
                    "Keep that file in git and give its path from the benchmark file, or move it out of the checkout"
                )
        self._read.clear()
        words = [*re.findall(r"[^\s'\"():,]+", text := str(failure or "")), *text.split("'")]
        names = [name for word in words for name in (word, f"{word}.py")]
        for path in (folder / name for folder in (Path.cwd(), checkout.files[0].parent) for name in names):
            with suppress(OSError, ValueError):
                name = path.resolve().relative_to(checkout.root)
                if not path.exists() and (checkout.our_root / name).is_file():
                    return why_lacking(name)
        return None

    def _moved(self, entry: str) -> str:
        path = Path(entry).resolve()
        return entry if self._is_exempt(path) else str(self._checkout.counterpart(path))

    def _is_moved(self, entry: str) -> bool:
        return self._is_watched(Path(entry).resolve())

    def _is_watched(self, path: Path) -> bool:
        return self._checkout.is_ours(path) and not self._is_exempt(path)

    def _is_exempt(self, path: Path) -> bool:
        return is_installed(path) or any(map(path.is_relative_to, self._exempt))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The audit hook, which Python calls for every file that it opens and every program that it starts."""
        if event == "open" and not arguments[2] & _WRITING:
            names, folder = arguments[:1], None
        elif event == "subprocess.Popen":
            # Windows gives the command as one line.
            words = re.findall(r'(?<=")[^"]*(?=")|[^\s"]+', line) if isinstance(line := arguments[1], str) else line
            names = tuple(word for one in list(words)[1:] for word in (one, *str(one).split()))
            folder = arguments[2]
        else:
            return
        for name in names:
            with suppress(OSError, ValueError, TypeError):
                path = Path(os.fsdecode(folder or ""), os.fsdecode(name))
                path = Path(importlib.util.source_from_cache(str(path))) if "__pycache__" in path.parts else path
                path = path.resolve()
                if path in self._installed or self._is_watched(path):
                    self._read[path] = None


def _installed_from(checkout: Checkout) -> set[Path]:
    """The code that `pip install .` has copied out of B's checkout. An installer records where a package came from."""
    found: set[Path] = set()
    for package in importlib.metadata.distributions():
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        folder = Path(url2pathname(urlparse(origin.get("url", "")).path)).resolve()
        is_copied = "dir_info" in origin and not origin["dir_info"].get("editable")
        if is_copied and checkout.is_ours(folder) and package.name != "uvkbench":
            own = (file for file in package.files or [] if not file.parts[0].endswith(".dist-info"))
            found |= {Path(file.locate()).resolve() for file in own}
    return found
