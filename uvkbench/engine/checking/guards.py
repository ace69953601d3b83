"""Fills and inspects the guard words that follow each output and scratch buffer, to catch writes past its end."""

from collections.abc import Iterable

import numpy as np

from uvkbench.engine.binding.work import Slot
from uvkbench.engine.running.loaded import Loaded
from uvkbench.model.errors import WrongResult


def poison(loaded: Loaded, word: int, guard: int) -> None:
    """Fill the outputs with `word`, and every guard with `guard`."""
    loaded.poison(word)
    fill(loaded, [slot for slot in loaded.work.slots if slot.fill is not None or guard != word], guard)


def fill(loaded: Loaded, slots: Iterable[Slot], word: int) -> None:
    """Fill only the guards of these slots with the word."""
    for buffer in (slot.buffer for slot in slots):
        words = np.full(buffer.guard // 4, word, np.uint32)
        loaded.device.write(loaded.backend, buffer, words.view(np.uint8).data, buffer.size)


def inspect(loaded: Loaded, word: int) -> None:
    """Raise WrongResult unless every guard still holds the word."""
    for slot in loaded.work.slots:
        words = np.empty(slot.buffer.guard // 4, np.uint32)
        loaded.device.read(loaded.backend, slot.buffer, words.view(np.uint8).data, slot.buffer.size)
        if (changed := np.flatnonzero(words != word)).size:
            raise _past_the_end(loaded, slot, slot.buffer.size + 4 * changed[0])


def inspect_padding(loaded: Loaded, word: int) -> None:
    """Raise WrongResult if the bytes between an output and its guard have changed. A checksum overwrites those."""
    for slot in loaded.work.outputs:
        if padding := slot.padding:
            found, last = bytearray(4), slot.buffer.size - 4
            loaded.device.read(loaded.backend, slot.buffer, memoryview(found), last)
            before = (word if padding.word is None else padding.word).to_bytes(4, "little")
            for byte in range(padding.start, slot.buffer.size):
                if found[byte - last] != before[byte - last]:
                    raise _past_the_end(loaded, slot, byte)


def _past_the_end(loaded: Loaded, slot: Slot, byte: int) -> WrongResult:
    kin = [other for other in loaded.work.slots if (other.fill is None) == (slot.fill is None)]
    name = f"{'output' if slot.fill is None else 'scratch'}{f' {kin.index(slot)}' if len(kin) > 1 else ''}"
    return WrongResult(
        f"the kernel writes past the end of its {name}, which has {slot.nbytes:,} bytes: first at byte {byte:,}"
    )
