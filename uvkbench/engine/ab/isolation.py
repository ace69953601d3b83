"""Makes a process the other checkout's own, and notices when it reaches into ours all the same."""

import filecmp
import importlib.util
import os
import re
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvkbench.kernels
from uvkbench.engine.ab.checkout import Checkout
from uvkbench.model import paths
from uvkbench.shader.glsl import cache_folder

_WRITING = os.O_WRONLY | os.O_CREAT


class Isolation:
    """For a new process, which has yet to import a family or a module of the user's."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        engine = Path(uvkbench.__file__).parent, paths.SHADERS, cache_folder().parent
        python = (Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "scripts"))
        self._exempt = [path.resolve() for path in (*engine, *python)]
        self._read: dict[Path, None] = {}
        os.environ["UVKBENCH_CACHE"] = str(cache_folder().parent.absolute())
        sys.path[:] = map(self._moved, sys.path)
        if "PYTHONPATH" in os.environ:
            os.environ["PYTHONPATH"] = os.pathsep.join(map(self._moved, os.environ["PYTHONPATH"].split(os.pathsep)))
        folder = checkout.counterpart(Path.cwd().resolve())
        os.chdir(folder := next(one for one in (folder, *folder.parents) if one.is_dir()))
        os.environ["PWD"] = str(folder)
        if (checkout.root / "uvkbench/kernels").is_dir() and (checkout.root / "shaders").is_dir():
            # A checkout of uvkbench brings its families and shaders. The engine is ours on both sides.
            paths.SHADERS = checkout.root / "shaders"
            uvkbench.kernels.__path__[:] = [str(checkout.root / "uvkbench/kernels")]
        sys.addaudithook(self._hear)

    def why_not_apart(self, failure: BaseException | None) -> str | None:
        """Which file of B's A has read though its own differs, or has failed for want of. A change there goes unseen.

        A file that was read counts against every later case, which may well use what was made of it.
        """
        checkout = self._checkout
        for path in list(self._read):
            own = checkout.counterpart(path)
            if path.is_file() and not (own.is_file() and filecmp.cmp(own, path, shallow=False)):
                return (
                    f"it read this checkout's {path.relative_to(checkout.our_root)}, "
                    f"{'though its own differs' if own.is_file() else 'of which it has no copy'}. "
                    "Keep that file in git, and give its path from the benchmark file"
                )
        self._read.clear()
        words = re.findall(r"[^\s'\"():,]+", str(failure or ""))
        names = [name for word in words for name in (word, f"{word}.py")]
        for path in (folder / name for folder in (Path.cwd(), checkout.file.parent) for name in names):
            with suppress(OSError, ValueError):
                name = path.resolve().relative_to(checkout.root)
                if not path.exists() and (checkout.our_root / name).is_file():
                    return (
                        f"it needs {name}, which only this checkout has. "
                        "Keep that file in git, or give --against a folder in which it has been built"
                    )
        return None

    def _moved(self, entry: str) -> str:
        path = Path(entry).resolve()
        return entry if self._is_exempt(path) else str(self._checkout.counterpart(path))

    def _is_exempt(self, path: Path) -> bool:
        """A project often holds its own virtual environment."""
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        return is_installed or any(map(path.is_relative_to, self._exempt))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Python tells of every file that it opens, and of every program that it starts."""
        if event == "open" and not arguments[2] & _WRITING:
            names = arguments[:1]
        elif event == "subprocess.Popen":
            names = tuple(word for one in list(arguments[1])[1:] for word in (one, *str(one).split()))
        else:
            return
        for name in names:
            with suppress(OSError, ValueError, TypeError):
                path = Path(os.fsdecode(name))
                path = Path(importlib.util.source_from_cache(str(path))) if "__pycache__" in path.parts else path
                if self._checkout.is_ours(path := path.resolve()) and not self._is_exempt(path):
                    self._read[path] = None
