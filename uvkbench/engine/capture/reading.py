"""From a sample to its replica, by what the shader declares."""

import keyword
import math
from collections.abc import Iterator

import numpy as np

from uvkbench.device.capture.spool import Sample, Shader
from uvkbench.engine.capture import buffers, images, values
from uvkbench.engine.capture.replica import Held, NotCaptured, Replica
from uvkbench.engine.capture.writing import RESERVED
from uvkbench.engine.draft.text import Variables
from uvkbench.model.arrays import Array
from uvkbench.results.schema import COLUMNS
from uvkbench.shader.entry import EntryPoint, entry_point
from uvkbench.shader.interface import Interface, interface
from uvkbench.shader.patch import with_known_language

# By a float's bytes: about a thousand roundings, and for half precision ten.
_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-12}
# How the names of the instructions that may round begin.
_COMPUTING = (
    "FAdd",
    "FSub",
    "FMul",
    "FDiv",
    "FConvert",
    "Dot",
    "ExtInst",
    "VectorTimes",
    "MatrixTimes",
    "CooperativeMatrixMulAdd",
    "GroupNonUniformF",
)
# The most elements from which an output's usual size is taken.
_MOST_LOOKED_AT = 1 << 20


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
    storage = [use for use in uses if use.first.kind == "STORAGE_BUFFER"]
    buffers.add_storage(replica, storage)
    for use in uses:
        if use.first.kind == "UNIFORM_BUFFER":
            buffers.add_uniform(replica, use)
    images.add_images(replica, [use for use in uses if not use.first.block], storage)
    if not replica.outputs:
        raise NotCaptured("it writes to no binding")
    is_coarse = _rounds_to_half(entry)
    # A linear filter's weights have as few as 8 bits.
    is_coarse |= any(use.resource.sampling and use.resource.sampling.magnify == "LINEAR" for use in uses)
    for output in replica.outputs:
        _set_tolerance(output, is_coarse)
    return replica


def _parameters(entry: EntryPoint) -> Iterator[tuple[int, str]]:
    """A name for each constant that can also be an axis's, and is not that of an axis with a meaning of its own."""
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


def _rounds_to_half(entry: EntryPoint) -> bool:
    """Whether it computes anything in half precision, or lets a device do so. Reading such values rounds nothing."""
    module = entry.module
    for found in entry.code:
        if found.type and found.op.startswith(_COMPUTING):
            type_ = module.definitions[found.type]
            if module.scalar_kind(module.definitions[type_.operands[0]] if "Matrix" in type_.op else type_) == "f16":
                return True
    return bool(module.decorated("RelaxedPrecision"))


def _set_tolerance(output: Held, is_coarse: bool) -> None:
    """A sum that cancels is off by a share of its terms, so `atol` is that share of the output's usual size."""
    assert output.before is not None and output.after is not None
    if output.is_normalised:
        output.atol = math.ceil(_RTOL[2 if is_coarse else 4] * np.iinfo(output.after.dtype).max)
    elif sizes := values.float_sizes(output.after.dtype):
        output.rtol = _RTOL[2 if is_coarse else min(sizes)]
        before, after = (np.concatenate(list(_floats(array))) for array in (output.before, output.after))
        usable = np.isfinite(after) & (after != 0)
        written = changed if (changed := usable & (after != before)).any() else usable
        usual = np.median(np.abs(after[written])) if written.any() else 0
        output.atol = float(f"{output.rtol * usual:.0e}")


def _floats(array: Array) -> Iterator[Array]:
    for name in array.dtype.names or ():
        yield from _floats(array[name])
    if array.dtype.kind == "f":
        # An odd step does not keep to one column.
        with np.errstate(invalid="ignore"):
            floats = array.reshape(-1)[:: array.size // _MOST_LOOKED_AT | 1].astype(np.float64)
        yield floats
