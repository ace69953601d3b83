"""The device's buffers and images for a kernel's arrays, outputs and scratch."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, ValuesView
from dataclasses import replace

import numpy as np

from uvkbench.device.support import require_buffer_fits
from uvkbench.engine.binding import elements
from uvkbench.model.array_identity import digest, is_frozen, origin
from uvkbench.model.arrays import Array, to_bytes
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Addresses, Buffer, Image
from uvkbench.model.kernel import Input, Memory, Output, Part, Texture

Level = Array | Memory


class Buffers:
    """The buffers of one kernel.

    Those that it hands out are provisional, since a later step may use one in a new way and so need a further usage
    flag. `settled` maps them to the final ones.
    """

    def __init__(self, namespace: str, capabilities: Capabilities | None, given: Mapping[Memory, Buffer]) -> None:
        self._namespace, self._capabilities, self._given = namespace, capabilities, given
        self.contents: dict[Buffer, memoryview] = {}
        self.memory: dict[Memory, Buffer] = {}
        # The keys of the inputs whose contents are the user's own arrays, which the user could still change.
        self.borrowed: set[str] = set()
        self.blocks: list[bytes] = []
        # Images that are put together on the device, with what each level is copied from.
        self.assembled: dict[Buffer, list[tuple[Level, Buffer]]] = {}
        self._uses: dict[Buffer, set[str]] = defaultdict(set)
        self._as_buffer: set[Memory] = set()
        self.as_image: dict[Memory, Buffer] = {}
        # For each digest of contents, the different inputs that have them.
        self._alike: dict[str, list[Hashable]] = defaultdict(list)
        self._left_out: dict[Output, str] = {}

    def leave_out(self, value: object, complaint: str) -> None:
        """Note a value for a binding that the compiler removed. `settled` refuses an Output that no step binds."""
        if isinstance(value := value.buffer if isinstance(value, Part) else value, Output):
            self._left_out.setdefault(value, complaint)
        inner = value.levels if isinstance(value, Texture) else value.values() if isinstance(value, Mapping) else value
        for one in inner if isinstance(inner, list | tuple | ValuesView) else ():
            self.leave_out(one, complaint)

    def of(self, resource: object, use: str = "") -> Buffer:
        """The resource's buffer. `use` names a VkBufferUsageFlagBits that it needs besides storage and transfer."""
        if isinstance(resource, Memory):
            self._as_buffer.add(resource)
        buffer = self.plain(resource)
        if use:
            self._uses[buffer].add(use)
        return buffer

    def plain(self, resource: object, image: Image | None = None) -> Buffer:
        """The resource's buffer, without noting that it is bound as a buffer: it may only be an image's level."""
        if isinstance(resource, Memory):
            key = f"{self._namespace}:{len(self.memory)}"
            made = self._given.get(resource) or Buffer(key, _padded(resource.nbytes), resource.host_visible)
            return self.memory.setdefault(resource, made)
        array = resource.array if isinstance(resource, Input) else resource
        if not isinstance(array, np.ndarray):
            raise ValueError(f"a buffer is an array, Input, Output or Scratch, not {type(array).__name__}")
        require_buffer_fits(array.nbytes, self._capabilities)
        given, array = array, elements.plain(array)
        host_visible = isinstance(resource, Input) and resource.host_visible
        buffer = Buffer(self._key(digest(array), origin(given)), _padded(array.nbytes), host_visible, image)
        packed = to_bytes(array)
        self.contents[buffer] = packed.data
        if np.may_share_memory(packed, array) and not is_frozen(array):
            self.borrowed.add(buffer.key)
        return buffer

    def block(self, members: object, data: bytes, addresses: Addresses, use: str) -> Buffer:
        """A buffer for the `data` that the dict `members` was packed into."""
        key = self._key(hashlib.sha256(data + repr(addresses).encode()).hexdigest(), id(members))
        buffer = Buffer(f"block:{key}", _padded(len(data)), uses=(use,) if use else ())
        self.contents[buffer] = memoryview(data)
        self.blocks.append(data)
        return buffer

    def image(self, levels: Sequence[Level], image: Image, label: str) -> Buffer:
        if len(levels) == 1 and not isinstance(levels[0], Memory):
            return self.plain(levels[0], image)
        parts = [(level, self.plain(level)) for level in levels]
        key = hashlib.sha256(repr([buffer.key for _, buffer in parts]).encode()).hexdigest()
        buffer = Buffer(f"{self._namespace}:image:{key}", _padded(image.offset(image.levels)))
        buffer = replace(buffer, image=replace(image, storage=False, sampled=False))
        for level in levels:
            if isinstance(level, Memory) and self.as_image.setdefault(level, buffer) != buffer:
                raise ShaderError(
                    f"{label} is given an Output or Scratch that another binding uses as an image of "
                    "another format, kind or number of levels"
                )
        self.assembled[buffer] = parts
        self._uses[buffer].add("storage" if image.storage else "sampled")
        return buffer

    def settled(self) -> dict[Buffer, Buffer]:
        for output, complaint in self._left_out.items():
            if output not in self.memory:
                raise ShaderError(complaint)
        if self._as_buffer & self.as_image.keys():
            raise ValueError("one Output or Scratch cannot be both an image and a buffer in a kernel")
        return {
            buffer: replace(buffer, image=replace(buffer.image, storage="storage" in uses, sampled="sampled" in uses))
            if buffer.image
            else replace(buffer, uses=tuple(sorted(uses)))
            for buffer, uses in self._uses.items()
            if buffer not in self._given.values()
        }

    def _key(self, contents: str, source: Hashable) -> str:
        """An input's key. It is made of the contents, so that the cases of a sweep share an upload.

        Equal inputs of one kernel are numbered apart. If they shared a buffer, the GPU would read it from memory only
        once, and the time would be too short.
        """
        if source not in (alike := self._alike[contents]):
            alike.append(source)
        return f"{contents}#{alike.index(source)}"


def _padded(size: int) -> int:
    if size < 1:
        raise ValueError("a buffer cannot be empty")
    return size + -size % 4
