from uvkbench import random_array, sweep
from uvkbench.kernels import transfer
from uvkbench.kernels.common.groups import PORTABLE_LOCAL_SIZES


@sweep(
    sources=[1],
    destinations=[1],
    source_memory=["device"],
    destination_memory=["device"],
    fence=["on", "off"],
    local_size=PORTABLE_LOCAL_SIZES,
    groups=[1024],
    quick={"n": [2**18], "sources": [2], "destination_memory": ["device", "host"], "groups": [64]},
    full=[
        {"n": [2**14, 2**20, 2**26]},
        {"n": [2**14, 2**20, 2**22], "destination_memory": ["host"]},
        {"n": [2**22], "source_memory": ["host"], "fence": ["on"]},
        {"n": [2**24], "sources": [1, 4], "destinations": [1, 2], "fence": ["on"]},
        {"n": [2**24], "fence": ["on"], "local_size": [64, 256, 1024], "groups": [64, 256, 4096]},
    ],
    tunable=["groups"],
)
def test_transfer(gpu_benchmark, gpu_capabilities, n, sources):
    """A copy within or between device and host memory, timed by the workgroups themselves as well as by timestamps."""
    gpu_benchmark(transfer.kernel, random_array((sources, n)), clock="shaderDeviceClock" in gpu_capabilities.features)
