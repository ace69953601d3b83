"""The other side of `ab --against`: the same benchmark in another folder, or at a git revision."""

import importlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from unittest import mock

import uvkbench
from uvkbench.engine.own_modules import file_of, is_installed
from uvkbench.model import family, paths
from uvkbench.model.errors import ShaderError, UsageError

# Where the families of older checkouts import from.
_MOVED = {f"uvkbench.{name}": f"uvkbench.model.{name}" for name in ("arrays", "capabilities", "errors", "kernel")}


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str | None:
    if not shutil.which("git"):
        return None
    environment = {**os.environ, **({"GIT_INDEX_FILE": str(index)} if index else {})}
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, env=environment, check=False)
    return None if done.returncode else os.fsdecode(done.stdout).strip()


class Checkout:
    """`file` is the counterpart of ours. A revision is unpacked under `scratch`, through an index of its own."""

    def __init__(self, against: str, ours: Path, scratch: Path) -> None:
        top = _git(ours.parent, "rev-parse", "--show-toplevel")
        repository = Path(top).resolve() if top else None
        if Path(against).is_dir():
            self._root = Path(against).resolve()
            roots = [root for root in (paths.ROOT, repository, Path.cwd()) if root and ours.is_relative_to(root)]
            roots.append(ours.parent)
        elif not repository:
            raise UsageError(f"{against} is not a folder, and {ours.name} is in no git repository")
        else:
            self._root, roots = _unpack(against, repository, scratch), [repository]
        found = (root for root in roots if (self._root / ours.relative_to(root)).is_file())
        if not (our_root := next(found, None)):
            raise UsageError(f"{against} has no {ours.relative_to(roots[0])}")
        self._our_root = our_root
        self.file = self._root / ours.relative_to(our_root)
        self._modules: dict[str, ModuleType] = {}
        self._families: dict[str, family.Family] = {}
        self._shaders = paths.SHADERS
        self._has_families = (self._root / "uvkbench/kernels").is_dir() and (self._root / "shaders").is_dir()
        if self._has_families:
            # The probes belong to the engine, which is ours on both sides.
            self._shaders = Path(shutil.copytree(self._root / "shaders", scratch / "shaders"))
            shutil.copytree(paths.SHADERS / "probe", self._shaders / "probe", dirs_exist_ok=True)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Imports find its modules in place of ours, and a checkout of uvkbench brings its families and shaders."""
        hidden = self._take_modules(self._our_root)
        sys.modules.update(self._modules)
        search = [str(self.file.parent), *map(self._counterpart, sys.path)]
        try:
            with (
                mock.patch.object(sys, "path", search),
                mock.patch.object(paths, "SHADERS", self._shaders),
                mock.patch.dict(family.FAMILIES, self._families),
                self._its_families(),
            ):
                try:
                    yield
                finally:
                    self._families = dict(family.FAMILIES)
        finally:
            self._modules = self._take_modules(self._root)
            sys.modules.update(hidden)

    def require_its_own(self, sources: Iterable[Path]) -> None:
        """A path that is absolute, or starts from the current folder, leads its benchmark to our shaders."""
        for path in (source.resolve() for source in sources):
            if _is_of(path, self._our_root) and not path.is_relative_to(self._root):
                name = path.relative_to(self._our_root)
                if (self._root / name).is_file() and (self._root / name).read_bytes() != path.read_bytes():
                    raise ShaderError(
                        f"it read this checkout's {name}, not its own: give paths from the benchmark file"
                    )

    @contextmanager
    def _its_families(self) -> Iterator[None]:
        if not self._has_families:
            yield
            return
        moved = {old: importlib.import_module(new) for old, new in _MOVED.items()}
        sys.modules.update(moved)
        ours = vars(uvkbench).pop("kernels", None)
        try:
            with mock.patch.object(uvkbench, "__path__", [str(self._root / "uvkbench")]):
                importlib.import_module("uvkbench.kernels")
            vars(uvkbench)["kernels"] = sys.modules["uvkbench.kernels"]
            yield
        finally:
            vars(uvkbench)["kernels"] = ours
            for old in moved:
                del sys.modules[old]

    def _counterpart(self, entry: str) -> str:
        path = Path(entry).resolve()
        return str(self._root / path.relative_to(self._our_root)) if _is_of(path, self._our_root) else entry

    def _take_modules(self, root: Path) -> dict[str, ModuleType]:
        def belongs(name: str, module: ModuleType) -> bool:
            if name.partition(".")[0] == "uvkbench":
                return self._has_families and f"{name}.".startswith("uvkbench.kernels.")
            file = file_of(module)
            return bool(file and file.is_relative_to(root))

        return {name: sys.modules.pop(name) for name, module in list(sys.modules.items()) if belongs(name, module)}


def _is_of(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and not is_installed(path)


def _unpack(revision: str, repository: Path, scratch: Path) -> Path:
    tree = _git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if not tree:
        raise UsageError(f"{revision} is neither a folder nor a revision of {repository}: is the clone shallow?")
    root, index = scratch.resolve() / "revision", scratch / "index"
    for step in (("read-tree", tree), ("checkout-index", "--all", f"--prefix={root}/")):
        if _git(repository, *step, index=index) is None:
            raise UsageError(f"git cannot unpack {revision}")
    return root
