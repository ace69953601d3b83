"""Compile the agent for the system that it is to run on."""

from pathlib import Path
from typing import NamedTuple

from uvkbench.device.native import built

# Android 9, the first with Vulkan 1.1.
OLDEST_API_LEVEL = 28
SOURCE = Path(__file__).with_name("agent.c")


class System(NamedTuple):
    """`processor` is aarch64 or x86_64. A system that is not Android is Linux with glibc."""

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
    # Newer phones have 16 KiB pages.
    flags = ("-pie", "--dynamic-linker", system.interpreter, "-z", "max-page-size=16384", "-z", "now")
    return built(SOURCE, system.triple, system.libraries, flags, "a phone")
