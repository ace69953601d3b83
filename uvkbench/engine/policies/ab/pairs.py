"""Pairs each case of side A with its counterpart on side B, then verifies and compares each pair."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from uvkbench.engine import even_sizes, interrupts
from uvkbench.engine.devices import Devices
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.policies.ab.comparison import Comparison, Side, Untimed, compare
from uvkbench.engine.trial import Trial
from uvkbench.model.arrays import Array
from uvkbench.results.folder import case_key
from uvkbench.results.schema import Row


class Origin(Protocol):
    """Where one side's trials come from: a `Sealer`, here or in another checkout's process."""

    def seal(self, case: Case, backend: str) -> Trial: ...

    def on_direct_backend(self, case: Case, trial: Trial) -> Trial: ...

    def review(self, case: Case, trial: Trial, unseen: Mapping[int, Array]) -> object: ...


@dataclass(frozen=True)
class Pair:
    """One side is None for a case that has no partner."""

    a: Case | None
    b: Case | None

    @property
    def names(self) -> Row:
        case = self.b or self.a
        assert case
        a, b = (describe_axes(side.axes) if side else None for side in (self.a, self.b))
        return {"benchmark": case.benchmark.name, "a": a, "b": b, "device": case.target.name}


def pair_equal(a: Sequence[Case], b: Sequence[Case]) -> list[Pair]:
    """Pair the cases that have the same benchmark and axes, in two checkouts or on two devices."""
    return _matched(a, b, lambda case: case_key("", case.benchmark.name, case.axes))


def pair_across(axis: str, a: Sequence[Case], b: Sequence[Case]) -> list[Pair]:
    """Pair the cases of one problem that differ in `axis`, and agree on every other tunable axis that both sweep.

    If only one side sweeps an axis, each of its values is paired with the same case of the other side.
    """
    problems: dict[Hashable, tuple[list[Case], list[Case]]] = defaultdict(lambda: ([], []))
    for side, cases in enumerate((a, b)):
        for case in cases:
            problem = tuple(item for item in case.problem.items() if item[0] != axis)
            problems[case.benchmark.name, problem][side].append(case)
    return [pair for sides in problems.values() for pair in _matched(*sides, _on_shared_axes(axis, *sides))]


def _on_shared_axes(axis: str, a: Sequence[Case], b: Sequence[Case]) -> Callable[[Case], Hashable]:
    def values(cases: Sequence[Case], name: str) -> set[object]:
        return {case.axes[name] for case in cases}

    names = [name for name in [*a, *b][0].configuration if name != axis and values(a, name) & values(b, name)]
    return lambda case: tuple(case.axes[name] for name in names)


def _matched(a: Sequence[Case], b: Sequence[Case], key: Callable[[Case], Hashable]) -> list[Pair]:
    partners: dict[Hashable, list[Case | None]] = defaultdict(list)
    for case in a:
        partners[key(case)].append(case)
    in_b = set(map(key, b))
    pairs = [Pair(partner, case) for case in b for partner in partners.get(key(case)) or [None]]
    return [*pairs, *(Pair(case, None) for case in a if key(case) not in in_b)]


class Pairing:
    """Compares pairs. `sizes` has what `even_sizes.cautions` needs, for the cases that were verified."""

    def __init__(self, a: Origin, b: Origin, devices: Devices, backend: str) -> None:
        self._a, self._b, self._devices, self._backend = a, b, devices, backend
        self.sizes: dict[str, list[int]] = {}

    def compare(self, pairs: Sequence[Pair], threshold: float, budget: float | None) -> Iterator[Comparison]:
        """Each case is verified once, and kept until its last pair."""
        uses = Counter(case for pair in pairs if pair.a and pair.b for case in (pair.a, pair.b))
        kept: dict[Case, Trial] = {}
        for pair in pairs:
            if not (pair.a and pair.b):
                verdict, lacking = (Untimed.ONLY_A, "B") if pair.a else (Untimed.ONLY_B, "A")
                yield Comparison(pair.names | {"verdict": verdict.value, "reason": f"{lacking} has no such case"})
                continue
            # B comes first, so that another process need not send the inputs that both sides have.
            sides, backend = [(self._b, pair.b), (self._a, pair.a)], self._backend
            for origin, case in sides:
                kept[case] = trial = kept.get(case) or self._seal(origin, case, backend)
                backend = "vulkan" if trial.work and trial.backend == "vulkan" else backend
            b, a = (self._side(origin, case, kept[case], backend) for origin, case in sides)
            uses.subtract((pair.a, pair.b))
            kept = {case: trial for case, trial in kept.items() if uses[case]}
            with interrupts.allowed():
                comparison = compare(a, b, pair.names, threshold, budget)
            yield comparison

    def _seal(self, origin: Origin, case: Case, backend: str) -> Trial:
        trial = origin.seal(case, backend)
        if not trial.error:
            self.sizes.setdefault(case.benchmark.name, []).append(even_sizes.even_size(case, trial))
        return trial

    def _side(self, origin: Origin, case: Case, trial: Trial, backend: str) -> Side:
        """Both sides must use the same back end, or their times could not be compared."""
        if backend == "vulkan":
            trial = replace(origin.on_direct_backend(case, trial), gives_up=trial.gives_up)
        return Side(self._devices.get(case.target), trial, partial(origin.review, case, trial))
