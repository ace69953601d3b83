"""Images as shaders see them: where a texel lies, and how its channels are stored."""

import re
from dataclasses import dataclass

import numpy as np

from uvkbench.emulator.faults import lacks
from uvkbench.emulator.memory import Region
from uvkbench.emulator.values import Lanes, signed
from uvkbench.model.job import Image, Sampling

_FORMAT = re.compile(r"R(8|16|32|64)(G\1)?(B\1)?(A\1)?_([US]NORM|[US]INT|SFLOAT)")


class Format:
    def __init__(self, name: str) -> None:
        if not (match := _FORMAT.fullmatch(name)):
            raise lacks(f"the image format {name}")
        self.channels = 1 + sum(map(bool, match.group(2, 3, 4)))
        self.dtype = np.dtype(
            f"{'f' if match[5] == 'SFLOAT' else 'i' if match[5][0] == 'S' else 'u'}{int(match[1]) // 8}"
        )
        self.size = self.channels * self.dtype.itemsize
        self._scale = np.iinfo(self.dtype).max if match[5].endswith("NORM") else 0

    def decoded(self, stored: Lanes, dtype: np.dtype[np.generic]) -> Lanes:
        return np.fmax(stored / self._scale, -1).astype(dtype) if self._scale else stored.astype(dtype)

    def encoded(self, value: Lanes) -> Lanes:
        if self._scale:
            value = np.rint(np.fmin(np.fmax(value.astype(np.float64), -(self.dtype.kind == "i")), 1) * self._scale)
        elif self.dtype.kind == "i":
            value = signed(value)
        return value.astype(self.dtype)


@dataclass(frozen=True)
class Texels:
    """The `levels` of an image that a descriptor shows."""

    region: Region
    image: Image
    format: Format
    levels: range

    def sides(self, level: int) -> list[int]:
        """How far each coordinate goes, the layer last."""
        image = self.image
        width, height, depth = image.extent(self.levels.start + level)
        sides = {"1D": [width], "3D": [width, height, depth]}.get(image.view.removesuffix("_ARRAY"), [width, height])
        return [*sides, image.layers] if image.view.endswith(("ARRAY", "CUBE")) else sides

    def offset(self, level: int, coordinates: list[Lanes]) -> Lanes:
        index = np.int64(0)
        for side, coordinate in reversed(list(zip(self.sides(level), coordinates, strict=False))):
            index = index * side + coordinate
        return self.image.offset(self.levels.start + level) + index * self.format.size


@dataclass(frozen=True)
class View:
    """What a descriptor of an image, a sampler or both holds. A shader has its number in the batch's list."""

    texels: Texels | None
    sampling: Sampling | None
