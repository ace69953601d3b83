"""Functions of whole vectors and matrices. A matrix is a tuple of columns."""

import functools
import operator
from collections.abc import Iterable

import numpy as np

from uvkbench.shader.evaluation import bits
from uvkbench.shader.evaluation.values import Lanes, Value, each, signed, unsigned, where


def _total(terms: Iterable[Lanes]) -> Lanes:
    return functools.reduce(operator.add, terms)


def dot(left: Value, right: Value) -> Lanes:
    return _total(map(operator.mul, left, right)) if type(left) is tuple else left * right


def transpose(matrix: Value) -> Value:
    return tuple(zip(*matrix, strict=True))


def vector_times_matrix(vector: Value, matrix: Value) -> Value:
    return tuple(dot(vector, column) for column in matrix)


def matrix_times_vector(matrix: Value, vector: Value) -> Value:
    return vector_times_matrix(vector, transpose(matrix))


def length(vector: Value) -> Lanes:
    return np.sqrt(dot(vector, vector))


def cross(left: Value, right: Value) -> Value:
    return tuple(left[i - 2] * right[i - 1] - right[i - 2] * left[i - 1] for i in range(3))


def reflect(incident: Value, normal: Value) -> Value:
    return each(lambda i, n, along: i - 2 * along * n, incident, normal, dot(normal, incident))


def refract(incident: Value, normal: Value, ratio: Lanes) -> Value:
    along = dot(normal, incident)
    ratio = ratio.astype(along.dtype)
    square = 1 - ratio * ratio * (1 - along * along)
    bend = ratio * along + np.sqrt(square)
    return each(lambda i, n: where(square < 0, along.dtype.type(0), ratio * i - bend * n), incident, normal)


def _cofactor(matrix: Value, column: int, row: int) -> Lanes:
    minor = determinant([(*rest[:row], *rest[row + 1 :]) for rest in (*matrix[:column], *matrix[column + 1 :])])
    return -minor if (column + row) % 2 else minor


def determinant(matrix: Value) -> Lanes:
    if len(matrix) == 1:
        return matrix[0][0]
    return _total(matrix[0][row] * _cofactor(matrix, 0, row) for row in range(len(matrix)))


def inverse(matrix: Value) -> Value:
    scale, sides = determinant(matrix), range(len(matrix))
    return tuple(tuple(_cofactor(matrix, row, column) / scale for row in sides) for column in sides)


def integer_products(signs: tuple[bool, bool], dtype: np.dtype[np.generic], *sides: Value) -> list[Lanes]:
    """The products of the components of two vectors, or of the bytes of two packed words."""
    left, right = (
        [
            (signed(part) if sign else part).astype(dtype)
            for part in (side if type(side) is tuple else bits.pieces(side, 1))
        ]
        for sign, side in zip(signs, sides, strict=True)
    )
    return list(map(operator.mul, left, right))


def integer_dot(signs: tuple[bool, bool], dtype: np.dtype[np.generic], *operands: Value) -> Lanes:
    """An integer dot product. A third operand is added to it with saturation."""
    product = _total(integer_products(signs, dtype, *operands[:2]))
    if len(operands) == 2:
        return product
    total, ones = product + operands[2], ~product.dtype.type(0)
    if not signs[0]:
        return where(total < product, ones, total)
    overflows = signed((product ^ total) & (operands[2] ^ total)) < 0
    return where(overflows, ones >> 1 ^ unsigned(signed(product) >> 8 * dtype.itemsize - 1), total)
