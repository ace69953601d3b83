"""Whether passing a check proves anything. It does not if the output of a kernel that did nothing would pass too."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial

import numpy as np

from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.checking.poisons import poisons
from uvkbench.model.arrays import Array

# An array that fails seldom gets past its first part, so the rest need not be made.
_PART = 1 << 16


class _Evidence(Enum):
    """What one output can show."""

    WORK = auto()
    # It may rightly stay as it starts or be zero, like an overflow flag, or a count that only has to be in a range.
    NOTHING = auto()
    # It could pass although it was never computed.
    DOUBT = auto()


def is_proven(case: Bound, edge_cases: Iterable[Bound]) -> bool:
    """Whether some output shows the kernel's work, and none leaves a doubt. This may call `check` functions.

    An edge case that makes the very same launch on another input can give that proof in the case's place.
    """
    alike = (one for one in (case, *edge_cases) if _launches(one) == _launches(case))
    evidence = (set(map(_evidence, one.expectations)) for one in alike)
    return any(_Evidence.WORK in found and _Evidence.DOUBT not in found for found in evidence)


def _launches(bound: Bound) -> list[object]:
    return [(launch.spirv, launch.constants, launch.groups, launch.push) for launch in bound.program.job.launches]


def _evidence(expectation: Expectation) -> _Evidence:
    words = poisons(expectation.dtype) if expectation.initial is None else (0,)

    def passes_untouched(exactly: bool) -> bool:
        return all(_passes(expectation, partial(expectation.before, word), word, exactly) for word in words)

    def passes_all(value: float, exactly: bool = False) -> bool:
        count, dtype = expectation.count, expectation.dtype
        return _passes(expectation, lambda part: np.full(len(range(count)[part]), value, dtype), 0, exactly)

    compared = 0 if expectation.values is None else expectation.values.size
    has_whole_reference = expectation.values is not None and compared == expectation.count
    if passes_untouched(exactly=False):
        return _Evidence.NOTHING if has_whole_reference and passes_untouched(exactly=True) else _Evidence.DOUBT
    # Outside uvkbench an untouched buffer often holds zeros. They show work only where nothing else is right.
    if not passes_all(0):
        return _Evidence.WORK
    if compared:
        return _Evidence.WORK if passes_all(0, exactly=True) else _Evidence.DOUBT
    next_to_zero = np.finfo(expectation.dtype).tiny if expectation.dtype.kind in "fc" else 1
    return _Evidence.NOTHING if passes_all(next_to_zero) else _Evidence.WORK


def _passes(expectation: Expectation, elements: Callable[[slice], Array], poison: int, exactly: bool) -> bool:
    for start in range(0, 0 if expectation.values is None else expectation.values.size, _PART):
        if expectation.difference(elements(slice(start, start + _PART)), poison, start, exactly):
            return False
    if not expectation.output.check:
        return True
    try:
        with np.errstate(all="ignore"):
            return not expectation.complaint(elements(slice(None)))
    except Exception:
        # A check that uses the output as indices, say, fails on poison in this way.
        return False
