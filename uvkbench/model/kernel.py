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
    """How many groups of `size` cover `count`."""
    return -(-count // size)


def require_positive(**values: object) -> None:
    """Refuse, by name, the first argument that is not a whole number from 1 up."""
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
            raise IllegalAxis(f"{name} must be a whole number from 1 up, not {value!r}")


def require_at_most(limit: int, **values: int) -> None:
    for name, value in values.items():
        if value > limit:
            raise IllegalAxis(f"{name} must be at most {limit:,}")


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in (known := list(choices)):
        raise IllegalAxis(f"unknown {name} {value!r}: choose from {', '.join(map(str, known))}")


@dataclass(frozen=True, eq=False)
class Expected:
    """A reference with its own bound: each element may be off by `error`, a number or an array like `values`.

    With `prefix`, the values cover only the start of the output, and the rest is not looked at.
    """

    values: npt.ArrayLike
    error: npt.ArrayLike = 0
    prefix: bool = False


@dataclass(frozen=True, eq=False)
class Input:
    """An array that shaders only read. A bare array in `Dispatch.buffers` means the same, in device-local memory."""

    array: Array
    host_visible: bool = False


@dataclass(frozen=True, eq=False)
class Memory:
    """What `Output` and `Scratch` share."""

    shape: Shape
    dtype: npt.DTypeLike = "u32"
    host_visible: bool = field(default=False, kw_only=True)

    @property
    def nbytes(self) -> int:
        return math.prod(to_shape(self.shape)) * to_dtype(self.dtype).itemsize


@dataclass(frozen=True, eq=False)
class Output(Memory):
    """A result. It is poisoned before a run, and must then equal `reference()` within `atol + rtol * |reference|`.

    `check` judges what no single reference can: it gets the array, and returns what is wrong with it or None.
    An in-place kernel gives `initial`, which is put back before every run, outside the time.
    If it is `private` and wrong, the row says where, but none of its values are quoted or saved.
    """

    dtype: npt.DTypeLike = "f32"
    _: KW_ONLY
    reference: "Callable[[], npt.ArrayLike | Expected | Kernel] | Kernel | None" = None
    rtol: float = 0
    atol: float = 0
    check: Callable[[Array], str | None] | None = None
    initial: Array | None = None
    private: bool = False


@dataclass(frozen=True, eq=False)
class Scratch(Memory):
    """Unchecked working memory. Every 32-bit word is `fill` before the first run; later runs find what was left."""

    fill: int = field(default=0, kw_only=True)


@dataclass(frozen=True, eq=False)
class Sampler:
    """For a shader that keeps its samplers apart from its textures.

    filter: "nearest" or "linear". address: what lies beyond an edge, "clamp", "repeat", "mirror" or "border" (zeros).
    normalized: whether coordinates go from 0 to 1. If not, they count texels.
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
    """An image: an array, Output or Scratch of [depth or layers ×] height × width [× channels].

    A list of them is its mip levels, largest first. The other arguments are as for `Sampler`.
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
        return self.array if isinstance(self.array, Sequence) else [self.array]

    def level(self, number: int) -> "MipLevel":
        """One level, to bind alone."""
        require_choice("mip level", number, range(len(self.levels)))
        return MipLevel(self, number)


class MipLevel(NamedTuple):
    texture: Texture
    number: int


@dataclass(frozen=True, eq=False)
class Indirect:
    """As `groups`: the three 32-bit group counts lie `offset` bytes into this buffer when the dispatch starts."""

    buffer: Array | Output | Scratch
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Part:
    """For a storage buffer's binding: `size` bytes of a buffer, from `offset`. Parts of one buffer may overlap."""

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
# What one binding takes: a dict holds a block's members, and a list fills an array of descriptors.
Bound = Resource | Part | MipLevel | Sampler | Mapping[Any, Any] | Sequence[Any] | None


@dataclass(eq=False)
class Dispatch:
    """One launch of a shader: GLSL, or a `.hlsl`, `.slang` or `.spv` file. A relative path starts at `folder`.

    buffers: a list for bindings 0, 1, 2 ... of set 0, with None for a gap; or a dict by name or by (set, binding).
    groups, local_size: a number or up to three. `local_size` sets the constants behind `local_size_x_id` and its kin.
    constants: specialisation constants, by name or id.
    push: the push constants, as a dict by member, as bytes, or as one number per 32-bit word.
    include_dirs, compiler_flags, preamble, entry: as the shader's own build has them. The preamble follows #version.
    compiler: a command that makes SPIR-V of the shader, in any language. It is a list of words, with `{source}` and
        `{output}` among them, and runs in `folder` with no shell. `{defines}` and `{include_dirs}` become -D and -I.
    loop_iterations: a bound on the trips that one invocation makes through all its loops together. It lets a case be
        refused where a driver cuts long loops short, or where it would hold the GPU for seconds.
    usual_iterations: what the time is predicted from instead, if that bound is reached only in a rare worst case.
    barrier: whether to wait for the step before. vulkan: the version that the shader is compiled for.
    folder: where relative paths start. By default the calling file's, or the current one if there is no such file.
    name: what times and faults call this pass. By default the shader's stem, numbered if it recurs in the kernel.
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
                raise ValueError(f"{name} takes a list")
        if self.compiler is not None:
            _require_command(self.compiler)
        for name in ("constants", "defines"):
            if not isinstance(getattr(self, name), Mapping):
                raise ValueError(f"{name} takes a dict")
        groups = None if isinstance(self.groups, Indirect) else self.groups
        for name, sides in (("groups", groups), ("local_size", self.local_size)):
            for side in sides if isinstance(sides, tuple | list) else () if sides is None else (sides,):
                require_positive(**{name: side})
        if self.folder is None:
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
    """The buffer-copy command: all of `source` to the start of `target`."""

    source: Array | Input | Output | Scratch
    target: Output | Scratch


@dataclass(frozen=True, eq=False)
class Fill:
    """The buffer-fill command: `word` into every 32-bit word, as part of the timed work."""

    target: Output | Scratch
    word: int = 0


Step = Dispatch | Copy | Fill
Reader = Callable[[Output | Scratch], Array]


class Kernel:
    """Steps that are checked and timed as one.

    bytes_moved, operations, dependent_steps: the work of one run, for `gbytes_per_s`, `gops_per_s` and `step_ns`.
    edge_cases: kernels on inputs chosen to expose faults that the timed input would hide. Checked, never timed.
    result: what `evaluate` returns, given a function that reads a buffer. By default the last output.
    metrics: further columns for the row, read after timing.
    clock_readings: where the workgroups leave their own clock readings (include/wg_clock.glsl), for `--timer shader`.
    timer: the timer that this kernel exists to use, whatever the run's is.
    peak_of: "memory", "arithmetic" or "matrix", if its rate is a roof that reports compare others with.
    problem: the axes by which `measure` names its problem, if the type and shape of a family's first array do not.
    robust_buffer_access: whether its shaders may go past the end of a buffer, and count on the device to contain that.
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
        # Set by a family with `gives_up`: a few words on what this kernel does not provide, though others do.
        self.gives_up = ""

    @property
    def dispatches(self) -> list[Dispatch]:
        return [step for step in self.steps if isinstance(step, Dispatch)]

    @property
    def pass_names(self) -> list[str]:
        """One for each step, and no two alike: a name that recurs is followed by 1, 2 and so on."""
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
