"""The Kompute back end. Every tensor and constant is `uint32`, since Kompute only moves the bits."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import kp
import numpy as np

from uvkbench.device.worker.backend import Stamps, Ticks
from uvkbench.model.job import CHUNK_BYTES, Buffer, Job, Launch

# SPIR-V for `layout(local_size_x = 1) in; void main() {}`, since a worker has no compiler.
_EMPTY_SHADER = np.array(
    [
        *(0x07230203, 0x10000, 0, 5, 0),
        *(0x20011, 1, 0x3000E, 0, 1, 0x5000F, 5, 1, 0x6E69616D, 0, 0x60010, 1, 17, 1, 1, 1),
        *(0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200F8, 4, 0x100FD, 0x10038),
    ],
    np.uint32,
).tobytes()
_WITNESSED = np.arange(1, 9, dtype=np.uint32)


class KomputeBackend:
    """`leads_in` puts an empty dispatch, outside the time, between each ordering copy and the next dispatch.

    On NVIDIA the first dispatch after a copy takes 2.7 us longer. No barrier can follow the empty one, so it suits only
    a device whose timestamps hold later work back: elsewhere the timed dispatch could start before its time does.
    """

    def __init__(self, loader_index: int, name: str, leads_in: bool, wait_for_load: Callable[[], None]) -> None:
        self._wait_for_load = wait_for_load
        self._manager = kp.Manager(loader_index)
        opened = self._manager.get_device_properties()["device_name"]
        if opened != name:
            raise RuntimeError(f"it opened {opened} instead of {name}")
        self._tensors: dict[Buffer, Any] = {}
        # Kompute moves only whole tensors. These have a host copy that no dispatch has outdated.
        self._current: set[Buffer] = set()
        # By buffer and direction, recorded once: each new sequence costs a command pool.
        self._transfers: dict[Buffer, dict[type, Any]] = {}
        self._jobs: dict[int, list[tuple[Any, Any]]] = {}
        # Kompute ignores a lost device, whose outputs would look like a wrong result. So every read also fetches these
        # known values, and the device is lost if they do not arrive.
        self._witness = self._manager.tensor_t(_WITNESSED)
        self._check_round_trip()
        self._lead_in = [self._empty_dispatch()] if leads_in else []

    def allocate(self, buffer: Buffer) -> None:
        self._tensors[buffer] = self._manager.tensor_t(np.zeros((buffer.size + buffer.guard) // 4, np.uint32))
        self._transfers[buffer] = {}
        self._current.add(buffer)

    def free(self, buffer: Buffer) -> None:
        del self._transfers[buffer]
        self._tensors.pop(buffer).destroy()
        self._current.discard(buffer)

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        self._host_copy(buffer)[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
        if len(data) < CHUNK_BYTES or offset + len(data) >= buffer.size:
            self._transfer(buffer, kp.OpTensorSyncDevice)

    def fill(self, buffer: Buffer, word: int) -> None:
        self._tensors[buffer].data()[:] = word
        self._transfer(buffer, kp.OpTensorSyncDevice)
        self._current.add(buffer)

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        return memoryview(self._host_copy(buffer)[offset : offset + size])

    def prepare(self, handle: int, job: Job) -> float:
        start = time.perf_counter()
        operations = {launch: self._operations(launch) for launch in dict.fromkeys(job.launches)}
        self._jobs[handle] = [operations[launch] for launch in job.launches]
        return time.perf_counter() - start

    def release(self, handle: int) -> None:
        del self._jobs[handle]

    def submit(self, plans: Sequence[Sequence[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        return [self._submit(plan, timestamps) for plan in plans]

    def _submit(self, plan: Sequence[int], timestamps: Stamps) -> tuple[float, list[Ticks]]:
        self._current.clear()
        lead_in = self._lead_in if timestamps else []
        operations = [operation for handle in plan for pair in self._jobs[handle] for operation in (*lead_in, *pair)]
        if not timestamps:
            # Nothing follows the last dispatch, so a host timer need not pay for its ordering copy.
            operations.pop()
        sequence = self._manager.sequence(0, len(operations) if timestamps else 0)
        for operation in operations:
            sequence.record(operation)
        self._wait_for_load()
        start = time.perf_counter()
        sequence.eval()
        seconds = time.perf_counter() - start
        if not timestamps:
            return seconds, []
        # One timestamp leads and one follows each operation. Only those around the job's own dispatches count.
        ticks, step = sequence.get_timestamps(), len(lead_in) + 2
        stretches = zip(ticks[step - 2 :: step], ticks[step - 1 :: step], strict=False)
        return seconds, [[next(stretches) for _ in self._jobs[handle]] for handle in plan]

    def close(self) -> None:
        self._jobs.clear()
        self._lead_in.clear()
        self._transfers.clear()
        self._tensors.clear()
        del self._witness
        self._manager.destroy()

    def _host_copy(self, buffer: Buffer) -> Any:
        if buffer not in self._current:
            self._witness.data()[:] = 0
            self._transfer(buffer, kp.OpTensorSyncLocal, self._witness)
            if not self._witness.data().any():
                raise RuntimeError("the device is lost, as happens when a run outlasts the system's watchdog")
            self._current.add(buffer)
        return self._tensors[buffer].data().view(np.uint8)

    def _operations(self, launch: Launch) -> tuple[Any, Any]:
        """The dispatch, and the copy to the host of what it wrote: Kompute's only way to place a barrier."""
        given = dict(launch.constants)
        constants = np.array([given.get(index, 0) for index in range(max(given, default=-1) + 1)], np.uint32)
        tensors = [self._tensors[buffer] for buffer in launch.buffers]
        push = np.frombuffer(launch.push, np.uint32).copy()
        algorithm = self._manager.algorithm(tensors, launch.spirv, launch.groups, constants, push)
        written = [self._tensors[buffer] for buffer in launch.writes]
        return kp.OpAlgoDispatch(algorithm), kp.OpTensorSyncLocal(written)

    def _empty_dispatch(self) -> Any:
        unused, none = self._manager.tensor_t(np.zeros(1, np.uint32)), np.zeros(0, np.uint32)
        return kp.OpAlgoDispatch(self._manager.algorithm([unused], _EMPTY_SHADER, (1, 1, 1), none, none))

    def _transfer(self, buffer: Buffer, direction: type, *further: Any) -> None:
        recorded = self._transfers[buffer]
        if direction not in recorded:
            recorded[direction] = self._manager.sequence().record(direction([self._tensors[buffer], *further]))
        recorded[direction].eval()

    def _check_round_trip(self) -> None:
        """Some builds of `kp` repeat an array's first element."""
        tensor = self._witness
        self._manager.sequence().eval(kp.OpTensorSyncDevice([tensor]))
        tensor.data()[:] = 0
        self._manager.sequence().eval(kp.OpTensorSyncLocal([tensor]))
        if not np.array_equal(tensor.data(), _WITNESSED):
            raise RuntimeError("this build of kp returns other values than it was given")
