"""The device features that compute shaders use, and where Vulkan keeps each. It needs no Vulkan loader."""

from collections.abc import Collection
from dataclasses import dataclass

ROBUSTNESS_2 = "VK_EXT_robustness2"
CORE_FEATURES = (
    "robustBufferAccess",
    *("shaderFloat64", "shaderInt64", "shaderInt16", "imageCubeArray", "shaderImageGatherExtended"),
    *("shaderResourceMinLod", "shaderStorageImageReadWithoutFormat", "shaderStorageImageWriteWithoutFormat"),
    *(
        f"shader{kind}ArrayDynamicIndexing"
        for kind in ("UniformBuffer", "StorageBuffer", "SampledImage", "StorageImage")
    ),
)
# Extensions that shaders need and that have no feature bit, so the extension's name serves as a feature's. Each has the
# Vulkan version in which it became core, or None.
BARE_EXTENSIONS = {
    "VK_KHR_shader_float_controls": (1, 2),
    "VK_EXT_descriptor_indexing": (1, 2),
    "VK_KHR_shader_non_semantic_info": (1, 3),
    **dict.fromkeys(
        ("VK_EXT_shader_subgroup_ballot", "VK_EXT_shader_subgroup_vote", "VK_NV_shader_subgroup_partitioned")
    ),
    **dict.fromkeys(("VK_GOOGLE_decorate_string", "VK_GOOGLE_hlsl_functionality1", "VK_GOOGLE_user_type")),
    **dict.fromkeys(("VK_AMD_gcn_shader", "VK_AMD_shader_ballot", "VK_AMD_shader_trinary_minmax")),
}


@dataclass(frozen=True)
class _Structure:
    type: int
    extension: str
    core_since: tuple[int, int] | None
    # In declaration order. A dash is a member that is never enabled.
    members: str


STRUCTURES = (
    _Structure(
        1000083000,
        "VK_KHR_16bit_storage",
        (1, 1),
        "storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 -",
    ),
    _Structure(
        1000177000,
        "VK_KHR_8bit_storage",
        (1, 2),
        "storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess storagePushConstant8",
    ),
    _Structure(1000082000, "VK_KHR_shader_float16_int8", (1, 2), "shaderFloat16 shaderInt8"),
    _Structure(1000175000, "VK_KHR_shader_subgroup_extended_types", (1, 2), "shaderSubgroupExtendedTypes"),
    _Structure(1000180000, "VK_KHR_shader_atomic_int64", (1, 2), "shaderBufferInt64Atomics shaderSharedInt64Atomics"),
    _Structure(1000221000, "VK_EXT_scalar_block_layout", (1, 2), "scalarBlockLayout"),
    _Structure(
        1000211000,
        "VK_KHR_vulkan_memory_model",
        (1, 2),
        "vulkanMemoryModel vulkanMemoryModelDeviceScope vulkanMemoryModelAvailabilityVisibilityChains",
    ),
    _Structure(1000225002, "VK_EXT_subgroup_size_control", (1, 3), "subgroupSizeControl computeFullSubgroups"),
    _Structure(1000280000, "VK_KHR_shader_integer_dot_product", (1, 3), "shaderIntegerDotProduct"),
    _Structure(1000413000, "VK_KHR_maintenance4", (1, 3), "maintenance4"),
    _Structure(1000269000, "VK_KHR_pipeline_executable_properties", None, "pipelineExecutableInfo"),
    _Structure(1000181000, "VK_KHR_shader_clock", None, "shaderSubgroupClock shaderDeviceClock"),
    _Structure(
        1000260000,
        "VK_EXT_shader_atomic_float",
        None,
        "shaderBufferFloat32Atomics shaderBufferFloat32AtomicAdd shaderBufferFloat64Atomics "
        "shaderBufferFloat64AtomicAdd shaderSharedFloat32Atomics shaderSharedFloat32AtomicAdd "
        "shaderSharedFloat64Atomics shaderSharedFloat64AtomicAdd "
        "shaderImageFloat32Atomics shaderImageFloat32AtomicAdd - -",
    ),
    _Structure(
        1000273000,
        "VK_EXT_shader_atomic_float2",
        None,
        "shaderBufferFloat16Atomics shaderBufferFloat16AtomicAdd shaderBufferFloat16AtomicMinMax "
        "shaderBufferFloat32AtomicMinMax shaderBufferFloat64AtomicMinMax "
        "shaderSharedFloat16Atomics shaderSharedFloat16AtomicAdd shaderSharedFloat16AtomicMinMax "
        "shaderSharedFloat32AtomicMinMax shaderSharedFloat64AtomicMinMax shaderImageFloat32AtomicMinMax -",
    ),
    _Structure(1000234000, "VK_EXT_shader_image_atomic_int64", None, "shaderImageInt64Atomics -"),
    _Structure(1000120000, "VK_KHR_variable_pointers", (1, 1), "variablePointersStorageBuffer variablePointers"),
    _Structure(1000257000, "VK_KHR_buffer_device_address", (1, 2), "bufferDeviceAddress - -"),
    _Structure(1000253000, "VK_KHR_uniform_buffer_standard_layout", (1, 2), "uniformBufferStandardLayout"),
    _Structure(
        1000161001,
        "VK_EXT_descriptor_indexing",
        (1, 2),
        "- shaderUniformTexelBufferArrayDynamicIndexing shaderStorageTexelBufferArrayDynamicIndexing "
        "shaderUniformBufferArrayNonUniformIndexing shaderSampledImageArrayNonUniformIndexing "
        "shaderStorageBufferArrayNonUniformIndexing shaderStorageImageArrayNonUniformIndexing - "
        "shaderUniformTexelBufferArrayNonUniformIndexing shaderStorageTexelBufferArrayNonUniformIndexing "
        "- - - - - - - - - runtimeDescriptorArray",
    ),
    _Structure(1000325000, "VK_KHR_zero_initialize_workgroup_memory", (1, 3), "shaderZeroInitializeWorkgroupMemory"),
    _Structure(1000323000, "VK_KHR_shader_subgroup_uniform_control_flow", None, "shaderSubgroupUniformControlFlow"),
    _Structure(1000434000, "VK_KHR_shader_maximal_reconvergence", None, "shaderMaximalReconvergence"),
    _Structure(1000235000, "VK_KHR_shader_quad_control", None, "shaderQuadControl"),
    _Structure(1000544000, "VK_KHR_shader_expect_assume", None, "shaderExpectAssume"),
    _Structure(1000528000, "VK_KHR_shader_float_controls2", None, "shaderFloatControls2"),
    _Structure(1000564000, "VK_EXT_shader_replicated_composites", None, "shaderReplicatedComposites"),
    _Structure(1000154000, "VK_NV_shader_sm_builtins", None, "shaderSMBuiltins"),
    _Structure(
        1000141000,
        "VK_KHR_shader_bfloat16",
        None,
        "shaderBFloat16Type shaderBFloat16DotProduct shaderBFloat16CooperativeMatrix",
    ),
    _Structure(1000567000, "VK_EXT_shader_float8", None, "shaderFloat8 shaderFloat8CooperativeMatrix"),
    _Structure(
        1000336000,
        "VK_KHR_workgroup_memory_explicit_layout",
        None,
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout "
        "workgroupMemoryExplicitLayout8BitAccess workgroupMemoryExplicitLayout16BitAccess",
    ),
    _Structure(1000416000, "VK_KHR_shader_subgroup_rotate", None, "shaderSubgroupRotate shaderSubgroupRotateClustered"),
    _Structure(1000506000, "VK_KHR_cooperative_matrix", None, "cooperativeMatrix cooperativeMatrixRobustBufferAccess"),
    _Structure(1000286000, ROBUSTNESS_2, None, "robustBufferAccess2 - -"),
    _Structure(
        1000593000,
        "VK_NV_cooperative_matrix2",
        None,
        "cooperativeMatrixWorkgroupScope cooperativeMatrixFlexibleDimensions cooperativeMatrixReductions "
        "cooperativeMatrixConversions cooperativeMatrixPerElementOperations cooperativeMatrixTensorAddressing "
        "cooperativeMatrixBlockLoads",
    ),
)


def usable(supported: Collection[str], api_version: tuple[int, int], extensions: Collection[str]) -> set[str]:
    """The features that uvkbench lists for a device, given the feature bits that the device sets."""
    found = set(supported)
    if "vulkanMemoryModelDeviceScope" not in found:
        # Enabled without it, the memory model forbids device scope to all shaders, though GLSL's atomics have it.
        found -= {"vulkanMemoryModel", "vulkanMemoryModelAvailabilityVisibilityChains"}
    bare = BARE_EXTENSIONS.items()
    return found | {name for name, core in bare if name in extensions or (core and api_version >= core)}
