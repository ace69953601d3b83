"""Build one of our C files with the clang and lld of the `ziglang` package. No NDK or system library is needed."""

import hashlib
import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from uvkbench.model.errors import UsageError


def install_command(extra: str = "android") -> str:
    return f'pip install "uvkbench[{extra}]"'


def can_build() -> bool:
    return importlib.util.find_spec("ziglang") is not None


def built(
    source: Path,
    triple: str,
    libraries: Sequence[str],
    link_flags: Sequence[str],
    user: str,
    included: Sequence[Path] = (),
    extra: str = "android",
) -> Path:
    """The program's path. It is built on first use, and again when its source, an `included` file or a flag changes.

    Two arguments are for error messages: `user` names what needs the program, and `extra` names the extra of this
    package that installs the compiler.
    """
    files = source, *included, Path(__file__)
    recipe = b"".join(file.read_bytes() for file in files) + repr([*libraries, *link_flags]).encode()
    name = f"{source.stem}-{triple}-{hashlib.sha256(recipe).hexdigest()[:16]}"
    # Not under UVKBENCH_CACHE, since other users may share that folder and this file is executed.
    program = platformdirs.user_cache_path("uvkbench") / "programs" / name
    if not program.exists():
        if not can_build():
            raise UsageError(f"{user} needs a small program built for it: run `{install_command(extra)}`")
        try:
            program.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=program.parent, ignore_cleanup_errors=True) as folder:
                _build(source, included, triple, libraries, link_flags, Path(folder)).replace(program)
        except OSError as error:
            raise UsageError(f"cannot keep a program in {program.parent}: {error.strerror}") from None
    return program


def _build(
    source: Path,
    included: Sequence[Path],
    triple: str,
    libraries: Sequence[str],
    link_flags: Sequence[str],
    folder: Path,
) -> Path:
    def zig(*arguments: str) -> None:
        done = subprocess.run([sys.executable, "-m", "ziglang", *arguments], cwd=folder, capture_output=True)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip()[-300:]
            raise UsageError(f"ziglang cannot build {source.name}: {complaint}")

    (folder / "empty.c").touch()
    freestanding = ("-ffreestanding", "-nostdinc", "-fno-stack-protector")
    folders = {f"-I{file.parent}" for file in included}
    for file in (source, Path("empty.c")):
        zig("clang", f"--target={triple}", "-O2", "-fPIC", *freestanding, *folders, "-c", str(file))
    # Empty libraries give their names, and the system's own loader finds the functions.
    for library in libraries:
        zig("ld.lld", "-shared", "-soname", library, "empty.o", "-o", library)
    inputs = (f"{source.stem}.o", *libraries)
    zig("ld.lld", *link_flags, "--unresolved-symbols=ignore-all", "--strip-all", *inputs, "-o", "program")
    return folder / "program"
