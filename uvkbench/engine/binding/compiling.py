"""The compile stage: from a Dispatch to its SPIR-V."""

import functools
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from uvkbench.model.errors import ShaderError
from uvkbench.model.kernel import Dispatch, Kernel
from uvkbench.model.machine import cores
from uvkbench.shader import glsl
from uvkbench.shader.entry import entry_point
from uvkbench.shader.patch import with_known_language
from uvkbench.shader.tools import run_tool

# glslc's flag, which glslang lacks. Both get the work done by SPIRV-Tools.
_OPTIMISE = "-O"


def spirv_of(dispatch: Dispatch, debug: bool = False, for_metal: bool = False) -> bytes:
    """With `debug`, a source's lines are recorded in the module. `for_metal` defines UVKBENCH_METAL."""
    path = dispatch.path
    if not _is_compiled(dispatch):
        defines = {**dispatch.defines, "UVKBENCH_METAL": 1} if for_metal else dispatch.defines
        spirv = glsl.compile_glsl(path, defines, dispatch.vulkan, _build(dispatch, debug))
    elif dispatch.defines:
        raise ShaderError(f"{path.name}: it is compiled already, so {', '.join(dispatch.defines)} cannot be defined")
    elif dispatch.preamble or set(dispatch.compiler_flags) - {_OPTIMISE}:
        raise ShaderError(f"{path.name}: it is compiled already, so it takes no preamble and no flag but {_OPTIMISE}")
    else:
        spirv = path.read_bytes()
    try:
        spirv = with_known_language(spirv) if _is_compiled(dispatch) else spirv
        return _optimised(spirv) if _OPTIMISE in dispatch.compiler_flags else spirv
    except ShaderError as error:
        raise ShaderError(f"{path.name}: {error}") from None


def files_of(dispatch: Dispatch) -> list[Path]:
    """The shader, and every file that it may include."""
    return [dispatch.path] if _is_compiled(dispatch) else glsl.sources(dispatch.path, _build(dispatch, False)).paths


def entry_of(dispatch: Dispatch) -> str:
    """The entry point's name in the module."""
    return dispatch.entry if _is_compiled(dispatch) or glsl.is_hlsl(dispatch.path, dispatch.compiler_flags) else "main"


class Compilers:
    """Fills the caches on every core. A shader that fails is reported when its kernel is bound."""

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


def _entry_point_of(dispatch: Dispatch, for_metal: bool) -> object:
    return entry_point(spirv_of(dispatch, for_metal=for_metal), entry_of(dispatch))


def _is_compiled(dispatch: Dispatch) -> bool:
    return dispatch.path.suffix.lower() == ".spv"


def _build(dispatch: Dispatch, debug: bool) -> glsl.Build:
    # The cache must know every folder, however it was named.
    named = [*dispatch.include_dirs, *(flag[2:] for flag in dispatch.compiler_flags if flag.startswith("-I"))]
    folders = tuple(Path(dispatch.folder or "", folder) for folder in named)
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise ShaderError(f"{dispatch.path.name}: the include folder {missing[0]} does not exist")
    flags = [flag for flag in dispatch.compiler_flags if flag != _OPTIMISE and not flag.startswith("-I")]
    return glsl.Build(folders, (*flags, "-g") if debug else tuple(flags), dispatch.entry, dispatch.preamble)


@functools.lru_cache(maxsize=64)
def _optimised(spirv: bytes) -> bytes:
    kept = "--preserve-bindings", "--preserve-spec-constants"
    return run_tool("spirv-opt", spirv, _OPTIMISE, *kept, "--skip-validation", "-o", "-")
