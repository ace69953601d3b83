"""What a launch binds, as the regions, views and pointers that its shader's variables hold."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from uvkbench.emulator.formats import format_named
from uvkbench.emulator.instructions.images import FIRST_REGION
from uvkbench.emulator.instructions.pointers import ADDRESS_SHIFT, first_region, start_of
from uvkbench.emulator.memory import Memory, Region
from uvkbench.emulator.ordering import IMAGES
from uvkbench.emulator.shader import Shader
from uvkbench.emulator.texels import Texels, View
from uvkbench.model.errors import ShaderError
from uvkbench.model.job import Addresses, Buffer, Descriptor, Image, Launch
from uvkbench.shader.evaluation.values import Lanes, Value
from uvkbench.shader.types import Opaque, Repeated, Type


class Storage(NamedTuple):
    """A buffer on the emulated device. Its device address is made from `number`."""

    number: int
    memory: Memory
    image: Memory | None


class Bindings:
    def __init__(self, shader: Shader, launch: Launch, storage: Mapping[Buffer, Storage]) -> None:
        self._storage = storage
        self.views: list[View] = []
        self.regions = {
            stored.number: Region(f"the buffer at {stored.number << ADDRESS_SHIFT:#x}", stored.memory, buffer.size)
            for buffer, stored in storage.items()
        }
        # For buffers the pointer, and for images and samplers what the variable holds.
        self.values: dict[int, Value] = {}
        for variable in sorted(shader.globals):
            kind, decorations = shader.storage(variable), shader.module.decorations(variable)
            if kind == "PushConstant":
                data = self._with_addresses(np.frombuffer(launch.push, np.uint8), launch.addresses)
                self.regions[first_region(variable)] = Region("the push constants", Memory(data), len(data))
                self.values[variable] = start_of(first_region(variable))
            elif kind in ("StorageBuffer", "Uniform", "UniformConstant"):
                place = int(decorations.get("DescriptorSet", 0)), int(decorations.get("Binding", 0))
                name = f"{f'set {place[0]} ' if place[0] else ''}binding {place[1]} ({shader.name_of(variable)})"
                descriptors = [one for one in launch.descriptors if (one.set, one.binding) == place]
                descriptors.sort(key=lambda one: one.element)
                if not descriptors:
                    raise ShaderError(f"{name} has no buffer")
                if kind == "UniformConstant":
                    self.values[variable] = self._handles(name, shader.pointee(variable), descriptors)
                else:
                    for one in descriptors:
                        label = f"element {one.element} of {name}" if len(descriptors) > 1 else name
                        self.regions[first_region(variable) + one.element] = self._region(label, one)
                    self.values[variable] = start_of(first_region(variable))

    def _with_addresses(self, data: Lanes, addresses: Addresses) -> Lanes:
        data = data.copy()
        for offset, buffer in addresses:
            struct.pack_into("<Q", data, offset, self._storage[buffer].number << ADDRESS_SHIFT)
        return data

    def _region(self, name: str, descriptor: Descriptor) -> Region:
        if not descriptor.buffer:
            raise ShaderError(f"{name} has no buffer")
        memory = self._storage[descriptor.buffer].memory
        if descriptor.addresses:
            memory = Memory(self._with_addresses(memory.data, descriptor.addresses))
        start = descriptor.part[0] if descriptor.part else 0
        return Region(name, memory, descriptor.size, can_be_robust=True, start=start)

    def _handles(self, name: str, type_: Type, descriptors: list[Descriptor]) -> Value:
        if isinstance(type_, Repeated):
            return tuple(self._handles(name, type_.element, [one]) for one in descriptors)
        assert isinstance(type_, Opaque)
        texels = None if type_.name == "Sampler" else self._texels(name, descriptors[0])
        number = np.uint32(len(self.views))
        self.views.append(View(texels, descriptors[0].sampling))
        if texels:
            self.regions[FIRST_REGION + int(number)] = texels.region
        return (number, number) if type_.name == "SampledImage" else number

    def _texels(self, name: str, descriptor: Descriptor) -> Texels:
        buffer = descriptor.buffer
        if buffer and descriptor.format:
            format_ = format_named(descriptor.format)
            row = Image(buffer.size // format_.size, 1, descriptor.format, format_.size, view="1D")
            return Texels(self._region(name, descriptor)._replace(kind=IMAGES), row, format_, range(1))
        if not buffer or not buffer.image or not (memory := self._storage[buffer].image):
            raise ShaderError(f"{name} has no image")
        levels = (
            range(buffer.image.levels) if descriptor.level is None else range(descriptor.level, descriptor.level + 1)
        )
        return Texels(
            Region(name, memory, buffer.size, IMAGES), buffer.image, format_named(buffer.image.format), levels
        )
