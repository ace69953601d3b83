"""A Job: the buffers and steps that a device is sent, as plain data.

This file is sent to the worker process, which may be on another machine, so it imports nothing else of uvkbench.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Triple = tuple[int, int, int]

# The most that one read or write moves between the host and a device.
CHUNK_BYTES = 32 << 20
# In the order of VkSubgroupFeatureFlagBits. A feature's name is `subgroup` followed by one of these.
SUBGROUP_OPERATIONS = ("Basic", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative", "Clustered", "Quad")
# A job has this among its features if its shaders may go past the ends of their buffers.
ROBUST = "robustBufferAccess"
# The back end for those jobs. It is the direct Vulkan one on a second logical device, where ROBUST_FEATURES are on.
ROBUST_BACKEND = "robust"
ROBUST_FEATURES = frozenset({ROBUST, "robustBufferAccess2", "cooperativeMatrixRobustBufferAccess"})


@dataclass(frozen=True)
class Image:
    """The shape and format of an image.

    `format` and `view` are names of a VkFormat and a VkImageViewType without their prefixes, such as 2D_ARRAY.
    Its Buffer holds the texels with no padding: level after level, and in each, layer or slice after slice.
    `storage` and `sampled` say whether shaders use it as a storage image and as a sampled image.
    """

    width: int
    height: int
    format: str
    texel_bytes: int
    depth: int = 1
    layers: int = 1
    levels: int = 1
    view: str = "2D"
    storage: bool = False
    sampled: bool = True

    def extent(self, level: int) -> Triple:
        return max(self.width >> level, 1), max(self.height >> level, 1), max(self.depth >> level, 1)

    def offset(self, level: int) -> int:
        """Where a level starts in the Buffer."""
        return self.texel_bytes * self.layers * sum(x * y * z for x, y, z in map(self.extent, range(level)))


@dataclass(frozen=True)
class Buffer:
    """Device memory. Equal buffers are one allocation, which jobs share. `size` is in bytes, a multiple of 4.

    `guard` more bytes follow, inside the range that shaders are given, so that a write past the end lands where it
    can be seen. A fill from the host covers them; a Copy or Fill step does not.

    With `image`, the device also makes an image, and a write from the host sets both.
    `uses` are VkBufferUsageFlagBits, besides storage and transfer, without prefix and suffix: UNIFORM_BUFFER ...
    """

    key: str
    size: int
    host_visible: bool = False
    image: Image | None = None
    guard: int = 0
    uses: tuple[str, ...] = ()


# Byte offsets at which a buffer's 64-bit device address is to be put.
Addresses = tuple[tuple[int, Buffer], ...]


@dataclass(frozen=True)
class Sampling:
    """A VkFilter and a VkSamplerAddressMode, without their prefixes. The filter applies between mip levels too."""

    filter: str = "NEAREST"
    address: str = "CLAMP_TO_EDGE"
    unnormalized: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Descriptor:
    """What one element of one binding holds. `kind` is a VkDescriptorType without its prefix.

    buffer: None for a SAMPLER. The kinds of image see `buffer.image`, and the others the buffer itself.
    level: the one mip level that is seen, or None for all.
    format: the VkFormat of a texel buffer.
    addresses: the buffer addresses that are written into this block before it is used.
    part: the offset and size in bytes of what a storage buffer's binding sees, if that is not the whole buffer.
    """

    set: int
    binding: int
    buffer: Buffer | None
    kind: str = "STORAGE_BUFFER"
    element: int = 0
    sampling: Sampling | None = None
    level: int | None = None
    format: str | None = None
    addresses: Addresses = ()
    part: tuple[int, int] | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        """The bytes that the shader is meant to see."""
        return self.part[1] if self.part else self.buffer.size if self.buffer else 0


@dataclass(frozen=True)
class Launch:
    """One dispatch of one pipeline.

    constants: the bits of the specialisation constants, by id. Each is 4 bytes, unless `constant_sizes` says otherwise.
    push: a multiple of 4 bytes, with zeros where `addresses` go.
    indirect: the buffer and byte offset of the three group counts that are used in place of `groups`.
    name, path: the pass and its shader's file, for the emulator to name in faults. They are left out of the repr,
        from which a kernel's digest is made.
    """

    spirv: bytes
    descriptors: tuple[Descriptor, ...]
    writes: tuple[Buffer, ...]
    groups: Triple
    local_size: Triple
    constants: tuple[tuple[int, int], ...] = ()
    push: bytes = b""
    shared_bytes: int = 0
    subgroup_size: int | None = None
    barrier: bool = True
    entry: str = "main"
    constant_sizes: tuple[tuple[int, int], ...] = ()
    addresses: Addresses = ()
    indirect: tuple[Buffer, int] | None = None
    name: str = field(default="", repr=False)
    path: str = field(default="", repr=False)

    @property
    def buffers(self) -> list[Buffer]:
        found = [descriptor.buffer for descriptor in self.descriptors if descriptor.buffer]
        found += [buffer for descriptor in self.descriptors for _, buffer in descriptor.addresses]
        found += [buffer for _, buffer in self.addresses]
        return [*found, self.indirect[0]] if self.indirect else found


@dataclass(frozen=True)
class CopyBuffer:
    source: Buffer
    target: Buffer


@dataclass(frozen=True)
class FillBuffer:
    target: Buffer
    word: int


@dataclass(frozen=True)
class CopyImage:
    """Copies one mip level of the target's image from the start of a buffer, or with `into_image` false, to it.

    `level` is the level's number and that buffer.
    """

    target: Buffer
    into_image: bool
    level: tuple[int, Buffer]


Step = Launch | CopyBuffer | FillBuffer | CopyImage


@dataclass(frozen=True)
class Job:
    """Steps that are timed as one, with the features and the Vulkan version that they need."""

    steps: tuple[Step, ...]
    features: frozenset[str] = frozenset()
    vulkan: tuple[int, int] = (1, 1)

    @property
    def is_robust(self) -> bool:
        return ROBUST in self.features

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @property
    def buffers(self) -> list[Buffer]:
        found: list[Buffer] = []
        for step in self.steps:
            if isinstance(step, Launch):
                found += step.buffers
            elif isinstance(step, CopyBuffer):
                found += [step.source, step.target]
            elif isinstance(step, CopyImage):
                found += [step.target, step.level[1]]
            else:
                found.append(step.target)
        return list(dict.fromkeys(found))

    def with_buffers(self, others: Mapping[Buffer, Buffer]) -> "Job":
        """The same job, with each of these buffers replaced by another."""

        def other(buffer: Buffer) -> Buffer:
            return others.get(buffer, buffer)

        def moved(addresses: Addresses) -> Addresses:
            return tuple((offset, other(buffer)) for offset, buffer in addresses)

        def changed(step: Step) -> Step:
            if isinstance(step, CopyBuffer):
                return CopyBuffer(other(step.source), other(step.target))
            if isinstance(step, CopyImage):
                return CopyImage(other(step.target), step.into_image, (step.level[0], other(step.level[1])))
            if isinstance(step, FillBuffer):
                return FillBuffer(other(step.target), step.word)
            return replace(
                step,
                descriptors=tuple(
                    replace(one, buffer=one.buffer and other(one.buffer), addresses=moved(one.addresses))
                    for one in step.descriptors
                ),
                writes=tuple(map(other, step.writes)),
                addresses=moved(step.addresses),
                indirect=step.indirect and (other(step.indirect[0]), step.indirect[1]),
            )

        return replace(self, steps=tuple(map(changed, self.steps)))
