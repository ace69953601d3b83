"""The guard words after each output and scratch buffer, in which a write past the end shows."""

from collections.abc import Iterable

import numpy as np

from uvkbench.engine.loaded import Loaded
from uvkbench.model.errors import WrongResult
from uvkbench.model.kernel import Memory, Output


def poison(loaded: Loaded, word: int) -> None:
    """Fill the outputs, and every guard."""
    loaded.poison(word)
    fill(loaded, [memory for memory in loaded.program.memory if not isinstance(memory, Output)], word)


def fill(loaded: Loaded, memories: Iterable[Memory], word: int) -> None:
    """The guards of these alone."""
    for buffer in map(loaded.program.memory.__getitem__, memories):
        words = np.full(buffer.guard // 4, word, np.uint32)
        loaded.device.write(loaded.backend, buffer, words.view(np.uint8).data, buffer.size)


def inspect(loaded: Loaded, word: int) -> None:
    """Raise WrongResult unless every guard still holds the word."""
    for memory, buffer in loaded.program.memory.items():
        words = np.empty(buffer.guard // 4, np.uint32)
        loaded.device.read(loaded.backend, buffer, words.view(np.uint8).data, buffer.size)
        if (changed := np.flatnonzero(words != word)).size:
            raise _past_the_end(loaded, memory, buffer.size + 4 * changed[0])


def inspect_padding(loaded: Loaded, word: int) -> None:
    """The same for the bytes between an output and its guard. Checksums poison those anew, so it comes before them."""
    for output, padding in loaded.program.paddings.items():
        buffer, found = loaded.program.memory[output], bytearray(4)
        last = buffer.size - 4
        loaded.device.read(loaded.backend, buffer, memoryview(found), last)
        before = (word if padding.word is None else padding.word).to_bytes(4, "little")
        for byte in range(padding.start, buffer.size):
            if found[byte - last] != before[byte - last]:
                raise _past_the_end(loaded, output, byte)


def _past_the_end(loaded: Loaded, memory: Memory, byte: int) -> WrongResult:
    kin = [other for other in loaded.program.memory if type(other) is type(memory)]
    name = f"{type(memory).__name__.lower()}{f' {kin.index(memory)}' if len(kin) > 1 else ''}"
    return WrongResult(
        f"the kernel writes past the end of its {name}, which has {memory.nbytes:,} bytes: first at byte {byte:,}"
    )
