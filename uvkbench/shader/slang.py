"""The command that compiles a `.slang` file: slangc, or else the same compiler out of Slang's Python package."""

import importlib.util
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from uvkbench.model.errors import ShaderError

INSTALL_COMMAND = 'pip install "uvkbench[slang]"'
_LIBRARIES = ("libslang-compiler*.so*", "libslang-compiler*.dylib", "slang-compiler.dll")
_PROFILES = {"1.0": "spirv_1_0", "1.1": "spirv_1_3", "1.2": "spirv_1_5", "1.3": "spirv_1_6", "1.4": "spirv_1_6"}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_COMPUTE_FUNCTION = re.compile(r"\[\s*numthreads\b[^{};]*?\bvoid\s+(\w+)\s*\(", re.IGNORECASE)


def program() -> list[str]:
    """The words that start Slang. The package is never imported: its library runs in a process that may crash."""
    if found := shutil.which("slangc"):
        return [found]
    package = importlib.util.find_spec("slangpy")
    for folder in (package and package.submodule_search_locations) or []:
        if library := next((path for pattern in _LIBRARIES for path in sorted(Path(folder).glob(pattern))), None):
            return [sys.executable, "-I", "-S", str(Path(__file__).with_name("slang_library.py")), str(library)]
    lacking = "this slangpy has no compiler library that uvkbench knows" if package else "Slang is not installed"
    raise ShaderError(f"{lacking}: put slangc on the PATH, or get Slang's package slangpy with `{INSTALL_COMMAND}`")


def words(source: Path, entry: str, vulkan: str, flags: Sequence[str], debug: bool) -> list[str]:
    """The command that compiles the source. `flags` are slangc's. With `debug`, the module records its source lines."""
    if vulkan not in _PROFILES:
        raise ShaderError(f"vulkan is one of {', '.join(_PROFILES)}, not {vulkan!r}")
    options = ["-target", "spirv"]
    if not any(flag.endswith("profile") for flag in flags):
        options += ["-profile", _PROFILES[vulkan]]
    if debug and not any(re.fullmatch(r"-g[1-3]?", flag) for flag in flags):
        flags = [*flags, "-g1"]
    if chosen := _usual_entry(source) if entry == "main" else entry:
        options += ["-entry", chosen, "-stage", "compute"]
    else:
        # All are compiled, so that the choices can be listed.
        options.append("-fvk-use-entrypoint-name")
    places = ["{defines}", "{include_dirs}", "-depfile", "{depfile}", "-o", "{output}"]
    return [*program(), "{source}", *options, *flags, *places]


def _usual_entry(source: Path) -> str | None:
    """The file's only compute function, or else its main. It may hold other stages, which are best left alone."""
    text = _COMMENT.sub("", source.read_text(encoding="utf-8", errors="replace"))
    if len(names := set(_COMPUTE_FUNCTION.findall(text))) == 1:
        return str(names.pop())
    return "main" if re.search(r"\bmain\s*\(", text) else None
