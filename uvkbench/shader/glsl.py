"""GLSL and HLSL to SPIR-V by a glslang subprocess, with a cache keyed on every input."""

import codecs
import functools
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from uvkbench.model import paths
from uvkbench.model.errors import NeedsArgument, ShaderError, Unsupported
from uvkbench.model.system import quoted
from uvkbench.shader import registers
from uvkbench.shader.sources import INCLUDE, Copies, Sources, gather
from uvkbench.shader.tools import compiler

# The first glslang release that knows each extension.
_EXTENSION_SINCE = {
    "GL_KHR_cooperative_matrix": "13.0",
    "GL_KHR_shader_subgroup_rotate": "14.1",
    "GL_EXT_maximal_reconvergence": "14.1",
    "GL_NV_cooperative_matrix2": "15.1",
    "GL_EXT_integer_dot_product": "15.2",
}
_PUSHED_STRUCT = re.compile(rb"(\[\[\s*vk::push_constant\s*\]\]\s*)(\w+)(?=\s+\w+\s*;)")
_COMMENT = rb"//[^\n]*+|/\*(?>.*?\*/)"
# Only comments and blank space may come before the version.
_THROUGH_VERSION = re.compile(rb"(?:\s|%b)*+#[ \t]*version(?:%b|[^\n])*+\n" % (_COMMENT, _COMMENT), re.DOTALL)
_VERSION_LINE = re.compile(rb"^[ \t]*#[ \t]*version\b.*", re.MULTILINE)
# Increase this with any change to how a source or its module is amended, so that cached results are not used.
_AMENDMENTS = 4
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# glslang fills tens of megabytes with its built-in functions at each start. Huge pages save a fifth of a small compile.
_HUGE_PAGES = {"GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.top_pad={64 << 20}"}

# By cache key, why this glslang cannot compile a source. It saves compiling again for each case of a sweep.
_refusals: dict[str, str] = {}


@functools.cache
def version(program: str) -> str:
    """All that `--version` prints."""
    return subprocess.run([program, "--version"], capture_output=True, check=False).stdout.decode(errors="replace")


def release() -> str:
    """The compiler's release number, such as 12.0.0."""
    match = re.search(r"\d+\.\d+\.\d+", version(compiler()))
    return match[0] if match else "unknown"


def cache_folder() -> Path:
    return paths.cache_folder() / "spirv"


@dataclass(frozen=True)
class Build:
    """What a project's build adds to a source. `flags` are glslang's, and `preamble` is text that follows the #version.

    If the source has no #version line, the preamble may give it.
    """

    include_dirs: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()
    entry: str = "main"
    preamble: str = ""


def is_hlsl(source: Path, flags: Sequence[str]) -> bool:
    return source.suffix.lower() == ".hlsl" or "-D" in flags


def compile_glsl(
    source: Path, defines: Mapping[str, object] | None = None, vulkan: str = "1.1", build: Build | None = None
) -> bytes:
    """Compile a compute shader. Includes are sought beside it, in the build's folders, then in shaders/include."""
    build = build or Build()
    hlsl = is_hlsl(source, build.flags)
    options = ["-S", "comp", "--target-env", f"vulkan{vulkan}"]
    options += [f"-D{name}={value}" for name, value in sorted((defines or {}).items())]
    if hlsl:
        options += ["-D", "-e", build.entry]
    options += build.flags
    found = sources(source, build)
    amended = _amended(found, build, hlsl)
    in_place = amended == found
    key = _key(found, build, options, in_place)
    entry = cache_folder() / f"{key}.spv"
    with suppress(OSError):
        stored = entry.read_bytes()
        checksum, spirv = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(spirv).digest() == checksum:
            return spirv
    if key in _refusals:
        raise Unsupported(_refusals[key])
    try:
        spirv = _run_compiler(amended, options, in_place=in_place)
    except Unsupported as error:
        _refusals[key] = str(error)
        raise
    except ShaderError:
        if hlsl or "--glsl-version" in options or _has_version(amended.text):
            raise
        line = json.dumps("#version 450" + f"\n{build.preamble}" * (0 < len(build.preamble) < 100))
        advice = f"preamble={line}" if len(build.preamble) < 100 else f"a preamble that starts with the line {line}"
        raise NeedsArgument(
            f"{source}: it has no #version line. Add `#version 450` as its first line, or leave the file as it is and "
            f"give its Dispatch {advice}",
            f"--preamble {quoted('#version 450')}",
        ) from None
    if hlsl:
        spirv = registers.separated(spirv, amended, lambda probe, flags: _run_compiler(probe, [*options, *flags]))
    # A file saved during the compile must not be cached under its old contents.
    if source.read_bytes() == found.text:
        _store(entry, hashlib.sha256(spirv).digest() + spirv)
    return spirv


def sources(source: Path, build: Build) -> Sources:
    return gather(source, [*build.include_dirs, paths.SHADERS / "include"], build.preamble)


def _key(found: Sources, build: Build, options: Sequence[str], in_place: bool) -> str:
    # Debug information holds the files' paths. With -g a file that is compiled as it is brings its own text along,
    # and nothing is then sought in its folder.
    debugging = {option for option in options if option.startswith("-g")}
    names = [found.path.name] if debugging == {"-g"} and in_place else found.paths if debugging else []
    inputs = _AMENDMENTS, version(compiler()), options, build.entry, build.preamble, found.identity, names
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def _acceptable(text: bytes, hlsl: bool) -> bytes:
    """A file's text, changed where glslang would refuse it. Each line keeps its number."""
    # glslang does not search for `#include <name>`, and takes a byte-order mark for code.
    text = INCLUDE.sub(rb'\1"\2"', text.removeprefix(codecs.BOM_UTF8))
    # glslang heeds this attribute only on a constant buffer, and DXC on a plain structure too.
    return _PUSHED_STRUCT.sub(rb"\1ConstantBuffer<\2>", text) if hlsl else text


def _has_version(text: bytes) -> bool:
    return bool(_THROUGH_VERSION.match(text) or _VERSION_LINE.search(re.sub(_COMMENT, b"", text, flags=re.DOTALL)))


def _amended(original: Sources, build: Build, hlsl: bool) -> Sources:
    """The sources as glslang gets them, with the preamble and the entry point added. Line numbers stay the same."""
    found = original.edited(lambda text: _acceptable(text, hlsl))
    before, after, text = build.preamble, "", found.text
    if not hlsl and build.entry != "main":
        # GLSL can start only at main.
        before += "\n#define main uvk_other_main"
        after = f'\n#undef main\n#line 1 "the entry point"\nvoid main() {{ {build.entry}(); }}\n'
    # The shader's own extension line may be inactive, and a second does no harm.
    if not (before or INCLUDE.search(text) or found != original):
        return original
    head = match[0] if not hlsl and (match := _THROUGH_VERSION.match(text)) else b""
    extension = "" if hlsl else "#extension GL_GOOGLE_include_directive : enable\n"
    line, name = head.count(b"\n") + 1, re.sub(r'["\\\n]', "?", found.path.as_posix())
    added = f'{extension}#line 1 "the preamble"\n{before}\n#line {line} "{name}"\n'.encode(errors="replace")
    added, version_line = _acceptable(added, hlsl), b""
    if not (hlsl or head) and (stated := _VERSION_LINE.search(added)):
        # The file leaves its version to the preamble, and that line must come first of all.
        version_line, added = stated[0] + b"\n", added.replace(stated[0], b"", 1)
    return replace(found, text=version_line + head + added + text[len(head) :] + after.encode())


def _run_compiler(found: Sources, options: Sequence[str], in_place: bool = False) -> bytes:
    """Run glslang. Unless `in_place`, it reads copies, so that it can include nothing that the cache key leaves out."""
    source = found.path
    with tempfile.TemporaryDirectory(prefix="uvkbench-", ignore_cleanup_errors=True) as folder:
        output = Path(folder, "out.spv")
        copies = Copies(source, [], {}) if in_place else found.copy_to(Path(folder))
        command = [compiler(), *options, *(f"-I{one}" for one in copies.search), "-o", str(output), str(copies.shader)]
        done = subprocess.run(
            command,
            env={**_HUGE_PAGES, **os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode == 0 and output.exists():
            # glslang only warns, and leaves an empty shader.
            if "Entry point not found" in done.stdout + done.stderr:
                raise ShaderError(f"{source}: it has no function named {options[options.index('-e') + 1]}")
            return output.read_bytes()
    log = _with_real_names(done.stdout + done.stderr, {**copies.originals, copies.shader: source, source: source})
    for extension, since in _EXTENSION_SINCE.items():
        if re.search(rf"extension not supported: {extension}\b", log):
            raise Unsupported(f"{extension} needs glslang {since} or newer; this is {release()}")
    errors = [line.removeprefix("ERROR: ").strip() for line in log.splitlines() if line.startswith("ERROR: ")]
    causes = [error for error in errors if not re.search("compilation (terminated|errors)", error)]
    message = "; ".join(causes[:3]) or " ".join(log.split()) or f"glslang ended with status {done.returncode}"
    raise ShaderError(message if str(source) in message else f"{source}: {message}")


def _with_real_names(log: str, originals: Mapping[Path, Path]) -> str:
    """The log, with each copy's path replaced by the real one. On Windows glslang spells a path with either slash."""
    real = {name: str(original) for copy, original in originals.items() for name in (str(copy), copy.as_posix())}
    return re.sub("|".join(map(re.escape, sorted(real, key=len, reverse=True))), lambda name: real[name[0]], log)


def _store(entry: Path, contents: bytes) -> None:
    """Write a cache entry by renaming, so that concurrent runs see it whole.

    A failure is ignored: it only costs time.
    """
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(contents)
            draft.replace(entry)
