"""The canary is a small, fixed amount of work. Its time shows the GPU's clock speed, and it does not raise that."""

import functools
import math
import statistics

from uvkbench.device.client import Device
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import timers
from uvkbench.engine.timing.bracketing import timestamps_work

_STEPS = 8000
# A reading is the least of this many runs, since the first finds cold caches and any may be interrupted.
_RUNS = 3
# On the host's clock a reading is of many runs, which take this many times an empty submission, within these seconds.
_TIMES_THE_FLOOR, _LEAST_SECONDS, _MOST_SECONDS = 8, 0.002, 0.01
_MOST_REPEATS = 512


class Canary:
    """The canary on one device. `is_exact` is true if the GPU's timestamps time it, and false if the host does."""

    def __init__(self, device: Device) -> None:
        self.is_exact = timestamps_work(device)
        self._device, self._loaded = device, probes.spin(device, groups=1, steps=_STEPS)
        self.job = self._loaded.job
        self._repeats, self._floor = 4, math.inf
        for _ in range(0 if self.is_exact else 2):
            self._on_the_hosts_clock()

    @property
    def full_clock(self) -> float:
        """The least ratio of the best reading to another one at which that other still counts as the full clock."""
        return 0.97 if self.is_exact else 0.8

    def read(self) -> float:
        """Run the canary, and return the microseconds that one run takes."""
        taken = timers.by_timestamps(self._loaded, _RUNS) if self.is_exact else []
        return min(taken) if taken else self._on_the_hosts_clock()

    @functools.cached_property
    def _idle(self) -> Loaded:
        return probes.spin(self._device, groups=1, steps=0)

    def _on_the_hosts_clock(self) -> float:
        submissions = self._device.submit([[self._idle.job], [self.job] * self._repeats] * _RUNS)
        floors, waits = ([one.seconds for one in submissions[start::2]] for start in (0, 1))
        self._floor = min(self._floor, *floors, min(waits) / 2)
        seconds = (min(waits) - self._floor) / self._repeats
        wanted = min(max(_TIMES_THE_FLOOR * statistics.median(floors), _LEAST_SECONDS), _MOST_SECONDS)
        self._repeats = min(math.ceil(wanted / seconds), _MOST_REPEATS)
        return seconds * 1e6


@diagnostic("reading the GPU's clock with the canary", "the GPU may be timed at its idle clock, and canary_us is empty")
def canary_of(device: Device) -> Canary:
    return Canary(device)
