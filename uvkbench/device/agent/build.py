"""Compile the agent with the clang and lld of the `ziglang` package. No NDK or system library is needed."""

import hashlib
import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

from uvkbench.model.errors import UsageError

# Android 9, the first with Vulkan 1.1.
OLDEST_API_LEVEL = 28
SOURCE = Path(__file__).with_name("agent.c")


class System(NamedTuple):
    """`processor` is aarch64 or x86_64. What is not Android is Linux with glibc."""

    processor: str
    android: bool

    @property
    def triple(self) -> str:
        return f"{self.processor}-linux-{f'android{OLDEST_API_LEVEL}' if self.android else 'gnu'}"

    @property
    def interpreter(self) -> str:
        if self.android:
            return "/system/bin/linker64"
        return "/lib/ld-linux-aarch64.so.1" if self.processor == "aarch64" else "/lib64/ld-linux-x86-64.so.2"

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("libc.so", "libdl.so") if self.android else ("libc.so.6", "libdl.so.2", "libpthread.so.0")


def built_agent(system: System) -> Path:
    """Built on first use, and again when its source or this recipe changes."""
    digest = hashlib.sha256(SOURCE.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:16]
    agent = platformdirs.user_cache_path("uvkbench") / "agent" / f"{system.triple}-{digest}"
    if not agent.exists():
        if not importlib.util.find_spec("ziglang"):
            raise UsageError("a phone needs a small program built for it: run `pip install 'uvkbench[android]'`")
        try:
            agent.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=agent.parent) as folder:
                _build(system, Path(folder)).replace(agent)
        except OSError as error:
            raise UsageError(f"cannot keep the agent in {agent.parent}: {error.strerror}") from None
    return agent


def _build(system: System, folder: Path) -> Path:
    def zig(*arguments: str) -> None:
        done = subprocess.run([sys.executable, "-m", "ziglang", *arguments], cwd=folder, capture_output=True)
        if done.returncode:
            raise UsageError(f"ziglang cannot build the agent: {done.stderr.decode(errors='replace').strip()[-300:]}")

    (folder / "empty.c").touch()
    freestanding = ("-ffreestanding", "-nostdinc", "-fno-stack-protector")
    for source in (SOURCE, Path("empty.c")):
        zig("clang", f"--target={system.triple}", "-O2", "-fPIC", *freestanding, "-c", str(source))
    # Empty libraries give their names, and the system's own loader finds the functions.
    for library in system.libraries:
        zig("ld.lld", "-shared", "-soname", library, "empty.o", "-o", library)
    zig(
        *("ld.lld", "-pie", "--dynamic-linker", system.interpreter, "--unresolved-symbols=ignore-all", "--strip-all"),
        # Newer phones have 16 KiB pages.
        *("-z", "max-page-size=16384", "-z", "now", "agent.o", *system.libraries, "-o", "agent"),
    )
    return folder / "agent"
