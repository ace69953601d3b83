"""Import `vulkan` with a loader that the system does not find by its name.

The package gives dlopen a bare name, and macOS then searches neither Homebrew's folders nor the Vulkan SDK's.
DYLD_LIBRARY_PATH is no way out: it is read only as a process starts, and no login over ssh gets it from the host.
"""

import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

# Homebrew's on Apple silicon, Homebrew's on Intel and the SDK's system-wide copy, and MacPorts'.
_PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local")


class _SearchingFfi:
    def __init__(self, ffi: Any) -> None:
        self._ffi = ffi

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ffi, name)

    def dlopen(self, name: str) -> Any:
        for prefix in filter(None, [os.environ.get("VULKAN_SDK"), os.environ.get("HOMEBREW_PREFIX"), *_PREFIXES]):
            with suppress(OSError):
                return self._ffi.dlopen(str(Path(prefix, "lib", name)))
        raise OSError(f"no {name} was found")


def import_vulkan() -> None:
    """Raises the package's own OSError if there is no loader."""
    with suppress(OSError):
        importlib.import_module("vulkan")
        return
    # The package opens the loader through the `ffi` of this module, which outlasts the import that failed.
    declarations: Any = sys.modules["vulkan._vulkancache"]
    ffi = declarations.ffi
    declarations.ffi = _SearchingFfi(ffi)
    try:
        for name in ("vulkan", "vulkan._vulkan"):
            vars(importlib.import_module(name))["ffi"] = ffi
    finally:
        declarations.ffi = ffi
