"""Decides whether passing its checks proves a kernel right. It does not if an idle kernel would pass them too."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial

import numpy as np

from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.edge_cases import Bound
from uvkbench.engine.checking.expectation import Expectation
from uvkbench.engine.running.poisons import poisons
from uvkbench.model.arrays import Array
from uvkbench.model.job import CopyBuffer, FillBuffer

# A made-up output is made and compared this many elements at a time, since most fail in their first part.
_PART = 1 << 16

# Makes a part of a made-up output.
_Elements = Callable[[slice], Array]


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
    evidence = ({_evidence(one, _idle_contents(program, one)) for one in all_} for program, all_ in alike)
    return any(_Evidence.WORK in found and _Evidence.DOUBT not in found for found in evidence)


def _launches(bound: Bound) -> list[object]:
    return [(launch.spirv, launch.constants, launch.groups, launch.push) for launch in bound.program.job.launches]


def _idle_contents(program: Program, expectation: Expectation) -> _Elements | None:
    """What the output holds if no shader does anything: what it starts as, or what a Copy or Fill sets it up with.

    None if that is the poison. Where no shader writes the output, the Copy or Fill is itself the work.
    """

    def holding(data: Array) -> _Elements:
        return lambda part: data[: expectation.nbytes].view(expectation.dtype)[part].copy()

    buffer = program.memory[expectation.output]
    idle = None if expectation.initial is None else holding(expectation.initial)
    if not any(buffer in launch.writes for launch in program.job.launches):
        return idle
    for step in program.job.steps:
        if isinstance(step, FillBuffer) and step.target == buffer:
            idle = partial(expectation.filled, int(step.word) & 0xFFFFFFFF)
        elif isinstance(step, CopyBuffer) and step.target == buffer:
            copied = np.frombuffer(program.contents.get(step.source, b""), np.uint8)
            idle = holding(copied) if len(copied) >= expectation.nbytes else idle
    return idle


def _evidence(expectation: Expectation, idle: _Elements | None) -> _Evidence:
    count, dtype = expectation.count, expectation.dtype

    def passes_poisons(exactly: bool = False) -> bool:
        return all(_passes(expectation, partial(expectation.filled, word), word, exactly) for word in poisons(dtype))

    def passes_idle(exactly: bool = False) -> bool:
        return _passes(expectation, idle, 0, exactly) if idle else passes_poisons(exactly)

    def passes_all(value: float, exactly: bool = False) -> bool:
        return _passes(expectation, lambda part: np.full(len(range(count)[part]), value, dtype), 0, exactly)

    is_up_to_check = expectation.output.check and (expectation.values is None or not expectation.values.size)
    if passes_idle():
        is_in_doubt = passes_poisons() if is_up_to_check else not passes_idle(exactly=True)
        return _Evidence.DOUBT if is_in_doubt else _Evidence.NOTHING
    # Outside uvkbench an untouched buffer often holds zeros. They show work only where nothing else is right.
    if not passes_all(0):
        return _Evidence.WORK
    if not is_up_to_check:
        return _Evidence.WORK if passes_all(0, exactly=True) else _Evidence.DOUBT
    return _Evidence.NOTHING if passes_all(np.finfo(dtype).tiny if dtype.kind in "fc" else 1) else _Evidence.WORK


def _passes(expectation: Expectation, elements: _Elements, poison: int, exactly: bool) -> bool:
    for start in range(0, 0 if expectation.values is None else expectation.values.size, _PART):
        if expectation.difference(elements(slice(start, start + _PART)), poison, start, exactly):
            return False
    if not expectation.output.check:
        return True
    try:
        with np.errstate(all="ignore"):
            return not expectation.complaint(elements(slice(None)))
    except KeyboardInterrupt:
        raise
    except BaseException:
        # A check fails on poison in this way if it uses the output as indices, or calls `pytest.fail`.
        return False
