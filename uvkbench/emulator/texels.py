"""Images as shaders see them: what a descriptor shows, and where a texel lies."""

from dataclasses import dataclass

import numpy as np

from uvkbench.emulator.formats import Format
from uvkbench.emulator.memory import Region
from uvkbench.model.job import Image, Sampling
from uvkbench.shader.evaluation.values import Lanes


@dataclass(frozen=True)
class Texels:
    """The `levels` of an image that a descriptor shows."""

    region: Region
    image: Image
    format: Format
    levels: range

    def sides(self, level: int) -> list[int]:
        """The image's size along each coordinate, with the number of layers last."""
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
    """What a descriptor holds: an image, a sampler or both. A shader knows it by its index in the run's `views`."""

    texels: Texels | None
    sampling: Sampling | None
