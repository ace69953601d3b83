"""Compare a device's outputs with their references."""

import math

import cachetools
import numpy as np

from uvkbench.engine.loaded import Loaded
from uvkbench.model.arrays import Array, fingerprint, to_dtype, to_shape
from uvkbench.model.errors import WrongResult
from uvkbench.model.kernel import Expected, Output

# Above this size an output is hashed where it lies, and fetched only if those bytes have not been compared before.
_HASH_FROM_BYTES = 1 << 20
_COMPARED_AT_ONCE = 1 << 18

_passed: cachetools.LRUCache[tuple[object, ...], bool] = cachetools.LRUCache(256)


def verify(loaded: Loaded, poison: int) -> None:
    """Raise WrongResult unless every output is right. `poison` is the word that they held before the run."""
    outputs = loaded.program.outputs
    for number, output in enumerate(outputs):
        problem = _against_reference(loaded, output, poison)
        if not problem and output.check:
            problem = output.check(loaded.read(output))
            # False could mean "no fault" as well as "not right".
            if not isinstance(problem, str | None):
                raise TypeError(f"`check` must return what is wrong as text, or None, not {problem!r}")
        if problem:
            raise WrongResult(f"output {number}: {problem}" if len(outputs) > 1 else problem)


def _against_reference(loaded: Loaded, output: Output, poison: int) -> str | None:
    if not output.reference:
        return None
    reference = output.reference()
    expected = reference if isinstance(reference, Expected) else Expected(reference)
    values, error = np.asarray(expected.values), np.asarray(expected.error)
    count, dtype = math.prod(to_shape(output.shape)), to_dtype(output.dtype)
    if values.size != count and not (expected.prefix and values.size < count):
        raise ValueError(f"the reference has {values.size:,} elements, and the output {count:,}")
    key = None
    if values.size * dtype.itemsize > _HASH_FROM_BYTES:
        digest = loaded.device.digest(loaded.backend, loaded.program.memory[output], values.size * dtype.itemsize)
        key = (digest, dtype, fingerprint(values), fingerprint(error), output.rtol, output.atol)
        if _passed.get(key):
            return None
    bounds = np.broadcast_to(error, values.shape).reshape(-1) if error.ndim else error
    problem = mismatch(loaded.read(output, values.size), values.reshape(-1), bounds + output.atol, output.rtol, poison)
    if key and not problem:
        _passed[key] = True
    return problem


@np.errstate(invalid="ignore", over="ignore")
def mismatch(actual: Array, expected: Array, atol: Array, rtol: float, poison: int) -> str | None:
    """Describe the elements that are further than `atol + rtol * |expected|` from the reference, if any are."""
    unwritten = np.array([poison, poison], np.uint32).view(f"u{actual.itemsize}")[0]
    wrong_count, first = 0, 0
    for start in range(0, len(expected), _COMPARED_AT_ONCE):
        part = slice(start, start + _COMPARED_AT_ONCE)
        got, wanted = actual[part], expected[part]
        right = got == wanted
        if right.all():
            continue
        bound = atol[part] if np.ndim(atol) else atol
        if rtol or np.any(bound):
            precise = wanted.astype(np.float64)
            right |= np.isfinite(precise) & (np.abs(got - precise) <= bound + rtol * np.abs(precise))
        right |= np.isnan(got) & np.isnan(wanted) & (got.view(unwritten.dtype) != unwritten)
        if not wrong_count:
            first = start + int(np.argmin(right))
        wrong_count += int(np.count_nonzero(~right))
    if not wrong_count:
        return None
    found = "was never written" if actual.view(unwritten.dtype)[first] == unwritten else f"is {actual[first]}"
    return f"{wrong_count:,} of {len(expected):,} elements differ: [{first}] {found}, expected {expected[first]}"
