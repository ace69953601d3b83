"""See whether workgroups start about in the order of their index."""

import numpy as np

from uvkbench.device.client import Device
from uvkbench.engine.running import probes
from uvkbench.model.arrays import Array
from uvkbench.model.kernel import Dispatch, Scratch
from uvkbench.model.paths import PROBES

_LOCAL_SIZE = 128
# Several times what a core holds at once, since workgroups that all run together show no order.
_GROUPS_PER_CORE = 128
_FEWEST_GROUPS, _MOST_GROUPS = 1024, 65535
# A few microseconds on a desktop GPU, about as long as a tile of a scan.
_STEPS = 512
_MOST_EARLY = 0.02
_RUNS = 5


def starts_groups_in_order(device: Device, cores: int) -> bool:
    return early_share(device, cores) <= _MOST_EARLY


def early_share(device: Device, cores: int) -> float:
    """The median `share_that_ended_early` of a few runs. The first finds cold caches, and any may be interrupted."""
    groups = min(max(_GROUPS_PER_CORE * cores, _FEWEST_GROUPS), _MOST_GROUPS)
    size = min(device.capabilities.max_workgroup(), _LOCAL_SIZE)
    buffers = [Scratch(2, fill=0), Scratch((groups, 2))]
    dispatch = Dispatch(PROBES / "order.comp", buffers, groups=groups, local_size=size, push=[_STEPS])
    shares = []
    with probes.load(device, "order", dispatch) as loaded:
        for _ in range(_RUNS):
            loaded.reset_scratch()
            loaded.run()
            shares.append(share_that_ended_early(*loaded.read(loaded.work.slots[1]).T))
    return sorted(shares)[_RUNS // 2]


def share_that_ended_early(at_start: Array, at_end: Array) -> float:
    """The share of workgroups that ended before one of a lower index had started.

    A scan that looks back at earlier workgroups would have to wait in those.
    The arrays hold how many workgroups had started before each began, and by the time that it ended.
    """
    return float(np.mean(np.maximum.accumulate(at_start) >= at_end))
