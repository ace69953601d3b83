"""A peer is a CUDA library's solution to one of our problems. This module builds and times peers."""

import ctypes
import functools
import hashlib
import shutil
import statistics
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uvkbench import Array, UsageError
from uvkbench.results.schema import Cell
from uvkbench.shader.glsl import cache_folder

Launch = Callable[[], object]

_SAMPLES = 40
# The GPU spins for about half a millisecond, which is longer than the host takes to queue one launch.
_SPIN_CYCLES = 1_000_000


@dataclass(frozen=True)
class Peer:
    """A CUDA library's answer to one problem of a benchmark.

    `prepare` puts the data on the card, checks the library's result, and returns the call to time.
    `problem` gives every axis that the benchmark makes its inputs from.
    """

    benchmark: str
    problem: Mapping[str, Cell]
    name: str
    prepare: Callable[[], Launch]


def on_card(array: Array) -> Any:
    # PyTorch does little with unsigned words, and the bits are the same.
    return torch.from_numpy(np.array(array.view(np.int32) if array.dtype == np.uint32 else array)).cuda()


def median_us(launch: Launch) -> float:
    """The lower of `times_us`."""
    return min(times_us(launch))


def times_us(launch: Launch) -> tuple[float, float]:
    """Median times with a warm cache: of the call itself, and replayed as a CUDA graph, which has shorter gaps."""
    called = _median_us(launch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    return called, _median_us(graph.replay)


def _median_us(launch: Launch) -> float:
    """Time one launch at a time between two events, behind a spin kernel that hides the host's delays.

    With several pairs of events queued together, each would read about 0.7 us longer.
    """
    samples = []
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launch()
    for _ in range(_SAMPLES):
        torch.cuda._sleep(_SPIN_CYCLES)
        start.record()
        launch()
        end.record()
        torch.cuda.synchronize()
        samples.append(1000 * start.elapsed_time(end))
    return float(statistics.median(samples))


def build_libraries() -> None:
    """Build all the CUDA libraries in parallel, since each takes nvcc several seconds."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(_library, (path.stem for path in Path(__file__).parent.glob("*.cu"))))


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
    """Calls `int function(void* scratch, size_t* scratch_bytes, <tensors>, int n, cudaStream_t)` of `<library>.cu`
    once, and returns the call. As in CUB, a null `scratch` asks for its size.
    """
    entry = getattr(_library(library), function)
    size = ctypes.c_size_t()

    def call(scratch: Any) -> None:
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]
        address = None if scratch is None else ctypes.c_void_p(scratch.data_ptr())
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if status := entry(address, ctypes.byref(size), *pointers, ctypes.c_int(n), stream):
            raise RuntimeError(f"{function} failed with CUDA error {status}")

    call(None)
    launch = functools.partial(call, torch.empty(size.value, dtype=torch.uint8, device="cuda"))
    launch()
    return launch
