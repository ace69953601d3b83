"""Problems of ordinary shapes, drawn from a seed, and their inputs. Sizes are log-uniform and of any parity."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from uvkbench import Array, ceil_div, per_problem, random_array
from uvkbench.kernels import matmul, mmt, quantized_matvec, topk
from uvkbench.kernels.common import convolution

Problem = dict[str, Any]

# For each model: its width, its feed-forward width, the width of its keys, and the size of its vocabulary.
_MODELS = {
    "Qwen2.5 0.5B": (896, 4864, 128, 151_936),
    "Gemma 3 1B": (1152, 6912, 256, 262_144),
    "Llama 3.2 1B": (2048, 8192, 512, 128_256),
    "Qwen2.5 1.5B": (1536, 8960, 256, 151_936),
    "Llama 3.2 3B": (3072, 8192, 1024, 128_256),
    "Qwen2.5 7B": (3584, 18_944, 512, 152_064),
    "Llama 3 8B": (4096, 14_336, 1024, 128_256),
    "Llama 2 13B": (5120, 13_824, 5120, 32_000),
    "Qwen2.5 32B": (5120, 27_648, 1024, 152_064),
    "Llama 3 70B": (8192, 28_672, 1024, 128_256),
}
# A problem has from one layer up to a stack of this many weights, which outgrows any cache.
_STACKED_WEIGHTS = 3 << 27
# A network gains channels as its images shrink, so a side times the channels stays under this.
_MOST_SIDE_BY_CHANNELS = 1 << 15


class Shape(NamedTuple):
    """`group` is the line of the summary that the problem counts in."""

    group: str
    benchmark: str
    problem: Problem


def _between(source: random.Random, low: float, high: float) -> int:
    return round(math.exp(source.uniform(math.log(low), math.log(high))))


def _array(source: random.Random, **axes: Any) -> Problem:
    return {**axes, "n": _between(source, 2**10, 2**27)}


def _keys(source: random.Random) -> Problem:
    few = source.random() < 1 / 3
    payload, distinct = source.choice(["keys", "pairs"]), _between(source, 2, 256) if few else None
    return _array(source, dtype="u32", payload=payload, distinct=distinct)


def _rows(source: random.Random, dtypes: Sequence[str] = ("f32", "f16")) -> Problem:
    n = _between(source, 8, 2**18)
    return {"dtype": source.choice(dtypes), "rows": _between(source, max(n, 2**12), 2**26) // n, "n": n}


def _top_rows(source: random.Random) -> Problem:
    problem = _rows(source, ["f32"])
    return {**problem, "k": _between(source, 1, min(topk.MAX_K, problem["n"] // 2))}


def _product(source: random.Random, dtypes: Sequence[str]) -> Problem:
    def side() -> int:
        drawn = _between(source, 64, 16_384)
        return 64 * round(drawn / 64) if source.random() < 0.8 else drawn

    return {"dtype": source.choice(dtypes), "m": _between(source, 1, 8192), "n": side(), "k": side()}


def _layer(source: random.Random, dtype: str) -> Problem:
    side, window = _between(source, 7, 256), source.choice([1, 3])
    most = min(2048, _MOST_SIDE_BY_CHANNELS // side)
    channels = 8 * _between(source, 2, most // 8)
    out_channels = 8 * _between(source, max(16, channels // 4) // 8, min(most, 4 * channels) // 8)
    # There is no padding, so the image has its border already.
    image = {"batch": 1, "height": side + window - 1, "width": side + window - 1, "window": window}
    sizes = {"channels": channels, "out_channels": out_channels, "stride": source.choice([1, 2])}
    return {"dtype": dtype, "accumulator": "f32", **image, **sizes}


def _weights(source: random.Random) -> Problem:
    width, wide, keys, words = source.choice(list(_MODELS.values()))
    n, k = source.choice([(width, width), (keys, width), (wide, width), (width, wide), (words, width)])
    quant = source.choice(list(quantized_matvec.BLOCK_BYTES))
    return {"quant": quant, "n": n, "k": k, "layers": _between(source, 1, ceil_div(_STACKED_WEIGHTS, n * k))}


# The first word of a group is its benchmark.
GROUPS: dict[str, Callable[[random.Random], Problem]] = {
    "argmax": partial(_array, dtype="f32", rows=1),
    "reduce": partial(_array, op="sum", dtype="f32"),
    "scan": partial(_array, dtype="u32"),
    "compact": partial(_array, dtype="f32"),
    "sort": _keys,
    "histogram": partial(_array, dtype="u8", data="uniform"),
    "argmax by rows": _rows,
    "softmax": _rows,
    "rms_norm": _rows,
    "topk": _top_rows,
    "matmul f32": partial(_product, dtypes=["f32"]),
    "matmul f16": partial(_product, dtypes=["f16"]),
    "mmt": partial(_product, dtypes=mmt.DTYPES),
    "conv2d f32": partial(_layer, dtype="f32"),
    "conv2d f16": partial(_layer, dtype="f16"),
    "quantized_matvec": _weights,
}


def draw(seed: int, count: int, benchmarks: Sequence[str] = ()) -> Iterator[Shape]:
    """`count` problems of each group. A group's first problems do not depend on the count, or on the other groups."""
    for group, problem in GROUPS.items():
        source, benchmark = random.Random(f"{group} {seed}"), group.split()[0]
        if benchmark in benchmarks or not benchmarks:
            yield from (Shape(group, benchmark, problem(source)) for _ in range(count))


@per_problem
def sort_keys(n: int, distinct: int | None) -> Array:
    keys = random_array(n, "u32")
    return random_array(distinct, "u32", seed=2)[keys % distinct] if distinct else keys


def inputs(benchmark: str, problem: Problem) -> tuple[Sequence[Array], Problem]:
    """The arrays for the family, and those of its axes that are part of the problem."""
    dtype, n = problem.get("dtype", "f32"), problem.get("n", 0)
    match benchmark:
        case "matmul" | "mmt":
            return (matmul if benchmark == "matmul" else mmt).operands(problem["m"], n, problem["k"], dtype), {}
        case "conv2d":
            image = [problem[name] for name in ("batch", "height", "width", "channels")]
            filters = [problem[name] for name in ("window", "window", "channels", "out_channels")]
            return convolution.operands(image, filters, dtype), {"stride": problem["stride"]}
        case "quantized_matvec":
            return quantized_matvec.operands(n, problem["k"], problem["quant"], problem["layers"]), {}
        case "sort":
            values = [random_array(n, "u32", seed=1)] if problem["payload"] == "pairs" else []
            return [sort_keys(n, problem.get("distinct")), *values], {}
    x = random_array((problem["rows"], n) if problem.get("rows", 1) > 1 else n, dtype)
    weights = [random_array(n, dtype, seed=1)] if benchmark == "rms_norm" else []
    return [x, *weights], {name: problem[name] for name in ("k", "op") if name in problem}
