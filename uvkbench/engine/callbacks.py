"""Calls into a benchmark's own code."""

import functools
import inspect
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType

import numpy as np

from uvkbench.model.arrays import fingerprint

# How much of what a function can reach is looked at.
_MOST_VALUES, _MOST_PARTS = 2000, 100


@contextmanager
def calling_back() -> Iterator[None]:
    """`pytest.fail` and `sys.exit` raise no `Exception`, and would end the whole run instead of their case."""
    try:
        yield
    except (Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__) from None


def state_of(functions: Iterable[object]) -> list[object]:
    """Changes with the arrays, numbers and objects that the functions can reach."""
    reached, seen = list(functions), set()
    state: list[object] = []
    for value in itertools.islice(reached, _MOST_VALUES):
        if isinstance(value, np.ndarray):
            state.append(fingerprint(value) if value.dtype.kind in "biufc" else hash(value.tobytes()))
        elif isinstance(value, str | bytes | int | float | np.generic):
            state.append(repr(value))
        else:
            state.append(id(value))
            if id(value) not in seen:
                seen.add(id(value))
                reached += itertools.islice(_parts(value), _MOST_PARTS)
    return state


def _global_names(code: CodeType) -> list[str]:
    """A generator expression or an inner function has code of its own."""
    inner = (_global_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *itertools.chain.from_iterable(inner)]


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, functools.partial):
        return value.func, *value.args, *value.keywords.values()
    if inspect.ismethod(value):
        return value.__self__, value.__func__
    if inspect.isfunction(value):
        parts = [*(value.__defaults__ or ()), *map(value.__globals__.get, _global_names(value.__code__))]
        for cell in value.__closure__ or ():
            # The variable may have been deleted.
            with suppress(ValueError):
                parts.append(cell.cell_contents)
        return parts
    if isinstance(value, dict | list | tuple):
        return value.values() if isinstance(value, dict) else value
    return () if inspect.ismodule(value) or inspect.isclass(value) else getattr(value, "__dict__", {}).values()
