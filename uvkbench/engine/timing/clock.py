"""Holds a GPU at its full clock speed using nothing but work. No driver or card setting is touched.

Under Vulkan a GPU leaves its idle clock only under sustained load, and an idle clock gives timings as steady as any. So
background work, the load, raises the clock, and the time of a fixed piece of work, the canary, measures it.
"""

import math
import statistics
import time
from collections import deque
from dataclasses import dataclass

from uvkbench.device.client import Device, Prepared
from uvkbench.engine.running import probes
from uvkbench.engine.running.diagnostics import diagnostic
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import speed, timers
from uvkbench.engine.timing.canary import Canary, canary_of

# Some kernels lift the clock past what the load holds, as an H100's matrix units do by 5%. A best clock that is within
# this factor of the load's is put down to that, and forgotten.
_LIFT = 1.1
_SPIN_SECONDS = 0.0004
# The reading after one turn also stands for the start of the next, if that comes this soon.
_FRESH_SECONDS = 0.004
# On the host's clock one reading may be lucky, so the median of this many stands for the clock.
_INEXACT_READINGS = 5
# A gapless load lasts for as long as a phone's processor may take to record the next batch.
_GAPLESS_LOAD_SECONDS = 0.003
# A Pixel's governor looks every 20 ms, and climbs only if nothing has interrupted the load.
_UNINTERRUPTED_SECONDS = 0.04
# That governor then goes from its floor to its top within 0.1 s.
_UNBROKEN_SECONDS = 0.12
_COOL_DOWN_SECONDS = 5.0


@dataclass(frozen=True)
class Pacing:
    """How long a kind of device is loaded, in seconds.

    - `settle`: the clock counts as full once this much load has brought no gain.
    - `limit`: the most load that is spent on raising the clock.
    - `lease`: how long the worker keeps up the load after a request.
    """

    settle: float
    limit: float
    lease: float


# A governor can sit at the idle clock for 0.3 s of load, so a plateau shorter than that proves nothing.
DESKTOP = Pacing(settle=0.8, limit=5.0, lease=5.0)
# A phone's governor takes a step every 20 to 100 ms, and long loading would only heat it.
MOBILE = Pacing(settle=0.25, limit=1.5, lease=0.5)


class Clock:
    """Raises a device's clock when it is made. The worker then keeps the GPU busy between requests.

    Where a governor lowers the clock at every pause, the load is *gapless*: the next submission is always queued. That
    delays each request and drains a battery, so such a load lasts only until `rest`.
    """

    def __init__(self, device: Device, canary: Canary, sweep: list[Prepared]) -> None:
        self._device, self._canary, self._sweep = device, canary, sweep
        self._latest = -math.inf, 0.0
        self._readings = deque[float](maxlen=1 if canary.is_exact else _INEXACT_READINGS)
        # Without timestamps there is no telling whether the gaps count.
        self._is_gapless = device.capabilities.is_mobile or not canary.is_exact
        self._pacing = MOBILE if device.capabilities.is_mobile else DESKTOP
        self._spin: Loaded | None = None
        self.has_cooled_down = False
        # `_target` is what the load is expected to win back: the best, until the device can no longer sustain that.
        self.best = self._target = canary.read()
        self._start_a_load()
        self._load_while_it_gains(to_target=False)
        self._raised = self.best
        # The load is sized again, since the clock may now be several times faster.
        self._start_a_load()
        while canary.is_exact and self._gains_from_unbroken_work():
            self._is_gapless = True
            self._start_a_load()

    def read(self) -> float:
        self._keep_busy()
        return self._noted(self._canary.read())

    def is_on_target(self, reading: float) -> bool:
        return self._target / reading >= self._canary.full_clock

    def settle_for(self, reading: float) -> None:
        """Accept a lower clock, so that a device which stays warm does not cost every later case its retries."""
        self._target = reading
        if self._raised / reading >= self._canary.full_clock and self._raised <= _LIFT * self.best:
            # The clock is where the load first brought it, so the better one was a kernel's doing.
            self.best = min(self._raised, reading)

    def recover(self) -> float:
        """Load the device until the canary is back on target, or gains no more. Returns the last reading."""
        self._keep_busy()
        is_fresh = time.perf_counter() - self._latest[0] < _FRESH_SECONDS and self.is_on_target(self._latest[1])
        if not is_fresh and not self.is_on_target(self.read()):
            self._load_while_it_gains(to_target=True)
        return self._latest[1]

    def cool_down(self) -> None:
        """Pause with no load, since a phone whose clock does not come back may be hot."""
        rest(self._device)
        time.sleep(_COOL_DOWN_SECONDS)
        self.has_cooled_down = True

    def goes_with_a_batch(self, backend: str, timer: str) -> bool:
        return self._is_gapless and self._canary.is_exact and (backend, timer) == ("vulkan", "timestamp")

    def around_a_batch(self, loaded: Loaded, count: int) -> tuple[list[float], float]:
        """Submit the load, the canary, the runs and the canary at once. Return the runs' µs and the slower canary's."""
        self._keep_busy()
        cycle, canaries = [*loaded.prelude, loaded.job], [self._canary.job] * 2
        taken = self._timed([self._load[0], *canaries, *cycle * count, *canaries])
        batch = [duration for duration in taken[3:-2][len(cycle) - 1 :: len(cycle)] if duration]
        before, after = (min(filter(None, pair), default=0) for pair in (taken[1:3], taken[-2:]))
        return batch, max(self._noted(before), self._noted(after)) if before and after else self.read()

    def _timed(self, plan: list[Prepared]) -> list[float | None]:
        [submission] = self._device.submit([plan], timestamps=True)
        return timers.durations(submission, self._device.capabilities)

    def _gains_from_unbroken_work(self) -> bool:
        """Whether one long submission, which has no gaps, brings the clock higher than anything has so far.

        If it does, it ended sooner than it was sized to, so the clock may have further to go.
        """
        before, repeats = self.best, max(int(_UNBROKEN_SECONDS / self._load_seconds), 1)
        if taken := list(filter(None, self._timed([*self._load * repeats, *[self._canary.job] * 3])[-3:])):
            self._noted(min(taken))
        return not self.is_on_target(before)

    def _noted(self, reading: float) -> float:
        self._latest = time.perf_counter(), reading
        self._readings.append(reading)
        level = statistics.median_high(self._readings)
        self.best, self._target = min(self.best, level), min(self._target, level)
        return reading

    def _start_a_load(self) -> None:
        """Size and start the load. It sweeps memory too, since many GPUs scale their memory clock separately."""
        old, (self._spin, _) = self._spin, speed.sized_spin(self._device, _SPIN_SECONDS)
        once = [self._spin.job, *self._sweep]
        seconds = speed.least_seconds(self._device, once * 2, self._canary.is_exact) / 2
        repeats = math.ceil(_GAPLESS_LOAD_SECONDS / seconds) if self._is_gapless else 1
        self._load, self._load_seconds = once * repeats, seconds * repeats
        self._keep_busy()
        if old:
            old.close()

    def _keep_busy(self) -> None:
        self._device.keep_busy(self._load, self._pacing.lease, self._is_gapless)

    def _load_while_it_gains(self, to_target: bool) -> None:
        start = last_gain = time.perf_counter()
        plateau = math.inf
        while (now := time.perf_counter()) - last_gain < self._pacing.settle and now - start < self._pacing.limit:
            if self._is_gapless:
                time.sleep(_UNINTERRUPTED_SECONDS)
            else:
                self._device.submit([self._load * 4] * 4)
            reading = self.read()
            if to_target and self.is_on_target(reading):
                return
            if (level := statistics.median_high(self._readings)) < 0.99 * plateau:
                plateau, last_gain = level, time.perf_counter()


@diagnostic("the background work that holds the GPU's clock", "the GPU may be timed at its idle clock")
def held_clock(device: Device) -> Clock | None:
    """Raise the device's clock and return its holder. It is None on a CPU, or if the driver fails at the canary."""
    if device.capabilities.is_software:
        return None
    # A failure of either ends the worker, so nothing is kept until both have been tried.
    can_sweep, canary = probes.can_sweep(device, "vulkan"), canary_of(device)
    return Clock(device, canary, [probes.cache_sweep(device, "vulkan")] if can_sweep else []) if canary else None


def raise_clock(device: Device) -> None:
    """Raise the GPU's clock, unless that has been done already or the device is a CPU."""
    held_clock(device)
    rest(device)


def rest(device: Device) -> None:
    """End a gapless load, until the clock is next wanted."""
    if device.is_busy_without_gaps:
        device.keep_busy([])
