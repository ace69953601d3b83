"""Hold a GPU at its clock, and know the clock, using nothing but work.

Under Vulkan a GPU leaves its idle clock only under sustained load, and an idle clock gives timings as steady as any.
So a load raises the clock, and a canary of fixed work tells it. No driver or card setting is touched.
"""

import math
import time
from dataclasses import dataclass

from uvkbench.device.client import Device, Prepared, per_worker
from uvkbench.engine import probes
from uvkbench.engine.timing import timers

# A batch counts as taken at full clock if the canary was within this of its best.
FULL_CLOCK = 0.97
# Some kernels lift the clock past what the load holds: an H100's matrix units do by 5%. A gain this small can be that.
_LIFT = 1.1
_CANARY_STEPS = 8000
_LOAD_SECONDS = 0.0004
# The reading after one turn also stands for the start of the next, if that comes this soon.
_FRESH_SECONDS = 0.004


@dataclass(frozen=True)
class Pacing:
    """Seconds: of load with no gain before the clock counts as raised, of load at most, and of load to win it back."""

    settle: float
    raise_limit: float
    recover_limit: float
    cool_down: float


# A governor can sit at the idle clock for 0.3 s of load, so a plateau shorter than that proves nothing.
DESKTOP = Pacing(settle=0.8, raise_limit=5.0, recover_limit=0.8, cool_down=0)
# A phone's governor reacts within tens of milliseconds, and long loading would only heat it.
MOBILE = Pacing(settle=0.1, raise_limit=0.4, recover_limit=0.1, cool_down=5.0)


class Canary:
    """Reads the clock without changing it."""

    def __init__(self, device: Device) -> None:
        self._loaded = probes.spin(device, groups=1, steps=_CANARY_STEPS)
        self.job = self._loaded.job
        self._timer = timers.finest(device)

    def read(self) -> float:
        """Microseconds. The least of a few runs, since the first finds cold caches and any may be interrupted."""
        return min(self._timer(self._loaded, 3) or timers.by_submission(self._loaded, 3))


class Clock:
    """Raises the clock as it is made. On a desktop the worker then keeps the GPU busy between requests."""

    def __init__(self, device: Device, canary: Canary) -> None:
        self._device, self._canary = device, canary
        self._latest = -math.inf, 0.0
        self._mobile = device.capabilities.is_mobile
        self._pacing = MOBILE if self._mobile else DESKTOP
        spin, _ = probes.sized_spin(device, _LOAD_SECONDS)
        self._load = self._with_memory_traffic(spin.job)
        # `_target` is what the load is expected to win back: the best, until the device can no longer sustain that.
        self.best = self._target = canary.read()
        if not self._mobile:
            # A host that is busy with other work must leave no gaps in the load.
            device.keep_busy(self._load)
        self._raise()
        self._raised = self.best
        if not self._mobile:
            # Sized again, since the clock is now several times faster.
            resized, _ = probes.sized_spin(device, _LOAD_SECONDS)
            self._load = self._with_memory_traffic(resized.job)
            device.keep_busy(self._load)
            spin.close()

    def read(self) -> float:
        reading = self._canary.read()
        self._latest = time.monotonic(), reading
        self.best, self._target = min(self.best, reading), min(self._target, reading)
        return reading

    def is_on_target(self, reading: float) -> bool:
        return self._target / reading >= FULL_CLOCK

    def settle_for(self, reading: float) -> None:
        """A device that has warmed up for good must not cost every later case its retries."""
        self._target = reading
        if self._raised / reading >= FULL_CLOCK and self._raised <= _LIFT * self.best:
            # The clock is where the load first brought it, so the better one was a kernel's doing.
            self.best = min(self._raised, reading)

    def recover(self) -> float:
        """Load the device until the canary is back on target, for a bounded time. Returns the last reading."""
        if time.monotonic() - self._latest[0] < _FRESH_SECONDS and self.is_on_target(self._latest[1]):
            return self._latest[1]
        deadline = time.monotonic() + self._pacing.recover_limit
        while not self.is_on_target(reading := self.read()) and time.monotonic() < deadline:
            self._push()
        return reading

    def cool_down(self) -> bool:
        """If load does not bring a phone's clock back, it is hot: pause. Returns whether it did."""
        time.sleep(self._pacing.cool_down)
        return self._pacing.cool_down > 0

    def _with_memory_traffic(self, spin: Prepared) -> list[Prepared]:
        """Consumer cards scale their memory clock separately."""
        return [spin, probes.cache_sweep(self._device, "vulkan")]

    def _push(self) -> None:
        self._device.submit([self._load * (1 if self._mobile else 4)] * 4)

    def _raise(self) -> None:
        start = last_gain = time.monotonic()
        plateau = self.best
        while (now := time.monotonic()) - last_gain < self._pacing.settle and now - start < self._pacing.raise_limit:
            self._push()
            if self.read() < 0.99 * plateau:
                plateau, last_gain = self.best, time.monotonic()


@per_worker
def canary_of(device: Device) -> Canary:
    return Canary(device)


@per_worker
def held_clock(device: Device) -> Clock:
    return Clock(device, canary_of(device))


def raise_clock(device: Device) -> None:
    """Does nothing on a CPU, or where the clock is already held."""
    if not device.capabilities.is_software:
        held_clock(device)
