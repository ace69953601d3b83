"""Reading, writing, sampling and measuring images. An image is the number of a View; with a sampler it is two."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.faults import Fault, Kind, lacks
from uvkbench.emulator.instructions.pointers import start_of
from uvkbench.emulator.instructions.variables import distinct, load
from uvkbench.emulator.memory import Access
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.texels import Texels
from uvkbench.emulator.values import Lanes, Mask, Value, at, each, merge, signed, where
from uvkbench.model.job import Sampling

# The region of view N has the number FIRST_REGION + N.
FIRST_REGION = 1 << 60
_WITHOUT_ID = {"None", "SignExtend", "ZeroExtend", "NonPrivateTexel", "VolatileTexel", "Nontemporal"}
_KNOWN = {"Lod", "ConstOffset", "Offset", "MakeTexelAvailable", "MakeTexelVisible"}
_USE = "addresses an image with"


def _options(found: Instruction, start: int) -> dict[str, int]:
    """The image operands that have an id, which is named by each."""
    names, *ids = found.operands[start:] or ["None"]
    names = [name.removesuffix("KHR") for name in names.split("|") if name.removesuffix("KHR") not in _WITHOUT_ID]
    if unknown := sorted(set(names) - _KNOWN):
        raise lacks(f"the image operand {unknown[0]}")
    return {name.removeprefix("Const"): id_ for name, id_ in zip(names, ids, strict=True)}


def _groups(mask: Mask, number: Lanes) -> Iterator[tuple[Mask, int]]:
    for chosen in distinct(number, mask):
        yield mask.split(number == chosen)[0] or mask, chosen


def _images(batch: Batch, site: Instruction, image: Lanes, level: Lanes) -> Iterator[tuple[Mask, Texels, int]]:
    for lanes, number in _groups(batch.mask, image):
        texels = batch.views[number].texels
        assert texels
        for part, chosen in _groups(lanes, level):
            if not 0 <= chosen < len(texels.levels):
                text = f"uses level {chosen} of {texels.region.name}, which has {len(texels.levels)}"
                raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(part.index[0])} {text}")
            yield part, texels, chosen


def _merged(parts: Iterator[tuple[Mask, Value]]) -> Value:
    _, value = next(parts)
    for lanes, part in parts:
        value = merge(lanes.bits, part, value)
    return value


def _integers(batch: Batch, site: Instruction, id_: int | None) -> list[Lanes]:
    given = batch.all_defined(batch.values[id_], site, _USE) if id_ else [np.uint32(0)]
    return [signed(part).astype(np.int64) for part in given]


def _shifted(coordinates: list[Lanes], shifts: list[Lanes]) -> list[Lanes]:
    return [place + shift for place, shift in itertools.zip_longest(coordinates, shifts, fillvalue=0)]


def _offset(batch: Batch, site: Instruction, mask: Mask, texels: Texels, level: int, place: list[Lanes]) -> Lanes:
    sides = texels.sides(level)
    for coordinate, side in zip(place, sides, strict=False):
        if (lane := mask.first((coordinate < 0) | (coordinate >= side))) is not None:
            texel, size = tuple(int(at(part, lane)) for part in place[: len(sides)]), " × ".join(map(str, sides))
            text = f"{batch.describe(lane)} accesses texel {texel} of {texels.region.name}, which has {size}"
            raise Fault(Kind.OUT_OF_RANGE, site.place, text)
    return texels.offset(level, place)


def _texel(batch: Batch, site: Instruction, mask: Mask, texels: Texels, offset: Lanes, dtype: Any) -> Value:
    format_ = texels.format
    stored = [
        Access(
            batch, site, mask, texels.region, offset + number * format_.dtype.itemsize, format_.dtype, "reads"
        ).read()
        for number in range(format_.scalars)
    ]
    decoded = format_.decoded(stored, dtype)
    return (*decoded, *map(dtype.type, (0, 0, 0, 1)[len(decoded) :]))


def _setting(found: Instruction, count: int, parts: Callable[[Batch], Iterator[tuple[Mask, Value]]]) -> Step:
    """A step that keeps `count` components, or the first as a scalar."""

    def run(batch: Batch) -> None:
        value = _merged(parts(batch))
        batch.values[found.result] = value[:count] if count else value[0]

    return run


def _read(context: Context, found: Instruction) -> Step:
    image, coordinates, options, type_ = *found.operands[:2], _options(found, 2), context.types[found.type]

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        place = _shifted(_integers(batch, found, coordinates), _integers(batch, found, options.get("Offset")))
        for mask, texels, level in _images(
            batch, found, batch.values[image], *_integers(batch, found, options.get("Lod"))
        ):
            yield (
                mask,
                _texel(batch, found, mask, texels, _offset(batch, found, mask, texels, level, place), type_.dtype),
            )

    return _setting(found, type_.length, parts)


def _write(_: Context, found: Instruction) -> Step:
    image, coordinates, texel = found.operands[:3]
    _options(found, 3)

    def run(batch: Batch) -> None:
        channels = batch.all_defined(batch.values[texel], found, "writes to an image")
        for mask, texels, level in _images(batch, found, batch.values[image], np.int64(0)):
            offset, stored = (
                _offset(batch, found, mask, texels, level, _integers(batch, found, coordinates)),
                texels.format,
            )
            for number, scalar in enumerate(stored.encoded(channels)):
                start = offset + number * stored.dtype.itemsize
                Access(batch, found, mask, texels.region, start, stored.dtype, "writes").write(scalar)

    return run


def _texel_pointer(_: Context, found: Instruction) -> Step:
    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        image, place = load(batch, found, batch.values[found.operands[0]]), _integers(batch, found, found.operands[1])
        for mask, texels, level in _images(batch, found, image, np.int64(0)):
            region, _, stray = start_of(FIRST_REGION + int(at(image, mask.index[0])))
            yield mask, (region, _offset(batch, found, mask, texels, level, place), stray)

    return _setting(found, 3, parts)


def _measure(context: Context, found: Instruction) -> Step:
    type_ = context.types[found.type]

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        lod = _integers(batch, found, found.operands[1] if found.op == "ImageQuerySizeLod" else None)
        for mask, texels, level in _images(batch, found, batch.values[found.operands[0]], *lod):
            sides = [len(texels.levels)] if found.op == "ImageQueryLevels" else texels.sides(level)
            if texels.image.view == "CUBE_ARRAY" and len(sides) == 3:
                sides[2] //= 6
            yield mask, tuple(map(type_.dtype.type, sides))

    return _setting(found, type_.length, parts)


def _wrapped(place: Lanes, side: int, mode: str) -> Lanes:
    if mode == "REPEAT":
        return place % side
    if mode == "MIRRORED_REPEAT":
        return np.minimum(place % (2 * side), 2 * side - 1 - place % (2 * side))
    if mode not in ("CLAMP_TO_EDGE", "CLAMP_TO_BORDER"):
        raise lacks(f"the sampler address mode {mode}")
    return np.clip(place, 0, side - 1)


def _taps(position: Lanes, linear: bool) -> list[tuple[Lanes, Lanes]]:
    """The texels that a filter reads along one axis, with their weights."""
    position = position.astype(np.float64) - 0.5 * linear
    first = np.floor(position)
    low = first.astype(np.int64)
    return [(low, 1 - (position - first)), (low + 1, position - first)] if linear else [(low, np.float64(1))]


def _sample(context: Context, found: Instruction) -> Step:
    combined, coordinates, options, dtype = *found.operands[:2], _options(found, 2), context.types[found.type].dtype

    def filtered(batch: Batch, mask: Mask, texels: Texels, level: int, sampling: Sampling) -> Value:
        if "CUBE" in texels.image.view:
            raise lacks("sampling of cube maps")
        place, sides = batch.all_defined(batch.values[coordinates], found, _USE), texels.sides(level)
        layer = []
        if texels.image.view.endswith("ARRAY"):
            layer = [np.clip(np.rint(place[len(sides) - 1]).astype(np.int64), 0, sides.pop() - 1)]
        shifts, linear, total = _integers(batch, found, options.get("Offset")), sampling.filter == "LINEAR", None
        for taps in itertools.product(*(_taps(part * side, linear) for part, side in zip(place, sides, strict=False))):
            wanted = _shifted([index for index, _ in taps], shifts)
            inside = [_wrapped(index, side, sampling.address) for index, side in zip(wanted, sides, strict=True)]
            texel = _texel(batch, found, mask, texels, texels.offset(level, [*inside, *layer]), dtype)
            if sampling.address == "CLAMP_TO_BORDER":
                outside = sum(index != kept for index, kept in zip(wanted, inside, strict=True)) > np.int64(0)
                count = texels.format.channels
                texel = (*(where(outside, dtype.type(0), channel) for channel in texel[:count]), *texel[count:])
            total = _blended(total, texel, math.prod(weight for _, weight in taps)) if linear else texel
        return total

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        image, sampler = batch.values[combined]
        lod = batch.defined(batch.values[options["Lod"]], found, _USE)
        for lanes, texels, _ in _images(batch, found, image, np.int64(0)):
            for mask, number in _groups(lanes, sampler):
                sampling, top, total = batch.views[number].sampling or Sampling(), len(texels.levels) - 1, None
                depth, linear = np.fmin(np.fmax(lod, 0), top), sampling.filter == "LINEAR"
                for level, weight in _taps(depth + 0.5 if linear else np.ceil(depth - 0.5), linear):
                    levels = _groups(mask, np.minimum(level, top))
                    texel = _merged((part, filtered(batch, part, texels, one, sampling)) for part, one in levels)
                    total = _blended(total, texel, weight) if linear else texel
                yield mask, each(lambda channel: channel.astype(dtype), total)

    return _setting(found, 4, parts)


def _blended(total: Value, texel: Value, weight: Lanes) -> Value:
    return each(lambda so_far, channel: so_far + channel * weight, total or np.float64(0), texel)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("ImageFetch", "ImageRead"), _read),
    **dict.fromkeys(("ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels"), _measure),
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
    "ImageSampleExplicitLod": _sample,
}
