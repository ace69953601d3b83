"""Input arrays: element types, seeded random data, and a cache that makes each input and reference once."""

import dataclasses
import functools
import hashlib
import itertools
import math
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import cachetools
import numpy as np
import numpy.typing as npt

from uvkbench.model.errors import Unsupported
from uvkbench.model.memory import memory_bytes

Array = npt.NDArray[Any]
"""The type of a NumPy array with elements of any type, for annotations."""
Shape = int | Sequence[int]

DTYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}")
    for kind, sizes in (("f", (2, 4, 8)), ("i", (1, 2, 4, 8)), ("u", (1, 2, 4, 8)))
    for size in sizes
}
"""A dict from uvkbench's names for element types to NumPy's types.

The names count bits: `f16`, `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8`, `u16`, `u32` and `u64`.
"""

MAX_ARRAY_BYTES = 2**32 - 4
"""The most bytes that one buffer can have: 4 GiB less 4 bytes, since Vulkan states a buffer's range in 32 bits."""

_HASHED_AT_ONCE = 16 << 20
_digests: cachetools.LRUCache[str, str] = cachetools.LRUCache(4096)
# The limit of 8 GiB is enough for all the inputs and references of the largest built-in problem.
_CACHE_BYTES = min(max(memory_bytes() // 8, 5 << 29), 8 << 30)
_CACHE_ENTRIES = 256
_DRAWN_AT_ONCE = 1 << 19
_THREADS = 8

P = ParamSpec("P")
T = TypeVar("T")


def to_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    """Return the NumPy type, in the machine's byte order, for `dtype`: a name in `DTYPES`, or anything that NumPy
    takes.

    The names in `DTYPES` count bits, where NumPy's count bytes, so `"i8"` is one byte here. Raises `TypeError` if
    `dtype` names no type.
    """
    found = DTYPES[dtype] if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype)
    return found if found.isnative else found.newbyteorder("=")


def dtype_name(dtype: np.dtype[Any]) -> str:
    """Return the name in `DTYPES` of the NumPy type `dtype`, such as `"f32"`, or NumPy's name if it has none there."""
    return f"{dtype.kind}{8 * dtype.itemsize}" if dtype.kind in "fiu" else dtype.name


def to_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)


def to_bytes(array: Array) -> Array:
    """The array's bytes in order, as a view if it is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def plain_numbers(array: Array) -> Iterator[Array]:
    """Views of the plain numbers in an array: each member of its records, and not the padding between them."""
    for name in array.dtype.names or ():
        yield from plain_numbers(array[name])
    if not array.dtype.names:
        yield from (array.real, array.imag) if array.dtype.kind == "c" else (array,)


def _require_bindable(count: int, dtype: np.dtype[Any]) -> None:
    if count * dtype.itemsize > MAX_ARRAY_BYTES:
        raise Unsupported(f"{count:,} elements of {dtype_name(dtype)} are over Vulkan's 4 GiB per buffer")


def require_unmasked(array: npt.ArrayLike) -> None:
    # The type is tested first so that a plain array does not cause numpy.ma to be imported.
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise ValueError("the array has masked elements, and a shader sees no mask: give array.filled(value)")


def checked_input(array: npt.ArrayLike, dtypes: Sequence[str], dimensions: Sequence[int] = (1,)) -> Array:
    """Check an array that a family was given, and return it as a contiguous array in the machine's byte order.

    - `array`: an array, or anything that NumPy can make one of.
    - `dtypes`: the names of the element types that the family takes, such as `("f16", "f32")`.
    - `dimensions`: the numbers of dimensions that it takes.

    Raises `ValueError` if the array has another type or number of dimensions, is empty or has masked elements. Raises
    `Unsupported` if it is larger than `MAX_ARRAY_BYTES`.
    """
    require_unmasked(array)
    found = np.asarray(array)
    if dtype_name(found.dtype) not in dtypes:
        raise ValueError(f"the array holds {found.dtype}; this kernel takes {', '.join(dtypes)}")
    if found.ndim not in dimensions:
        raise ValueError(
            f"the array has {found.ndim} dimensions; this kernel takes {' or '.join(map(str, dimensions))}"
        )
    if not found.size:
        raise ValueError("the array is empty")
    _require_bindable(found.size, found.dtype)
    return np.ascontiguousarray(found, found.dtype.newbyteorder("="))


_serials = itertools.count()
_frozen: dict[int, int] = {}


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _register(owner: Array, serial: int) -> None:
    _frozen[id(owner)] = serial
    weakref.finalize(owner, _frozen.pop, id(owner))


def freeze(array: Array) -> Array:
    """Make the array read-only for good, so that it is known by identity and hashed only once."""
    owner = _owner(array)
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
        _register(owner, _frozen[id(_owner(array))])
    return owner.reshape(array.shape)


def origin(array: Array) -> Hashable:
    """A key that is equal for an array and a view of exactly the same elements, for as long as the array lives."""
    return id(_owner(array)), array.ctypes.data, array.strides


def is_frozen(array: Array) -> bool:
    return id(_owner(array)) in _frozen


def fingerprint(array: Array) -> str:
    """A text that is equal only for arrays with the same contents, within this process. A frozen array is not read."""
    owner = _owner(array)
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
        callers = {id(_owner(array)) for array in _arrays_in([*args, *kwargs.values()])} - _frozen.keys()
        if callers.isdisjoint(id(_owner(array)) for array in arrays):
            for array in arrays:
                freeze(array)
            _results[key] = result
        return result

    return remembered


def random_array(shape: Shape, dtype: npt.DTypeLike = "f32", seed: int = 0) -> Array:
    """Return a read-only array of random numbers. Floats are uniform from -1 to 1, and integers over their whole range.

    - `shape`: the number of elements, or a tuple of sides.
    - `dtype`: the type of an element, as for `to_dtype`.
    - `seed`: equal arguments give equal numbers, so give each input of a kernel another seed.

    The numbers are cached, but each call returns a new array, which gets a buffer of its own. Raises `Unsupported` if
    the array would be larger than `MAX_ARRAY_BYTES`.
    """
    sides, element = to_shape(shape), to_dtype(dtype)
    _require_bindable(math.prod(sides), element)
    return distinct(_random_elements(math.prod(sides), element, seed)).reshape(sides)


def random_floats(shape: Shape, seed: int = 0) -> Array:
    """Return `random_array(shape, "f32", seed)`: read-only 32-bit floats from -1 to 1, of that `shape` and `seed`."""
    return random_array(shape, "f32", seed)


@per_problem
def _random_elements(count: int, dtype: np.dtype[Any], seed: int) -> Array:
    source = np.random.SFC64(seed)
    # Only the bits have to be drawn in order. Threads convert them to floats and take the page faults.
    store, drawn_bytes = (_store_floats, max(dtype.itemsize, 4)) if dtype.kind == "f" else (_store_bits, dtype.itemsize)
    values = np.empty(count, dtype)
    stored: list[Future[None]] = []
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, count, _DRAWN_AT_ONCE):
            part = values[start : start + _DRAWN_AT_ONCE]
            stored.append(pool.submit(store, source.random_raw(-(-len(part) * drawn_bytes // 8)), part))
            if len(stored) > 2 * _THREADS:
                stored.pop(0).result()
    for rest in stored:
        rest.result()
    return values


def _store_bits(bits: Array, part: Array) -> None:
    part.view(np.uint8)[:] = bits.view(np.uint8)[: part.nbytes]


def _store_floats(bits: Array, part: Array) -> None:
    """Exactly `2 * x - 1`, for the x that `Generator.random` makes of these bits."""
    size, precision = (8, 53) if part.itemsize == 8 else (4, 24)
    steps = bits.view(f"u{size}")[: len(part)] >> (8 * size - precision)
    floats = steps.view(f"i{size}").astype(f"f{size}")
    floats *= 2.0 ** (1 - precision)
    np.subtract(floats, 1, out=part, casting="same_kind")
