"""The guard words after each output and scratch buffer, in which a write past the end shows."""

import numpy as np

from uvkbench.engine.loaded import Loaded
from uvkbench.model.errors import WrongResult
from uvkbench.model.kernel import Output


def poison(loaded: Loaded, word: int) -> None:
    """Fill the outputs, and every guard."""
    loaded.poison(word)
    for memory, buffer in loaded.program.memory.items():
        if buffer.guard and not isinstance(memory, Output):
            words = np.full(buffer.guard // 4, word, np.uint32)
            loaded.device.write(loaded.backend, buffer, words.view(np.uint8).data, buffer.size)


def inspect(loaded: Loaded, word: int) -> None:
    """Raise WrongResult unless every guard still holds the word."""
    for memory, buffer in loaded.program.memory.items():
        words = np.empty(buffer.guard // 4, np.uint32)
        loaded.device.read(loaded.backend, buffer, words.view(np.uint8).data, buffer.size)
        if (changed := np.flatnonzero(words != word)).size:
            kin = [other for other in loaded.program.memory if type(other) is type(memory)]
            name = f"{type(memory).__name__.lower()}{f' {kin.index(memory)}' if len(kin) > 1 else ''}"
            raise WrongResult(
                f"the kernel writes past the end of its {name}, which has {memory.nbytes:,} bytes: "
                f"first at byte {buffer.size + 4 * changed[0]:,}"
            )
