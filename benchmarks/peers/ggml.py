"""Time ggml's own Vulkan shaders beside ours, each at its best workgroup size. They need no CUDA.

Both sides get the same f32 data, the same check and the direct back end.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import uvkbench
from uvkbench import Array, Dispatch, Kernel, Output, Scratch, ceil_div, random_array
from uvkbench.kernels import argmax, quantized_matvec, rms_norm, softmax
from uvkbench.kernels.common.rows import MODEL_SHAPES

Rivals = Iterator[tuple[str, Kernel]]

_TYPES = {"FLOAT_TYPE": "float", "FLOAT_TYPEV2": "vec2", "B_TYPE": "float", "D_TYPE": "float"}
_LOCAL_SIZES = (32, 128, 256, 512, 1024)
# Further launches of our kernels to try, since ggml's are tried at several too.
_OURS: dict[str, list[dict[str, Any]]] = {
    "argmax": [{"local_size": size} for size in (32, 64, 128, 256)],
    "quantized_matvec": [{"variant": "dot", "tile": tile, "loads": loads} for tile, loads in ((4, 4), (8, 4), (16, 8))],
}
# ggml splits a longer row of soft_max among workgroups.
_LONGEST_WHOLE_ROW = 16_384
# The shaders number their rows as 512 y + x.
_ROWS_IN_X = 512


@dataclass(frozen=True)
class Ggml:
    """Each method launches a shader of ggml's in several ways, into the checked output of our own kernel."""

    folder: Path

    def _dispatch(self, name: str, buffers: Sequence[Any], defines: Mapping[str, object], **launch: Any) -> Dispatch:
        return Dispatch(self.folder / f"{name}.comp", buffers, defines=_TYPES | dict(defines), vulkan="1.2", **launch)

    def argmax(self, result: Output, x: Array) -> Rivals:
        rows, n = x.shape
        for size in _LOCAL_SIZES:
            launch = {"groups": _by_rows(rows), "local_size": size, "push": [n, rows, 0.0, 0.0, 0.0, 0.0]}
            step = self._dispatch("argmax", [x, result], {"A_TYPE": "float", "D_TYPE": "int"}, **launch)
            yield f"local_size={size}", Kernel(step)

    def softmax(self, result: Output, x: Array) -> Rivals:
        rows, n = x.shape
        push = [n, 0, n, rows, 1, 1, 1, 0, 0, 0, 1.0, 0.0, 1.0, 1.0, 1, rows, 0]
        for size in _LOCAL_SIZES:
            dispatch = partial(self._dispatch, defines={"A_TYPE": "float"}, local_size=size, push=push)
            if n <= _LONGEST_WHOLE_ROW:
                steps = [dispatch("soft_max", [x, x, x, result], groups=_by_rows(rows))]
            else:
                parts = ceil_div(n, 4 * size)
                buffers = [x, x, x, result, Scratch((rows, parts)), Scratch((rows, parts))]
                steps = [dispatch(f"soft_max_large{step}", buffers, groups=(parts, rows)) for step in (1, 2, 3)]
            yield f"local_size={size}", Kernel(*steps)

    def rms_norm(self, result: Output, x: Array, weight: Array) -> Rivals:
        """Its workgroup size is fixed in its source."""
        rows, n = x.shape
        matrix, vector = [n, rows, 1, 1, 1, n, x.size, x.size], [n, 1, 1, 1, 1, n, n, n]
        push = [x.size, *matrix, *vector, *matrix, 0, 1e-6, 0.0, 0]
        launch = {"groups": rows, "constants": {"do_multiply": 1}, "push": push}
        yield "local_size=512", Kernel(self._dispatch("rms_norm", [x, weight, result], {"A_TYPE": "float"}, **launch))

    def quantized_matvec(self, result: Output, vector: Array, blocks: Array) -> Rivals:
        k, n = vector.size, blocks.size // blocks.shape[-1]
        quant = quantized_matvec.format_of(k, blocks.shape[-1]).upper()
        defines = {f"DATA_A_{quant}": 1, "B_TYPEV2": "vec2", "B_TYPEV4": "vec4"}
        for size, rows in itertools.product((32, 64, 128), (2, 4, 8)):
            step = self._dispatch(
                "mul_mat_vec",
                [blocks, vector, result, vector, vector],
                {**defines, "USE_SUBGROUP_ADD": 1},
                groups=ceil_div(n, rows),
                local_size=size,
                constants={"NUM_ROWS": rows},
                push=[k, k, k, n, n * k, k, n, 0, 0, 1, 1, 1, 1],
            )
            yield f"local_size={size} rows={rows}", Kernel(step)


def _by_rows(rows: int) -> tuple[int, int]:
    return min(rows, _ROWS_IN_X), ceil_div(rows, _ROWS_IN_X)


def problems() -> Iterator[tuple[Any, str, Sequence[Array]]]:
    """A family's module, a name for the problem, and its arrays."""
    for rows, n in MODEL_SHAPES:
        x, name = random_array((rows, n)), f"rows={rows} n={n}"
        yield from ((argmax, name, [x]), (softmax, name, [x]), (rms_norm, name, [x, random_array(n, seed=1)]))
    for quant, (n, k, layers) in itertools.product(quantized_matvec.BLOCK_BYTES, quantized_matvec.LAYERED_SHAPES):
        yield quantized_matvec, f"{quant} n={n} k={k} layers={layers}", quantized_matvec.operands(n, k, quant, layers)


def rivals(ggml: Ggml, family: str, ours: Kernel, arrays: Sequence[Array]) -> Rivals:
    buffers: Any = ours.dispatches[-1].buffers
    yield from getattr(ggml, family)(next(one for one in buffers if isinstance(one, Output)), *arrays)


def compare(device: uvkbench.Device, ggml: Ggml, families: Sequence[str]) -> pd.DataFrame:
    def median_us(kernel: Any, *arrays: Array, **axes: Any) -> float:
        result = uvkbench.measure(device, kernel, *arrays, backend="vulkan", **axes)
        if result.median_us is None:
            print(f"ggml: {result}", file=sys.stderr)
        return result.median_us or math.inf

    lines = []
    for module, problem, arrays in problems():
        if (family := module.__name__.rpartition(".")[2]) in families:
            found = rivals(ggml, family, module.kernel(*arrays), arrays)
            theirs, configuration = min((median_us(kernel), name) for name, kernel in found)
            default = median_us(family, *arrays)
            tried = [median_us(family, *arrays, **axes) for axes in _OURS.get(family, ())]
            lines.append((family, problem, configuration, theirs, default, min([default, *tried])))
    table = pd.DataFrame(
        lines, columns=["benchmark", "problem", "ggml_best", "ggml_us", "our_default_us", "our_best_us"]
    )
    return table.assign(
        speed_ratio=table["ggml_us"] / table["our_default_us"], best_speed_ratio=table["ggml_us"] / table["our_best_us"]
    ).round(2)


def main() -> int:
    families = [name for name in vars(Ggml) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shaders", type=Path, help="src/ggml-vulkan/vulkan-shaders in a checkout of ggml")
    parser.add_argument(
        "--family", action="append", choices=families, help="a family to compare; may be repeated (default: all)"
    )
    parser.add_argument("--device", help="the device, named as for `uvkbench run` (default: the best GPU)")
    args = parser.parse_args()
    if not (args.shaders / "soft_max.comp").is_file():
        parser.error(f"{args.shaders} does not hold ggml's shaders")
    try:
        with uvkbench.open_device(args.device) as device:
            table = compare(device, Ggml(args.shaders.absolute()), args.family or families)
    except uvkbench.UsageError as error:
        parser.error(str(error))
    print(f"{device.name}\n{table.to_string(index=False)}")
    return int(not np.isfinite(table[["ggml_us", "our_default_us"]]).all(axis=None))


if __name__ == "__main__":
    sys.exit(main())
