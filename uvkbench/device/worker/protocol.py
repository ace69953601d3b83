"""The protocol between host and worker: each request, with its arguments and its answer.

The host sends one request at a time, and waits for the answer. Arguments are built-in types and the classes of
`model/job.py`. Answers are built-in types only, so that nothing which a far machine sends can run code on the host. A
request that fails is answered with the name of the exception's class and its message. Bulk data is a `memoryview` of
at most CHUNK_BYTES, as the last argument or as the answer, and is valid until the next request.

`backend` is "kompute", "vulkan" or "robust", which is "vulkan" with robust buffer access. Each is a logical device with
its own buffers and jobs. How a request travels is up to the transport.

A phone has three more requests: `attach` and `gpu_clock` in android/service.py, and `condition` in android/host.py.
"""

from typing import Any, Protocol

from uvkbench.device.worker.backend import Stamps, Ticks
from uvkbench.model.job import Buffer, Job, Launch


def inspector_of(backend: str) -> str:
    """The back end that must be open to inspect the pipelines of this one."""
    return "vulkan" if backend == "kompute" else backend


class Requests(Protocol):
    def start(self, environment: dict[str, str]) -> list[dict[str, Any]]:
        """The first request. Loads the drivers under these variables, and returns each device's `Capabilities` fields.

        A device that cannot be described has only `left_out`, which says why, and takes no place in the list.
        """

    def open(self, backend: str, index: int, timeout: float) -> None:
        """Open a back end on the device at that place in the list. A submission fails after `timeout` seconds."""

    def allocate(self, backend: str, buffer: Buffer) -> None: ...

    def free(self, backend: str, buffer: Buffer) -> None: ...

    def write(self, backend: str, buffer: Buffer, offset: int, data: memoryview) -> None:
        """Store one chunk. Chunks come in order, and the contents are on the device after the last."""

    def fill(self, backend: str, buffer: Buffer, word: int) -> None:
        """Set every 32-bit word, the guard's too."""

    def read(self, backend: str, buffer: Buffer, offset: int, size: int) -> memoryview: ...

    def prepare(self, backend: str, handle: int, job: Job) -> float:
        """Make the job's pipelines, to be known by `handle`. Returns the seconds that the driver took over them."""

    def release(self, backend: str, handle: int) -> None: ...

    def submit(self, backend: str, plans: list[list[int]], timestamps: Stamps) -> list[tuple[float, list[Ticks]]]:
        """Run each list of jobs as one submission. Returns for each the seconds waited, and each job's timestamps.

        The wait for a single plan with timestamps may include some of the work of a gapless `keep_busy`.
        """

    def inspect_ahead(self, backend: str, launches: list[Launch], warming: bool) -> None:
        """Start compiling these launches in the background, so that a later `inspect` without code answers at once.

        With `warming`, each launch's real pipeline is also created and destroyed, which fills the driver's cache.
        """

    def inspect(self, backend: str, launch: Launch, with_code: bool) -> dict[str, Any]:
        """Compile the launch as that back end would, and run nothing.

        Returns `lanes`, and as pairs of name and value its `statistics` and the forms of its `code`.
        """

    def keep_busy(self, plan: list[int], seconds: float, gapless: bool) -> None:
        """Repeat these jobs of the direct back end after each request, for that long at most. An empty list ends that.

        With `gapless`, the next submission of them is always queued, and a request waits longer for its turn.
        """

    def has_other_users(self, index: int) -> bool:
        """Whether the driver reports another process using that device. It is False if the driver cannot tell."""

    def close(self) -> None:
        """The last request. Frees everything."""
