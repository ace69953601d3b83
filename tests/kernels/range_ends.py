"""Inputs at the ends of each type's range, and what NumPy makes of them in f64.

Each function in `FAMILIES` takes the name of a type, and yields the cases for that type.
"""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import uvkbench
from uvkbench import random_array, to_dtype

F32 = np.finfo(np.float32)
EPS, TINY, MAX = float(F32.eps), float(F32.tiny), float(F32.max)
# In a reduction or scan of these sizes by workgroups of 256, no element passes through this many additions.
_DEPTH = 1024
quietly = functools.partial(np.errstate, all="ignore")


@dataclass
class Case:
    name: str
    arrays: tuple
    # It takes the result, and says of each element whether it is right.
    judge: Callable
    axes: dict = field(default_factory=dict)
    # Whether some order of addition overflows, so that the benchmark has no one answer to check.
    overflows: bool = False


def wrong_result(device, family, case, **axes):
    """What is wrong with the result of `evaluate`, or None."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        found = np.asarray(uvkbench.evaluate(device, family, *case.arrays, **case.axes, **axes))
    with quietly():
        right = np.asarray(case.judge(found))
    if right.all():
        return None
    first = tuple(map(int, np.unravel_index(right.argmin(), right.shape)))
    value = found[first] if found.shape == right.shape else found.shape
    return f"{case.name}: {right.size - right.sum()} of {right.size} are wrong, and {first} is {value}"


def planted(row, values):
    row = row.copy()
    for place, value in values.items():
        row[place] = value
    return row


def random_bits(n, dtype):
    return random_array(n, f"u{dtype[1:]}", seed=7).view(to_dtype(dtype))


def summable_rows(n, dtype):
    """Rows by name, whose sums stay within f32 in any order. A row that is not finite lies between two that are."""
    kind = to_dtype(dtype)
    if kind.kind != "f":
        low, high, row = np.iinfo(kind).min, np.iinfo(kind).max, random_array(n, dtype)
        return {
            "lowest": np.full(n, low, kind),
            "highest": np.full(n, high, kind),
            "both ends": np.resize(np.array([low, high, high], kind), n),
            "ends at the edges": planted(row // 2, {0: low, -1: high}),
        }
    info, row = np.finfo(kind), random_array(n, dtype)
    huge = min(float(info.max), 0.45 * MAX)
    infinity = np.array(np.inf, kind).view(f"u{kind.itemsize}")
    signalling, negative = np.array([infinity + 1, np.iinfo(infinity.dtype).max], infinity.dtype).view(kind)
    return {
        "ordinary": row,
        "inf first": planted(row, {0: np.inf}),
        "signed zeros": np.copysign(np.zeros_like(row), row),
        "-inf last": planted(row, {-1: -np.inf}),
        "subnormal": row * info.smallest_normal,
        "both infinities": planted(row, {n // 3: np.inf, n // 2: -np.inf}),
        "smallest subnormal": np.copysign(info.smallest_subnormal, row),
        "signalling NaN first": planted(row, {0: signalling}),
        "smallest normal": np.copysign(info.smallest_normal, row),
        "negative NaN last": planted(row, {-1: negative}),
        "large": row * kind.type(min(huge, MAX / n)),
        "NaN after inf": planted(row, {n // 2: np.inf, -2: np.nan}),
        "outlier": planted(row, {1: huge}),
        "outliers that cancel": planted(row, {0: huge, -1: -huge}),
        # Each small term is lost in a running sum, so the errors all have one sign.
        "absorbed": planted(np.full(n, 0.0019, kind), {0: 32768}),
        "constant": np.full(n, 0.1, kind),
    }


def all_rows(n, dtype):
    rows = summable_rows(n, dtype) | {"random bits": random_bits(n, dtype)}
    if dtype[0] == "f":
        row, top = rows["ordinary"], np.finfo(to_dtype(dtype)).max
        rows |= {
            "largest": np.full_like(row, top),
            "lowest": np.full_like(row, -top),
            "both ends": np.copysign(top, row),
            "whole range": row * top,
            "lowest among -inf": planted(np.full_like(row, -np.inf), {-1: -top}),
            "all -inf": np.full_like(row, -np.inf),
            "exp underflows": row * 110,
        }
    return rows


def stacked(rows, count=0):
    """A matrix of the rows, repeated until it has at least `count`."""
    return np.tile(np.stack(list(rows.values())), (max(1, -(-count // len(rows))), 1))


def wide(array):
    with quietly():
        return array.astype(np.float64)


def same_bits(expected):
    def bits(array):
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8)

    return lambda found: found.nbytes == expected.nbytes and bits(found) == bits(expected)


def equal(expected):
    return lambda found: (found == expected) | (np.isnan(found) & np.isnan(expected))


def near(expected, error):
    """The result must be what its type makes of some number within `error` of the expected one."""

    def judge(found):
        slack = np.where(np.isfinite(expected), error, 0)
        low, high = ((expected + sign * slack).astype(found.dtype) for sign in (-1, 1))
        return ((low <= found) & (found <= high)) | (np.isnan(found) & np.isnan(expected))

    return judge


def sum_case(name, x, add, depth, overflows=False, **axes):
    """`add` sums in the type that it is given, through at most `depth` additions."""
    with quietly():
        if x.dtype.kind != "f":
            return Case(name, (x,), equal(add(x.astype(np.int64)).astype(x.dtype)), axes)
        judge = near(add(wide(x)), depth * EPS * add(abs(wide(x))) + add(np.full(x.shape, 2 * TINY)))
    return Case(name, (x,), or_not_finite(judge) if overflows else judge, axes, overflows)


def or_not_finite(judge):
    return lambda found: judge(found) | ~np.isfinite(found)


def overflowing(n):
    """The sum is 1, but that of the first half is far beyond f32."""
    return np.float32([*[3e38] * (n // 2), *[-3e38] * (n // 2), *[1] * (n % 2)])


def product_case(name, a, b, multiply, terms, overflows=False, **axes):
    def judge(found):
        if a.dtype.kind != "f":
            exact = multiply(wide(a), wide(b)) if a.itemsize == 1 else multiply(a.astype(np.int64), b.astype(np.int64))
            return found == exact.astype(np.int64).astype(np.int32)
        left, right = abs(wide(a)), abs(wide(b))
        error = (terms + 1) * (EPS * multiply(left, right) + 2 * TINY)
        if a.dtype == np.float32:
            # Subnormal f32 may be flushed. Subnormal f16 are normal in f32, and must count.
            error += multiply(np.where(left < TINY, left, 0), right) + multiply(left, np.where(right < TINY, right, 0))
        return near(multiply(wide(a), wide(b)), error)(found)

    return Case(name, (a, b), or_not_finite(judge) if overflows else judge, axes, overflows)


def factor_pairs(left, right, k, dtype):
    """Matrices of at least `left` and `right` rows of `k`, whose rows are to be multiplied with each other."""
    rows = summable_rows(k, dtype)
    if dtype[0] != "f":
        yield "both ends", stacked(rows, left), stacked(rows, right), False
        return
    info = np.finfo(to_dtype(dtype))

    def plain(count):
        # The first row has zeros where the outliers and infinities are, and the second adds them up as they are.
        matrix = random_array((count, k), dtype, seed=1).copy()
        matrix[abs(matrix) < info.smallest_normal] = 1
        matrix[0, [0, 1, -1]], matrix[1] = 0, 1
        return matrix

    yield "ends on the left", stacked(rows, left), plain(right), False
    yield "ends on the right", plain(left), stacked(rows, right), False
    root = np.sqrt(info.smallest_normal)
    yield "subnormal products", plain(left) * (root / 8), plain(right) * root, False
    yield "subnormal times huge", plain(left) * info.smallest_normal, plain(right) * info.max, False
    yield "largest", plain(left) * info.max, plain(right) * 4, dtype == "f32"


def argmax(dtype):
    for n in (37, 9001):
        x = stacked(all_rows(n, dtype))
        yield Case(f"rows of {n}", (x,), equal(wide(x).argmax(axis=1)))


def topk(dtype):
    x = stacked(all_rows(9001, dtype))
    order = np.lexsort((np.where(np.isnan(wide(x)), 0, -wide(x)), ~np.isnan(wide(x))))
    yield Case("all rows", (x,), equal(order[:, :5]), {"k": 5})


def sort(dtype):
    x = stacked(all_rows(401, dtype)).ravel()
    order = np.argsort(wide(x), kind="stable")
    yield Case("keys", (x,), same_bits(x[order]))


def compact(dtype):
    x = stacked(all_rows(2001, dtype)).ravel()
    yield Case("all rows", (x,), same_bits(x[wide(x) > 0]))


def histogram(dtype):
    x = stacked(all_rows(20_001, dtype)).ravel()
    yield Case("all rows", (x,), equal(np.bincount(x, minlength=256)))


def sums(add, dtype):
    n = 17_001
    for name, x in summable_rows(n, dtype).items():
        yield sum_case(name, x, add, _DEPTH)
    if dtype == "f32":
        yield sum_case("ends that cancel", planted(random_array(n), {0: 3e38, -1: -3e38}), add, _DEPTH)
        yield sum_case("overflowing", overflowing(n), add, _DEPTH, overflows=True)


def reduce(dtype):
    yield from sums(np.sum, dtype)
    x = random_bits(9001, dtype)
    for op in ("min", "max"):
        yield Case(f"{op} of random bits", (x,), equal(getattr(wide(x), op)()), {"op": op})


def softmax(dtype):
    for n in (3, 1001, 9001):
        x = stacked(all_rows(n, dtype))
        with quietly():
            powers = np.exp(wide(x) - wide(x).max(axis=1, keepdims=True))
            shares = powers / powers.sum(axis=1, keepdims=True)
        rounding = 300 * EPS + float(np.finfo(x.dtype).eps)
        yield Case(f"rows of {n}", (x,), near(shares, rounding * shares + 2 * TINY))


def matmul(dtype):
    for name, a, b, overflows in factor_pairs(70, 67, 131, dtype):
        yield product_case(name, a, b.T, np.matmul, 131, overflows)


def mmt(dtype):
    for name, a, b, overflows in factor_pairs(70, 67, 131, dtype):
        yield product_case(name, a, b, lambda left, right: left @ right.T, 131, overflows)


def vmt(dtype):
    for name, vectors, matrix, _ in factor_pairs(3, 3, 1027, dtype):
        for number, vector in enumerate(vectors):
            yield product_case(f"{name}, vector {number}", vector, matrix, lambda v, rows: rows @ v, 1027)


def convolved(x, filters):
    """If the filters have only a height, a width and channels, each channel is convolved alone."""
    height, width = (side - window + 1 for side, window in zip(x.shape[1:3], filters.shape[:2], strict=True))
    multiply = np.matmul if filters.ndim == 4 else np.multiply
    taps = np.ndindex(filters.shape[:2])
    return sum(
        multiply(x[:, row : row + height, column : column + width], filters[row, column]) for row, column in taps
    )


def convolutions(dtype, image, window, outputs):
    """Each image, and each output channel's filter, is a row of `factor_pairs`."""
    pixels, terms = int(np.prod(image)), int(np.prod(window))
    pairs = zip(factor_pairs(16, 2, pixels, dtype), factor_pairs(2, outputs, terms, dtype), strict=True)
    for (name, images, _, overflows), (_, _, filters, _) in pairs:
        filters = np.moveaxis(filters[:outputs].reshape(outputs, *window), 0, -1)
        yield product_case(name, images.reshape(-1, *image), filters, convolved, terms, overflows)


def conv2d(dtype):
    # The channels of f16 fill whole vectors, and those of f32 do not.
    channels, outputs = (8, 16) if dtype == "f16" else (3, 17)
    yield from convolutions(dtype, (5, 9, channels), (3, 3, channels), outputs)


def depthwise_conv2d(dtype):
    yield from convolutions(dtype, (7, 5, 15), (3, 3), 15)


def transfer(dtype):
    n = 1001
    x = stacked(all_rows(n, dtype)).ravel()
    yield Case("one source", (x,), same_bits(x))
    rows = stacked(summable_rows(n, dtype))
    sources = np.stack([rows.ravel(), np.roll(rows, 3, axis=0).ravel(), rows[::-1].ravel()])
    yield sum_case("three sources", sources, lambda all_of: all_of.sum(axis=0, keepdims=True), 2)
    # The sources are added in their order, so there is one answer even where it overflows.
    yield Case("overflowing", (np.tile(overflowing(4)[:, None], 5),), equal(np.inf))


def moves(dtype):
    x = stacked(all_rows(301, dtype)).ravel()
    yield Case("all rows", (x,), same_bits(x))


def unaligned(dtype):
    for case in moves(dtype):
        yield Case(case.name, case.arrays, same_bits(case.arrays[0].view(np.uint8)[4:]))


def vote(dtype):
    """The lowest integer of a type has only its top bit set, so a test of its low bits would take it for false."""
    x = stacked(all_rows(256, dtype)).ravel()
    yield Case("all rows", (x,), equal(np.repeat((x != 0).reshape(-1, 256).sum(axis=1), 256)))


WORDS = ("f32", "i32", "u32")
FAMILIES = {
    "argmax": (argmax, (*WORDS, "f16")),
    "topk": (topk, (*WORDS, "f16")),
    "sort": (sort, WORDS),
    "compact": (compact, WORDS),
    "histogram": (histogram, ("u8",)),
    "reduce": (reduce, WORDS),
    "scan": (functools.partial(sums, np.cumsum), WORDS),
    "softmax": (softmax, ("f32", "f16")),
    "matmul": (matmul, ("f32", "f16", "i32", "i8")),
    "mmt": (mmt, ("i8", "f32", "f16")),
    "vmt": (vmt, ("f16", "i8")),
    "conv2d": (conv2d, ("f32", "f16")),
    "depthwise_conv2d": (depthwise_conv2d, ("f32", "f16")),
    "copy": (moves, ("f32", "f16", "f64")),
    "image": (moves, ("f32", "f16", "i8")),
    "transfer": (transfer, ("f32",)),
    "unaligned": (unaligned, ("f32", "f16")),
    "vote": (vote, ("i8", "i64", "u32")),
}


def cases(family, dtype):
    with quietly():
        return list(FAMILIES[family][0](dtype))
