"""What the memory system delivers: bandwidth of device, host and shared memory, and latency by working set."""

import numpy as np
import numpy.typing as npt

from uvkbench import (
    Array,
    Copy,
    Dispatch,
    Fill,
    Input,
    Kernel,
    Output,
    ceil_div,
    family,
    per_problem,
    random_array,
    require_at_most,
    require_choice,
    require_positive,
)
from uvkbench.kernels.common import shared_tile
from uvkbench.kernels.common.fallbacks import Portable
from uvkbench.kernels.common.groups import MAX_GROUPS
from uvkbench.kernels.common.words import any_array, like, to_words
from uvkbench.kernels.copy import chase

STREAMS = ("copy", "read", "write", "to_device", "to_host")
OPS = (*STREAMS, "shared", "chase")
VARIANTS = ("shader", "command")
WIDTHS = (4, 8, 16)
MAX_CHASERS = chase.MAX_CHASERS

_MAX_LOADS = 64


@family(prefers=Portable())
def kernel(
    x: npt.ArrayLike,
    op: str = "copy",
    variant: str = "shader",
    local_size: int = 256,
    width: int = 16,
    loads: int = 1,
    groups: int = 2**20,
    stride: int = 1,
    invocations: int = 1024,
    steps: int | None = None,
    max_chasers: int = MAX_CHASERS,
) -> Kernel:
    """Copy, read or write `x`, or use it to measure shared memory or the latency of a load.

    The op `shared` takes `width`, `stride`, `invocations` and `steps`, and `chase` takes `steps` and `max_chasers`. The
    other ops keep `loads` accesses of `width` bytes in flight per invocation, in at most `groups` workgroups.
    """
    require_choice("op", op, OPS)
    require_choice("variant", variant, ("shader",) if op in ("read", "shared", "chase") else VARIANTS)
    array = any_array(x)
    words = to_words(array)
    if op == "chase":
        return chase.kernel(words.size, 2**15 if steps is None else steps, max_chasers)
    if variant == "command":
        return _stream(array, op)
    require_positive(local_size=local_size, width=width)
    require_choice("width", width, WIDTHS)
    if op == "shared":
        trips = 16 if steps is None else steps
        return shared_tile.strided_reads(words, local_size, width, stride, invocations, trips)
    require_positive(loads=loads, groups=groups)
    require_at_most(_MAX_LOADS, loads=loads)
    timed = _stream(array, op, (local_size, width, loads, groups))
    # Two workgroups share five whole tiles, a partial one and a partial access.
    ragged = 5 * local_size * loads * width // 4 + 7
    timed.edge_cases = lambda: [_stream(random_array(ragged, "u32"), op, (local_size, width, loads, 2))]
    return timed


def _stream(array: Array, op: str, launch: tuple[int, int, int, int] | None = None) -> Kernel:
    """`launch` is the shader's local_size, width, loads and groups. Without it a transfer command does the work."""
    words = to_words(array)
    source = Input(words[:1] if op == "write" else words, host_visible=op == "to_device")
    expected = np.broadcast_to(words[:1], words.shape) if op == "write" else words
    target = Output(words.size, "u32", reference=lambda: expected, host_visible=op == "to_host")
    step: Dispatch | Copy | Fill = Fill(target, int(words[0])) if op == "write" else Copy(source, target)
    if launch:
        local_size, width, loads, groups = launch
        tiles = ceil_div(words.nbytes, width * loads * local_size)
        layers = ceil_div(min(groups, tiles), MAX_GROUPS)
        per_layer = min(groups, tiles) // layers
        if op == "read":
            target = Output(layers * per_layer, "u32", check=lambda sums: _checksum_fault(sums, words))
        step = Dispatch(
            "copy/stream.comp",
            [source, target],
            groups=(per_layer, layers),
            local_size=local_size,
            constants={"WIDTH": width, "LOADS": loads, "READS": op != "write", "WRITES": op != "read"},
            push=[words.size],
            loop_iterations=ceil_div(tiles, layers * per_layer) * (1 + 2 * loads) + 4 * loads,
        )
    return Kernel(
        step,
        bytes_moved=array.nbytes * (2 if op == "copy" else 1),
        result=lambda read: (
            np.asarray(read(target).sum(dtype=np.uint32)) if op == "read" else like(array, read(target))
        ),
        peak_of=None if op in ("to_device", "to_host") else "memory",
    )


def _checksum_fault(sums: Array, words: Array) -> str | None:
    found, expected = int(sums.sum(dtype=np.uint32)), _checksum(words)
    return None if found == expected else f"the words sum to {found:#x}, expected {expected:#x}"


@per_problem
def _checksum(words: Array) -> int:
    return int(words.sum(dtype=np.uint32))
