"""What a peer is, and how CUDA code is built and timed."""

import ctypes
import functools
import hashlib
import shutil
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uvkbench.model.arrays import Array
from uvkbench.model.errors import UsageError
from uvkbench.results.schema import Cell
from uvkbench.shader.glsl import cache_folder

Launch = Callable[[], object]

_BATCHES = 5
_RUNS_PER_BATCH = 20
# About 10 ms, which the host needs less than to queue a batch.
_SPIN_CYCLES = 20_000_000


@dataclass(frozen=True)
class Peer:
    """A CUDA library's answer to one problem of a benchmark.

    `prepare` puts the data on the card, checks the library's result, and returns the call to time.
    It is set beside our best row of that problem, among `variants` if any are named.
    """

    benchmark: str
    problem: Mapping[str, Cell]
    name: str
    prepare: Callable[[], Launch]
    variants: Sequence[str] = ()


def on_card(array: Array) -> Any:
    # PyTorch does little with unsigned words, and the bits are the same.
    return torch.from_numpy(np.array(array.view(np.int32) if array.dtype == np.uint32 else array)).cuda()


def median_us(launch: Launch) -> float:
    """Event times with a warm cache. A spin kernel is queued first, so that the gaps between launches stay out."""
    samples = []
    for _ in range(_BATCHES):
        pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(_RUNS_PER_BATCH)]
        torch.cuda._sleep(_SPIN_CYCLES)
        launch()
        for start, end in pairs:
            start.record()
            launch()
            end.record()
        torch.cuda.synchronize()
        samples += [1000 * start.elapsed_time(end) for start, end in pairs]
    return float(statistics.median(samples))


@functools.cache
def _library(name: str) -> ctypes.CDLL:
    source = Path(__file__).with_name(f"{name}.cu")
    architecture = "sm_{}{}".format(*torch.cuda.get_device_capability())
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:16]
    built = cache_folder().with_name("peers") / f"{name}-{architecture}-{digest}.so"
    if not built.exists():
        if not shutil.which("nvcc"):
            raise UsageError("the CUB peers need nvcc on the PATH")
        built.parent.mkdir(parents=True, exist_ok=True)
        options = ["-O3", f"-arch={architecture}", "--shared", "-Xcompiler", "-fPIC"]
        subprocess.run(["nvcc", *options, "-o", built, source], check=True)
    return ctypes.CDLL(str(built))


def cub_call(library: str, function: str, *tensors: Any, n: int) -> Launch:
    """Calls `int function(void* scratch, size_t* scratch_bytes, <tensors>, int n)` of `<library>.cu` once, and
    returns the call. As in CUB, a null `scratch` asks for its size.
    """
    entry = getattr(_library(library), function)
    size = ctypes.c_size_t()

    def call(scratch: Any) -> None:
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
        address = None if scratch is None else ctypes.c_void_p(scratch.data_ptr())
        if status := entry(address, ctypes.byref(size), *pointers, ctypes.c_int(n)):
            raise RuntimeError(f"{function} failed with CUDA error {status}")

    call(None)
    launch = functools.partial(call, torch.empty(size.value, dtype=torch.uint8, device="cuda"))
    launch()
    return launch
