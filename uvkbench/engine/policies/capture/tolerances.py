"""Chooses how far the floats of another device, or of an edited shader, may be from a captured program's."""

import math

import numpy as np

from uvkbench.engine.policies.capture import values
from uvkbench.engine.policies.capture.replica import Held, Replica
from uvkbench.model.arrays import Array, plain_numbers
from uvkbench.shader.entry import EntryPoint
from uvkbench.shader.module import Module

# The relative tolerance by a float's size in bytes: about ten roundings in half precision, and otherwise thousands.
_RTOL = {2: 1e-2, 4: 1e-4, 8: 1e-12}
# How the names of the instructions that may round begin.
_COMPUTING = (
    *("FAdd", "FSub", "FMul", "FDiv", "FConvert", "Dot", "ExtInst", "VectorTimes", "MatrixTimes"),
    *("CooperativeMatrixMulAdd", "GroupNonUniformF"),
)
# The most elements from which an output's usual size is taken.
_MOST_LOOKED_AT = 1 << 20
# Of values that are spread around zero, the median is about this many times the smallest hundredth.
_SPREAD = 64
# A value that fills more of an output than this counts only once.
_SENTINEL_SHARE = 0.05


def set_all(replica: Replica, is_coarse: bool) -> None:
    """Set each output's tolerance. It is that of half precision if `is_coarse`, or if the shader computes so."""
    is_coarse = is_coarse or _rounds_to_half(replica.entry)
    for output in replica.outputs:
        assert output.before is not None and output.after is not None
        if output.is_normalised:
            output.atol = math.ceil(_RTOL[2 if is_coarse else 4] * np.iinfo(output.after.dtype).max)
        elif sizes := values.float_sizes(output.after.dtype):
            # A sum that cancels is off by a share of its terms, and not of itself.
            output.rtol = _RTOL[2 if is_coarse else min(sizes)]
            output.atol = float(f"{output.rtol * _usual_size(output.before, output.after):.0e}")
        elif _hides_floats(replica.entry, output):
            replica.notes.append(
                f"{output.variable} is declared as integers, and so compared exactly, but seems to hold floats: for "
                'another device, give its Output "f32", an rtol, and `.view("f4")` after each array'
            )


def _kind(module: Module, type_id: int) -> str:
    type_ = module.definitions[type_id]
    return module.scalar_kind(module.definitions[type_.operands[0]] if "Matrix" in type_.op else type_)


def _rounds_to_half(entry: EntryPoint) -> bool:
    """Whether it computes a float in half precision, or lets a device do so. Reading such values rounds nothing."""
    relaxed = entry.module.decorated("RelaxedPrecision")
    computed = (found for found in entry.code if found.type and found.op.startswith(_COMPUTING))
    kinds = ((_kind(entry.module, found.type), found.result in relaxed) for found in computed)
    return any(kind == "f16" or (kind == "f32" and is_relaxed) for kind, is_relaxed in kinds)


def _usual_size(before: Array, after: Array) -> float:
    """The typical magnitude of the written floats. A mask's sentinel, or a group of large values, cannot raise it."""
    old, new = _floats(before), _floats(after)
    usable = np.isfinite(new) & (new != 0)
    distinct, counts = np.unique(
        np.abs(new[changed if (changed := usable & (new != old)).any() else usable]), return_counts=True
    )
    sizes = distinct.repeat(np.where(counts > _SENTINEL_SHARE * counts.sum(), 1, counts))
    return float(min(sizes[(len(sizes) - 1) // 2], _SPREAD * sizes[len(sizes) // 100])) if len(sizes) else 0


# A signalling NaN warns when it is widened.
@np.errstate(invalid="ignore")
def _floats(array: Array) -> Array:
    return np.concatenate([_some(one).astype(np.float64) for one in plain_numbers(array) if one.dtype.kind == "f"])


def _some(array: Array) -> Array:
    """A limited number of the elements. The step is odd, so that they do not all come from one column."""
    return array.reshape(-1)[:: array.size // _MOST_LOOKED_AT | 1]


def _hides_floats(entry: EntryPoint, output: Held) -> bool:
    """Whether the shader turns floats into their bits, and nearly all that it wrote would be ordinary floats."""
    assert output.before is not None and output.after is not None
    casts = (found for found in entry.code if found.op == "Bitcast")
    if output.after.itemsize != 4 or not any(
        entry.module.scalar_kind(entry.module.type_of(found.operands[0])) == "f32" for found in casts
    ):
        return False
    old, new = (_some(array).view(np.uint32) for array in (output.before, output.after))
    exponents = new[(new != old) & (new != 0)] >> 23 & 0xFF
    return bool(len(exponents) and np.mean((exponents > 100) & (exponents < 154)) > 0.9)
