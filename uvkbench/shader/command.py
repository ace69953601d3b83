"""Compiles a shader by running another compiler's command, such as slangc or a Dispatch's `compiler`.

What a command includes cannot be seen, so it is run every time, into a new folder. Only if it lists the files that it
read in {depfile} is its output used again, within this process and while none of those files changes.
"""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
from cachetools import LRUCache

from uvkbench.model.errors import ShaderError
from uvkbench.model.system import crash_name
from uvkbench.shader import inputs, words
from uvkbench.shader.binary import MAGIC

_TIMEOUT_VARIABLE, _USUAL_SECONDS = "UVKBENCH_COMPILE_TIMEOUT", 120
_MOST_SHOWN = 8000
_PREFIX = "uvkbench-"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Command:
    """`name` is what errors call the compiler. It runs in `folder`."""

    name: str
    words: tuple[str, ...]
    source: Path
    folder: Path
    defines: tuple[tuple[str, str], ...]
    include_dirs: tuple[Path, ...]
    entry: str
    vulkan: str

    def filled(self, **more: str) -> list[str]:
        values = {"entry": self.entry, "vulkan": self.vulkan, **dict(self.defines), "source": str(self.source), **more}
        lists = {"defines": list(map("=".join, self.defines)), "include_dirs": list(map(str, self.include_dirs))}
        return list(words.filled(self.words, values, lists))


class _Outcome(NamedTuple):
    """A command's output. It is valid while the environment is the same, and each path is in its recorded state."""

    spirv: bytes
    listed: list[Path]
    environment: object
    states: dict[Path, object]


_outcomes: LRUCache[Command, _Outcome] = LRUCache(1024)


def compile_with(command: Command) -> bytes:
    program = _program(command)
    # pytest names each test in this variable.
    environment = program, {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    last = _outcomes.get(command)
    if last and last.environment == environment and all(inputs.state_of(p) == s for p, s in last.states.items()):
        return last.spirv
    _outcomes.pop(command, None)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        scratch = Path(name).absolute()
        started, output, depfile = scratch.stat().st_mtime_ns, scratch / "out.spv", scratch / "out.d"
        log = _run(command, [str(program), *command.filled(output=str(output), depfile=str(depfile))[1:]])
        spirv = _module(command, output, log)
        listed = inputs.listed_in(depfile, command.folder) if "depfile" in words.placeholders(command.words) else None
    # Debug information may quote the command, and equal code must make equal bytes.
    spirv = spirv.replace(scratch.name.encode(), _PREFIX.ljust(len(scratch.name), "x").encode())
    if listed:
        files = [*files_of(command), *listed]
        states = {path: inputs.state_of(path) for path in [program, *inputs.with_folders_searched(files)]}
        # A file that was saved during the compile may have been read before that.
        is_settled = not inputs.changed_since(files, started)
        _outcomes[command] = _Outcome(spirv, listed, environment if is_settled else None, states)
    return spirv


def files_of(command: Command) -> list[Path]:
    """The source, the files and folders that the command names, and those that it last said it had read."""
    named, last = inputs.named_in(command.filled(), command.folder), _outcomes.get(command)
    return list(dict.fromkeys([command.source, *command.include_dirs, *named, *(last.listed if last else ())]))


def _program(command: Command) -> Path:
    word = command.filled()[0]
    local = command.folder / word
    # Before Python 3.12, `which` adds .exe only to a name that has no folder.
    names = [word] * (Path(word).name == word) + [f"{local}{sysconfig.get_config_var('EXE')}", str(local)]
    if found := next(filter(None, map(shutil.which, names)), None):
        return Path(found).absolute()
    if os.path.isfile(local):  # noqa: PTH113
        raise ShaderError(f"its compiler {local} is not executable: put its interpreter before it, or use chmod +x")
    where = f"is neither on the PATH nor in {command.folder}" if Path(word).name == word else "does not exist"
    raise ShaderError(f"its compiler {word if Path(word).name == word else local} {where}")


def _seconds_allowed() -> float:
    text = os.environ.get(_TIMEOUT_VARIABLE) or str(_USUAL_SECONDS)
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ShaderError(f"{_TIMEOUT_VARIABLE} takes a number of seconds, not {text!r}")


def _run(command: Command, arguments: Sequence[str]) -> str:
    """Run the command, and return what it printed.

    The output goes to a file, since a build server that the command starts would hold a pipe open.
    """
    seconds = _seconds_allowed()
    with tempfile.TemporaryFile() as file:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=command.folder,
                env={**os.environ, "PWD": str(command.folder)},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ShaderError(f"its compiler {command.name} cannot be started: {error}") from None
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            _stop(process)
        file.seek(0)
        log = file.read(_MOST_SHOWN // 2)
        left_out = max(os.fstat(file.fileno()).st_size - _MOST_SHOWN, 0)
        file.seek(left_out, os.SEEK_CUR)
        log += b"\n[%d bytes are left out]\n" % left_out * bool(left_out) + file.read(_MOST_SHOWN // 2)
    text = _COLOUR.sub("", log.decode(errors="replace")).replace("\r\n", "\n").rstrip()
    if status is None:
        raise _failure(command, f"was stopped after {seconds:g} s (set {_TIMEOUT_VARIABLE} to allow more)", text)
    if crash := crash_name(status):
        raise _failure(command, f"crashed ({crash})", text)
    if status:
        raise _failure(command, f"failed with status {status}", text)
    return text


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Kill the process and all that it has started, if it is still running."""
    if process.poll() is None:
        if sys.platform == "win32":
            # Windows has no process groups to end.
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _module(command: Command, output: Path, log: str) -> bytes:
    spirv = output.read_bytes() if output.is_file() else b""
    if not spirv:
        raise _failure(command, "ended with status 0, but wrote nothing to {output}", log)
    if not spirv.startswith(MAGIC):
        raise _failure(command, f"wrote something that is not binary SPIR-V, and starts with {spirv[:16]!r}", log)
    return spirv


def _failure(command: Command, what: str, log: str) -> ShaderError:
    return ShaderError(f"{command.name} {what}" + f":\n{log}" * bool(log))
