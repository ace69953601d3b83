"""Finds or unpacks side A of `ab --against`: the same benchmarks in another folder, or at a git revision."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import filelock

from uvkbench.engine.plan.benchmarks import benchmark_files
from uvkbench.model import paths
from uvkbench.model.errors import UsageError

_PREFIX, _LOCK, _INDEX = "uvkbench-revision-", "lock", "index"
_SUBMODULE = "160000"
_ADVICE = "Keep that file in git, or give --against a folder in which it has been built"


@dataclass(frozen=True)
class Checkout:
    """Side A's files.

    `root` is A's top folder and `our_root` is B's. `files` are A's benchmark files. `scratch` is the temporary folder
    into which a revision was unpacked, and is None if A is a folder of the user's.
    """

    root: Path
    our_root: Path
    files: Sequence[Path]
    scratch: Path | None = None

    def is_ours(self, path: Path) -> bool:
        """Whether a resolved path belongs to B's checkout. A's checkout may lie inside B's, and does not count."""
        is_theirs = self.root.is_relative_to(self.our_root) and path.is_relative_to(self.root)
        return path.is_relative_to(self.our_root) and not is_theirs

    def counterpart(self, path: Path) -> Path:
        return self.root / path.relative_to(self.our_root) if self.is_ours(path) else path

    def is_shared_tool(self, path: Path) -> bool:
        """A program on the PATH that only B's checkout has, such as a downloaded compiler, serves both sides."""
        is_on_path = any(Path(folder).resolve() == path.parent for folder in os.get_exec_path())
        return is_on_path and path.is_file() and os.access(path, os.X_OK) and not self.counterpart(path).exists()

    def why_unbuilt(self, files: Iterable[Path]) -> str | None:
        """A message if the revision lacks one of B's shader files because git ignores it. A new file gives None."""
        for path in (file.resolve() for file in files):
            is_lacking = self.is_ours(path) and not is_installed(path) and not self.counterpart(path).exists()
            if is_lacking and not self.is_shared_tool(path) and _git(path.parent, "check-ignore", "--", path.name):
                return why_lacking(path.relative_to(self.our_root))
        return None

    def why_shared(self, files: Iterable[Path]) -> str | None:
        """A message if one of the shader files in A's checkout is, through a link, the very file that B uses."""
        for path in (Path(os.path.normpath(file.absolute())) for file in files):
            name = path.relative_to(self.root) if path.is_relative_to(self.root) else None
            if name and path.resolve() == (self.our_root / name).resolve() and self.root != self.our_root:
                return f"its {name} leads through a link to the file that this checkout uses. {_ADVICE}"
        return None


def is_installed(path: Path) -> bool:
    """Whether a path is in an installed package. A checkout often contains its own virtual environment."""
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def why_lacking(name: Path) -> str:
    return f"it needs {name}, which only this checkout has. {_ADVICE}"


@contextmanager
def checked_out(against: str, ours: Path) -> Iterator[Checkout]:
    """Yield A's checkout. `ours` is B's benchmark file, or a folder of them.

    A revision is unpacked into a folder that lasts as long as the block. The user's git index is left alone.
    """
    _remove_leftovers()
    folder = ours if ours.is_dir() else ours.parent
    top = _git(folder, "rev-parse", "--show-toplevel")
    repository = Path(top).resolve() if top else None
    if Path(against).is_dir():
        roots = [root for root in (paths.ROOT, repository, Path.cwd()) if root and ours.is_relative_to(root)]
        yield _located(against, Path(against).resolve(), [*roots, folder], ours)
        return
    if not repository:
        raise UsageError(f"{against} is not a folder, and {ours.name} is in no git repository")
    if not (tree := _git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{against}^{{tree}}")):
        raise UsageError(f"{against} is neither a folder nor a revision of {repository}: check the name, or fetch it")
    # Windows keeps a folder for as long as a process works in it, as a build server may.
    temporary = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    with temporary as name, filelock.FileLock(Path(name, _LOCK)):
        scratch = Path(name).resolve()
        root = scratch / "revision" / repository.name
        if not _unpack(repository, tree, root, scratch / _INDEX):
            raise UsageError(f"git cannot unpack {against}")
        checkout = replace(_located(against, root, [repository], ours), scratch=scratch)
        _furnish(checkout)
        yield checkout


def _furnish(checkout: Checkout) -> None:
    """Give a revision what paths often start from: the working folder, git's top level, and the folders beside it."""
    with suppress(OSError):
        checkout.counterpart(Path.cwd().resolve()).mkdir(parents=True, exist_ok=True)
    _git(checkout.root, f"--git-dir={checkout.root / '.git'}", "--work-tree=.", "init", "--quiet")
    with suppress(OSError):
        for neighbour in set(checkout.our_root.parent.iterdir()) - {checkout.our_root, checkout.scratch}:
            (checkout.root.parent / neighbour.name).symlink_to(neighbour)


def _located(against: str, root: Path, our_roots: list[Path], ours: Path) -> Checkout:
    for our_root in our_roots:
        theirs = root / ours.relative_to(our_root)
        if files := benchmark_files(theirs) if ours.is_dir() else [theirs] * theirs.is_file():
            return Checkout(root, our_root, files)
    raise UsageError(f"{against} has no {(ours / 'bench_*.py' if ours.is_dir() else ours).relative_to(our_roots[0])}")


def _remove_leftovers() -> None:
    """Remove the revisions that killed commands left behind, which are those whose lock is free.

    A folder gets its index only after it is locked, so one that is still being made is never taken for a leftover.
    """
    for index in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_INDEX}"):
        with suppress(OSError):
            filelock.FileLock(index.with_name(_LOCK), timeout=0).acquire().lock.release()
            shutil.rmtree(index.parent)


def _unpack(repository: Path, tree: str, root: Path, index: Path) -> bool:
    """Each submodule gets the commit that the tree records, if this clone has it. Otherwise it stays empty."""
    for step in (("read-tree", tree), ("checkout-index", "--all", f"--prefix={root.as_posix()}/")):
        if _git(repository, *step, index=index) is None:
            return False
    for entry in (_git(repository, "ls-tree", "-r", "-z", tree) or "").split("\0"):
        fields, _, name = entry.partition("\t")
        if fields.startswith(_SUBMODULE) and (repository / name / ".git").exists():
            _unpack(repository / name, fields.split()[2], root / name, index)
    return True


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str | None:
    if not shutil.which("git"):
        return None
    environment = {**os.environ, **({"GIT_INDEX_FILE": str(index)} if index else {})}
    # Git for Windows otherwise refuses paths of over 260 characters.
    command = ["git", "-C", str(folder), "-c", "core.longpaths=true", *arguments]
    done = subprocess.run(command, capture_output=True, env=environment, check=False)
    return None if done.returncode else os.fsdecode(done.stdout).strip()
