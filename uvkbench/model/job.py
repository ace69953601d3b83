"""Plain data: all that a device is ever told. This module travels to the worker, so it imports nothing of ours."""

from dataclasses import dataclass

Triple = tuple[int, int, int]

# The most that one read or write moves between the host and a device.
CHUNK_BYTES = 32 << 20


@dataclass(frozen=True)
class Image:
    """A 2-D sampled image. `format` is a VkFormat name without its prefix."""

    width: int
    height: int
    format: str


@dataclass(frozen=True)
class Buffer:
    """Device memory. Equal buffers are one allocation, which jobs share. `size` is in bytes, a multiple of 4.

    `guard` more bytes follow, inside the range that shaders are given, so that a write past the end lands where it
    can be seen. A fill from the host covers them; a Copy or Fill step does not.
    """

    key: str
    size: int
    host_visible: bool = False
    image: Image | None = None
    guard: int = 0


@dataclass(frozen=True)
class Launch:
    """One dispatch of one pipeline. Constants are 32-bit words, the specialisation constants by id."""

    spirv: bytes
    bindings: tuple[Buffer, ...]
    writes: tuple[Buffer, ...]
    groups: Triple
    local_size: Triple
    constants: tuple[tuple[int, int], ...] = ()
    push: tuple[int, ...] = ()
    shared_bytes: int = 0
    subgroup_size: int | None = None
    barrier: bool = True


@dataclass(frozen=True)
class CopyBuffer:
    source: Buffer
    target: Buffer


@dataclass(frozen=True)
class FillBuffer:
    target: Buffer
    word: int


Step = Launch | CopyBuffer | FillBuffer


@dataclass(frozen=True)
class Job:
    """Steps that are timed as one, with the features and the Vulkan version that they need."""

    steps: tuple[Step, ...]
    features: frozenset[str] = frozenset()
    vulkan: tuple[int, int] = (1, 1)

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @property
    def buffers(self) -> list[Buffer]:
        found: list[Buffer] = []
        for step in self.steps:
            if isinstance(step, Launch):
                found += step.bindings
            elif isinstance(step, CopyBuffer):
                found += [step.source, step.target]
            else:
                found.append(step.target)
        return list(dict.fromkeys(found))
