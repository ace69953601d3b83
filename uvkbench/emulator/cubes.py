"""The geometry of a cube map: which face a direction meets, where, and what lies past a face's edge."""

from collections.abc import Sequence

import numpy as np

from uvkbench.shader.evaluation.values import Lanes, where

FACES = 6
# For each face, in the order of the layers: the directions of its width, of its height, and out of the cube.
_AXES = np.array(
    [
        [(0, 0, -1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(1, 0, 0), (0, -1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, -1, 0), (0, 0, -1)],
    ]
)


def face_of(direction: Sequence[Lanes]) -> Lanes:
    """In a tie z wins over y, and y over x, as Vulkan recommends."""
    x, y, z = map(abs, direction)
    on_x, on_y, on_z = (np.int64(2 * axis) + (part < 0) for axis, part in enumerate(direction))
    return where((z >= x) & (z >= y), on_z, where(y >= x, on_y, on_x))


def position_on(face: Lanes, direction: Sequence[Lanes]) -> list[Lanes]:
    """Two coordinates from 0 to 1."""
    *along, out = _from_cube(face, direction)
    return [0.5 * part / out + 0.5 for part in along]


def gradient_on(face: Lanes, direction: Sequence[Lanes], gradient: Sequence[Lanes]) -> list[Lanes]:
    """How the position changes, if the direction changes by `gradient`."""
    (*along, out), (*changes, outward) = _from_cube(face, direction), _from_cube(face, gradient)
    return [0.5 * (out * change - part * outward) / out**2 for part, change in zip(along, changes, strict=True)]


def over_edge(face: Lanes, column: Lanes, row: Lanes, side: int) -> tuple[Lanes, Lanes, Lanes]:
    """The face, column and row of a texel that may be one step past one edge."""
    # In half texels from the cube's centre. A step past the edge turns into a step down the next face.
    along = [2 * index + 1 - side for index in (column, row)]
    past = (abs(along[0]) > side) | (abs(along[1]) > side)
    local = [*(np.clip(part, -side, side) for part in along), np.int64(side) - past]
    centre = [sum(_AXES[face, own, axis] * part for own, part in enumerate(local)) for axis in range(3)]
    face = face_of(centre)
    column, row = ((part + side - 1) // 2 for part in _from_cube(face, centre)[:2])
    return face, column, row


def _from_cube(face: Lanes, vector: Sequence[Lanes]) -> list[Lanes]:
    """The vector along the face's own axes."""
    return [sum(_AXES[face, own, axis] * part for axis, part in enumerate(vector)) for own in range(3)]
