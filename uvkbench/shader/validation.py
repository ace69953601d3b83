"""Validates a module with spirv-val, and finds which layout features, such as scalarBlockLayout, it needs."""

from uvkbench.model.errors import ShaderError
from uvkbench.shader.needs import FEATURE_OF_LAYOUT, vulkan_version
from uvkbench.shader.patch import readable, with_unbound_variables_last
from uvkbench.shader.tools import run_tool

# Vulkan forbids offsets and strides outside buffers, but naga gives them to every array and structure. They mean
# nothing there, wgpu sends them to every driver, and only SPIRV-Tools since 2025 object.
_IDLE_LAYOUT = "Invalid explicit layout decorations"


def validate(spirv: bytes) -> frozenset[str]:
    """Raise ShaderError if the module is invalid. Returns the layout features it needs, which no capability states."""
    spirv = with_unbound_variables_last(readable(spirv))

    def is_valid(*options: str) -> bool:
        try:
            _require_valid(spirv, *options)
        except ShaderError:
            return False
        return True

    if is_valid():
        return frozenset()
    if is_valid("--uniform-buffer-standard-layout"):
        return frozenset({"uniformBufferStandardLayout"})
    _require_valid(spirv, *FEATURE_OF_LAYOUT)
    options = FEATURE_OF_LAYOUT.keys()
    return frozenset(feature for option, feature in FEATURE_OF_LAYOUT.items() if not is_valid(*options - {option}))


def _require_valid(spirv: bytes, *options: str) -> None:
    vulkan = "vulkan{}.{}".format(*vulkan_version(spirv))
    try:
        run_tool("spirv-val", spirv, "--target-env", vulkan, "--allow-localsizeid", *options)
    except ShaderError as error:
        if _IDLE_LAYOUT not in str(error):
            raise
        # spirv-val stops at its first complaint. The buffers came before this one, so only SPIR-V's own rules remain.
        run_tool("spirv-val", spirv, "--target-env", "spv1.6", "--skip-block-layout")
