"""The Vulkan features that a module needs, following the specification's "Vulkan Environment for SPIR-V"."""

from collections.abc import Iterator, Sequence
from typing import Any

from uvkbench.shader.module import Instruction
from uvkbench.shader.specialised import Specialised

Modes = Sequence[tuple[str, list[Any]]]

_DEVICE_SCOPE = 1
_WORKGROUP_SCOPE = 2

_FEATURE_OF_CAPABILITY = {
    "Float16": "shaderFloat16",
    "Float64": "shaderFloat64",
    "Int8": "shaderInt8",
    "Int16": "shaderInt16",
    "Int64": "shaderInt64",
    "StorageBuffer16BitAccess": "storageBuffer16BitAccess",
    "UniformAndStorageBuffer16BitAccess": "uniformAndStorageBuffer16BitAccess",
    "StorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "UniformAndStorageBuffer8BitAccess": "uniformAndStorageBuffer8BitAccess",
    "StoragePushConstant16": "storagePushConstant16",
    "StoragePushConstant8": "storagePushConstant8",
    "PhysicalStorageBufferAddresses": "bufferDeviceAddress",
    "VulkanMemoryModel": "vulkanMemoryModel",
    "VulkanMemoryModelDeviceScope": "vulkanMemoryModelDeviceScope",
    "WorkgroupMemoryExplicitLayout": "workgroupMemoryExplicitLayout",
    "GroupNonUniform": "subgroupBasic",
    "GroupNonUniformVote": "subgroupVote",
    "GroupNonUniformArithmetic": "subgroupArithmetic",
    "GroupNonUniformBallot": "subgroupBallot",
    "GroupNonUniformShuffle": "subgroupShuffle",
    "GroupNonUniformShuffleRelative": "subgroupShuffleRelative",
    "GroupNonUniformClustered": "subgroupClustered",
    "GroupNonUniformQuad": "subgroupQuad",
    "GroupNonUniformRotate": "shaderSubgroupRotate",
    "DotProduct": "shaderIntegerDotProduct",
    "DotProductInputAll": "shaderIntegerDotProduct",
    "DotProductInput4x8Bit": "shaderIntegerDotProduct",
    "DotProductInput4x8BitPacked": "shaderIntegerDotProduct",
    "CooperativeMatrix": "cooperativeMatrix",
    "TensorAddressingNV": "cooperativeMatrixTensorAddressing",
    "CooperativeMatrixTensorAddressingNV": "cooperativeMatrixTensorAddressing",
    "CooperativeMatrixReductionsNV": "cooperativeMatrixReductions",
    "CooperativeMatrixConversionsNV": "cooperativeMatrixConversions",
    "CooperativeMatrixPerElementOperationsNV": "cooperativeMatrixPerElementOperations",
    "CooperativeMatrixBlockLoadsNV": "cooperativeMatrixBlockLoads",
}
# Seldom asked for, so `uvkbench devices` does not list a device's lack of them.
_FEATURE_OF_RARE_CAPABILITY = {
    "VariablePointers": "variablePointers",
    "VariablePointersStorageBuffer": "variablePointersStorageBuffer",
    "WorkgroupMemoryExplicitLayout8BitAccess": "workgroupMemoryExplicitLayout8BitAccess",
    "WorkgroupMemoryExplicitLayout16BitAccess": "workgroupMemoryExplicitLayout16BitAccess",
    "ImageGatherExtended": "shaderImageGatherExtended",
    "ImageCubeArray": "imageCubeArray",
    "SampledCubeArray": "imageCubeArray",
    "MinLod": "shaderResourceMinLod",
    "StorageImageReadWithoutFormat": "shaderStorageImageReadWithoutFormat",
    "StorageImageWriteWithoutFormat": "shaderStorageImageWriteWithoutFormat",
    "Int64ImageEXT": "shaderImageInt64Atomics",
    "RuntimeDescriptorArray": "runtimeDescriptorArray",
    "ShaderNonUniform": "VK_EXT_descriptor_indexing",
    **{
        f"{kind}Array{how}Indexing": f"shader{kind}Array{how}Indexing"
        for place in ("UniformBuffer StorageBuffer SampledImage StorageImage", "UniformTexelBuffer StorageTexelBuffer")
        for kind in place.split()
        for how in ("Dynamic", "NonUniform")
    },
    "SubgroupBallot": "VK_EXT_shader_subgroup_ballot",
    "SubgroupVote": "VK_EXT_shader_subgroup_vote",
    "Groups": "VK_AMD_shader_ballot",
    "GroupNonUniformPartitionedNV": "VK_NV_shader_subgroup_partitioned",
    "GroupNonUniformPartitionedEXT": "VK_NV_shader_subgroup_partitioned",
    "ShaderSMBuiltinsNV": "shaderSMBuiltins",
    "QuadControl": "shaderQuadControl",
    "ExpectAssume": "shaderExpectAssume",
    "FloatControls2": "shaderFloatControls2",
    "ReplicatedCompositesEXT": "shaderReplicatedComposites",
    "BFloat16Type": "shaderBFloat16Type",
    "BFloat16DotProduct": "shaderBFloat16DotProduct",
    "BFloat16CooperativeMatrix": "shaderBFloat16CooperativeMatrix",
    "Float8EXT": "shaderFloat8",
    "Float8CooperativeMatrixEXT": "shaderFloat8CooperativeMatrix",
}
_FLOAT_MODES = {
    "denormBehavior": ("DenormPreserve", "DenormFlushToZero"),
    "roundingMode": ("RoundingModeRTE", "RoundingModeRTZ"),
}
_FLOAT_CONTROLS = {"SignedZeroInfNanPreserve", *_FLOAT_MODES["denormBehavior"], *_FLOAT_MODES["roundingMode"]}
_NO_FEATURE = {
    *("Shader", "Matrix", "DeviceGroup", "ImageQuery", "StorageImageExtendedFormats"),
    *("Sampled1D", "Image1D", "SampledBuffer", "ImageBuffer"),
    # How these are used decides which feature they need.
    *("Int64Atomics", "ShaderClock", *_FLOAT_CONTROLS),
    *(f"AtomicFloat{bits}{operation}EXT" for bits in (16, 32, 64) for operation in ("Add", "MinMax")),
}
# The extensions that a module may use without declaring a capability.
_FEATURE_OF_EXTENSION = {
    "SPV_KHR_non_semantic_info": "VK_KHR_shader_non_semantic_info",
    "SPV_KHR_subgroup_uniform_control_flow": "shaderSubgroupUniformControlFlow",
    "SPV_KHR_maximal_reconvergence": "shaderMaximalReconvergence",
    "SPV_KHR_float_controls": "VK_KHR_shader_float_controls",
    **{f"SPV_GOOGLE_{name}": f"VK_GOOGLE_{name}" for name in ("decorate_string", "hlsl_functionality1", "user_type")},
    **{f"SPV_AMD_{name}": f"VK_AMD_{name}" for name in ("gcn_shader", "shader_ballot", "shader_trinary_minmax")},
}

FEATURE_OF_LAYOUT = {
    "--scalar-block-layout": "scalarBlockLayout",
    "--workgroup-scalar-block-layout": "workgroupMemoryExplicitLayoutScalarBlockLayout",
}

# The features that `uvkbench devices` shows whether or not a device has them.
KNOWN_FEATURES = frozenset(
    {
        *_FEATURE_OF_CAPABILITY.values(),
        *FEATURE_OF_LAYOUT.values(),
        *("shaderDeviceClock", "shaderSubgroupExtendedTypes"),
        *("shaderSubgroupUniformControlFlow", "shaderMaximalReconvergence"),
    }
)


def vulkan_version(spirv: bytes) -> tuple[int, int]:
    spirv_minor = spirv[5]
    return (1, 1) if spirv_minor <= 3 else (1, 2) if spirv_minor <= 5 else (1, 3)


def features(defaults: Specialised, modes: Modes, code: list[Instruction]) -> frozenset[str]:
    """What an entry point needs. A capability that uvkbench cannot enable is named as a feature that no device has."""
    module, known = defaults.module, _FEATURE_OF_CAPABILITY | _FEATURE_OF_RARE_CAPABILITY
    capabilities = {found.operands[0].removesuffix("KHR") for found in module.find("Capability")} - _NO_FEATURE
    named = {
        known.get(name) or known.get(name.removesuffix("EXT"), f"SPIR-V capability {name} (through uvkbench)")
        for name in capabilities
    }
    extensions = {found.operands[0] for found in module.find("Extension")}
    named |= {feature for extension, feature in _FEATURE_OF_EXTENSION.items() if extension in extensions}
    return frozenset({*named, *_float_controls(modes), *_features_by_use(defaults, code)})


def _float_controls(modes: Modes) -> Iterator[str]:
    """The float controls that the modes need. Vulkan has them as properties, but the worker lists them as features."""
    yield from (f"shader{mode}Float{operands[0]}" for mode, operands in modes if mode in _FLOAT_CONTROLS)
    for subject, choices in _FLOAT_MODES.items():
        chosen = {operands[0]: mode for mode, operands in modes if mode in choices}
        if len({mode for bits, mode in chosen.items() if bits != "32"}) > 1:
            yield f"{subject}IndependenceAll"
        elif len(set(chosen.values())) > 1:
            yield f"{subject}Independence32Bit"


def _features_by_use(defaults: Specialised, code: list[Instruction]) -> Iterator[str]:
    module = defaults.module
    if any("LocalSizeId" in found.operands for found in module.find("ExecutionModeId")):
        yield "maintenance4"
    if any(found.operands[0] == "Workgroup" and found.ids for found in module.find("Variable")):
        yield "shaderZeroInitializeWorkgroupMemory"
    if any(
        defaults.integer(found.operands[1]) == _WORKGROUP_SCOPE for found in module.find("TypeCooperativeMatrixKHR")
    ):
        # `matrix_shapes` holds subgroup shapes only, so a workgroup's counts as flexible.
        yield from ("cooperativeMatrixWorkgroupScope", "cooperativeMatrixFlexibleDimensions")
    for found in code:
        if "Dref" in found.op:
            yield "shadow samplers (through uvkbench)"
        elif found.op == "ReadClockKHR":
            yield "shaderDeviceClock" if defaults.integer(found.operands[0]) == _DEVICE_SCOPE else "shaderSubgroupClock"
        elif found.op.startswith("GroupNonUniform"):
            if module.scalar_kind(module.type_of(found.result))[1:] in ("8", "16", "64"):
                yield "shaderSubgroupExtendedTypes"
            if found.op == "GroupNonUniformRotateKHR" and found.operands[3:]:
                yield "shaderSubgroupRotateClustered"
        elif found.op.startswith("Atomic"):
            pointer = found.operands[0]
            place = {"Workgroup": "Shared", "Image": "Image"}.get(module.storage_class(pointer), "Buffer")
            kind = module.scalar_kind(module.pointee(pointer))
            if kind in ("i64", "u64"):
                yield f"shader{place}Int64Atomics"
            elif kind.startswith("f"):
                operations = {"AtomicFAddEXT": "Add", "AtomicFMinEXT": "MinMax", "AtomicFMaxEXT": "MinMax"}
                yield f"shader{place}Float{kind[1:]}Atomic{operations.get(found.op, 's')}"
