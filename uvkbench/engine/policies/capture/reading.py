"""Makes a `Replica` of one copied dispatch, reading its raw bytes by the types that the shader declares."""

import keyword
from collections.abc import Iterator

from uvkbench.device.capture.spool import Sample, Shader
from uvkbench.engine.policies.capture import buffers, images, tolerances
from uvkbench.engine.policies.capture.replica import NotCaptured, Replica
from uvkbench.engine.policies.capture.writing import RESERVED
from uvkbench.engine.policies.draft.text import Variables
from uvkbench.results.schema import COLUMNS
from uvkbench.shader.entry import EntryPoint, entry_point
from uvkbench.shader.interface import Interface, interface
from uvkbench.shader.patch import with_known_language, without_image_formats


def reflected(shader: Shader) -> tuple[EntryPoint, Interface]:
    """Raises ShaderError if the module is not valid."""
    entry = entry_point(with_known_language(shader.spirv), shader.entry)
    given = ((id_, bits) for id_, bits in sorted(shader.constants.items()) if id_ in entry.constants)
    return entry, interface(entry, tuple((id_, bits % 256 ** entry.constants[id_].size) for id_, bits in given))


def replica_of(shader: Shader, sample: Sample) -> Replica:
    entry, declared = reflected(shader)
    if entry.accesses.follows_address:
        raise NotCaptured("it reaches a buffer by its device address, and what lies there is not known")
    if not all(sample.groups):
        raise NotCaptured("the dispatch that was copied has no workgroups: --skip may reach one that has")
    parameters = dict(_parameters(entry))
    replica = Replica(shader, sample, entry, declared, parameters, Variables([*RESERVED, *parameters.values()]))
    uses = list(replica.uses())
    if formats := images.misdeclared(uses):
        types = {found.result for found in entry.module.find("TypeImage") if found.operands[6] in formats}
        replica = replica_of(shader._replace(spirv=without_image_formats(shader.spirv, types)), sample)
        replica.notes += [
            f"the shader declares {ours.lower()} where the program bound {theirs}, which Vulkan leaves undefined, so "
            "the .spv here declares no format"
            for ours, theirs in formats.items()
        ]
        return replica
    storage = [use for use in uses if use.first.kind == "STORAGE_BUFFER"]
    buffers.add_storage(replica, storage)
    for use in uses:
        if use.first.kind == "UNIFORM_BUFFER":
            buffers.add_uniform(replica, use)
    images.add_images(replica, [use for use in uses if not use.first.block], storage)
    if not replica.outputs:
        raise NotCaptured("it writes to no binding")
    # A linear filter's weights have as few as 8 bits.
    filters = any(use.resource.sampling and use.resource.sampling.magnify == "LINEAR" for use in uses)
    tolerances.set_all(replica, filters)
    return replica


def _parameters(entry: EntryPoint) -> Iterator[tuple[int, str]]:
    """A parameter name for each specialisation constant, which is valid as an axis and is not a reserved one."""
    taken = {*RESERVED, *COLUMNS, "capabilities"}
    for id_, constant in sorted(entry.constants.items()):
        name = constant.name
        if id_ == entry.local_size[0].constant and not name:
            name = "local_size"
        elif not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name) or name.startswith("__"):
            name = f"constant_{id_}"
        while name in taken and (id_, name) != (entry.local_size[0].constant, "local_size"):
            name += "_"
        taken.add(name)
        yield id_, name
