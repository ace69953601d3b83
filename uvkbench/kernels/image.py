"""A copy from a sampled image to a storage buffer, beside the same copy from a buffer."""

import math

import numpy.typing as npt

from uvkbench import (
    Array,
    Dispatch,
    Kernel,
    Output,
    Texture,
    Unsupported,
    ceil_div,
    family,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.words import any_array, like, to_words

VARIANTS = ("fetch", "sample", "buffer")
CHANNELS = (1, 2, 4)

_MAX_LOADS = 64


@family(prefers=Portable())
def kernel(
    x: npt.ArrayLike,
    variant: str = "fetch",
    local_size: int = 256,
    channels: int = 4,
    loads: int = 4,
    patch_rows: int = 1,
) -> Kernel:
    """The elements fill a roughly square image, `channels` to a texel. Each invocation copies `loads` texels.

    A workgroup is `patch_rows` high, or as high as the greatest divisor that it shares with `local_size`.
    """
    require_choice("variant", variant, VARIANTS)
    require_positive(local_size=local_size, channels=channels, loads=loads, patch_rows=patch_rows)
    require_choice("channels", channels, CHANNELS)
    require_at_most(_MAX_LOADS, loads=loads)
    array = any_array(x)
    if array.itemsize > 4:
        raise ValueError(f"the array holds {array.dtype}; an image's channels have at most 32 bits")
    texel_bytes = channels * array.itemsize
    if texel_bytes < 4:
        raise Unsupported(f"texels are stored as whole words, so {array.dtype} needs more than {channels} channels")
    rows = math.gcd(local_size, patch_rows)
    patch = (local_size // rows, rows)
    # A power of two keeps the rows of the buffer aligned.
    width = 1 << math.isqrt(ceil_div(array.size, channels) - 1).bit_length()
    texels = to_words(array, width * texel_bytes).view(f"u{array.itemsize}").reshape(-1, width, channels)
    timed = _launch(array, texels, variant, patch, loads)
    # More than one workgroup each way, ragged at both edges, and never square.
    shape = (2 * rows * loads + 1, 2 * patch[0] + 2, channels)

    def ragged() -> list[Kernel]:
        planted = random_array(shape, texels.dtype)
        return [_launch(planted, planted, variant, patch, loads)]

    timed.edge_cases = ragged
    return timed


def _launch(array: Array, texels: Array, variant: str, patch: tuple[int, int], loads: int) -> Kernel:
    height, width, channels = texels.shape
    words = to_words(texels)
    target = Output(words.size, "u32", reference=lambda: words)
    dispatch = Dispatch(
        "image/copy.comp",
        [words if variant == "buffer" else Texture(texels), target],
        groups=(ceil_div(width, patch[0]), ceil_div(height, patch[1] * loads)),
        local_size=patch,
        constants={
            "LOADS": loads,
            "TEXEL_BYTES": channels * texels.itemsize,
            "BITS": 8 * texels.itemsize,
            "SAMPLES": variant == "sample",
        },
        push=[width, height],
        defines={"FROM_BUFFER": 1} if variant == "buffer" else {},
        loop_iterations=2 * loads,
    )
    return Kernel(dispatch, bytes_moved=2 * texels.nbytes, result=lambda read: like(array, read(target)))
