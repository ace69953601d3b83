"""`@sweep`: the axes of a benchmark, and the cases that their values give on a device."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from uvkbench.model.arrays import DTYPES
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.errors import UsageError
from uvkbench.model.giving_up import GivesUp, check_gives_up
from uvkbench.results.schema import AXIS_COLUMNS, COLUMNS, Cell

PRESETS = ("quick", "full")
MAX_CASES = 100_000
# The value that leaves an axis to the device.
AUTO = "auto"
ALWAYS_TUNABLE = ("variant", "local_size", "subgroup_size")
# The largest array that a phone gets, unless `--axis` sets `n`.
MOBILE_ARRAY_BYTES = 16 << 20

Axes = dict[str, Cell]
Grid = Mapping[str, Any]
Overrides = Mapping[str, Sequence[Cell]]
F = TypeVar("F", bound=Callable[..., Any])


def powers_of_two(first: int, last: int, step: int = 1) -> list[int]:
    """Return a list of the powers of two whose exponents go from `first` to `last`, both included, in steps of `step`.

    `powers_of_two(4, 10, 2)` is `[16, 64, 256, 1024]`.
    """
    return [2**exponent for exponent in range(first, last + 1, step)]


@dataclass(frozen=True)
class ByDevice:
    software: tuple[Cell, ...]
    mobile: tuple[Cell, ...]
    desktop: tuple[Cell, ...]

    def __call__(self, device: Capabilities) -> tuple[Cell, ...]:
        return self.software if device.is_software else self.mobile if device.is_mobile else self.desktop

    def __iter__(self) -> Iterator[Cell]:
        return iter((*self.software, *self.mobile, *self.desktop))


def by_device(*, software: Any = None, mobile: Any = None, desktop: Any) -> ByDevice:
    """Return an axis for `sweep` whose values depend on the kind of device.

    - `software`: the values on a software driver or the emulator. By default they are those of `mobile`.
    - `mobile`: the values on a phone or a small board. By default they are those of `desktop`.
    - `desktop`: the values on any other GPU.

    Each is one value or a list. An empty list gives that kind of device none of these cases. `--axis` replaces the
    values on every kind. Raises `UsageError` for a function or a dict.
    """
    mobile = desktop if mobile is None else mobile
    kinds = (mobile if software is None else software, mobile, desktop)
    if any(callable(values) or isinstance(values, Mapping) for values in kinds):
        raise UsageError("by_device takes a value or a list of values for each kind of device")
    return ByDevice(*(tuple(_listed(values)) for values in kinds))


def sweep(
    *,
    quick: Grid | Sequence[Grid] | None = None,
    full: Grid | Sequence[Grid] | None = None,
    tunable: Sequence[str] = (),
    where: Callable[..., bool] | None = None,
    describe: Mapping[str, str] | None = None,
    gives_up: GivesUp | None = None,
    **axes: Any,
) -> Callable[[F], F]:
    """Return a decorator that runs a benchmark's function once for each combination of the axes' values.

    The function is given those axes that it has parameters for. Every benchmark also has the axes `subgroup_size` and
    `cache`.

    - `axes`: each other keyword argument is an axis, in one of the three forms below.
    - `quick`, `full`: further axes for that preset, as a dict, or as a list of dicts whose cases are joined. If only
      one of the two is given, both presets use it.
    - `tunable`: the names of the axes that choose how a problem is solved, besides `variant`, `local_size` and
      `subgroup_size`. The other axes say which problem it is, and only cases of one problem are ranked together.
    - `where`: a function that returns false for the combinations to drop. Its parameters may be axes,
      `gpu_capabilities`, and `asked`, which holds the names of the axes that `--axis` has set.
    - `describe`: a dict from each variant to a line of text about it, which listings and reports show.
    - `gives_up`: a dict from a variant to a few words for the guarantee that it drops, as in `{"fast": "accuracy"}`. It
      may also be a function whose parameters are axes, and which returns such words or `None`. A case is ranked only
      against those that give up the same thing.

    An axis is one of these:

    - A list of numbers or strings. `--axis NAME=V1,V2` replaces it.
    - A function that takes the device's `Capabilities` and returns such a list. `by_device` makes one.
    - A dict from each value to a dict of further axes that only this value has, as in `variant={"loop": {"local_size":
      1}, "tiled": {"tile": [8, 16]}}`. A further axis with one bare value is fixed, and `--axis` does not change it. In
      a case that lacks an axis, the function gets `None` for it.

    Raises `UsageError` if an axis has the name of another column of the results, or if an argument names an axis or a
    variant that does not exist.
    """
    descriptions = {} if describe is None else describe
    if not isinstance(descriptions, Mapping):
        raise UsageError("`describe` takes a dict with a line of text for each variant, so no axis can have that name")
    presets = {}
    for name, grids in (("quick", quick or full or {}), ("full", full or quick or {})):
        presets[name] = tuple({**axes, **grid} for grid in ([grids] if isinstance(grids, Mapping) else grids))
    declared = Sweep(presets, (*ALWAYS_TUNABLE, *tunable), where, descriptions, gives_up)
    for name, values in declared.values().items():
        for value in values:
            check_axis(name, value)
    if unknown := set(tunable) - set(declared.values()) - set(ALWAYS_TUNABLE):
        raise UsageError(f"`tunable` names {', '.join(sorted(unknown))}, which is not an axis")
    for variant, line in descriptions.items():
        if variant not in declared.values().get("variant", ()):
            raise UsageError(f"`describe` names {variant!r}, which is not a variant")
        if not isinstance(line, str):
            raise UsageError(f"`describe` takes a line of text for {variant!r}, not {line!r}")
    if gives_up is not None:
        check_gives_up(gives_up, declared.values())
    for variant in gives_up if isinstance(gives_up, Mapping) else ():
        if variant not in declared.values()["variant"]:
            raise UsageError(f"`gives_up` names {variant!r}, which is not a variant")
    offered = {*declared.values(), "gpu_capabilities", "asked"}
    if where and (unknown := inspect.signature(where).parameters.keys() - offered):
        raise UsageError(f"`where` takes {', '.join(sorted(unknown))}, which is not an axis")

    def attach(function: F) -> F:
        function.uvk_sweep = declared  # type: ignore[attr-defined]
        return function

    return attach


def check_axis(name: str, value: object) -> None:
    """Raise UsageError if a row of the results could not hold this axis or its value."""
    if name in COLUMNS and name not in AXIS_COLUMNS:
        raise UsageError(f"an axis cannot be named {name}, which is a column of the results")
    if COLUMNS.get(name) is int and not (isinstance(value, int) or value in (None, AUTO)):
        raise UsageError(f"the axis {name} takes whole numbers, not {value!r}: give each dimension an axis of its own")


def _listed(values: Any) -> list[Cell]:
    """NumPy's scalars become Python's, which JSON can hold."""
    single = values is None or isinstance(values, str) or not hasattr(values, "__iter__")
    return [value.item() if hasattr(value, "item") else value for value in ([values] if single else values)]


def _is_computed(values: Any) -> bool:
    """Whether the axis's values are unknown until there is a device."""
    return callable(values) and not isinstance(values, ByDevice)


@dataclass(frozen=True)
class _Fixed:
    value: Cell


def _walk(grid: Grid) -> Iterator[tuple[str, Any]]:
    for name, values in grid.items():
        yield name, values
        if isinstance(values, Mapping):
            for branch in values.values():
                yield from _walk(branch)


@dataclass(frozen=True)
class Sweep:
    presets: Mapping[str, tuple[Grid, ...]]
    tunable: tuple[str, ...] = ALWAYS_TUNABLE
    where: Callable[..., bool] | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    gives_up: GivesUp | None = None

    def values(self) -> dict[str, list[Cell]]:
        """Every axis, with every value that any preset gives it."""
        found: dict[str, dict[Cell, None]] = {}
        for name, values in self._declarations(*PRESETS):
            listed = [AUTO] if _is_computed(values) else _listed(values)
            found.setdefault(name, {}).update(dict.fromkeys(AUTO if value is None else value for value in listed))
        found.setdefault("subgroup_size", {AUTO: None})
        found["cache"] = {"hot": None, "cold": None}
        return {name: list(values) for name, values in found.items()}

    def why_illegal(self, name: str, value: Cell) -> str | None:
        """Why that axis cannot take the value, or None if it can."""
        known = self.values()[name]
        numbers = [number for number in known if isinstance(number, int | float)]
        declarations = [values for axis, values in self._declarations(*PRESETS) if axis == name]
        if value in known or (value == AUTO and name == "subgroup_size"):
            return None
        if name != "subgroup_size" and any(map(_is_computed, declarations)):
            return None
        if value == AUTO and declarations and all(map(callable, declarations)):
            return None
        if name != "subgroup_size" and (not numbers or any(isinstance(values, Mapping) for values in declarations)):
            return f"choose from {', '.join(map(str, known))}"
        if any(isinstance(number, float) for number in numbers):
            return None if isinstance(value, int | float) else "it takes numbers"
        lowest = min([1, *numbers])
        return None if isinstance(value, int) and value >= lowest else f"it takes whole numbers from {lowest} up"

    def cases(
        self, preset: str, overrides: Overrides, device: Capabilities, pin_sizes: bool = True, fitted: bool = True
    ) -> list[Axes]:
        """The cases on this device, with those of one problem next to each other.

        `overrides` are the values of `--axis`. With `pin_sizes`, each subgroup size that the device offers gets cases.
        With `fitted`, a case that exceeds the device's limits is left out, unless its value was asked for.
        """
        names = list(self.values())
        legal = {
            name: [value for value in values if not self.why_illegal(name, value)]
            for name, values in overrides.items()
            if name in names
        }
        sizes = [None, *device.subgroup_sizes] if pin_sizes and len(device.subgroup_sizes) > 1 else [None]
        expansion = _Expansion(self, preset, legal, device)
        grids = ({"cache": ["hot"], "subgroup_size": sizes, **grid} for grid in self.presets[preset])
        spanned = list(itertools.islice(itertools.chain.from_iterable(map(expansion.cases, grids)), MAX_CASES + 1))
        if len(spanned) > MAX_CASES:
            raise UsageError(f"the sweep has more than {MAX_CASES:,} cases: narrow it with --axis")
        unique = {tuple(case.get(name) for name in names): None for case in spanned}
        cases = [dict(zip(names, values, strict=True)) for values in unique]
        if where := self.where:
            wanted = inspect.signature(where).parameters
            given = ({**case, "gpu_capabilities": device, "asked": legal.keys()} for case in cases)
            cases = [case for case, all_ in zip(cases, given, strict=True) if where(**{n: all_[n] for n in wanted})]
        # If no case fits, all are kept, so that their rows say which limit they exceed.
        cases = [case for case in cases if not fitted or _fits(case, legal, device)] or cases
        by_problem: dict[tuple[Cell, ...], list[Axes]] = {}
        for case in cases:
            problem = tuple(value for name, value in case.items() if name not in (*self.tunable, "cache"))
            by_problem.setdefault(problem, []).append(case)
        return [case for group in by_problem.values() for case in group]

    def branches(self, name: str, *presets: str) -> dict[Cell, Grid]:
        """The values of a dict axis in these presets, each with the further axes of its first declaration."""
        found: dict[Cell, Grid] = {}
        for axis, values in self._declarations(*presets):
            if axis == name and isinstance(values, Mapping):
                found = {**values, **found}
        return found

    def _declarations(self, *presets: str) -> Iterator[tuple[str, Any]]:
        for preset in presets:
            for grid in self.presets[preset]:
                yield from _walk(grid)


NO_SWEEP = Sweep(dict.fromkeys(PRESETS, ({},)))


@dataclass(frozen=True)
class _Expansion:
    sweep: Sweep
    preset: str
    overrides: Overrides
    device: Capabilities

    def cases(self, grid: Grid) -> Iterator[Axes]:
        name = next((name for name, values in grid.items() if isinstance(values, Mapping)), None)
        if name is None:
            for values in itertools.product(*(self._values(*axis) for axis in grid.items())):
                yield dict(zip(grid, values, strict=True))
            return
        # A value that only the other preset has can still be asked for.
        own, every = self.sweep.branches(name, self.preset), self.sweep.branches(name, *PRESETS)
        branches = {**{value: branch for value, branch in every.items() if value not in own}, **grid[name]}
        for value in self.overrides.get(name, grid[name]):
            if value in branches:
                further = {
                    axis: _Fixed(values) if isinstance(values, str | int | float | None) else values
                    for axis, values in branches[value].items()
                }
                yield from self.cases({**grid, name: _Fixed(value), **further})

    def _values(self, name: str, declared: Any) -> Sequence[Cell]:
        if isinstance(declared, _Fixed):
            return [declared.value]
        asked = self.overrides.get(name)
        if callable(declared) and (asked is None or (list(asked) == [AUTO] and name != "subgroup_size")):
            return _listed(declared(self.device))
        return _listed(declared) if asked is None else [None if value == AUTO else value for value in asked]


def _fits(case: Axes, overrides: Overrides, device: Capabilities) -> bool:
    local_size, subgroup_size, n, rows = (case.get(name) for name in ("local_size", "subgroup_size", "n", "rows"))
    limit = device.max_workgroup(int(subgroup_size) if subgroup_size else None)
    if "local_size" not in overrides and isinstance(local_size, int) and local_size > limit:
        return False
    if "n" in overrides or not isinstance(n, int):
        return True
    size = n * int(rows or 1) * DTYPES.get(str(case.get("dtype")), DTYPES["f32"]).itemsize
    return size <= min(device.max_buffer_bytes, MOBILE_ARRAY_BYTES if device.is_mobile else size)
