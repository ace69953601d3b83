"""Stand-ins for devices that no test machine has: their subgroup sizes, with limits typical of their kind."""

from dataclasses import replace

from uvkbench.model.capabilities import Capabilities

SUBGROUP = tuple(f"subgroup{name}" for name in ("Basic", "Vote", "Arithmetic", "Ballot", "Shuffle", "ShuffleRelative"))

NVIDIA = Capabilities(
    name="NVIDIA",
    vendor_id=0x10DE,
    device_type="discrete",
    driver="test",
    android=False,
    api_version=(1, 3),
    features=(*SUBGROUP, "subgroupSizeControl", "shaderFloat16", "storageBuffer16BitAccess"),
    subgroup_size=32,
    subgroup_size_range=(32, 32),
    pins_subgroup_size=True,
    max_workgroup_subgroups=32,
    max_invocations=1024,
    max_local_size=(1024, 1024, 64),
    max_groups=(65535, 65535, 65535),
    max_shared_bytes=49152,
    max_buffer_bytes=2**32 - 1,
    max_push_bytes=128,
    max_bindings=32,
    max_image_size=16384,
    memory_bytes=8 << 30,
    timestamp_period_ns=1.0,
    timestamp_bits=64,
    matrix_shapes=(),
    cores=132,
    starts_groups_in_order=True,
)


def _like(name, vendor_id, size, sizes, **differences):
    fields = {"subgroup_size_range": sizes, "pins_subgroup_size": bool(sizes), "max_workgroup_subgroups": 64}
    fields |= {"cores": 40, "starts_groups_in_order": False}
    return replace(NVIDIA, name=name, vendor_id=vendor_id, subgroup_size=size, **{**fields, **differences})


def _small(name, vendor_id, size, sizes, **differences):
    small = {"device_type": "integrated", "max_buffer_bytes": 128 << 20, "cores": 4}
    return _like(name, vendor_id, size, sizes, **small, **differences)


GCN = _like("AMD GCN", 0x1002, 64, (64, 64))
RDNA = _like("AMD RDNA", 0x1002, 64, (32, 64))
INTEL = _like("Intel", 0x8086, 32, (8, 32), device_type="integrated", timestamp_bits=36, timestamp_period_ns=52.083)
APPLE = _like("Apple", 0x106B, 32, (4, 32), device_type="integrated", pins_subgroup_size=False)
ADRENO = _small("Adreno", 0x5143, 64, (64, 128), max_workgroup_subgroups=16)
BIFROST = _small("Mali Bifrost", 0x13B5, 8, None, max_invocations=384)
VALHALL = _small("Mali Valhall", 0x13B5, 16, (16, 16), max_invocations=512)
POWERVR = _small("PowerVR", 0x1010, 128, None, max_invocations=512, max_shared_bytes=16384)
PI = _small("Raspberry Pi", 0x14E4, 16, None, max_invocations=256, max_shared_bytes=16384, features=SUBGROUP[:1])

ALL = [NVIDIA, GCN, RDNA, INTEL, APPLE, ADRENO, BIFROST, VALHALL, POWERVR, PI]
