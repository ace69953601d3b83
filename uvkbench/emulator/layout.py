"""Which invocation runs in which lane of a batch, and the built-in variables that tell it so."""

import math
from collections.abc import Callable

import numpy as np

from uvkbench.emulator.settings import Settings
from uvkbench.model.job import Triple
from uvkbench.shader.evaluation.values import Lanes, Value

# For each of a ballot's four words, and each count from 0 to 128.
_BITS_BELOW = np.array(
    [[(1 << count) - 1 >> 32 * word & 0xFFFFFFFF for count in range(129)] for word in range(4)], "u4"
)


class Layout:
    """A workgroup takes `stride` lanes: `subgroups` rows of `width`, a power of two. The end of a row may be unused.

    Lanes are numbered through the whole dispatch, in the order in which its workgroups run.
    """

    def __init__(self, groups: Triple, local_size: Triple, settings: Settings) -> None:
        self.groups, self.local_size, self.reported = groups, local_size, settings.reported
        # The workgroups in the order in which they run, or None if that is ascending.
        self.sequence: Lanes = None
        self.workgroups, self.invocations = math.prod(groups), math.prod(local_size)
        self.running = min(settings.running, self.invocations)
        self.width = 1 << (self.running - 1).bit_length()
        self.subgroups = -(-self.invocations // self.running)
        self.stride = self.subgroups * self.width

    def workgroup(self, lane: Lanes) -> Lanes:
        turn = lane // self.stride
        return turn if self.sequence is None else self.sequence[turn]

    def local_index(self, lane: Lanes) -> Lanes:
        return lane % self.stride // self.width * self.running + lane % self.width

    def exists(self, lane: Lanes) -> Lanes:
        return (lane % self.width < self.running) & (self.local_index(lane) < self.invocations)

    def describe(self, lane: int) -> str:
        invocation = _text(self.local_index(lane), self.local_size)
        return f"invocation {invocation} of workgroup {_text(self.workgroup(lane), self.groups)}"

    def global_id(self, lane: int) -> str:
        x, y, z = map(int, _global_id(self, lane))
        return str(x) if (*self.groups[1:], *self.local_size[1:]) == (1, 1, 1, 1) else str((x, y, z))

    def built_in(self, name: str, lanes: Lanes) -> Value:
        return _as_words(BUILT_INS[name](self, lanes))


def _coordinates(index: Lanes, sides: Triple) -> tuple[Lanes, Lanes, Lanes]:
    return index % sides[0], index // sides[0] % sides[1], index // (sides[0] * sides[1])


def _text(index: int, sides: Triple) -> str:
    return str(index) if sides[1:] == (1, 1) else str(tuple(map(int, _coordinates(index, sides))))


def _as_words(value: Value) -> Value:
    if type(value) is tuple:
        return tuple(map(_as_words, value))
    words = np.asarray(value, np.uint32).reshape(-1)
    return words[0] if (words == words[0]).all() else words


def _global_id(layout: Layout, lanes: Lanes) -> Value:
    groups = _coordinates(layout.workgroup(lanes), layout.groups)
    places = _coordinates(layout.local_index(lanes), layout.local_size)
    return tuple(group * side + place for group, side, place in zip(groups, layout.local_size, places, strict=True))


def bits_below(count: Lanes) -> tuple[Lanes, ...]:
    """The four words of a ballot with its lowest `count` bits set."""
    return tuple(_BITS_BELOW.take(count, axis=1))


def _lane_mask(start: int | None, end: int | None) -> Callable[[Layout, Lanes], Value]:
    """A built-in such as gl_SubgroupLtMask. `start` and `end` count from the lane's own bit, and None is the edge."""

    def mask(layout: Layout, lanes: Lanes) -> Value:
        own = lanes % layout.width
        below_start = bits_below(0 if start is None else own + start)
        below_end = bits_below(layout.reported if end is None else own + end)
        return tuple(high & ~low for low, high in zip(below_start, below_end, strict=True))

    return mask


BUILT_INS: dict[str, Callable[[Layout, Lanes], Value]] = {
    "NumWorkgroups": lambda layout, _: layout.groups,
    "WorkgroupSize": lambda layout, _: layout.local_size,
    "WorkgroupId": lambda layout, lanes: _coordinates(layout.workgroup(lanes), layout.groups),
    "LocalInvocationIndex": Layout.local_index,
    "LocalInvocationId": lambda layout, lanes: _coordinates(layout.local_index(lanes), layout.local_size),
    "GlobalInvocationId": _global_id,
    "SubgroupSize": lambda layout, _: layout.reported,
    "NumSubgroups": lambda layout, _: layout.subgroups,
    "SubgroupId": lambda layout, lanes: lanes % layout.stride // layout.width,
    "SubgroupLocalInvocationId": lambda layout, lanes: lanes % layout.width,
    "SubgroupEqMask": _lane_mask(0, 1),
    "SubgroupGeMask": _lane_mask(0, None),
    "SubgroupGtMask": _lane_mask(1, None),
    "SubgroupLeMask": _lane_mask(None, 1),
    "SubgroupLtMask": _lane_mask(None, 0),
    "DeviceIndex": lambda *_: 0,
}
