"""How a kernel is described: its buffers, its dispatches, and what it must compute."""

import inspect
import itertools
import math
import numbers
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from uvkbench.model import paths
from uvkbench.model.arrays import Array, Shape, to_dtype, to_shape
from uvkbench.model.errors import IllegalAxis, ShaderError

Number = int | float


def ceil_div(count: int, size: int) -> int:
    """Return `count` divided by `size` and rounded up: how many groups of that size cover that many elements."""
    return -(-count // size)


def require_positive(**values: object) -> None:
    """Raise `IllegalAxis` unless each of the keyword arguments in `values` is a whole number from 1 up.

    The message names the argument, so write `require_positive(local_size=local_size)`.
    """
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
            raise IllegalAxis(f"{name} must be a whole number from 1 up, not {value!r}")


def require_at_most(limit: int, **values: int) -> None:
    """Raise `IllegalAxis` if any of the keyword arguments in `values` is above `limit`. The message names it."""
    for name, value in values.items():
        if value > limit:
            raise IllegalAxis(f"{name} must be at most {limit:,}")


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    """Raise `IllegalAxis` unless `value` is one of `choices`. The message calls it `name`, and lists the choices."""
    if value not in (known := list(choices)):
        raise IllegalAxis(f"unknown {name} {value!r}: choose from {', '.join(map(str, known))}")


@dataclass(frozen=True, eq=False)
class Expected:
    """What a `reference` function returns to give each element a tolerance of its own, or to check only the first ones.

    - `values`: the right values.
    - `error`: how far each element may be off, as a number or an array shaped like `values`. It is added to the
      tolerance of the `Output`.
    - `prefix`: if true, `values` may be shorter than the output, and the rest of the output is not compared.
    """

    values: npt.ArrayLike
    error: npt.ArrayLike = 0
    prefix: bool = False


@dataclass(frozen=True, eq=False)
class Input:
    """An array that shaders only read. A plain NumPy array does the same, so this is needed only for `host_visible`.

    - `array`: the NumPy array.
    - `host_visible`: if true, the buffer is in host-visible memory instead of device-local memory.
    """

    array: Array
    host_visible: bool = False


@dataclass(frozen=True, eq=False)
class Memory:
    """The base of `Output` and `Scratch`: memory that shaders may write."""

    shape: Shape
    dtype: npt.DTypeLike = "u32"
    host_visible: bool = field(default=False, kw_only=True)

    @property
    def nbytes(self) -> int:
        return math.prod(to_shape(self.shape)) * to_dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Output(Memory):
    """A buffer or image that the kernel writes, and that is checked.

    Before a checked run it is filled with a known pattern, so that an element which the kernel does not write is found.

    - `shape`: the number of elements, or a tuple of sides.
    - `dtype`: the type of an element, as a NumPy type or a name such as `"f16"` (see `to_dtype`).
    - `host_visible`: if true, the buffer is in host-visible memory instead of device-local memory.
    - `reference`: the right values, as an array, an `Expected` or a `Kernel` that is known to be right. It may also be
      a function with no arguments that returns one of those, which is called only if the case can run.
    - `rtol`, `atol`: each element must lie within `atol + rtol * abs(reference)` of the reference. NaN matches NaN.
    - `check`: a function for outputs with several right answers. It gets the output as an array, and returns a text
      that says what is wrong, or `None`. After the real output it is also given made-up ones, to learn whether it can
      fail.
    - `initial`: the array that an in-place kernel starts from. It is put back before every run, and that is not timed.
    - `private`: if true and the output is wrong, the results say where it is wrong but hold none of its values.

    If an output has neither a `reference` nor a `check`, the case is flagged `unverified`.
    """

    dtype: npt.DTypeLike = "f32"
    _: KW_ONLY
    reference: "npt.ArrayLike | Expected | Kernel | Callable[[], npt.ArrayLike | Expected | Kernel] | None" = None
    rtol: float = 0
    atol: float = 0
    check: Callable[[Array], str | None] | None = None
    initial: Array | None = None
    private: bool = False


@dataclass(frozen=True, eq=False)
class Scratch(Memory):
    """Working memory that shaders may read and write, and that is not checked.

    - `shape`, `dtype`, `host_visible`: as for `Output`.
    - `fill`: the value of every 32-bit word before the first run. It is filled in again after another kernel has been
      timed in between. Every other run finds what the run before it left.
    """

    fill: int = field(default=0, kw_only=True)


@dataclass(frozen=True, eq=False)
class Sampler:
    """A sampler, for a shader that declares its samplers apart from its textures.

    - `filter`: `"nearest"` or `"linear"`.
    - `address`: what is read beyond an edge: `"clamp"`, `"repeat"`, `"mirror"` or `"border"`, which gives zeros.
    - `normalized`: if true, coordinates go from 0 to 1. If false, they count texels. Vulkan allows that only with
      `"clamp"` or `"border"`, on one level of a 1D or 2D image, and with no offset or projection.

    Raises `ValueError` for any other `filter` or `address`.
    """

    filter: str = "nearest"
    address: str = "clamp"
    normalized: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        require_choice("filter", self.filter, ("nearest", "linear"))
        require_choice("address", self.address, ("clamp", "repeat", "mirror", "border"))
        if not self.normalized and self.address not in ("clamp", "border"):
            raise ValueError('with normalized=False, Vulkan allows only address="clamp" or "border"')


@dataclass(frozen=True, eq=False)
class Texture:
    """An image with its sampler's settings, or with several mip levels.

    - `array`: an array, `Output` or `Scratch` of [depth or layers ×] height × width [× channels]. A list of them gives
      the mip levels, largest first.
    - `filter`, `address`, `normalized`: as for `Sampler`.

    Raises `ValueError` if an argument is none of these.
    """

    array: Array | Memory | Sequence[Array | Memory]
    _: KW_ONLY
    filter: str = "nearest"
    address: str = "clamp"
    normalized: bool = True

    def __post_init__(self) -> None:
        Sampler(self.filter, self.address, normalized=self.normalized)
        if not self.levels or not all(isinstance(level, np.ndarray | Memory) for level in self.levels):
            raise ValueError("a Texture takes an array, Output or Scratch, or a list of them as its mip levels")

    @property
    def levels(self) -> Sequence[Array | Memory]:
        """The array, `Output` or `Scratch` of each mip level, largest first."""
        return self.array if isinstance(self.array, Sequence) else [self.array]

    def level(self, number: int) -> "MipLevel":
        """Return mip level `number`, for a binding that sees only that level. Raises `ValueError` if there is none."""
        require_choice("mip level", number, range(len(self.levels)))
        return MipLevel(self, number)


class MipLevel(NamedTuple):
    texture: Texture
    number: int


@dataclass(frozen=True, eq=False)
class Indirect:
    """The `groups` of an indirect dispatch, whose three 32-bit workgroup counts are read from a buffer when it starts.

    - `buffer`: the array, `Output` or `Scratch` that holds the counts.
    - `offset`: where they start in it, in bytes. It is a multiple of 4.
    """

    buffer: Array | Output | Scratch
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Part:
    """A range of a buffer, to bind as a storage buffer. Parts of one buffer may overlap.

    - `buffer`: an array, `Input`, `Output` or `Scratch`.
    - `offset`: where the range starts, in bytes. The case is `unsupported` unless this is a multiple of the device's
      `minStorageBufferOffsetAlignment`. A multiple of 256 suits every device.
    - `size`: the length of the range in bytes. A shader that asks for the length of its array is told that of the part.

    The buffer's type is not compared with the type that the shader declares. An `Output` is checked as a whole, so give
    it `initial` values if some of it stays unwritten.

    Raises `ValueError` if `offset` is negative or not a multiple of 4, or if `size` is below 1.
    """

    buffer: Array | Input | Output | Scratch
    offset: int
    size: int

    def __post_init__(self) -> None:
        if not isinstance(self.buffer, np.ndarray | Input | Memory):
            raise ValueError(f"a Part is of an array, Input, Output or Scratch, not {type(self.buffer).__name__}")
        require_positive(size=self.size)
        if not isinstance(self.offset, numbers.Integral) or self.offset < 0 or self.offset % 4:
            raise ValueError(f"a Part's offset counts bytes, and is a multiple of 4 from 0 up, not {self.offset!r}")


Resource = Array | Input | Texture | Output | Scratch
"""The type of a buffer or an image, for annotations: an array, `Input`, `Texture`, `Output` or `Scratch`."""
# What one binding takes: a dict holds a block's members, and a list fills an array of descriptors.
Bound = Resource | Part | MipLevel | Sampler | Mapping[Any, Any] | Sequence[Any] | None


@dataclass(eq=False)
class Dispatch:
    """One launch of a shader.

    - `shader`: the path of a GLSL, `.hlsl`, `.slang` or `.spv` file. With `compiler` it may be in any language.
    - `buffers`: what is bound. A list fills bindings 0, 1, 2 ... of set 0, with `None` for a gap. A dict is keyed by
      instance name, block name or `(set, binding)`. A binding that the shader does not use may be left out.
    - `groups`: the number of workgroups, as one number, a tuple of up to three, or an `Indirect`.
    - `local_size`: the size of a workgroup, as one number or a tuple of up to three. It sets the constants that the
      shader names in `local_size_x_id`, `local_size_y_id` and `local_size_z_id`. Leave it out if the shader fixes its
      size.
    - `constants`: a dict of specialisation constants of 8 to 64 bits, by name or by id. Each value is converted to the
      declared type. If one constant is given twice, the later entry counts.
    - `push`: the push constants, as a dict by member, as bytes, or as a list with one number for each 32-bit word,
      padding included.
    - `defines`: a dict of preprocessor macros. Each distinct set costs a compile, so prefer `constants`.
    - `loop_iterations`: the most iterations that one invocation makes, in all its loops together. With it, a case is
      `unsupported` if the driver would end its loops early, or if one run would hold the GPU for too long.
    - `usual_iterations`: the number of iterations to predict the time from, if `loop_iterations` is reached only in a
      rare worst case.
    - `barrier`: if false, the dispatch may overlap the step before it.
    - `vulkan`: the version of Vulkan that the shader is compiled for.
    - `include_dirs`: a list of further folders in which to look for included files.
    - `compiler_flags`: a list of flags for glslang or Slang. `"-D"` tells glslang that a file of another name is HLSL.
      `"-O"` optimises as `glslc -O` does, and is the only flag that a `.spv` file takes.
    - `preamble`: text to insert after the `#version` line, as some projects' loaders do. If the file has no such line,
      start the preamble with one.
    - `entry`: the name of the entry point.
    - `folder`: where relative paths start. By default it is the folder of the calling file, or the current folder in a
      notebook. A shader that is not found there is looked for among uvkbench's own, in its `shaders` folder.
    - `name`: what times and faults call this pass. By default it is the shader's file name without its extension. A
      name that occurs twice in a kernel is followed by 1, 2 and so on.
    - `compiler`: your own command that compiles the shader to SPIR-V, as a list of words that has `{source}` and
      `{output}` in it. It runs in `folder`, with no shell. See docs/compilers.md.

    Raises `ShaderError` if the shader's file does not exist, and `ValueError` for an argument of the wrong kind. The
    shader is compiled, and compared with these arguments, only when the kernel is run.
    """

    shader: str | os.PathLike[str]
    buffers: Sequence[Bound] | Mapping[Any, Bound] = ()
    _: KW_ONLY
    groups: Shape | Indirect = 1
    local_size: Shape | None = None
    constants: Mapping[str, Number] | Mapping[int, Number] = field(default_factory=dict[str, Number])
    push: Sequence[Any] | Mapping[Any, Any] | bytes = ()
    defines: Mapping[str, object] = field(default_factory=dict)
    loop_iterations: int = 0
    usual_iterations: int | None = None
    barrier: bool = True
    vulkan: str = "1.1"
    include_dirs: Sequence[str | os.PathLike[str]] = ()
    compiler_flags: Sequence[str] = ()
    preamble: str = ""
    entry: str = "main"
    folder: str | os.PathLike[str] | None = None
    name: str = ""
    compiler: Sequence[str | os.PathLike[str]] | None = None
    path: Path = field(init=False)

    def __post_init__(self) -> None:
        for name in ("include_dirs", "compiler_flags"):
            if isinstance(getattr(self, name), str | os.PathLike):
                raise ValueError(f"{name} takes a list: put [ and ] around {str(getattr(self, name))!r}")
        if self.compiler is not None:
            _require_command(self.compiler)
        for name in ("constants", "defines"):
            if not isinstance(getattr(self, name), Mapping):
                raise ValueError(f"{name} takes a dict from names to values, not {type(getattr(self, name)).__name__}")
        groups = None if isinstance(self.groups, Indirect) else self.groups
        for name, sides in (("groups", groups), ("local_size", self.local_size)):
            for side in sides if isinstance(sides, tuple | list) else () if sides is None else (sides,):
                require_positive(**{name: side})
        if self.folder is None:
            # Two frames up, past the generated __init__, is the code that made this Dispatch.
            frame = inspect.currentframe()
            assert frame and frame.f_back and frame.f_back.f_back
            caller = Path(frame.f_back.f_back.f_code.co_filename)
            self.folder = caller.parent if caller.is_file() else Path()
        self.folder = Path(self.folder).absolute()
        candidates = [self.folder / self.shader, paths.SHADERS / self.shader]
        self.path = next((path for path in candidates if path.is_file()), candidates[0])
        if not self.path.is_file():
            raise ShaderError(f"{self.path}: no such shader")


def _require_command(words: object) -> None:
    example = '["glslc", "{source}", "-o", "{output}"]'
    if isinstance(words, str | bytes) or not isinstance(words, Sequence):
        raise ValueError(f"compiler takes a list of words, such as {example}, since no shell splits it")
    for word in words:
        if not isinstance(word, str | os.PathLike | int):
            raise ValueError(f"each word of compiler is a string or a path, not {word!r}")
    for name, meaning in (("{source}", "the shader's path"), ("{output}", "the SPIR-V file to write")):
        if not any(name in str(word) for word in words):
            raise ValueError(f"compiler needs {name} among its words, for {meaning}, as in {example}")


@dataclass(frozen=True, eq=False)
class Copy:
    """A step that copies one buffer to another with `vkCmdCopyBuffer`. It is timed with the other steps.

    - `source`: an array, `Input`, `Output` or `Scratch`. All of it is copied.
    - `target`: another `Output` or `Scratch`, at least as large. The copy goes to its start.
    """

    source: Array | Input | Output | Scratch
    target: Output | Scratch


@dataclass(frozen=True, eq=False)
class Fill:
    """A step that fills a buffer with `vkCmdFillBuffer`. It is timed with the other steps.

    - `target`: an `Output` or `Scratch`.
    - `word`: the value that every 32-bit word gets.
    """

    target: Output | Scratch
    word: int = 0


Step = Dispatch | Copy | Fill
"""The type of one step of a `Kernel`, for annotations: a `Dispatch`, `Copy` or `Fill`."""
Reader = Callable[[Output | Scratch], Array]
"""The type of the function `read` that a kernel's `result` and `metrics` functions are given, for annotations.

`read(buffer)` takes one of the kernel's `Output` or `Scratch` objects, and returns its contents as an array.
"""


class Kernel:
    """One or more steps that are checked and timed as a whole.

    - `steps`: each is a `Dispatch`, `Copy` or `Fill`. They run in order, with a barrier between them. Steps share a
      buffer by naming the same object.
    - `bytes_moved`: the bytes that one run reads and writes. The column `gbytes_per_s` is computed from it.
    - `operations`: the arithmetic operations of one run. The column `gops_per_s` is computed from it.
    - `dependent_steps`: how many operations of one run each wait for the one before. The column `step_ns` is the time
      divided by it.
    - `edge_cases`: a function that returns further kernels, on inputs chosen to expose faults that the timed input
      would hide. They are checked and never timed.
    - `result`: a function that gets `read` (see `Reader`) and returns the array that `evaluate` should return. By
      default `evaluate` returns the last `Output`.
    - `metrics`: a function that gets `read` after timing, and returns a dict of further numeric columns for the row.
    - `clock_readings`: the `Scratch` in which workgroups store their clock readings with `wg_clock.glsl`. The timer
      `"shader"` needs it.
    - `timer`: the timer to use for this kernel, whichever timer the run was given.
    - `peak_of`: `"memory"`, `"arithmetic"` or `"matrix"`, if this kernel measures that peak rate of the device. Reports
      compare other kernels' rates with it.
    - `problem`: a dict of the axes by which `measure` names the problem, if a family returns this kernel. By default
      they are the `dtype`, `rows` and `n` of the family's first array.
    - `robust_buffer_access`: true if the shaders may go past the end of a buffer and rely on the device to make that
      harmless, as shaders compiled from WGSL may. See docs/check.md.

    Raises `ValueError` if there is no step, or if a step is of another type.
    """

    def __init__(
        self,
        *steps: Step,
        bytes_moved: int | None = None,
        operations: int | None = None,
        dependent_steps: int | None = None,
        edge_cases: Callable[[], Iterable["Kernel"]] = tuple,
        result: Callable[[Reader], Array] | None = None,
        metrics: Callable[[Reader], Mapping[str, Number]] | None = None,
        clock_readings: Scratch | None = None,
        timer: str | None = None,
        peak_of: str | None = None,
        problem: Mapping[str, str | int] | None = None,
        robust_buffer_access: bool = False,
    ) -> None:
        if not steps or not all(isinstance(step, Step) for step in steps):
            raise ValueError("a Kernel takes one or more steps, each a Dispatch, Copy or Fill")
        self.steps = steps
        self.bytes_moved = bytes_moved
        self.operations = operations
        self.dependent_steps = dependent_steps
        self.edge_cases = edge_cases
        self.result = result
        self.metrics = metrics
        self.clock_readings = clock_readings
        self.timer = timer
        self.peak_of = peak_of
        self.problem = problem
        self.robust_buffer_access = robust_buffer_access
        # A family with `gives_up` sets this to the guarantee that the kernel drops, such as "accuracy".
        self.gives_up = ""

    @property
    def dispatches(self) -> list[Dispatch]:
        return [step for step in self.steps if isinstance(step, Dispatch)]

    @property
    def pass_names(self) -> list[str]:
        """A different name for each step. A name that occurs twice is followed by 1, 2 and so on."""
        names = [
            str(step.name) or step.path.stem if isinstance(step, Dispatch) else type(step).__name__
            for step in self.steps
        ]
        counts = Counter(names)
        next_number = {name: itertools.count(1) for name in counts}
        return [
            name if counts[name] == 1 else next(new for n in next_number[name] if (new := f"{name} {n}") not in counts)
            for name in names
        ]
