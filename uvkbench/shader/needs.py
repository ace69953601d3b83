"""The Vulkan features that a module needs, after the specification's appendix "Vulkan Environment for SPIR-V"."""

from collections.abc import Iterator

from uvkbench.model.errors import ShaderError
from uvkbench.shader.module import Module, run_tool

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
# Always there, or a matter of how an instruction is used, which `_features_by_use` decides.
_NO_FEATURE = {"Shader", "Matrix", "ImageQuery", "Int64Atomics", "AtomicFloat32AddEXT", "ShaderClock"}

_FEATURE_OF_LAYOUT = {
    "--scalar-block-layout": "scalarBlockLayout",
    "--workgroup-scalar-block-layout": "workgroupMemoryExplicitLayoutScalarBlockLayout",
}

# The features that `uvkbench devices` shows whether or not a device has them.
KNOWN_FEATURES = frozenset(
    {*_FEATURE_OF_CAPABILITY.values(), *_FEATURE_OF_LAYOUT.values(), "shaderDeviceClock", "shaderSubgroupExtendedTypes"}
)


def vulkan_version(spirv: bytes) -> tuple[int, int]:
    spirv_minor = spirv[5]
    return (1, 1) if spirv_minor <= 3 else (1, 2) if spirv_minor <= 5 else (1, 3)


def features(spirv: bytes, module: Module) -> frozenset[str]:
    """A capability that uvkbench cannot enable is named as a feature, which no device then has."""
    capabilities = {found.operands[0].removesuffix("KHR") for found in module.find("OpCapability")} - _NO_FEATURE
    named = {_FEATURE_OF_CAPABILITY.get(name, f"SPIR-V capability {name} (through uvkbench)") for name in capabilities}
    return frozenset({*named, *_features_by_use(module), *_layout_features(spirv)})


def _features_by_use(module: Module) -> Iterator[str]:
    if any("LocalSizeId" in found.operands for found in module.find("OpExecutionModeId")):
        yield "maintenance4"
    if any(
        module.integer(found.operands[1]) == _WORKGROUP_SCOPE for found in module.find("OpTypeCooperativeMatrixKHR")
    ):
        # `matrix_shapes` holds subgroup shapes only, so a workgroup's counts as flexible.
        yield from ("cooperativeMatrixWorkgroupScope", "cooperativeMatrixFlexibleDimensions")
    for found in module.code:
        if found.op == "OpReadClockKHR":
            yield "shaderDeviceClock" if module.integer(found.operands[1]) == _DEVICE_SCOPE else "shaderSubgroupClock"
        elif found.op.startswith("OpGroupNonUniform"):
            if module.scalar_kind(module.type_of(found.result))[1:] in ("8", "16", "64"):
                yield "shaderSubgroupExtendedTypes"
        elif found.op.startswith("OpAtomic"):
            pointer = found.operands[1 if found.result else 0]
            place = "Shared" if module.type_of(pointer).operands[0] == "Workgroup" else "Buffer"
            kind = module.scalar_kind(module.pointee(pointer))
            if kind in ("i64", "u64"):
                yield f"shader{place}Int64Atomics"
            elif kind == "f32":
                yield f"shader{place}Float32{'AtomicAdd' if 'FAdd' in found.op else 'Atomics'}"


def _layout_features(spirv: bytes) -> Iterator[str]:
    """Validates the module. Scalar layout has no capability: it shows as being valid only when that is allowed."""
    environment = "--target-env", "vulkan{}.{}".format(*vulkan_version(spirv))
    try:
        run_tool("spirv-val", spirv, *environment)
    except ShaderError:
        run_tool("spirv-val", spirv, *environment, *_FEATURE_OF_LAYOUT)
        for option, feature in _FEATURE_OF_LAYOUT.items():
            try:
                run_tool("spirv-val", spirv, *environment, *(_FEATURE_OF_LAYOUT.keys() - {option}))
            except ShaderError:
                yield feature
