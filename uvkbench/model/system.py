"""What differs between Linux, macOS and Windows: package names, quoting, and how a crash is reported."""

import re
import shlex
import signal
import sys

_SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
_GPU_DRIVER, _SDK = "install the GPU vendor's driver", "run `winget install KhronosGroup.VulkanSDK`"
_APT, _BREW = "run `sudo apt-get install {}`".format, "run `brew install {}`".format
_ADVICE = {
    "loader": {"linux": _APT("libvulkan1"), "darwin": _BREW("vulkan-loader molten-vk"), "win32": _GPU_DRIVER},
    "driver": {
        "linux": f"{_APT('mesa-vulkan-drivers')}, or {_GPU_DRIVER}",
        "darwin": _BREW("molten-vk"),
        "win32": _GPU_DRIVER,
    },
    "glslang": {"linux": _APT("glslang-tools spirv-tools"), "darwin": _BREW("glslang"), "win32": _SDK},
    "spirv-tools": {"linux": _APT("spirv-tools"), "darwin": _BREW("spirv-tools"), "win32": _SDK},
}
# Windows ends a process that crashes with the NTSTATUS of its exception.
_FIRST_NTSTATUS_ERROR = 0xC0000000
_NTSTATUS_NAMES = {
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}


def install_advice(part: str, is_far: bool = False) -> str:
    """How to install that part. With `is_far` the machine is remote, so the advice for every system is given."""
    advice = _ADVICE[part]
    if is_far:
        return "; ".join(f"on {name}, {advice[system]}" for system, name in _SYSTEMS.items())
    return advice.get(sys.platform, advice["linux"])


def crash_name(status: int) -> str | None:
    """The signal or the exception that ended a process with this return code, or None if it exited by itself."""
    if status >= _FIRST_NTSTATUS_ERROR:
        return _NTSTATUS_NAMES.get(status, f"exception {status:#x}")
    return signal.strsignal(-status) if status < 0 else None


def quoted(word: str) -> str:
    """The word, quoted for this system's shell. Windows' cmd knows only double quotes."""
    if sys.platform == "win32":
        return word if re.fullmatch(r"[\w./:=+-]+", word) else '"{}"'.format(word.replace('"', r"\""))
    return shlex.quote(word)


def words_of(line: str) -> list[str]:
    """Split a command line. On Windows a backslash is part of a path. Raises ValueError if a quote is left open."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)
