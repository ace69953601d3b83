"""From a Kernel to the Job that a device runs. Whatever disagrees with the shader is caught here, before any driver."""

import copy
import hashlib
import numbers
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from uvkbench.device.support import require_buffer_fits
from uvkbench.engine.binding import elements, guards
from uvkbench.model.arrays import Array, Shape, fingerprint, is_frozen, to_dtype, to_shape
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Buffer, CopyBuffer, Descriptor, FillBuffer, Image, Job, Launch, Sampling, Step, Triple
from uvkbench.model.kernel import (
    Copy,
    Dispatch,
    Fill,
    Input,
    Kernel,
    Memory,
    Number,
    Output,
    Resource,
    Scratch,
    Texture,
)
from uvkbench.shader.glsl import compile_glsl
from uvkbench.shader.interface import Interface, LengthQuery, interface, shared_bytes, workgroup

_TEXEL_KINDS = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}
_WORD_LAYOUTS = {"f32": "<f", "i32": "<i", "u32": "<I", "bool": "<I"}


# What every device allows in one buffer.
_LEAST_BUFFER_LIMIT = 1 << 27


class Program:
    """A kernel in the device's terms. Programs of one `namespace` share working memory, so only one may be in use.

    capabilities: the device's. Without them, only buffers that any device could guard are guarded.
    memory: buffers to use, as they are, for these outputs or scratch.
    """

    def __init__(
        self,
        kernel: Kernel,
        subgroup_size: int | None = None,
        namespace: str = "case",
        capabilities: Capabilities | None = None,
        memory: Mapping[Memory, Buffer] | None = None,
    ) -> None:
        self.kernel = kernel
        self.subgroup_size = subgroup_size
        self.contents: dict[Buffer, memoryview] = {}
        self.memory: dict[Memory, Buffer] = {}
        self._given = memory or {}
        self._capabilities = capabilities
        self._namespace = namespace
        self._interfaces: list[Interface] = []
        self._borrowed: set[Buffer] = set()
        steps = tuple(self._step(step) for step in kernel.steps)
        self.job = Job(
            steps,
            features=frozenset(name for declared in self._interfaces for name in declared.features),
            vulkan=max((declared.vulkan for declared in self._interfaces), default=(1, 1)),
        )
        restores = tuple(self._restore(output, output.initial) for output in self.outputs if output.initial is not None)
        # Puts back the inputs of an in-place kernel.
        self.restore = Job(restores) if restores else None
        self._guard(self._unguarded(lambda query, launch: True))

    def detach(self) -> None:
        """Copy the inputs that their owner could still change."""
        while self._borrowed:
            buffer = self._borrowed.pop()
            self.contents[buffer] = memoryview(bytes(self.contents[buffer]))

    def guarded_twin(self) -> "Program | None":
        """For an untimed run, if a shader asks the length of a buffer, which therefore has no guard.

        The twin guards it, and its shaders are changed to give the true length.
        """
        buffers = self._unguarded(lambda query, launch: guards.true_length(query, launch) is None)
        if not buffers:
            return None
        twin, interfaces = copy.copy(self), iter(self._interfaces)
        steps = (
            guards.hide_guards(step, next(interfaces), buffers) if isinstance(step, Launch) else step
            for step in self.job.steps
        )
        twin.job = replace(self.job, steps=tuple(steps))
        twin._guard(buffers)
        return twin

    @property
    def digest(self) -> str:
        """Twelve hex digits that change with the SPIR-V or the launch, and not with the inputs' contents."""
        numbered = {old: replace(old, key=str(number), guard=0) for number, old in enumerate(self.job.buffers)}
        whole = hashlib.sha256()
        for step in self.job.with_buffers(numbered).steps:
            if isinstance(step, Launch):
                whole.update(step.spirv)
            whole.update(repr(replace(step, spirv=b"") if isinstance(step, Launch) else step).encode())
        return whole.hexdigest()[:12]

    @property
    def outputs(self) -> list[Output]:
        return [memory for memory in self.memory if isinstance(memory, Output)]

    @property
    def jobs(self) -> list[Job]:
        return [self.restore, self.job] if self.restore else [self.job]

    @property
    def uses_subgroups(self) -> bool:
        return any(name.startswith("subgroup") for name in self.job.features)

    @property
    def jobs_by_shader(self) -> list[tuple[str, Job]]:
        """Each dispatch as a job of its own, with its file's name, to tell which one a device objects to."""
        parts = zip(self.kernel.dispatches, self.job.launches, self._interfaces, strict=True)
        return [(step.path.name, Job((launch,), needs.features, needs.vulkan)) for step, launch, needs in parts]

    def _unguarded(self, in_the_way: Callable[[LengthQuery, Launch], bool]) -> dict[Buffer, Buffer]:
        """The buffers that can still be given a guard, each with it. A length query may be in the way."""
        limit = self._capabilities.max_buffer_bytes if self._capabilities else _LEAST_BUFFER_LIMIT
        measured = {
            buffer
            for launch, declared in zip(self.job.launches, self._interfaces, strict=True)
            for query in declared.length_queries
            if in_the_way(query, launch)
            for buffer in guards.measured_by(query, launch)
        }
        ours = (buffer for memory, buffer in self.memory.items() if memory not in self._given)
        return {old: new for old in ours if old not in measured and (new := guards.guarded(old, limit)) != old}

    def _guard(self, guarded: Mapping[Buffer, Buffer]) -> None:
        self.job = self.job.with_buffers(guarded)
        self.restore = self.restore and self.restore.with_buffers(guarded)
        self.memory = {memory: guarded.get(buffer, buffer) for memory, buffer in self.memory.items()}

    def _restore(self, output: Output, initial: Array) -> CopyBuffer:
        if initial.nbytes != output.nbytes:
            raise ValueError(f"an output of {output.nbytes} bytes cannot start as an array of {initial.nbytes}")
        return CopyBuffer(self._buffer(initial), self.memory[output])

    def _step(self, step: Dispatch | Copy | Fill) -> Step:
        if isinstance(step, Fill):
            return FillBuffer(self._buffer(step.target), step.word)
        if isinstance(step, Copy):
            made = CopyBuffer(self._buffer(step.source), self._buffer(step.target))
            if made.source.size > made.target.size or made.source == made.target:
                raise ValueError("a Copy needs another buffer as its target, at least as large as its source")
            return made
        path = step.path
        compiled = path.suffix.lower() == ".spv"
        if compiled and step.defines:
            raise ShaderError(f"{path.name}: it is compiled already, so {', '.join(step.defines)} cannot be defined")
        spirv = path.read_bytes() if compiled else compile_glsl(path, step.defines, step.vulkan)
        try:
            return self._launch(step, spirv)
        except ShaderError as error:
            raise ShaderError(f"{path.name}: {error}") from None

    def _launch(self, dispatch: Dispatch, spirv: bytes) -> Launch:
        declared = interface(spirv)
        self._interfaces.append(declared)
        _check_bindings(declared, dispatch.buffers)
        bindings = tuple(self._buffer(resource) for resource in dispatch.buffers)
        written = [bindings[index] for index, binding in declared.bindings.items() if binding.written]
        words = _constants(declared, dispatch)
        constants = tuple(sorted(words.items()))
        return Launch(
            spirv,
            tuple(
                Descriptor(0, index, buffer, "COMBINED_IMAGE_SAMPLER", sampling=Sampling())
                if isinstance(resource, Texture)
                else Descriptor(0, index, buffer)
                for index, (buffer, resource) in enumerate(zip(bindings, dispatch.buffers, strict=True))
            ),
            writes=tuple(dict.fromkeys(written)),
            groups=_triple(dispatch.groups),
            local_size=_local_size(declared, dispatch, words),
            constants=constants,
            push=_push(declared, dispatch.push),
            shared_bytes=shared_bytes(spirv, constants),
            subgroup_size=self.subgroup_size,
            barrier=dispatch.barrier,
        )

    def _buffer(self, resource: Resource) -> Buffer:
        if isinstance(resource, Output | Scratch):
            if resource in self._given:
                return self.memory.setdefault(resource, self._given[resource])
            key = f"{self._namespace}:{len(self.memory)}"
            return self.memory.setdefault(resource, Buffer(key, _padded(resource.nbytes), resource.host_visible))
        array = resource.array if isinstance(resource, Input | Texture) else resource
        if not isinstance(array, np.ndarray):
            raise ValueError(f"a buffer is an array, Input, Texture, Output or Scratch, not {type(array).__name__}")
        require_buffer_fits(array.nbytes, self._capabilities)
        array = elements.plain(array)
        buffer = Buffer(
            fingerprint(array),
            _padded(array.nbytes),
            host_visible=isinstance(resource, Input) and resource.host_visible,
            image=_image(array) if isinstance(resource, Texture) else None,
        )
        packed = np.ascontiguousarray(array)
        self.contents[buffer] = packed.reshape(-1).view(np.uint8).data
        if np.may_share_memory(packed, array) and not is_frozen(array):
            self._borrowed.add(buffer)
        return buffer


def _padded(size: int) -> int:
    if size < 1:
        raise ValueError("a buffer cannot be empty")
    return size + -size % 4


def _triple(sides: Shape) -> Triple:
    given = to_shape(sides)
    if len(given) > 3:
        raise ShaderError(f"{given} has more than three dimensions")
    x, y, z, *_ = (*given, 1, 1)
    return x, y, z


def _image(array: Array) -> Image:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 2, 4) or array.dtype.str[1:] in ("f8", "i8", "u8"):
        raise ValueError(f"a Texture is height × width × 1, 2 or 4 values of up to 32 bits, not {array.shape}")
    components = "".join(f"{channel}{8 * array.itemsize}" for channel in "RGBA"[:channels])
    return Image(
        array.shape[1], array.shape[0], f"{components}_{_TEXEL_KINDS[array.dtype.kind]}", channels * array.itemsize
    )


def _check_bindings(declared: Interface, resources: Sequence[Resource]) -> None:
    for index, binding in sorted(declared.bindings.items()):
        label = f"binding {index} ({binding.name})"
        if index >= len(resources):
            raise ShaderError(f"{label} has no buffer: the dispatch gives {len(resources)}")
        if binding.is_image != isinstance(resources[index], Texture):
            raise ShaderError(f"{label} needs {'a Texture' if binding.is_image else 'a buffer, not a Texture'}")
        if binding.written and not isinstance(resources[index], Memory):
            raise ShaderError(f"{label} is written, but holds an input: give an Output, with `initial` if in place")
        for dtype in _dtypes(resources[index]):
            if not elements.fits(dtype, binding.element, binding.components):
                raise elements.refusal(label, dtype, binding.element)


def _dtypes(resource: Resource) -> list[np.dtype[Any]]:
    """Scratch is never looked at, so its type only gives its size."""
    if isinstance(resource, Output):
        return [to_dtype(resource.dtype), *([] if resource.initial is None else _dtypes(resource.initial))]
    array = resource.array if isinstance(resource, Input) else resource
    return [to_dtype(array.dtype)] if isinstance(array, np.ndarray) else []


def _word(kind: str, value: Number, label: str) -> int:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise ShaderError(f"{label} takes a number, not {value!r}")
    if not kind:
        kind = "f32" if isinstance(value, float) else "i32" if value < 0 else "u32"
    if kind not in _WORD_LAYOUTS:
        raise ShaderError(f"{label} is {kind}; only 32-bit constants can be set")
    try:
        return int.from_bytes(struct.pack(_WORD_LAYOUTS[kind], bool(value) if kind == "bool" else value), "little")
    except (struct.error, OverflowError):
        raise ShaderError(f"{label} is {kind}, which cannot hold {value!r}") from None


def _constants(declared: Interface, dispatch: Dispatch) -> dict[int, int]:
    """A word for every 32-bit constant: Kompute sets them all, so those not given keep their defaults here."""
    values: dict[int, Number] = {
        id_: constant.default if constant.kind.startswith("f") else int(constant.default)
        for id_, constant in declared.constants.items()
        if constant.kind in _WORD_LAYOUTS
    }
    ids: dict[str | int, int] = {constant.name: id_ for id_, constant in declared.constants.items() if constant.name}
    for name, value in dispatch.constants.items():
        if (id_ := ids.get(name, name)) not in declared.constants:
            known = ", ".join(constant.name or f"id {id_}" for id_, constant in declared.constants.items()) or "none"
            raise ShaderError(f"it declares no specialisation constant {name!r} (it has {known})")
        values[int(id_)] = value
    if dispatch.local_size is not None:
        for axis, side, size in zip("xyz", declared.local_size, _triple(dispatch.local_size), strict=True):
            if side.constant is not None:
                values[side.constant] = size
            elif side.size != size:
                raise ShaderError(
                    f"local_size_{axis} is fixed at {side.size}, so {size} would be ignored: "
                    f"declare local_size_{axis}_id"
                )
    return {
        id_: _word(constant.kind, values[id_], f"constant {constant.name or id_}")
        for id_, constant in declared.constants.items()
        if id_ in values
    }


def _local_size(declared: Interface, dispatch: Dispatch, words: dict[int, int]) -> Triple:
    size = workgroup(declared, words)
    if dispatch.local_size is not None and size != _triple(dispatch.local_size):
        raise ShaderError(f"its workgroup's sides share a constant, so they cannot be {dispatch.local_size}")
    if 0 in size:
        raise ShaderError(f"its constants make the workgroup {size}, which is empty")
    return size


def _push(declared: Interface, values: Sequence[Number]) -> bytes:
    kinds = declared.push_kinds
    if len(values) and not kinds:
        raise ShaderError(f"it declares no push constants; the dispatch gives {len(values)}")
    if len(values) != len(kinds):
        raise ShaderError(f"its push constants take {len(kinds)} words; the dispatch gives {len(values)}")
    words = (_word(kind, values[index], f"push constant {index}") for index, kind in enumerate(kinds))
    return struct.pack(f"<{len(kinds)}I", *words)
