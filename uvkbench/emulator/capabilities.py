"""What an emulated device says that it can do."""

from uvkbench.emulator.dispatch import MAX_SHARED_BYTES
from uvkbench.emulator.settings import Settings
from uvkbench.model.capabilities import Capabilities
from uvkbench.model.job import SUBGROUP_OPERATIONS

_DESCRIPTORS = (
    "UniformBuffer",
    "StorageBuffer",
    "SampledImage",
    "StorageImage",
    "UniformTexelBuffer",
    "StorageTexelBuffer",
)
_FLOAT_WIDTHS = (16, 32, 64)
FEATURES = (
    *(f"subgroup{name}" for name in SUBGROUP_OPERATIONS),
    *(f"shader{name}" for name in ("Float16", "Float64", "Int8", "Int16", "Int64", "IntegerDotProduct")),
    *(f"shaderSubgroup{name}" for name in ("ExtendedTypes", "Rotate", "RotateClustered", "UniformControlFlow")),
    *(
        f"{access}{bits}{end}"
        for bits in (8, 16)
        for access, end in (
            ("storageBuffer", "BitAccess"),
            ("uniformAndStorageBuffer", "BitAccess"),
            ("storagePushConstant", ""),
            ("workgroupMemoryExplicitLayout", "BitAccess"),
        )
    ),
    *(f"shader{place}Int64Atomics" for place in ("Buffer", "Shared", "Image")),
    *(
        f"shader{place}Float{bits}Atomic{kind}"
        for place in ("Buffer", "Shared")
        for bits in _FLOAT_WIDTHS
        for kind in ("s", "Add", "MinMax")
    ),
    *(
        f"shader{control}Float{bits}"
        for control in ("RoundingModeRTE", "DenormPreserve", "SignedZeroInfNanPreserve")
        for bits in _FLOAT_WIDTHS
    ),
    *("robustBufferAccess", "bufferDeviceAddress", "maintenance4", "scalarBlockLayout", "uniformBufferStandardLayout"),
    *("vulkanMemoryModel", "vulkanMemoryModelDeviceScope", "variablePointers", "variablePointersStorageBuffer"),
    *("workgroupMemoryExplicitLayout", "workgroupMemoryExplicitLayoutScalarBlockLayout"),
    *("shaderMaximalReconvergence", "shaderZeroInitializeWorkgroupMemory", "shaderExpectAssume"),
    *(f"shaderStorageImage{name}WithoutFormat" for name in ("Read", "Write")),
    *(f"shaderImageFloat32Atomic{kind}" for kind in ("s", "Add", "MinMax")),
    *(f"shader{kind}Array{how}Indexing" for kind in _DESCRIPTORS for how in ("Dynamic", "NonUniform")),
    *("runtimeDescriptorArray", "VK_EXT_descriptor_indexing", "imageCubeArray"),
    *("shaderImageGatherExtended", "shaderResourceMinLod"),
    *("VK_KHR_shader_non_semantic_info", "VK_KHR_shader_float_controls"),
    *(f"VK_GOOGLE_{name}" for name in ("decorate_string", "hlsl_functionality1", "user_type")),
)


def describe(settings: Settings) -> Capabilities:
    size, full = settings.reported, settings.running == settings.reported
    return Capabilities(
        name=settings.name,
        vendor_id=0,
        device_type="emulator",
        driver="uvkbench's SPIR-V interpreter",
        android=False,
        api_version=(1, 3),
        features=tuple(sorted(FEATURES)),
        subgroup_size=size,
        subgroup_size_range=(size, size) if full else None,
        pins_subgroup_size=False,
        max_workgroup_subgroups=1024,
        max_invocations=1024,
        max_local_size=(1024, 1024, 64),
        max_groups=settings.max_groups,
        max_shared_bytes=MAX_SHARED_BYTES,
        max_buffer_bytes=128 << 20,
        max_push_bytes=256,
        max_bindings=1024,
        max_image_size=16384,
        memory_bytes=768 << 20,
        timestamp_period_ns=0.0,
        timestamp_bits=0,
        matrix_shapes=(),
        # More than one, so that a launch which is sized by them has several workgroups to check.
        cores=2,
    )
