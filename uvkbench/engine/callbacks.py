"""Calls into a benchmark's own code."""

import functools
import inspect
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import numpy as np

from uvkbench.model.arrays import fingerprint

# How much of what a function can reach is looked at.
_DEPTH, _ITEMS = 5, 100


@contextmanager
def calling_back() -> Iterator[None]:
    """`pytest.fail` and `sys.exit` raise no `Exception`, and would end the whole run instead of their case."""
    try:
        yield
    except (Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__) from None


def state_of(value: object, depth: int = _DEPTH) -> object:
    """Changes with the arrays, numbers and objects that a function can reach."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return fingerprint(value)
    if isinstance(value, str | bytes | int | float | np.generic):
        return repr(value)
    return id(value), depth and [state_of(part, depth - 1) for part in itertools.islice(_parts(value), _ITEMS)]


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, functools.partial):
        return value.func, *value.args, *value.keywords.values()
    if inspect.ismethod(value):
        return value.__self__, value.__func__
    if inspect.isfunction(value):
        parts = [*(value.__defaults__ or ()), *map(value.__globals__.get, value.__code__.co_names)]
        for cell in value.__closure__ or ():
            # The variable may have been deleted.
            with suppress(ValueError):
                parts.append(cell.cell_contents)
        return parts
    if isinstance(value, dict | list | tuple):
        return value.values() if isinstance(value, dict) else value
    return () if inspect.ismodule(value) or inspect.isclass(value) else getattr(value, "__dict__", {}).values()
