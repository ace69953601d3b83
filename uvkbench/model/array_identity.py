"""Tell whether two arrays have the same contents, without reading again an array that cannot have changed."""

import hashlib
import itertools
import weakref
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor

import cachetools
import numpy as np

from uvkbench.model.arrays import Array, to_bytes

_HASHED_AT_ONCE = 16 << 20
_digests: cachetools.LRUCache[str, str] = cachetools.LRUCache(4096)
_serials = itertools.count()
_frozen: dict[int, int] = {}


def owner_of(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _register(owner: Array, serial: int) -> None:
    _frozen[id(owner)] = serial
    weakref.finalize(owner, _frozen.pop, id(owner))


def freeze(array: Array) -> Array:
    """Make the array read-only for good, so that it is known by identity and hashed only once."""
    owner = owner_of(array)
    array.flags.writeable = owner.flags.writeable = False
    if id(owner) not in _frozen:
        _register(owner, next(_serials))
    return array


def distinct(array: Array) -> Array:
    """A view of a cached array that counts as another array, so that a kernel gives it device memory of its own.

    Nothing is copied, and its fingerprint stays the same, so a sweep still uploads it once.
    """
    owner = np.frombuffer(to_bytes(array).data, array.dtype)
    if is_frozen(array):
        _register(owner, _frozen[id(owner_of(array))])
    return owner.reshape(array.shape)


def origin(array: Array) -> Hashable:
    """A key that is equal for an array and a view of exactly the same elements, for as long as the array lives."""
    return id(owner_of(array)), array.ctypes.data, array.strides


def is_frozen(array: Array) -> bool:
    return id(owner_of(array)) in _frozen


def fingerprint(array: Array) -> str:
    """A text that is equal only for arrays with the same contents, within this process. A frozen array is not read."""
    owner = owner_of(array)
    if id(owner) in _frozen:
        contents = f"{_frozen[id(owner)]}@{array.ctypes.data}{array.strides}"
    else:
        contents = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
    return f"{contents}{array.shape}{array.dtype.str}"


def digest(array: Array) -> str:
    """Like `fingerprint`, but the same in every process. A frozen array is hashed once."""
    known_as = fingerprint(array)
    if is_frozen(array) and known_as not in _digests:
        data = to_bytes(array)
        parts = [data[start : start + _HASHED_AT_ONCE] for start in range(0, len(data), _HASHED_AT_ONCE)]
        with ThreadPoolExecutor() as pool:
            hashes = (pool.map if len(parts) > 1 else map)(lambda part: hashlib.sha256(part.data).digest(), parts)
            _digests[known_as] = f"{hashlib.sha256(b''.join(hashes)).hexdigest()}{array.shape}{array.dtype.str}"
    return _digests[known_as] if is_frozen(array) else known_as
