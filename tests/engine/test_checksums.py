import numpy as np
import pytest

from uvkbench import Fill, Kernel, Output, random_array
from uvkbench.engine.binding.program import Program
from uvkbench.engine.checking.checksums import Checksums
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import poisons


@pytest.mark.parametrize("count", [1, 3, 4, 5, 256, 257, 261, 2**17, 2**17 + 2, 200_003])
def test_every_word_is_summed_once_and_poisoned_and_the_guard_is_neither(lavapipe, count):
    output, words = Output(count, "u32"), random_array(count, "u32")
    places = np.arange(count, dtype=np.uint32)
    mixed = (words ^ places * 0x9E3779B1) * 0x85EBCA6B
    mixed = (mixed ^ mixed >> 15) * 0xC2B2AE35
    first, second = mixed ^ mixed >> 16, (mixed ^ mixed >> 11) * (2 * places + 0x27D4EB2F)
    expected = int(first.sum(dtype=np.uint32)) | int(second.sum(dtype=np.uint32)) << 32

    with Loaded(lavapipe, Program(Kernel(Fill(output))).work, "vulkan") as loaded:
        buffer = loaded.work.outputs[0].buffer
        loaded.poison(7)
        lavapipe.write("vulkan", buffer, words.view(np.uint8).data)
        checksums = Checksums(loaded, 0, count)
        assert checksums.now() == expected
        checksums.start()
        lavapipe.submit([[checksums.job]])
        assert checksums.taken(1) == [expected]
        checksums.close()
        left = np.empty(count + 4, np.uint32)
        lavapipe.read("vulkan", buffer, left.view(np.uint8).data)
    assert left.tolist() == [poisons(words.dtype)[1]] * count + [7] * 4
