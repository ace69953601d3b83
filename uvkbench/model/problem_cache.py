"""A cache that makes each input and reference once for all the cases of a problem."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

import cachetools
import numpy as np

from uvkbench.model.array_identity import fingerprint, freeze, is_frozen, owner_of
from uvkbench.model.arrays import Array
from uvkbench.model.memory import memory_bytes

# The limit of 8 GiB is enough for all the inputs and references of the largest built-in problem.
_CACHE_BYTES = min(max(memory_bytes() // 8, 5 << 29), 8 << 30)
_CACHE_ENTRIES = 256

P = ParamSpec("P")
T = TypeVar("T")


def _arrays_in(value: object) -> list[Array]:
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    if isinstance(value, tuple | list):
        return [array for item in value for array in _arrays_in(item)]
    return [value] if isinstance(value, np.ndarray) else []


def _weight(value: object) -> int:
    size = sum(array.nbytes for array in _arrays_in(value))
    return min(max(size, _CACHE_BYTES // _CACHE_ENTRIES), _CACHE_BYTES)


def _hashable(value: Any) -> Hashable:
    if isinstance(value, tuple | list):
        return tuple(map(_hashable, value))
    return fingerprint(value) if isinstance(value, np.ndarray) else value


_results: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(_CACHE_BYTES, getsizeof=_weight)


def per_problem(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a `function` that makes an input or a reference, so that a sweep calls it once for each problem.

    The decorated function returns the remembered result when it is called with equal arguments again. Its arguments
    must be arrays or hashable values, or lists or tuples of them. Arrays in the result become read-only, and are
    uploaded to the device once. The least recently used results are dropped when the cache is full.
    """

    @functools.wraps(function)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, _hashable(args), _hashable(sorted(kwargs.items())))
        if key in _results:
            return _results[key]  # type: ignore[no-any-return]
        result = function(*args, **kwargs)
        arrays = _arrays_in(result)
        # A view of the caller's own array is not ours to freeze, and may change.
        callers = {id(owner_of(array)) for array in _arrays_in([*args, *kwargs.values()]) if not is_frozen(array)}
        if callers.isdisjoint(id(owner_of(array)) for array in arrays):
            for array in arrays:
                freeze(array)
            _results[key] = result
        return result

    return remembered
