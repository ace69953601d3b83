"""Sampling and gathering. An image with a sampler is the numbers of two Views.

No sampler compares depths and no device is asked for implicit derivatives, so those instructions are left out.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uvkbench.emulator import cubes
from uvkbench.emulator.batch import Batch
from uvkbench.emulator.context import Context
from uvkbench.emulator.instructions import images
from uvkbench.emulator.masks import Mask
from uvkbench.emulator.refusals import lacks
from uvkbench.emulator.steps import Builder, Step
from uvkbench.emulator.texels import Texels
from uvkbench.model.errors import ShaderError, Unsupported
from uvkbench.model.job import Sampling
from uvkbench.shader.evaluation.values import (
    Lanes,
    Value,
    each,
    merge,
    origin_of,
    plain,
    scalars,
    where,
    whole,
    with_origin,
)
from uvkbench.shader.module import Instruction

# The texels of a gather, in the order of its components, from the first that a linear filter reads.
_FOOTPRINT = ((0, 1), (1, 1), (1, 0), (0, 0))
_FARTHEST = 2.0**52


@dataclass
class _Lookup:
    """The places at which some lanes sample one image through one sampler."""

    batch: Batch
    site: Instruction
    mask: Mask
    texels: Texels
    sampling: Sampling
    dtype: Any
    coordinates: list[Lanes]

    def __post_init__(self) -> None:
        view, sides = self.texels.image.view, self.texels.sides(0)
        self.linear = self.sampling.filter == "LINEAR"
        self.face, self.layer = None, []
        if view.startswith("CUBE"):
            self.face = cubes.face_of(self.coordinates[:3])
            self.position = cubes.position_on(self.face, self.coordinates[:3])
            cube = _layer(self.coordinates[3], sides[2] // cubes.FACES) if view == "CUBE_ARRAY" else np.int64(0)
            self.layer = [cubes.FACES * cube]
        elif view.endswith("ARRAY"):
            self.position = self.coordinates[: len(sides) - 1]
            self.layer = [_layer(self.coordinates[len(sides) - 1], sides[-1])]
        else:
            self.position = self.coordinates[: len(sides)]
            if "Proj" in self.site.op:
                self.position = [part / self.coordinates[len(sides)] for part in self.position]

    def require_allowed(self, has_offset: bool) -> None:
        """Refuse what Vulkan forbids with unnormalised coordinates, since drivers differ over it."""
        if not self.sampling.unnormalized:
            return
        for is_forbidden, what in (
            (self.texels.image.view not in ("1D", "2D"), "an image that is not 1D or 2D"),
            (len(self.texels.levels) > 1, "several mip levels"),
            ("Proj" in self.site.op, "a projection"),
            (has_offset, "an offset"),
        ):
            if is_forbidden:
                raise ShaderError(f"{self.site.place} samples with normalized=False, so Vulkan does not allow {what}")

    def level_for(self, gradients: Sequence[list[Lanes]]) -> Lanes:
        """The level of detail, from the longer gradient. A device may measure their lengths more crudely."""
        if self.face is not None:
            gradients = [cubes.gradient_on(self.face, self.coordinates[:3], one) for one in gradients]
        sides = self.texels.sides(0)
        along_x, along_y = [
            sum((part.astype(np.float64) * side) ** 2 for part, side in zip(one, sides, strict=False))
            for one in gradients
        ]
        return np.log2(np.fmax(along_x, along_y)) / 2

    def sampled(self, lod: Lanes, shifts: list[Lanes]) -> Value:
        if self.dtype.kind != "f" and self.linear:
            raise Unsupported(f"{self.texels.region.name} holds integers, which a linear filter cannot read")
        top = len(self.texels.levels) - 1
        depth, weighted = np.fmin(np.fmax(lod, 0), top), []
        for level, weight in _taps(depth + 0.5 if self.linear else np.ceil(depth - 0.5), self.linear):
            if lanes := _weighing(self.mask, weight):
                levels = images.groups(lanes, np.minimum(level, top))
                texel = images.merged((mask, self._filtered(mask, one, shifts)) for mask, one in levels)
                weighted.append((texel, weight))
        return each(lambda channel: channel.astype(self.dtype), _blended(weighted))

    def gathered(self, component: int, shifts: Sequence[list[Lanes]]) -> Value:
        first = [low for (low, _), _ in self._taps(0, linear=True)]
        return tuple(self._texel(self.mask, 0, images.shifted(first, shift))[component] for shift in shifts)

    def _taps(self, level: int, linear: bool) -> list[list[tuple[Lanes, Lanes]]]:
        scales = itertools.repeat(1) if self.sampling.unnormalized else self.texels.sides(level)
        return [_taps(part * scale, linear) for part, scale in zip(self.position, scales, strict=False)]

    def _filtered(self, mask: Mask, level: int, shifts: list[Lanes]) -> Value:
        weighted = []
        for taps in itertools.product(*self._taps(level, self.linear)):
            place, weights = zip(*taps, strict=True)
            if self.face is not None and not self.linear:
                place = tuple(np.clip(index, 0, self.texels.sides(level)[0] - 1) for index in place)
            if lanes := _weighing(mask, weight := math.prod(weights)):
                weighted.append((self._texel(lanes, level, images.shifted(place, shifts)), weight))
        return _blended(weighted)

    def _texel(self, mask: Mask, level: int, place: list[Lanes]) -> Value:
        """The texel at a place that may lie outside the image, where the sampler's address mode decides."""
        if self.face is not None:
            return self._cube_texel(mask, level, *place)
        mode, count = self.sampling.address, self.texels.format.channels
        inside = [_wrapped(index, side, mode) for index, side in zip(place, self.texels.sides(level), strict=False)]
        texel = self._read(mask, level, [*inside, *self.layer])
        if mode != "CLAMP_TO_BORDER":
            return texel
        outside = sum(index != kept for index, kept in zip(place, inside, strict=True)) > np.int64(0)
        return (*(merge(outside, self.dtype.type(0), channel) for channel in texel[:count]), *texel[count:])

    def _cube_texel(self, mask: Mask, level: int, column: Lanes, row: Lanes) -> Value:
        """The texel of a cube map. The address mode does not apply: past an edge lies the next face."""
        side = self.texels.sides(level)[0]

        def read(lanes: Mask, x: Lanes, y: Lanes) -> Value:
            face, x, y = cubes.over_edge(self.face, x, y, side)
            return self._read(lanes, level, [x, y, self.layer[0] + face])

        last_column, last_row = (np.clip(index, 0, side - 1) for index in (column, row))
        corner = (column != last_column) & (row != last_row)
        texel = read(mask, where(corner, last_column, column), where(corner, last_row, row))
        # Past a corner, a texel is the mean of the three that meet there. An integer image keeps this face's.
        if self.dtype.kind == "f" and (lanes := mask.split(corner)[0]):
            three = texel, read(lanes, column, last_row), read(lanes, last_column, row)
            mean = _blended([(one, np.float64(1 / 3)) for one in three])
            return merge(lanes.bits, each(lambda channel: channel.astype(self.dtype), mean), texel)
        return texel

    def _read(self, mask: Mask, level: int, place: list[Lanes]) -> Value:
        return images.texel_at(self.batch, self.site, mask, self.texels, self.texels.offset(level, place), self.dtype)


def _layer(coordinate: Lanes, count: int) -> Lanes:
    return np.fmin(np.fmax(np.rint(coordinate), 0), count - 1).astype(np.int64)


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
    # The bound is past any edge, and small enough to compute with. A NaN is clamped too.
    low = np.fmin(np.fmax(first, -_FARTHEST), _FARTHEST).astype(np.int64)
    return [(low, 1 - (position - first)), (low + 1, position - first)] if linear else [(low, np.float64(1))]


def _weighing(mask: Mask, weight: Lanes) -> Mask | None:
    """The lanes in which a texel has any weight. The others do not read it, so it may be undefined or being written."""
    return mask.split(weight != 0)[0]


def _blended(weighted: Sequence[tuple[Value, Lanes]]) -> Value:
    texels, weights = zip(*weighted, strict=True)
    if len(texels) == 1:
        return texels[0]

    def blend(*channel: Value) -> Value:
        terms = (
            merge(weight != 0, each(operator.mul, one, weight), np.float64(0))
            for one, weight in zip(channel, weights, strict=True)
        )
        return whole(lambda *terms: sum(terms), *terms)

    return tuple(map(blend, *texels))


def _lookups(batch: Batch, site: Instruction, dtype: Any) -> Iterator[_Lookup]:
    (image, sampler), coordinates = batch.values[site.operands[0]], _floats(batch, site.operands[1])
    for lanes, texels, _ in images.levels(batch, site, image, np.int64(0)):
        for mask, number in images.groups(lanes, plain(sampler)):
            yield _Lookup(batch, site, mask, texels, batch.run.views[number].sampling or Sampling(), dtype, coordinates)


def _floats(batch: Batch, id_: int) -> list[Lanes]:
    return [plain(part) for part in scalars(batch.values[id_])]


def _doubt(batch: Batch, site: Instruction, shifts: list[Lanes]) -> Lanes:
    """A sampler keeps any coordinate inside its image, so an undefined one only makes the result undefined."""
    origins = [origin_of(part) for id_ in site.ids for part in scalars(batch.values[id_])]
    return functools.reduce(np.maximum, origins, images.stray_offset(batch, site, shifts))


def _sample(context: Context, found: Instruction) -> Step:
    options, dtype = images.options(found, 2, "Lod", "Grad", "MinLod", "Offset"), context.dtype(found)

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        shifts = images.integers(batch, found, options.get("Offset"))
        for lookup in _lookups(batch, found, dtype):
            lookup.require_allowed("Offset" in options)
            if "Lod" in options:
                [lod] = _floats(batch, options["Lod"])
            else:
                lod = lookup.level_for([_floats(batch, options[name]) for name in ("GradX", "GradY")])
            if "MinLod" in options:
                lod = np.fmax(lod, *_floats(batch, options["MinLod"]))
            yield lookup.mask, with_origin(lookup.sampled(lod, shifts), _doubt(batch, found, shifts))

    return images.setting(found, 4, parts)


def _gather(context: Context, found: Instruction) -> Step:
    options, dtype = images.options(found, 3, "Offset", "ConstOffsets"), context.dtype(found)
    if (component := context.integer(found.operands[2])) not in range(4):
        raise ShaderError(f"{found.place} gathers component {component}, and a texel has four")

    def parts(batch: Batch) -> Iterator[tuple[Mask, Value]]:
        given = images.integers(batch, found, options.get("ConstOffsets") or options.get("Offset"))
        if "ConstOffsets" in options:
            shifts = [given[start : start + 2] for start in range(0, len(given), 2)]
        else:
            shifts = [images.shifted(corner, given) for corner in _FOOTPRINT]
        for lookup in _lookups(batch, found, dtype):
            lookup.require_allowed("Offset" in options or "ConstOffsets" in options)
            yield lookup.mask, with_origin(lookup.gathered(component, shifts), _doubt(batch, found, given))

    return images.setting(found, 4, parts)


BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("ImageSampleExplicitLod", "ImageSampleProjExplicitLod"), _sample),
    "ImageGather": _gather,
}
