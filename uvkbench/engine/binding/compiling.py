"""The compile stage: from a Dispatch to its SPIR-V."""

import functools
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

from uvkbench.model.errors import NeedsArgument, ShaderError
from uvkbench.model.kernel import Dispatch, Kernel
from uvkbench.model.machine import cores
from uvkbench.model.system import quoted
from uvkbench.shader import command, glsl, slang, words
from uvkbench.shader.entry import entry_names, entry_point
from uvkbench.shader.patch import with_known_language, without_idle_capability
from uvkbench.shader.tools import run_tool

# glslang lacks this flag of glslc's, so spirv-opt is run for it, which has the optimiser that glslc uses.
_OPTIMISE = "-O"
_METAL = "UVKBENCH_METAL"


class Modules:
    """Compiles the shaders of one kernel. A command that several of its passes share is run once.

    With `debug`, a source's lines are recorded in the module. `for_metal` defines UVKBENCH_METAL in GLSL and HLSL.
    """

    def __init__(self, debug: bool, for_metal: bool) -> None:
        self._debug, self._for_metal = debug, for_metal
        self._made: dict[command.Command, bytes] = {}

    def of(self, dispatch: Dispatch) -> bytes:
        is_glslangs = _is_glslangs(dispatch)
        if is_glslangs:
            # The macro is defined only if the shader mentions it, so that other shaders share one cached module.
            asks = self._for_metal and _mentions(dispatch, _METAL)
            defines = {**dispatch.defines, _METAL: 1} if asks else dispatch.defines
            spirv = glsl.compile_glsl(dispatch.path, defines, dispatch.vulkan, _build(dispatch, self._debug))
        with _named(dispatch):
            if not is_glslangs:
                spirv = with_known_language(self._from_elsewhere(dispatch))
            return _optimised(spirv) if _OPTIMISE in dispatch.compiler_flags else spirv

    def _from_elsewhere(self, dispatch: Dispatch) -> bytes:
        if found := _command(dispatch, self._debug):
            if found not in self._made:
                self._made[found] = command.compile_with(found)
            return without_idle_capability(self._made[found]) if dispatch.compiler is None else self._made[found]
        if dispatch.defines:
            raise ShaderError(f"it is compiled already, so {', '.join(dispatch.defines)} cannot be defined")
        if dispatch.preamble or set(dispatch.compiler_flags) - {_OPTIMISE}:
            raise ShaderError(f"it is compiled already, so it takes no preamble and no flag but {_OPTIMISE}")
        return dispatch.path.read_bytes()


def spirv_of(dispatch: Dispatch, for_metal: bool = False) -> bytes:
    return Modules(debug=False, for_metal=for_metal).of(dispatch)


def files_of(dispatch: Dispatch) -> list[Path]:
    """The shader, and every file that it may include. For a compiler command, its known inputs, even folders."""
    if _is_glslangs(dispatch):
        return glsl.sources(dispatch.path, _build(dispatch, False)).paths
    commands = filter(None, (_command(dispatch, debug) for debug in (False, True)))
    return list(dict.fromkeys([dispatch.path, *(path for one in commands for path in command.files_of(one))]))


def entry_of(dispatch: Dispatch, spirv: bytes) -> str:
    """The entry point's name in the module."""
    if _is_glslangs(dispatch):
        return dispatch.entry if glsl.is_hlsl(dispatch.path, dispatch.compiler_flags) else "main"
    if _has_command(dispatch) and len(names := entry_names(spirv)) == 1:
        # A compiler that is told of an entry point may rename it, as slangc does.
        told = re.compile(rf"\{{entry\}}|(?:^|[\s=]|^-\w){re.escape(dispatch.entry)}(?!\S)")
        is_told = dispatch.compiler is None or any(told.search(str(word)) for word in dispatch.compiler)
        if dispatch.entry == "main" or (is_told and names == ["main"]):
            return names[0]
    return dispatch.entry


def drops_unused(dispatch: Dispatch) -> bool:
    """Whether the module may lack a block or a binding that the source declares and does not use."""
    return _has_command(dispatch) or _OPTIMISE in dispatch.compiler_flags


def may_have_dropped(dispatch: Dispatch, key: object) -> bool:
    """Whether a key of `buffers` that the module lacks may name a binding that the compiler removed as unused."""
    if not drops_unused(dispatch):
        return False
    if not isinstance(key, str):
        return True
    word = re.compile(rb"\b%b\b" % re.escape(key.rpartition(".")[2].encode()))
    return any(word.search(path.read_bytes()) for path in files_of(dispatch) if path.is_file())


class Compilers:
    """Compiles shaders into the cache ahead of use, on every core. A failure shows when its kernel is bound."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(cores())
        self._started: dict[Hashable, Future[object]] = {}

    def start(self, kernel: Kernel, for_metal: bool) -> None:
        for dispatch in kernel.dispatches:
            if (key := (dispatch.path, repr(dispatch.defines), dispatch.vulkan, for_metal)) not in self._started:
                self._started[key] = self._threads.submit(_entry_point_of, dispatch, for_metal)

    def wait(self) -> None:
        wait(self._started.values())

    def close(self) -> None:
        """Drop the shaders that are yet to begin, and wait for the others."""
        self._threads.shutdown(cancel_futures=True)


def _mentions(dispatch: Dispatch, name: str) -> bool:
    given = repr((dispatch.preamble, dispatch.defines, dispatch.compiler_flags))
    return name in given or any(name.encode() in path.read_bytes() for path in files_of(dispatch))


def _entry_point_of(dispatch: Dispatch, for_metal: bool) -> object:
    spirv = spirv_of(dispatch, for_metal=for_metal)
    return entry_point(spirv, entry_of(dispatch, spirv))


@contextmanager
def _named(dispatch: Dispatch) -> Iterator[None]:
    try:
        yield
    except ShaderError as error:
        error.args = (f"{dispatch.path.name}: {error}",)
        raise


def _has_command(dispatch: Dispatch) -> bool:
    return dispatch.compiler is not None or dispatch.path.suffix.lower() in (".slang", ".wgsl")


def _is_glslangs(dispatch: Dispatch) -> bool:
    return not _has_command(dispatch) and dispatch.path.suffix.lower() != ".spv"


def _command(dispatch: Dispatch, debug: bool) -> command.Command | None:
    """The command that compiles the shader, or None if glslang does that or it is compiled already."""
    if not _has_command(dispatch):
        return None
    if dispatch.compiler is None and dispatch.path.suffix.lower() == ".wgsl":
        raise NeedsArgument(
            'WGSL needs a compiler of your own: add compiler=["naga", "-g", "{source}", "{output}"] to its Dispatch, '
            'or compiler=["tint", "--format", "spirv", "-o", "{output}", "{source}"]',
            f"--compiler {quoted('naga -g {source} {output}')}",
        )
    if dispatch.preamble:
        raise ShaderError("only glslang can be given a preamble: use defines, or a file that includes the shader")
    flags, vulkan = [str(flag) for flag in dispatch.compiler_flags if flag != _OPTIMISE], str(dispatch.vulkan)
    if dispatch.compiler is None:
        name, given = "Slang", slang.words(dispatch.path, dispatch.entry, vulkan, flags, debug)
    else:
        given = [os.fspath(word) if isinstance(word, os.PathLike) else str(word) for word in dispatch.compiler]
        name, given = Path(given[0]).name, words.with_places_for(given, dispatch.defines, bool(dispatch.include_dirs))
        if flags:
            raise ShaderError(
                f"compiler_flags do not reach your own compiler: put {flags[0]} among the words of `compiler`"
            )
        if vulkan != Dispatch.vulkan and not any(vulkan in word or "{vulkan}" in word for word in given):
            raise ShaderError(
                f'vulkan="{vulkan}" cannot reach its compiler: put {{vulkan}} in the command, as in '
                '"--target-env=vulkan{vulkan}", or leave it out'
            )
    defines = tuple((str(key), str(value)) for key, value in sorted(dispatch.defines.items()))
    folder, folders = Path(dispatch.folder or ""), _folders(dispatch, dispatch.include_dirs)
    return command.Command(name, tuple(given), dispatch.path, folder, defines, folders, dispatch.entry, vulkan)


def _folders(dispatch: Dispatch, named: Sequence[str | os.PathLike[str]]) -> tuple[Path, ...]:
    folders = tuple(Path(dispatch.folder or "", folder) for folder in named)
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise ShaderError(f"the include folder {missing[0]} does not exist")
    return folders


def _build(dispatch: Dispatch, debug: bool) -> glsl.Build:
    # A folder given by a -I flag is treated like one of include_dirs, so that the cache sees changes in it.
    named = [*dispatch.include_dirs, *(flag[2:] for flag in dispatch.compiler_flags if flag.startswith("-I"))]
    with _named(dispatch):
        folders = _folders(dispatch, named)
    flags = [flag for flag in dispatch.compiler_flags if flag != _OPTIMISE and not flag.startswith("-I")]
    return glsl.Build(folders, (*flags, "-g") if debug else tuple(flags), dispatch.entry, dispatch.preamble)


@functools.lru_cache(maxsize=64)
def _optimised(spirv: bytes) -> bytes:
    kept = "--preserve-bindings", "--preserve-spec-constants"
    return run_tool("spirv-opt", spirv, _OPTIMISE, *kept, "--skip-validation", "-o", "-")
