"""A Program: a Kernel once it is compiled and bound, with the Jobs that a device runs for it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from uvkbench.engine.binding import compiling, guards, padding
from uvkbench.engine.binding.buffers import Buffers
from uvkbench.engine.binding.launch import bind
from uvkbench.engine.binding.work import Shader, Slot, Work, digest_of
from uvkbench.model.arrays import Array, to_dtype, to_shape
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import ROBUST, Buffer, CopyBuffer, CopyImage, FillBuffer, Job, Launch, Step
from uvkbench.model.kernel import Copy, Dispatch, Fill, Indirect, Kernel, Memory, Output, Scratch
from uvkbench.shader.interface import Interface, LengthQuery
from uvkbench.shader.patch import without_printf
from uvkbench.shader.printf import calls_printf

# What every device allows in one buffer.
_LEAST_BUFFER_LIMIT = 1 << 27


class Write(NamedTuple):
    """The number of a step, and where that step binds an output, in words such as "set 0, binding 1"."""

    step: int
    place: str
    is_written: bool = False


class Program:
    """A compiled and bound kernel.

    namespace: programs with the same one share their outputs' and scratch memory, so only one may be in use at a time.
    capabilities: the device's. Without them, a buffer gets a guard only if it would then fit on any device.
    memory: existing buffers to use for these Outputs or Scratches.
    debug: whether shaders record their source lines and keep their calls of debugPrintfEXT, and launches their names.
    """

    def __init__(
        self,
        kernel: Kernel,
        subgroup_size: int | None = None,
        namespace: str = "case",
        capabilities: Capabilities | None = None,
        memory: Mapping[Memory, Buffer] | None = None,
        debug: bool = False,
    ) -> None:
        self.kernel = kernel
        self.subgroup_size = subgroup_size
        self._given = memory or {}
        self._limit = capabilities.max_buffer_bytes if capabilities else _LEAST_BUFFER_LIMIT
        self._modules = compiling.Modules(debug, bool(capabilities and capabilities.runs_on_metal))
        self._buffers = buffers = Buffers(namespace, capabilities, self._given)
        self.contents, self.memory = buffers.contents, buffers.memory
        self._interfaces: list[Interface] = []
        self._written: set[Buffer] = set()
        # Whether the source of some pass can reach a call of debugPrintfEXT.
        self.prints = False
        self.job = Job(
            tuple(self._step(step, name, debug) for step, name in zip(kernel.steps, kernel.pass_names, strict=True)),
            features=frozenset({ROBUST} if kernel.robust_buffer_access else ()).union(
                *(one.features for one in self._interfaces)
            ),
            vulkan=max((declared.vulkan for declared in self._interfaces), default=(1, 1)),
        )
        settled = buffers.settled()
        copies = [
            (level, CopyImage(image, True, (index, buffer)))
            for image, parts in buffers.assembled.items()
            for index, (level, buffer) in enumerate(parts)
        ]
        starts = [self._restore(output, output.initial) for output in self.outputs if output.initial is not None]
        # Runs once, after scratch is filled. It copies into each image those levels that are not Outputs.
        self.setup = _job(step for level, step in copies if not isinstance(level, Output))
        # Runs before each run. It puts back `initial` arrays, and copies the levels that are Outputs into their images.
        self.restore = _job([*starts, *(step for level, step in copies if isinstance(level, Output))])
        # Runs after a checked run. It copies what was written to images into the buffers where it is checked.
        self.collect = _job(
            replace(step, into_image=False)
            for level, step in copies
            if isinstance(level, Memory) and (image := settled[step.target].image) and image.storage
        )
        self._exchange(settled)
        self._exchange(self._with_guards(lambda query, launch: True))

    @property
    def outputs(self) -> list[Output]:
        return [memory for memory in self.memory if isinstance(memory, Output)]

    @property
    def last_writes(self) -> dict[Output, Write]:
        """Where each output is last written. For one that no step writes, it is where it is last bound."""
        bound: dict[str, Write] = {}
        written: dict[str, Write] = {}
        for number, step in enumerate(self.job.steps):
            for buffer, place in _places(step):
                bound[buffer.key] = Write(number, place)
                if not isinstance(step, Launch) or buffer in step.writes:
                    written[buffer.key] = Write(number, place, is_written=True)
        keys = {output: self._buffers.as_image.get(output, self.memory[output]).key for output in self.outputs}
        last = bound | written
        return {output: last.get(key, Write(-1, "no binding")) for output, key in keys.items()}

    def slot(self, memory: Memory) -> Slot:
        buffer, fill, untouchable = self.memory[memory], memory.fill if isinstance(memory, Scratch) else None, None
        if isinstance(memory, Output) and memory.nbytes % 4 and buffer not in self._contained:
            untouchable = padding.untouchable(memory, buffer, self.job, self._interfaces)
        is_private = isinstance(memory, Output) and memory.private
        return Slot(
            buffer, to_shape(memory.shape), to_dtype(memory.dtype), memory.nbytes, fill, untouchable, is_private
        )

    @cached_property
    def work(self) -> Work:
        """The program as plain data. It refers to the user's own arrays, so use `sealed` to keep it for later."""
        kernel = self.kernel
        shaders = (
            Shader(
                step.path.name,
                Job((launch,), needs.features, needs.vulkan),
                step.loop_iterations,
                step.usual_iterations or step.loop_iterations,
            )
            for step, launch, needs in zip(kernel.dispatches, self.job.launches, self._interfaces, strict=True)
        )
        # Unlike the fingerprint, the digest leaves out what the input arrays hold.
        numbered = {old: replace(old, key=str(number), guard=0) for number, old in enumerate(self.job.buffers)}
        return Work(
            job=self.job,
            setup=self.setup,
            restore=self.restore,
            collect=self.collect,
            contents=self.contents,
            slots=tuple(map(self.slot, self.memory)),
            shaders=tuple(shaders),
            pass_names=tuple(kernel.pass_names),
            subgroup_size=self.subgroup_size,
            digest=digest_of([self.job.with_buffers(numbered)], b"".join(self._buffers.blocks)),
            bytes_moved=kernel.bytes_moved,
            operations=kernel.operations,
            dependent_steps=kernel.dependent_steps,
            peak_of=kernel.peak_of,
            clock_readings=self.slot(kernel.clock_readings) if kernel.clock_readings else None,
        )

    def sealed(self) -> Work:
        """The work, with copies of the inputs that their owner could still change."""
        borrowed = self._buffers.borrowed
        return self.work.with_contents(
            {one: memoryview(bytes(data)) if one.key in borrowed else data for one, data in self.contents.items()}
        )

    def guarded_twin(self) -> "Program | None":
        """A copy for an untimed run, in which the buffers whose length a shader asks for have guards too.

        The copy's shaders are patched to get the true lengths. Returns None if there is no such buffer.
        """
        buffers = self._with_guards(lambda query, launch: guards.true_length(query, launch) is None)
        if not buffers:
            return None
        twin, interfaces = copy.copy(self), iter(self._interfaces)
        steps = (
            guards.hide_guards(step, next(interfaces), buffers) if isinstance(step, Launch) else step
            for step in self.job.steps
        )
        vars(twin).pop("work", None)
        twin.job = replace(self.job, steps=tuple(steps))
        # The guarded buffers have other addresses, so each block that holds addresses needs a buffer of its own.
        blocks = (one.buffer for launch in self.job.launches for one in launch.descriptors if one.addresses)
        twin._exchange(buffers | {block: replace(block, key=f"{block.key}:twin") for block in blocks if block})
        return twin

    def _with_guards(self, forbids: Callable[[LengthQuery, Launch], bool]) -> dict[Buffer, Buffer]:
        """Maps each buffer that can still get a guard to its guarded form.

        A buffer gets none if its length is asked for by a query for which `forbids` is true.
        """
        measured = {
            buffer
            for launch, declared in zip(self.job.launches, self._interfaces, strict=True)
            for query in declared.length_queries
            if forbids(query, launch)
            for buffer in guards.measured_by(query, launch)
        }
        ours = (buffer for memory, buffer in self.memory.items() if memory not in self._given)
        bare = measured | self._contained
        return {old: new for old in ours if old not in bare and (new := guards.guarded(old, self._limit)) != old}

    @property
    def _contained(self) -> set[Buffer]:
        """The buffers that a kernel with robust access may overrun. That does not cover access through an address."""
        launches = self.job.launches if self.job.is_robust else []
        return {one.buffer for launch in launches for one in launch.descriptors if one.buffer}

    def _exchange(self, others: Mapping[Buffer, Buffer]) -> None:
        if not others:
            return
        self.job = self.job.with_buffers(others)
        untimed = self.setup, self.restore, self.collect
        self.setup, self.restore, self.collect = (job and job.with_buffers(others) for job in untimed)
        self.memory = {memory: others.get(buffer, buffer) for memory, buffer in self.memory.items()}
        self.contents = {others.get(buffer, buffer): data for buffer, data in self.contents.items()}

    def _restore(self, output: Output, initial: Array) -> CopyBuffer:
        if initial.nbytes != output.nbytes:
            raise ValueError(
                f"an Output has {output.nbytes} bytes and its `initial` array {initial.nbytes}: "
                "give them the same shape and type"
            )
        return CopyBuffer(self._buffers.of(initial), self.memory[output])

    def _step(self, step: Dispatch | Copy | Fill, name: str, debug: bool) -> Step:
        buffers = self._buffers
        if isinstance(step, Dispatch):
            launch = self._launch(step, self._modules.of(step), debug)
            self._written.update(launch.writes)
            return replace(launch, name=name, path=str(step.path)) if debug else launch
        if isinstance(step, Fill):
            self._written.add(buffers.of(step.target))
            return FillBuffer(buffers.of(step.target), step.word)
        source, target = buffers.of(step.source), buffers.of(step.target)
        if source.size > target.size or source == target:
            raise ValueError("a Copy needs another buffer as its target, at least as large as its source")
        self._written.add(target)
        return CopyBuffer(source, target)

    def _launch(self, dispatch: Dispatch, spirv: bytes, debug: bool) -> Launch:
        try:
            sent = spirv if debug else without_printf(spirv)
            launch, declared = bind(dispatch, sent, self._buffers, self.subgroup_size)
            self.prints |= calls_printf(spirv, launch.entry)
            counts = dispatch.groups.buffer if isinstance(dispatch.groups, Indirect) else None
            # An unwritten Output holds a fill pattern, and that many workgroups would hang the device.
            if isinstance(counts, Output) and counts.initial is None and self.memory[counts] not in self._written:
                raise ShaderError("its group counts come from an Output that no earlier step writes")
        except ShaderError as error:
            raise ShaderError(f"{dispatch.path.name}: {error}") from None
        self._interfaces.append(declared)
        return launch


def _places(step: Step) -> Iterator[tuple[Buffer, str]]:
    if not isinstance(step, Launch):
        yield step.target, "the target of a Copy or Fill"
        return
    yield from ((buffer, f"byte {offset} of the push constants") for offset, buffer in step.addresses)
    for one in step.descriptors:
        binding = f"set {one.set}, binding {one.binding}" + (f", element {one.element}" if one.element else "")
        yield from ((buffer, f"byte {offset} of {binding}") for offset, buffer in one.addresses)
        if one.buffer:
            yield one.buffer, binding


def _job(steps: Iterable[Step]) -> Job | None:
    return Job(listed) if (listed := tuple(steps)) else None
