"""Which cases are set against which, and their way through `compare`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from uvkbench.engine import interrupts
from uvkbench.engine.ab.comparison import Comparison, Side, Untimed, compare
from uvkbench.engine.plan.axes import describe_axes
from uvkbench.engine.plan.cases import Case
from uvkbench.engine.runner import Attempt
from uvkbench.results.schema import Row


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
    """The same case in two checkouts."""
    return _matched(a, b, lambda case: case.key)


def pair_across(axis: str, a: Sequence[Case], b: Sequence[Case]) -> list[Pair]:
    """Cases of one problem that agree on every tunable axis that both sides sweep.

    So a variant with an axis of its own, or one that it fixes, is set against the other at each value.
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


def compare_pairs(
    pairs: Sequence[Pair], build: Callable[[Case], Attempt], auto_backend: bool, threshold: float, budget: float | None
) -> Iterator[Comparison]:
    """Each case is built once, and kept until its last pair."""
    uses = Counter(case for pair in pairs if pair.a and pair.b for case in (pair.a, pair.b))
    built: dict[Case, Attempt] = {}

    def side(case: Case) -> Side:
        attempt = built[case] = built.get(case) or build(case)
        uses[case] -= 1
        if not uses[case]:
            del built[case]
        return Side(attempt.trial.twin(), attempt.error, case.benchmark.path, attempt.gives_up)

    for pair in pairs:
        if pair.a and pair.b:
            a, b = side(pair.a), side(pair.b)
            with interrupts.allowed():
                comparison = compare(a, b, pair.names, auto_backend, threshold, budget)
            yield comparison
        else:
            verdict, lacking = (Untimed.ONLY_A, "B") if pair.a else (Untimed.ONLY_B, "A")
            yield Comparison(pair.names | {"verdict": verdict.value, "reason": f"{lacking} has no such case"})
