"""Count a GPU's cores by timing: as many busy workgroups as there are cores take no longer than one workgroup."""

import functools
from collections.abc import Callable

from uvkbench.device.client import Device
from uvkbench.engine.running import probes
from uvkbench.engine.running.loaded import Loaded
from uvkbench.engine.timing import bracketing, timers
from uvkbench.model.errors import DeviceError
from uvkbench.model.kernel import Dispatch, Scratch
from uvkbench.model.paths import PROBES

# Takes a number of workgroups, and gives their time divided by the time of one.
Slowdown = Callable[[int], float]

# What one workgroup should take, so that the cost of a launch hardly counts. The host's clock needs far longer.
_MICROSECONDS: dict[timers.Timer, int] = {timers.by_timestamps: 300, timers.by_submission: 2000}
_FEWEST_STEPS, _MOST_STEPS = 16, 1 << 15
_MOST_GROUPS = 1 << 14
# No launch takes much more than twice this many times one workgroup, which keeps far from any watchdog.
_WAVES = 12
# The slowdown is about 1 with a workgroup on each core, and about 2 once a core has two. This lies between.
_STEP = 1.4
_AGREEMENT = 1.25
_TURNS = 3


def measure_cores(device: Device) -> int:
    with _Busy(device) as busy:
        return cores_from(functools.cache(busy.slowdown))


def cores_from(slowdown: Slowdown) -> int:
    """The most workgroups that take no longer than one, or else an estimate from the throughput of a long launch.

    The first is exact, but only on a GPU that gives every core a workgroup before it gives any a second. So the
    estimate is taken when the two disagree.
    """
    many = 2
    while slowdown(many) < _WAVES:
        if (many := 2 * many) > _MOST_GROUPS:
            raise DeviceError(f"{_MOST_GROUPS:,} workgroups take hardly longer than one, so its times cannot be true")
    by_rate = many / slowdown(many)
    fast, slow = 1, many
    while slow - fast > 1:
        middle = (fast + slow) // 2
        fast, slow = (middle, slow) if slowdown(middle) < _STEP else (fast, middle)
    return fast if by_rate / _AGREEMENT <= fast <= by_rate * _AGREEMENT else max(round(by_rate), 1)


class _Busy:
    """Launches of the largest workgroup that the device allows."""

    def __init__(self, device: Device) -> None:
        self._device, self._timer, self._steps = device, bracketing.finest(device), _FEWEST_STEPS
        self._one = self._load(1)
        while self._steps < _MOST_STEPS and min(self._timer(self._one, _TURNS)) < _MICROSECONDS[self._timer]:
            self._one.close()
            self._steps *= 2
            self._one = self._load(1)

    def __enter__(self) -> "_Busy":
        return self

    def __exit__(self, *_: object) -> None:
        self._one.close()

    def slowdown(self, groups: int) -> float:
        """The two launches alternate and the median ratio counts, so a clock that rises meanwhile does no harm."""
        with self._load(groups) as many:
            ratios = sorted(min(self._timer(many, 2)) / min(self._timer(self._one, 2)) for _ in range(_TURNS))
        return ratios[_TURNS // 2]

    def _load(self, groups: int) -> Loaded:
        size = min(self._device.capabilities.max_workgroup(), 1024)
        dispatch = Dispatch(PROBES / "busy.comp", [Scratch(1)], groups=groups, local_size=size, push=[self._steps])
        return probes.load(self._device, "busy", dispatch)
