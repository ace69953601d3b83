"""Checksums of an output, taken on the device, so that bytes which have been compared once need not travel again."""

from collections.abc import Sequence

import numpy as np

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.running.poisons import poisons
from uvkbench.model.kernel import Dispatch, Kernel, Output, ceil_div
from uvkbench.model.paths import PROBES

MOST_RUNS = 32
_LOCAL_SIZE = 64
_ONLY_LOOK = 0x80000000


def _dispatch(device: Device, checked: Output, sums: Output, nbytes: int, poison_words: Sequence[int]) -> Dispatch:
    words = ceil_div(nbytes, 4)
    # A software driver is quickest with few workgroups, but may end loops after 65,535 trips.
    words_each = 1024 if device.capabilities.is_software else 16
    return Dispatch(
        PROBES / "checksum.comp",
        [checked, sums],
        groups=min(max(ceil_div(words, _LOCAL_SIZE * words_each), 1), 8192),
        local_size=_LOCAL_SIZE,
        push=[words, 0xFFFFFFFF >> 8 * (-nbytes % 4), *poison_words],
    )


def checksums_work(device: Device, backend: str) -> bool:
    """Whether the device can take checksums. The emulator takes none, since each would cost as much as the kernel."""
    return not device.is_emulated and bool(_runs(device, probes.stand_in_for(backend)))


@diagnostic("the checksum on the device", "every checked run's output is copied to the host, which is slower")
def _runs(device: Device, backend: str) -> bool:
    dispatch = _dispatch(device, Output(1, "u32"), Output(1 + 2 * MOST_RUNS, "u32"), 4, poisons(np.dtype(np.uint32)))
    with probes.load(device, "checksum", dispatch, backend) as loaded:
        loaded.run()
    return True


class Checksums:
    """`job` takes the checksum of one run and poisons the output for the next. See shaders/probe/checksum.comp."""

    def __init__(self, loaded: Loaded, number: int, count: int) -> None:
        """The checksums cover the first `count` elements of the output with this number."""
        device, slot = loaded.device, loaded.work.outputs[number]
        checked, sums = Output(1, "u32"), Output(1 + 2 * MOST_RUNS, "u32")
        dispatch = _dispatch(device, checked, sums, count * slot.dtype.itemsize, poisons(slot.dtype))
        program = Program(Kernel(dispatch), namespace=f"checksum{number}", memory={checked: slot.buffer})
        self._loaded, self._sums = Loaded(device, program.work, loaded.backend), program.slot(sums)

    @property
    def job(self) -> Prepared:
        return self._loaded.job

    def close(self) -> None:
        self._loaded.close()

    def start(self) -> None:
        self._fill(0)

    def taken(self, runs: int) -> list[int]:
        """Return the checksums of the first `runs` runs since `start`."""
        return self._read(runs, 0)

    def now(self) -> int:
        """Return the checksum of what the output holds, and leave the output as it is."""
        self._fill(_ONLY_LOOK)
        self._loaded.run()
        return self._read(1, _ONLY_LOOK)[0]

    def _fill(self, word: int) -> None:
        self._loaded.device.fill(self._loaded.backend, self._sums.buffer, word)

    def _read(self, runs: int, filled_with: int) -> list[int]:
        sums = self._loaded.read(self._sums)[1 : 1 + 2 * runs] - np.uint32(filled_with)
        return [int(checksum) for checksum in sums.view(np.uint64)]
