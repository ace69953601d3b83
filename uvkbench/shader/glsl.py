"""GLSL to SPIR-V by a glslang subprocess, with a cache keyed on every input."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from uvkbench.model import paths
from uvkbench.model.errors import ShaderError, Unsupported, UsageError

# The first glslang release that knows each extension.
_EXTENSION_SINCE = {
    "GL_KHR_cooperative_matrix": "13.0",
    "GL_KHR_shader_subgroup_rotate": "14.1",
    "GL_NV_cooperative_matrix2": "15.1",
    "GL_EXT_integer_dot_product": "15.2",
}
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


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
    raise UsageError("the shader compiler glslang (or glslangValidator) is not on the PATH: install glslang-tools")


@functools.cache
def version(program: str) -> str:
    """All that `--version` prints."""
    return subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout


def release() -> str:
    """The compiler's release number, such as 12.0.0."""
    match = re.search(r"\d+\.\d+\.\d+", version(compiler()))
    return match[0] if match else "unknown"


def cache_folder() -> Path:
    return Path(os.environ.get("UVKBENCH_CACHE") or platformdirs.user_cache_dir("uvkbench"), "spirv")


def compile_glsl(
    source: Path, defines: Mapping[str, object] | None = None, vulkan: str = "1.1", epilogue: str = ""
) -> bytes:
    """Compile a compute shader, with `epilogue` appended. Includes are sought beside it, then in shaders/include."""
    folders = [source.parent, paths.SHADERS / "include"]
    options = ["-S", "comp", "--target-env", f"vulkan{vulkan}"]
    options += [f"-D{name}={value}" for name, value in sorted((defines or {}).items())]
    key = _key(source, folders, [*options, epilogue])
    entry = cache_folder() / f"{key}.spv"
    with suppress(OSError):
        stored = entry.read_bytes()
        checksum, spirv = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(spirv).digest() == checksum:
            return spirv
    spirv = _run_compiler(source, [*options, *(f"-I{folder}" for folder in folders)], epilogue)
    # A file saved during the compile must not be cached under its old contents.
    if key == _key(source, folders, [*options, epilogue]):
        _store(entry, hashlib.sha256(spirv).digest() + spirv)
    return spirv


def _key(source: Path, folders: Sequence[Path], options: Sequence[str]) -> str:
    """Covers every file that an #include could mean, which is more than glslang reads and never less."""
    digest = hashlib.sha256(repr((version(compiler()), options)).encode())
    files, search = [source], list(folders)
    for file in files:
        text = file.read_bytes()
        digest.update(hashlib.sha256(text).digest())
        if file.parent not in search:
            search.append(file.parent)
        for name in _INCLUDE.findall(text):
            for position, folder in enumerate(search):
                candidate = Path(os.path.normpath(folder / os.fsdecode(name)))
                if candidate not in files and candidate.is_file():
                    digest.update(str(position).encode())
                    files.append(candidate)
    return digest.hexdigest()


def _run_compiler(source: Path, options: Sequence[str], epilogue: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="uvkbench-") as folder:
        output, text = Path(folder, "out.spv"), source
        if epilogue:
            text = Path(folder, source.name)
            text.write_bytes(source.read_bytes() + b"\n" + epilogue.encode())
        command = [compiler(), *options, "-o", str(output), str(text)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode == 0 and output.exists():
            return output.read_bytes()
    log = done.stdout + done.stderr
    for extension, since in _EXTENSION_SINCE.items():
        if re.search(rf"extension not supported: {extension}\b", log):
            raise Unsupported(f"{extension} needs glslang {since} or newer; this is {release()}")
    errors = [line.removeprefix("ERROR: ").strip() for line in log.splitlines() if line.startswith("ERROR: ")]
    causes = [error for error in errors if not re.search("compilation (terminated|errors)", error)]
    message = "; ".join(causes[:3]) or " ".join(log.split()) or f"glslang ended with status {done.returncode}"
    raise ShaderError(message if str(source) in message else f"{source}: {message}")


def _store(entry: Path, contents: bytes) -> None:
    """Renaming makes the entry appear whole to concurrent runs. A cache that cannot be written only costs time."""
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(contents)
            draft.replace(entry)
