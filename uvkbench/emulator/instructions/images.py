"""Reading, writing and measuring images. An image is the number of a View."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from uvkbench.emulator.batch import Batch, Step
from uvkbench.emulator.context import Builder, Context
from uvkbench.emulator.cubes import FACES
from uvkbench.emulator.faults import Fault, Kind, lacks
from uvkbench.emulator.instructions.pointers import start_of
from uvkbench.emulator.instructions.variables import distinct, load
from uvkbench.emulator.memory import Access
from uvkbench.emulator.parse import Instruction
from uvkbench.emulator.texels import Texels
from uvkbench.emulator.values import Lanes, Mask, Value, at, merge, signed

# The region of view N has the number FIRST_REGION + N.
FIRST_REGION = 1 << 60
_WITHOUT_ID = {"None", "SignExtend", "ZeroExtend", "NonPrivateTexel", "VolatileTexel", "Nontemporal"}
_WITHOUT_EFFECT = {"MakeTexelAvailable", "MakeTexelVisible"}
USE = "addresses an image with"


def options(found: Instruction, start: int, *known: str) -> dict[str, int]:
    """The ids of the image operands. ConstOffset counts as Offset, and Grad has two: GradX and GradY."""
    listed, *ids = found.operands[start:] or ["None"]
    names = [name.removesuffix("KHR") for name in listed.split("|") if name.removesuffix("KHR") not in _WITHOUT_ID]
    names = ["Offset" if name == "ConstOffset" else name for name in names]
    if unknown := sorted(set(names) - {*known, *_WITHOUT_EFFECT}):
        raise lacks(f"the image operand {unknown[0]} of Op{found.op}")
    keys = [key for name in names for key in (("GradX", "GradY") if name == "Grad" else (name,))]
    return dict(zip(keys, ids, strict=True))


def groups(mask: Mask, number: Lanes) -> Iterator[tuple[Mask, int]]:
    for chosen in distinct(number, mask):
        yield mask.split(number == chosen)[0] or mask, chosen


def levels(batch: Batch, site: Instruction, image: Lanes, level: Lanes) -> Iterator[tuple[Mask, Texels, int]]:
    for lanes, number in groups(batch.mask, image):
        texels = batch.views[number].texels
        assert texels
        for part, chosen in groups(lanes, level):
            if not 0 <= chosen < len(texels.levels):
                text = f"uses level {chosen} of {texels.region.name}, which has {len(texels.levels)}"
                raise Fault(Kind.OUT_OF_RANGE, site.place, f"{batch.describe(part.index[0])} {text}")
            yield part, texels, chosen


def merged(parts: Iterator[tuple[Mask, Value]]) -> Value:
    _, value = next(parts)
    for lanes, part in parts:
        value = merge(lanes.bits, part, value)
    return value


def integers(batch: Batch, site: Instruction, id_: int | None) -> list[Lanes]:
    given = batch.all_defined(batch.values[id_], site, USE) if id_ else [np.uint32(0)]
    return [signed(part).astype(np.int64) for part in given]


def shifted(coordinates: Sequence[Lanes], shifts: list[Lanes]) -> list[Lanes]:
    return [place + shift for place, shift in itertools.zip_longest(coordinates, shifts, fillvalue=0)]


def _offset(batch: Batch, site: Instruction, mask: Mask, texels: Texels, level: int, place: list[Lanes]) -> Lanes:
    sides = texels.sides(level)
    for coordinate, side in zip(place, sides, strict=False):
        if (lane := mask.first((coordinate < 0) | (coordinate >= side))) is not None:
            texel, size = tuple(int(at(part, lane)) for part in place[: len(sides)]), " × ".join(map(str, sides))
            text = f"{batch.describe(lane)} accesses texel {texel} of {texels.region.name}, which has {size}"
            raise Fault(Kind.OUT_OF_RANGE, site.place, text)
    return texels.offset(level, place)


def texel_at(batch: Batch, site: Instruction, mask: Mask, texels: Texels, offset: Lanes, dtype: Any) -> Value:
    format_ = texels.format
    stored = [
        Access(
            batch, site, mask, texels.region, offset + number * format_.dtype.itemsize, format_.dtype, "reads"
        ).read()
        for number in range(format_.scalars)
    ]
    decoded = format_.decoded(stored, dtype)
    return (*decoded, *map(dtype.type, (0, 0, 0, 1)[len(decoded) :]))


def setting(found: Instruction, count: int, parts: Callable[[Batch], Iterator[tuple[Mask, Value]]]) -> Step:
    """A step that keeps `count` components, or the first as a scalar."""

    def run(batch: Batch) -> None:
        value = merged(parts(batch))
        batch.values[found.result] = value[:count] if count else value[0]

    return run


def _read(context: Context, found: Instruction) -> Step:
    image, coordinates, type_ = *found.operands[:2], context.types[found.type]
    given = options(found, 2, "Lod", "Offset")

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        place = shifted(integers(batch, found, coordinates), integers(batch, found, given.get("Offset")))
        for mask, texels, level in levels(batch, found, batch.values[image], *integers(batch, found, given.get("Lod"))):
            yield (
                mask,
                texel_at(batch, found, mask, texels, _offset(batch, found, mask, texels, level, place), type_.dtype),
            )

    return setting(found, type_.length, parts)


def _write(_: Context, found: Instruction) -> Step:
    image, coordinates, texel = found.operands[:3]
    options(found, 3)

    def run(batch: Batch) -> None:
        channels = batch.all_defined(batch.values[texel], found, "writes to an image")
        for mask, texels, level in levels(batch, found, batch.values[image], np.int64(0)):
            offset, stored = (
                _offset(batch, found, mask, texels, level, integers(batch, found, coordinates)),
                texels.format,
            )
            for number, scalar in enumerate(stored.encoded(channels)):
                start = offset + number * stored.dtype.itemsize
                Access(batch, found, mask, texels.region, start, stored.dtype, "writes").write(scalar)

    return run


def _texel_pointer(_: Context, found: Instruction) -> Step:
    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        image, place = load(batch, found, batch.values[found.operands[0]]), integers(batch, found, found.operands[1])
        for mask, texels, level in levels(batch, found, image, np.int64(0)):
            region, _, stray = start_of(FIRST_REGION + int(at(image, mask.index[0])))
            yield mask, (region, _offset(batch, found, mask, texels, level, place), stray)

    return setting(found, 3, parts)


def _measure(context: Context, found: Instruction) -> Step:
    type_ = context.types[found.type]

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        lod = integers(batch, found, found.operands[1] if found.op == "ImageQuerySizeLod" else None)
        for mask, texels, level in levels(batch, found, batch.values[found.operands[0]], *lod):
            sides = [len(texels.levels)] if found.op == "ImageQueryLevels" else texels.sides(level)
            if texels.image.view == "CUBE_ARRAY" and len(sides) == 3:
                sides[2] //= FACES
            yield mask, tuple(map(type_.dtype.type, sides))

    return setting(found, type_.length, parts)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("ImageFetch", "ImageRead"), _read),
    **dict.fromkeys(("ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels"), _measure),
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
}
