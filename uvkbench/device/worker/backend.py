"""The interface that the Kompute back end and the direct Vulkan back end both have."""

from collections.abc import Sequence
from typing import Literal, Protocol

from uvkbench.model.job import Buffer, Job

# Raw timestamps of one run of a job: a (start, end) pair for each interval that counts towards its time.
Ticks = list[tuple[int, int]]
# Whether a submission takes timestamps. With "steps", each step of a job has an interval of its own.
Stamps = bool | Literal["steps"]


class Backend(Protocol):
    def allocate(self, buffer: Buffer) -> None: ...

    def free(self, buffer: Buffer) -> None: ...

    def write(self, buffer: Buffer, offset: int, data: memoryview) -> None:
        """Store one chunk, anywhere up to the end of the guard. A full chunk may wait for the rest of the buffer."""

    def fill(self, buffer: Buffer, word: int) -> None:
        """Set every word, those of the guard too."""

    def read(self, buffer: Buffer, offset: int, size: int) -> memoryview:
        """One chunk, valid until the next call."""

    def prepare(self, handle: int, job: Job) -> float:
        """Make the job's pipelines. Returns the seconds that the driver took over them."""

    def release(self, handle: int) -> None: ...

    def submit(self, plans: Sequence[Sequence[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        """Run each plan's jobs in order, as one submission. Returns for each plan the host's wait and the ticks."""

    def close(self) -> None: ...
