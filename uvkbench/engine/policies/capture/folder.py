"""Writes the recorded kernels that took the most time out as benchmarks, and says why each other one was not."""

import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uvkbench.device.capture.spool import Origin, Shader, Spool, Tally
from uvkbench.device.client import Device
from uvkbench.device.selection import select
from uvkbench.engine import interrupts
from uvkbench.engine.policies.capture.kernels import Distinct, Room, costliest_first, distinct
from uvkbench.engine.policies.capture.reading import reflected, replica_of
from uvkbench.engine.policies.capture.replay import bound, doubts, replay
from uvkbench.engine.policies.capture.replica import NotCaptured, Replica
from uvkbench.engine.policies.capture.writing import ARRAYS, Namer, written
from uvkbench.model.errors import DeviceError, ShaderError, Unsupported, UsageError
from uvkbench.model.sizes import size_text
from uvkbench.results.privacy import without_home
from uvkbench.results.writing import replace_file
from uvkbench.shader import types

_OVER_BUDGET = "its arrays do not fit beside those of costlier kernels: raise --disk, or choose it with --only"
# Why a kernel was not copied, by the names of `enum lack` in the layer's records.h.
LACKS = {
    "NO_LACK": "no run of it was both copied and seen to finish",
    "NOT_CHOSEN": "its name does not match --only",
    "NO_CODE": "its pipeline was made from a binary, with no SPIR-V",
    "TOO_MANY_KERNELS": "these dispatches came after the table of distinct kernels was full",
    "TOO_MANY_BINDINGS": "it has over 256 bindings, 1,024 descriptors in a binding, or 32 dynamic offsets in a set",
    "TOO_MANY_PUSHED": "it has over 256 bytes of push constants",
    "TOO_LARGE": "it binds {size}, which is more than --disk allows",
    "NO_ROOM": "there was no memory left to copy its {size} into: raise --disk, or choose it with --only",
    "NO_PROBE": "so many other dispatches were waiting in command buffers that it could not be copied",
    "NO_DISK": "its arrays could not be saved: is the disk full?",
    "NO_SET": "its descriptors are in a descriptor buffer or a heap",
    "BINDLESS": "a binding is partially bound or updated after it is bound, so copying it could harm the program",
    "OTHER_DESCRIPTOR": "it binds an inline uniform block, an acceleration structure or a mutable descriptor",
    "BASE_GROUP": "its workgroups do not start at 0 (vkCmdDispatchBase)",
    "CLOSED_BUFFER": "one of its buffers cannot be copied from",
    "CLOSED_IMAGE": "one of its images belongs to a swapchain, is shared or is an attachment, so it cannot be copied",
    "OTHER_IMAGE": "it binds an image that is compressed, multisampled, of depth, of YCbCr, or a slice of a 3D image",
    "PROTECTED": "it works on protected memory",
}
# What the header of a .npy file takes at least.
_HEADER_BYTES = 128


@dataclass
class Outcome:
    """What became of one kernel. `file` is its benchmark's file name. If that is empty, `notes` says why."""

    name: str
    kernel: Distinct
    file: str = ""
    notes: list[str] = field(default_factory=list)


class _Names:
    """Gives out file names that stay distinct on every file system, even one that ignores case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def take(self, name: str) -> str:
        stem = re.sub(r"(\.(comp|glsl|hlsl|slang|wgsl|spv))+$", "", name.lower())
        stem = "_".join(re.findall(r"[a-z0-9]+", stem))[:48] or "kernel"
        numbered = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        self._taken.add(free := next(one for one in numbered if one not in self._taken))
        return free


def _pushed(tally: Tally) -> bytes:
    """The push constants that the shader declares. Other bytes may be padding, or be left from another pipeline."""
    with suppress(ShaderError, Unsupported):
        if (shader := tally.shader()) and shader.spirv:
            block = reflected(shader)[1].push
            leaves = types.leaves(block.type) if block else ()
            return b"".join(tally.push[offset : offset + types.extent(leaf)] for offset, leaf in leaves)
    return tally.push


def write_benchmarks(
    spool: Spool, folder: Path, size: int, replays: bool, show: Callable[[int, int], None]
) -> list[Outcome]:
    """Write the costliest kernels first, up to `size` bytes. `show` is given the number done and the total.

    After Ctrl-C the rest are written without being replayed.
    """
    names, kernels = _Names(), distinct(spool.tallies(), _pushed)
    shaders = {kernel: kernel.example.shader() for kernel in kernels}
    stems = {kernel: names.take(shader.name) for kernel, shader in shaders.items() if shader}
    outcomes: list[Outcome] = []
    with ExitStack() as owner:
        writer = _Writer(spool, folder, Room(size), owner, replays)
        for kernel in costliest_first(kernels):
            show(len(outcomes), len(kernels))
            shader = shaders[kernel]
            outcomes.append(outcome := Outcome(shader.name if shader else "(others)", kernel))
            try:
                if not shader or not kernel.example.has_sample:
                    raise NotCaptured(_why_unsampled(kernel))
                outcome.file, outcome.notes = writer.write(kernel, shader, stems[kernel])
            # The public API refuses what it cannot bind with a ValueError, such as a ShaderError.
            except (NotCaptured, ValueError, Unsupported) as error:
                outcome.notes = [without_home(str(error)).removeprefix("trial.spv: ")]
    return outcomes


def _why_unsampled(kernel: Distinct) -> str:
    tally = max(kernel.tallies, key=lambda tally: tally.lack != "NO_LACK")
    was_dropped = tally.lack == "NO_LACK" and any(one.sample_microseconds for one in kernel.tallies)
    return _OVER_BUDGET if was_dropped else LACKS[tally.lack].format(size=size_text(tally.sample_bytes))


class _Writer:
    def __init__(self, spool: Spool, folder: Path, room: Room, owner: ExitStack, replays: bool) -> None:
        self._folder, self._room, self._owner, self._replays = folder, room, owner, replays
        self._trial = spool.folder / "trial.spv"
        self._devices: dict[Origin, Device | None] = {}
        self._shader_names, self._shader_files = _Names(), dict[bytes, str]()

    def write(self, kernel: Distinct, shader: Shader, stem: str) -> tuple[str, list[str]]:
        """Returns the file's name, and what its user should know."""
        replica, namer = replica_of(shader, kernel.example.sample()), Namer()
        needed = (one.before for one in replica.held if one.is_read)
        if not self._room.fits({namer(array): array.nbytes for array in needed if array is not None}):
            raise NotCaptured(_OVER_BUDGET)
        shader = replica.shader
        self._trial.write_bytes(shader.spirv)
        notes = [*replica.notes, *self._replayed(replica, kernel.example.device, namer), *doubts(replica)]
        if kernel.varies_in:
            notes.append(f"its runs had many different {kernel.varies_in}, and the benchmark has those of one run")
        if shader.spirv not in self._shader_files:
            self._shader_files[shader.spirv] = f"{self._shader_names.take(shader.name)}.spv"
        file, shader_file = f"bench_{stem}.py", self._shader_files[shader.spirv]
        text, arrays = written(replica, stem, shader_file, list(_remarks(kernel, shader, notes)), namer)
        files = {shader_file: shader.spirv, file: text.encode()}
        sizes = {name: array.nbytes + _HEADER_BYTES for name, array in arrays.items()}
        if not self._room.take(sizes | {name: len(data) for name, data in files.items()}):
            raise NotCaptured(_OVER_BUDGET)
        (self._folder / ARRAYS).mkdir(exist_ok=True)
        for name, array in arrays.items():
            if not (path := self._folder / ARRAYS / name).exists():
                np.save(contents := io.BytesIO(), array)
                replace_file(path, contents.getvalue())
        # The .py file is written last, so a kill never leaves a benchmark that lacks its shader or arrays.
        for name, data in files.items():
            replace_file(self._folder / name, data)
        return file, notes + [f"{one.variable} {one.repeats.value}" for one in replica.outputs if one.repeats.value]

    def _replayed(self, replica: Replica, origin: Origin, namer: Namer) -> list[str]:
        """Replay it on its own device. Returns a note if that was not possible."""
        why = "the capture was ended early"
        try:
            with interrupts.allowed():
                if self._replays and (device := self._device(origin)):
                    replay(replica, self._trial, device, namer)
                    return []
            why = f"uvkbench does not find {origin.name}" if self._replays else why
        except (Unsupported, DeviceError) as error:
            why = without_home(str(error))
        except KeyboardInterrupt:
            self._replays = False
        bound(replica, self._trial, None, namer)
        return [f"it has not been replayed: {why}"]

    def _device(self, origin: Origin) -> Device | None:
        if origin not in self._devices:
            self._devices[origin] = None
            with suppress(UsageError):
                [target] = select([origin.name], dict(origin.variables))
                self._devices[origin] = self._owner.enter_context(Device(target))
        return self._devices[origin]


def _remarks(kernel: Distinct, shader: Shader, notes: list[str]) -> Iterator[str]:
    runs = "once" if kernel.runs == 1 else f"{kernel.runs:,} times"
    time = f", in {kernel.microseconds:,.1f} µs{' each' * (kernel.runs > 1)}" if kernel.microseconds else ""
    yield f"The program ran {shader.name} {runs}{time}, on {kernel.example.device.name}."
    yield from (f"{note[0].upper()}{note[1:]}." for note in notes)
