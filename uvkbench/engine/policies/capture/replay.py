"""Runs a captured dispatch again on its own device, to learn which outputs repeat and which bytes it writes."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from uvkbench.device.client import Device
from uvkbench.device.selection import select
from uvkbench.emulator.journal import Journal
from uvkbench.emulator.settings import WIDTHS, Order, Settings
from uvkbench.engine.admission import admit
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.differences import difference
from uvkbench.engine.evaluation import open_emulator
from uvkbench.engine.policies.capture.replica import Held, NotCaptured, Repeats, Replica
from uvkbench.engine.policies.capture.writing import Namer, written
from uvkbench.engine.running.holding import held_briefly
from uvkbench.engine.running.poisons import UNWRITTEN
from uvkbench.model.array_identity import freeze
from uvkbench.model.arrays import Array, to_bytes
from uvkbench.model.errors import Unsupported
from uvkbench.model.faults import Fault
from uvkbench.model.kernel import Output, ceil_div

_FEWEST_RUNS, _MOST_RUNS, _SECONDS = 2, 8, 0.2
_MOST_EMULATED_BYTES, _MOST_EMULATED_WORK = 16 << 20, 200_000
# An output is cut at a multiple of this, so that its last vector stays whole.
_VECTOR_BYTES = 32


def bound(replica: Replica, shader: Path, device: Device | None, namer: Namer) -> tuple[Program, list[Output]]:
    """Execute the benchmark's text, without any output's `initial`, and return its Program and its Outputs.

    Raises ShaderError if the text does not suit the shader.
    """
    bare, outputs = copy.copy(replica), list[Output]()
    bare.held = [one if one.after is None else replace(one, before=None) for one in replica.held]
    text, arrays = written(bare, "trial", str(shader.absolute()), (), namer)

    def noted(*arguments: Any, **named: Any) -> Output:
        outputs.append(Output(*arguments, **named))
        return outputs[-1]

    names: dict[str, Any] = {}
    exec(text, names)
    names.update(Output=noted, load=lambda name: freeze(arrays[name]))
    capabilities = device.capabilities if device else None
    return Program(names["kernel"](), replica.shader.subgroup_size, capabilities=capabilities), outputs


def replay(replica: Replica, shader: Path, device: Device, namer: Namer) -> None:
    """Set each output's `repeats`. Give a write-only output initial values with which doing nothing would fail."""
    held = replica.outputs
    with _runner(replica, shader, device, namer) as run:
        first, seen = run(map(_before, held)), [set[Repeats]() for _ in held]
        deadline, varies = time.monotonic() + _SECONDS, [False] * len(held)
        for count in range(_MOST_RUNS):
            if count >= _FEWEST_RUNS and time.monotonic() > deadline:
                break
            for index, got in enumerate(run(map(_before, held)) if count else first):
                seen[index].add(_likeness(held[index], got))
                varies[index] |= not _same_bits(got, first[index])
        starts = [_before(one) if one.is_read else ~to_bytes(_after(one)) for one in held]
        results = first if all(one.is_read for one in held) else run(starts)
    for one, likenesses, has_varied in zip(held, seen, varies, strict=True):
        worst = max(likenesses, key=list(Repeats).index)
        one.repeats = Repeats.NEVER if worst is Repeats.OTHERWISE and has_varied else worst
    if _changed_nothing(replica) and any(one.repeats is Repeats.OTHERWISE for one in held):
        raise NotCaptured(
            "the run that was copied did nothing, as under conditional rendering: --skip may reach another"
        )
    if _counts_with_atomics(replica) and any(one.repeats is Repeats.EXACTLY for one in held):
        _try_in_reverse(replica, shader, device.capabilities.subgroup_size, namer)
    for one, start, got in zip(held, starts, results, strict=True):
        if not one.is_read:
            _start_afresh(one, start, to_bytes(got))


def doubts(replica: Replica) -> list[str]:
    """A note if the captured outputs could not tell the kernel from one that does nothing."""
    words = "its outputs already held its results, so doing nothing would pass too: --skip may reach another run"
    return [words] * _changed_nothing(replica)


def _changed_nothing(replica: Replica) -> bool:
    return all(one.before is not None and _same_bits(one.before, _after(one)) for one in replica.outputs)


@contextmanager
def _runner(
    replica: Replica, shader: Path, device: Device, namer: Namer
) -> Iterator[Callable[[Iterable[Array]], list[Array]]]:
    """Yield a function that takes the outputs' initial values, runs the kernel once, and returns the outputs."""
    program, outputs = bound(replica, shader, device, namer)
    slots = list(map(program.slot, outputs))
    admit(device, program.work, "vulkan")
    with held_briefly(device, program.work, "vulkan") as loaded:

        def run(starts: Iterable[Array]) -> list[Array]:
            for slot, start in zip(slots, starts, strict=True):
                device.write(loaded.backend, slot.buffer, to_bytes(start).data, 0)
            loaded.run()
            return [loaded.read(slot) for slot in slots]

        yield run


def _counts_with_atomics(replica: Replica) -> bool:
    """Whether it uses what an atomic returns, as an append does."""
    entry = replica.entry
    return any(
        one.op.startswith("Atomic") and one.op != "AtomicLoad" and one.result in entry.accesses.used
        for one in entry.code
    )


def _try_in_reverse(replica: Replica, shader: Path, lanes: int, namer: Namer) -> None:
    """A device may keep to one order of its atomics by chance. The emulator takes another, if the kernel is small."""
    lanes = replica.shader.subgroup_size or lanes
    if sum(_before(one).nbytes for one in replica.held) > _MOST_EMULATED_BYTES or lanes not in WIDTHS:
        return
    settings = Settings(lanes, lanes, Order.REVERSE, work_limit=_MOST_EMULATED_WORK, journal=Journal())
    with (
        suppress(Unsupported, Fault),
        open_emulator(select([f"emulator:{lanes}"])[0], settings) as emulator,
        _runner(replica, shader, emulator, namer) as run,
    ):
        for one, got in zip(replica.outputs, run(map(_before, replica.outputs)), strict=True):
            if one.repeats is Repeats.EXACTLY and _likeness(one, got) is Repeats.IN_ANY_ORDER:
                one.repeats = Repeats.IN_ANY_ORDER


def _before(held: Held) -> Array:
    assert held.before is not None
    return held.before


def _after(held: Held) -> Array:
    assert held.after is not None
    return held.after


def _same_bits(first: Array, second: Array) -> bool:
    return np.array_equal(to_bytes(first), to_bytes(second))


def _likeness(held: Held, got: Array) -> Repeats:
    def is_close(ours: Array, theirs: Array) -> bool:
        return not difference(ours, theirs, np.array(held.atol), held.rtol, UNWRITTEN[0])

    got, after = got.reshape(-1), _after(held).reshape(-1)
    if _same_bits(got, after):
        return Repeats.EXACTLY
    if is_close(got, after):
        return Repeats.WITHIN_TOLERANCE
    return (
        Repeats.IN_ANY_ORDER if not after.dtype.names and is_close(np.sort(got), np.sort(after)) else Repeats.OTHERWISE
    )


def _start_afresh(held: Held, start: Array, got: Array) -> None:
    """`start` differed from the program's result in every byte, so what is still `start` in `got` was not written.

    In the program the output may have held the right values already, from an earlier run.
    """
    after, is_written = _after(held), got != start
    if held.repeats is Repeats.EXACTLY and (is_written & (got != to_bytes(after))).any():
        # It does depend on its start, in some way that reading the shader did not show.
        return
    before = _before(held)
    if held.repeats is Repeats.EXACTLY and held.least_size:
        # Programs often bind all that is left of a large buffer, which holds nothing of this kernel's.
        end = len(is_written) - int(is_written[::-1].argmax()) if is_written.any() else 0
        size = max(ceil_div(end + -end % _VECTOR_BYTES, after.itemsize), held.least_size)
        held.after = after = after[:size]
        before, start, is_written = before[:size], start[: after.nbytes], is_written[: after.nbytes]
    mixed = None if is_written.all() else np.where(is_written, start, to_bytes(before))
    held.before = None if mixed is None else mixed.view(after.dtype).reshape(after.shape)
