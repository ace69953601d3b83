"""Reading and writing images, and asking for their size. An image's value is its index in the run's `views`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from uvkbench.emulator.access import Access, out_of_range
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.cubes import FACES
from uvkbench.emulator.formats import Format
from uvkbench.emulator.instructions.pointers import ALLOWED, REPORTED, start_of
from uvkbench.emulator.instructions.variables import distinct, load
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.emulator.texels import Texels
from uvkbench.model.faults import Kind
from uvkbench.shader.evaluation.values import (
    Lanes,
    Value,
    at,
    merge,
    origin_of,
    plain,
    scalars,
    signed,
    whole,
    with_origin,
)
from uvkbench.shader.module import Instruction
from uvkbench.shader.types import components

# The region of view N has the number FIRST_REGION + N.
FIRST_REGION = 1 << 60
_WITHOUT_ID = {"None", "SignExtend", "ZeroExtend", "NonPrivateTexel", "VolatileTexel", "Nontemporal"}
_WITHOUT_EFFECT = {"MakeTexelAvailable", "MakeTexelVisible"}
_USE = "addresses an image with"
_REACH = 8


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


def levels(batch: Batch, site: Instruction, image: Value, level: Lanes) -> Iterator[tuple[Mask, Texels, int]]:
    """The active lanes, grouped by their image and mip level.

    A level that the image lacks is reported, and 0 is used.
    """
    for lanes, number in groups(batch.mask, plain(image)):
        texels = batch.run.views[number].texels
        assert texels
        for part, chosen in groups(lanes, level):
            if chosen not in range(count := len(texels.levels)):
                out_of_range(
                    batch,
                    site,
                    part.index[0],
                    f"uses mip level {chosen} of {texels.region.name}, which has only {count}",
                )
            yield part, texels, chosen if chosen in range(count) else 0


def merged(parts: Iterator[tuple[Mask, Value]]) -> Value:
    _, value = next(parts)
    for lanes, part in parts:
        value = merge(lanes.bits, part, value)
    return value


def integers(batch: Batch, site: Instruction, id_: int | None) -> list[Lanes]:
    given = batch.all_defined(batch.values[id_], site, _USE) if id_ else [np.uint32(0)]
    return [signed(part).astype(np.int64) for part in given]


def stray_offset(batch: Batch, site: Instruction, shifts: list[Lanes]) -> Lanes:
    """The origin that makes a result undefined where a texel offset is outside the range that Vulkan guarantees."""
    origin, text = np.int64(0), f"a texel offset is {{}}, and a device may take only {-_REACH} to {_REACH - 1}"
    for shift in shifts:
        beyond = (shift < -_REACH) | (shift >= _REACH)
        origin = np.maximum(origin, batch.undefined_in(beyond, Kind.UNDEFINED, site, text, shift))
    return origin


def shifted(coordinates: Sequence[Lanes], shifts: list[Lanes]) -> list[Lanes]:
    return [place + shift for place, shift in itertools.zip_longest(coordinates, shifts, fillvalue=0)]


def _place(batch: Batch, site: Instruction, id_: int, texels: Texels) -> list[Lanes]:
    """The coordinates in the value of `id_`, without any beyond the image's dimensions."""
    given = list(scalars(batch.values[id_]))[: len(texels.sides(0))]
    return [signed(part).astype(np.int64) for part in batch.all_defined(tuple(given), site, _USE)]


def _located(
    batch: Batch, site: Instruction, mask: Mask, texels: Texels, level: int, place: list[Lanes]
) -> tuple[Lanes, Lanes, Lanes]:
    """The texels' offsets, whether each is outside the image, and the origin of the zeros that are read there."""
    sides, outside, origin = texels.sides(level), np.False_, np.int64(0)
    # Vulkan discards a write outside an image. A texel buffer is a buffer, so only robust access makes that safe.
    is_allowed = batch.run.robust if texels.region.can_be_robust else site.op == "ImageWrite"
    for coordinate, side in zip(place, sides, strict=False):
        outside = outside | (coordinate < 0) | (coordinate >= side)
    if (lane := mask.first(outside)) is not None and not is_allowed:
        texel, size = tuple(int(at(part, lane)) for part in place[: len(sides)]), " × ".join(map(str, sides))
        origin = out_of_range(
            batch, site, lane, f"accesses texel {texel} of {texels.region.name}, which has {size} texels"
        )
    return texels.offset(level, place), outside, origin


def texel_at(batch: Batch, site: Instruction, mask: Mask, texels: Texels, offset: Lanes, dtype: Any) -> Value:
    format_, size = texels.format, texels.format.dtype.itemsize
    stored = tuple(
        Access(batch, site, mask, texels.region, offset + number * size, format_.dtype, "reads").read()
        for number in range(format_.scalars)
    )
    return _filled_out(_channelwise(lambda parts: format_.decoded(parts, dtype), stored), dtype)


def _filled_out(channels: Sequence[Value], dtype: Any) -> Value:
    return (*channels, *map(dtype.type, (0, 0, 0, 1)[len(channels) :]))


def _channelwise(convert: Callable[[Sequence[Lanes]], Sequence[Lanes]], given: Sequence[Value]) -> Sequence[Value]:
    """Convert a texel. Each result is undefined where its channel is, or where any is if the channels share a word."""
    results = convert([plain(one) for one in given])
    if len(results) == len(given):
        return [with_origin(result, origin_of(one)) for result, one in zip(results, given, strict=True)]
    return whole(lambda _: tuple(results), tuple(given))  # type: ignore[no-any-return]


def setting(found: Instruction, count: int, parts: Callable[[Batch], Iterator[tuple[Mask, Value]]]) -> Step:
    """A step that sets the result to the first `count` components of the merged parts, or to a scalar if it is 0."""

    def run(batch: Batch) -> None:
        value = merged(parts(batch))
        batch.values[found.result] = value[:count] if count else value[0]

    return run


def _read(context: Context, found: Instruction) -> Step:
    image, coordinates, dtype = *found.operands[:2], context.dtype(found)
    given = options(found, 2, "Lod", "Offset")

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        shifts = integers(batch, found, given.get("Offset"))
        stray = stray_offset(batch, found, shifts) if "Offset" in given else np.int64(0)
        for mask, texels, level in levels(batch, found, batch.values[image], *integers(batch, found, given.get("Lod"))):
            place = shifted(_place(batch, found, coordinates, texels), shifts)
            offset, outside, origin = _located(batch, found, mask, texels, level, place)
            lost, inside = mask.split(outside)
            if lost:
                yield lost, with_origin(_filled_out([dtype.type(0)] * texels.format.channels, dtype), origin)
            if inside:
                yield inside, with_origin(texel_at(batch, found, inside, texels, offset, dtype), stray)

    return setting(found, components(context.type(found.type)), parts)


def _to_store(batch: Batch, site: Instruction, format_: Format, texel: Value) -> list[Value]:
    """A value for each of the format's channels. One that the texel lacks, or that does not fit, is undefined."""
    given = list(scalars(texel))[: format_.channels]
    dtype = plain(given[0]).dtype
    if missing := format_.channels - len(given):
        text = f"this line writes {len(given)} of the {format_.channels} channels of a texel"
        given += [with_origin(dtype.type(0), batch.undefined_in(np.True_, Kind.UNDEFINED, site, text))] * missing
    if dtype.kind == "f":
        return given
    text = "the integer {} does not fit a channel of its image"
    kept = format_.decoded(format_.encoded([plain(one) for one in given]), dtype)
    changed = [(plain(one) != back) & (origin_of(one) == 0) for one, back in zip(given, kept, strict=True)]
    return [
        with_origin(one, batch.undefined_in(lanes, Kind.UNDEFINED, site, text, plain(one)))
        for one, lanes in zip(given, changed, strict=True)
    ]


def _write(_: Context, found: Instruction) -> Step:
    image, coordinates, texel = found.operands[:3]
    options(found, 3)

    def run(batch: Batch) -> None:
        for mask, texels, level in levels(batch, found, batch.values[image], np.int64(0)):
            offset, outside, _ = _located(batch, found, mask, texels, level, _place(batch, found, coordinates, texels))
            stored, inside = texels.format, mask.split(outside)[1]
            channels = _to_store(batch, found, stored, batch.values[texel])
            for number, scalar in enumerate(_channelwise(stored.encoded, channels) if inside else ()):
                start = offset + number * stored.dtype.itemsize
                Access(batch, found, inside or mask, texels.region, start, stored.dtype, "writes").write(scalar)

    return run


def _texel_pointer(_: Context, found: Instruction) -> Step:
    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        image = plain(load(batch, found, batch.values[found.operands[0]]))
        for mask, texels, level in levels(batch, found, image, np.int64(0)):
            place = _place(batch, found, found.operands[1], texels)
            offset, outside, origin = _located(batch, found, mask, texels, level, place)
            region = start_of(FIRST_REGION + int(at(image, mask.index[0])))[0]
            yield mask, (region, offset, (REPORTED if origin else ALLOWED) * outside)

    return setting(found, 3, parts)


def _measure(context: Context, found: Instruction) -> Step:
    dtype = context.dtype(found)

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        lod = integers(batch, found, found.operands[1] if found.op == "ImageQuerySizeLod" else None)
        for mask, texels, level in levels(batch, found, batch.values[found.operands[0]], *lod):
            sides = [len(texels.levels)] if found.op == "ImageQueryLevels" else texels.sides(level)
            if texels.image.view == "CUBE_ARRAY" and len(sides) == 3:
                sides[2] //= FACES
            yield mask, tuple(map(dtype.type, sides))

    return setting(found, components(context.type(found.type)), parts)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("ImageFetch", "ImageRead"), _read),
    **dict.fromkeys(("ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels"), _measure),
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
}
