"""Finding glslang and SPIRV-Tools, and running the latter."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

from uvkbench.model.errors import ShaderError, UsageError
from uvkbench.model.system import install_advice


def compiler() -> str:
    """$UVKBENCH_GLSLANG, or the first glslang on the PATH."""
    return _find_compiler(os.environ.get("UVKBENCH_GLSLANG"), os.environ.get("PATH", os.defpath))


@functools.cache
def _find_compiler(chosen: str | None, search_path: str) -> str:
    if chosen:
        if found := shutil.which(chosen, path=search_path):
            return found
        raise UsageError(f"UVKBENCH_GLSLANG names {chosen}, which is not a program")
    for folder in search_path.split(os.pathsep):
        for name in ("glslang", "glslangValidator"):
            if found := shutil.which(name, path=folder):
                return found
    raise UsageError(
        f"the shader compiler glslang (or glslangValidator) is not on the PATH: {install_advice('glslang')}"
    )


def find_tool(name: str) -> str:
    """The path of one of the SPIRV-Tools. The copy beside glslang comes first, since it knows what that emits."""
    folders = [str(Path(compiler()).resolve().parent), os.environ.get("PATH", ""), os.defpath]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise UsageError(f"{name} is not beside glslang or on the PATH: {install_advice('spirv-tools')}")


def require_tools() -> None:
    """Raise UsageError unless glslang and SPIRV-Tools are there."""
    for name in ("spirv-dis", "spirv-val", "spirv-opt"):
        find_tool(name)


def run_tool(name: str, spirv: bytes, *options: str) -> bytes:
    done = subprocess.run([find_tool(name), *options, "-"], input=spirv, capture_output=True, check=False)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        newer = re.search(r"Invalid .*(operand|opcode): \d+", complaint)
        hint = " (if the module is newer than SPIRV-Tools, name a newer glslang in UVKBENCH_GLSLANG)" if newer else ""
        raise ShaderError(f"{name} rejects it: {complaint}{hint}")
    return done.stdout
