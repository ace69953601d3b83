"""Which of a device's cooperative-matrix shapes a kernel uses."""

from uvkbench import Capabilities, MatrixShape, Unsupported

# From this version on a workgroup of whole subgroups runs them full, which cooperative matrices need.
VULKAN = "1.3"
# lavapipe's cooperative matrices work only at this subgroup size, though Mesa 26.2 lists them at 16 and 32 too.
_LAVAPIPE_LANES = 8


def shape_name(shape: MatrixShape) -> str:
    return f"{shape.m}x{shape.n}x{shape.k}"


def listed_shapes(device: Capabilities, dtype: str, accumulator: str) -> dict[str, MatrixShape]:
    """The device's shapes for these types by name, the largest first."""
    shapes = [shape for shape in device.matrix_shapes if (shape.dtype, shape.accumulator) == (dtype, accumulator)]
    return {shape_name(shape): shape for shape in sorted(shapes, key=lambda shape: -shape.m * shape.n * shape.k)}


def has_matrix_units(device: Capabilities, dtype: str, accumulator: str) -> bool:
    return device.api_version >= (1, 3) and bool(listed_shapes(device, dtype, accumulator))


def choose_shape(device: Capabilities, dtype: str, accumulator: str, name: str | None = None) -> MatrixShape:
    """The shape of that name, or the largest."""
    shapes = listed_shapes(device, dtype, accumulator)
    if not shapes:
        raise Unsupported(f"the device lists no cooperative matrix of {dtype} summed in {accumulator}")
    if name is not None and name not in shapes:
        raise Unsupported(f"the device has no {name} cooperative matrix of {dtype}: it lists {', '.join(shapes)}")
    return shapes[name or next(iter(shapes))]


def shape_constants(shape: MatrixShape) -> dict[str, int]:
    return {"SHAPE_M": shape.m, "SHAPE_N": shape.n, "SHAPE_K": shape.k}


def subgroups_in(device: Capabilities, local_size: int, subgroup_size: int | None) -> int:
    """How many subgroups to plan for. The shaders stay right if the driver runs another number."""
    if device.name.startswith("llvmpipe") and device.subgroup_size != _LAVAPIPE_LANES:
        raise Unsupported(f"lavapipe crashes on cooperative matrices at any subgroup size but {_LAVAPIPE_LANES}")
    widest = device.subgroup_size_range[1] if device.subgroup_size_range else device.subgroup_size
    if local_size % (width := subgroup_size or widest):
        raise Unsupported(f"cooperative matrices need whole subgroups: local_size must be a multiple of {width}")
    return local_size // (subgroup_size or device.subgroup_size)
