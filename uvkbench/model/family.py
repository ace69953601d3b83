"""A family: a function from arrays and axes to a Kernel, which can be run by name."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast, overload

import numpy as np

from uvkbench.model.arrays import dtype_name
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import Unsupported
from uvkbench.model.giving_up import GivesUp, check_gives_up, given_up
from uvkbench.model.kernel import Kernel

Family = Callable[..., Kernel]
F = TypeVar("F", bound=Family)

Preference = Callable[..., Mapping[str, Any] | Sequence[Mapping[str, Any]]]


class _Declared(NamedTuple):
    function: Family
    name: str
    prefers: Preference | None


# The user's own families by name. Built-in ones are looked up in their modules, so neither kind replaces the other.
FAMILIES: dict[str, Family] = {}
# Every family, built in or not, including those whose name a later one has taken.
_DECLARED: list[_Declared] = []


@overload
def family(function: F) -> F: ...
@overload
def family(*, prefers: Preference | None = None, gives_up: GivesUp | None = None) -> Callable[[F], F]: ...
def family(
    function: F | None = None, *, prefers: Preference | None = None, gives_up: GivesUp | None = None
) -> F | Callable[[F], F]:
    """Decorate a function that returns a `Kernel`, so that `measure` and `evaluate` know it by name.

    Write `@family`, or `@family(prefers=..., gives_up=...)`.

    - `function`: takes its arrays first, and then its axes with their defaults. If it has a parameter `capabilities` or
      `subgroup_size`, it is given the device's `Capabilities` or the size that the case requests.
    - `prefers`: a function that chooses axes for a device and a problem. It is called as `prefers(capabilities,
      **arguments)`, with the family's arguments, and returns a dict of axes or a list of such dicts, the best first.
      `measure` and `evaluate` use the first dict that the device can run and of whose axes the caller has set none. If
      there is no such dict, they use the defaults of `function`.
    - `gives_up`: as for `sweep`. If it is a function, it may take the family's arguments, and the `dtype`, `rows` and
      `n` of the first array. Every row of the family's kernels then says what the kernel gives up.

    The family has the name of the function, or that of its module if the function is called `kernel`. It replaces an
    earlier family of yours with that name. If a built-in family has the name, `measure` and `evaluate` use yours, and
    the built-in benchmark keeps its own.

    Returns the function, which can still be called directly. Raises `UsageError` if `gives_up` names an unknown
    argument.
    """

    def register(one: F) -> F:
        name = one.__module__.rpartition(".")[2] if one.__name__ == "kernel" else one.__name__
        is_the_users = not _is_built_in(one) or any(known.function is one for known in _DECLARED)
        if gives_up is not None:
            one = _noting_what_is_given_up(one, gives_up)
        _DECLARED.append(_Declared(one, name, prefers))
        if is_the_users:
            FAMILIES[name] = one
        return one

    return register(function) if function else register


def _is_built_in(function: Family) -> bool:
    # A user's wrapper made with `functools.wraps` has the `__module__` of what it wraps, but its own globals.
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("uvkbench.kernels.")


def _noting_what_is_given_up(function: F, rule: GivesUp) -> F:
    check_gives_up(rule, [*inspect.signature(function).parameters, "dtype", "rows", "n"])

    @functools.wraps(function)
    def noting(*arrays: Any, **axes: Any) -> Kernel:
        kernel, given = function(*arrays, **axes), arguments(function, arrays, axes)
        if isinstance(kernel, Kernel) and (words := given_up(rule, array_axes(given) | defaults(function) | given)):
            kernel.gives_up = words
        return kernel

    return cast(F, noting)


def preference_of(function: Family) -> Preference | None:
    """The family's `prefers`, or None if its default is the same for every device and problem."""
    return next((one.prefers for one in _DECLARED if one.function is function and one.prefers), None)


def preferred(
    function: Family,
    arrays: Sequence[Any],
    axes: Mapping[str, Any],
    capabilities: Capabilities,
    can_run: Callable[[Mapping[str, Any]], bool] = lambda _: True,
) -> Mapping[str, Any]:
    """The axes that the family prefers here and the caller has not set. It must have accepted these arguments."""
    if not (prefers := preference_of(function)):
        return {}
    given = arguments(function, arrays, axes)
    named = {name: value for name, value in (defaults(function) | given).items() if name != "capabilities"}
    chosen = prefers(capabilities, **named)
    options = [chosen] if isinstance(chosen, Mapping) else chosen
    return next((one for one in options if not one.keys() & given and can_run(one)), {})


def build_preferred(
    function: Family,
    arrays: Sequence[Any],
    axes: Mapping[str, Any],
    offered: Mapping[str, Any],
    require_runnable: Callable[[Kernel], None],
) -> tuple[Kernel, Mapping[str, Any]]:
    """Build the kernel with the family's preferred axes if the device can run it, and return it and those axes."""
    # The kernel is first built as asked, so that the family refuses bad arguments before `prefers` sees them.
    as_asked = None
    with suppress(Unsupported):
        as_asked = build(function, arrays, axes, offered)
    runnable: list[Kernel] = []

    def can_run(better: Mapping[str, Any]) -> bool:
        with suppress(Unsupported):
            require_runnable(kernel := build(function, arrays, {**axes, **better}, offered))
            runnable.append(kernel)
        return bool(runnable)

    chosen = preferred(function, arrays, axes, offered["capabilities"], can_run)
    return (runnable[0] if runnable else as_asked or build(function, arrays, axes, offered)), chosen


def arguments(function: Family, arrays: Sequence[Any], axes: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays and axes by their parameters' names, in the order of the function's parameters."""
    names = list(inspect.signature(function).parameters)
    given = dict(zip(names, arrays, strict=False)) | dict(axes)
    return {name: given[name] for name in [*names, *given] if name in given}


def name_of(function: Family) -> str:
    """The family's name. A `functools.partial` has the name of the function that it wraps."""
    function = getattr(function, "func", function)
    return next((one.name for one in _DECLARED if one.function is function), getattr(function, "__name__", "kernel"))


def defaults(function: Family) -> dict[str, str | int | float]:
    """The default value of each axis that has one."""
    parameters = inspect.signature(function).parameters.items()
    return {name: one.default for name, one in parameters if isinstance(one.default, str | int | float)}


def build(function: Family, arrays: Sequence[Any], axes: Mapping[str, Any], offered: Mapping[str, Any]) -> Kernel:
    """Call a family with `arrays` and `axes`, and with each value of `offered` that it has a further parameter for."""
    signature = inspect.signature(function)
    name = name_of(function)
    unfilled = list(signature.parameters)[len(arrays) :]
    given = {axis: offered[axis] for axis in unfilled if offered.get(axis) is not None} | dict(axes)
    # A script may pass in all of a row's axes. Those include the input's type and shape, which must match the array.
    for axis, actual in array_axes(arguments(function, arrays, axes)).items():
        if axis in given and axis not in signature.parameters and (value := given.pop(axis)) != actual:
            raise ValueError(f"{axis} is {value!r}, but that of the array is {actual!r}")
    for place, (parameter, value) in enumerate(zip(signature.parameters.values(), arrays, strict=False)):
        if parameter.annotation in (str, int, float) and isinstance(value, np.ndarray) and value.ndim:
            raise ValueError(f"{name} takes {place} array{'s' * (place != 1)}, and its axes by name")
    try:
        signature.bind(*arrays, **given)
    except TypeError as error:
        raise ValueError(f"{name}: {error}; it takes {', '.join(signature.parameters)}") from None
    if not isinstance(kernel := function(*arrays, **given), Kernel):
        raise ValueError(f"{name} must return a Kernel, not {type(kernel).__name__}")
    return kernel


def array_axes(given: Mapping[str, Any]) -> dict[str, str | int]:
    """The axes `dtype`, `rows` and `n` of the first argument, or none if it is not an array."""
    # NumPy refuses a list of arrays that differ in length.
    with suppress(ValueError):
        if (first := np.asarray(next(iter(given.values()), None))).ndim:
            return {"dtype": dtype_name(first.dtype), "rows": int(np.prod(first.shape[:-1])), "n": first.shape[-1]}
    return {}
