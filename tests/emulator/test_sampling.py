"""Gathers, gradients, projection and cube maps on the emulator, against NumPy and lavapipe."""

import itertools

import numpy as np
import pytest
from emulation import HEAD, evaluate

import uvkbench
from uvkbench import Dispatch, Kernel, Output, Texture, random_floats
from uvkbench.model.errors import Unsupported

SHADER = """
#extension GL_ARB_sparse_texture_clamp : enable
layout(local_size_x = 1) in;
layout(binding = 0) uniform {sampler} s;
layout(binding = 1) readonly buffer Points {{ vec4 points[]; }};
layout(binding = 2) writeonly buffer Y {{ vec4 y[]; }};
void main() {{ vec4 p = points[gl_GlobalInvocationID.x]; y[gl_GlobalInvocationID.x] = vec4({call}); }}
"""
PADDING = {"clamp": "edge", "repeat": "wrap", "mirror": "symmetric", "border": "constant"}
FOOTPRINT = np.array([(0, 1), (1, 1), (1, 0), (0, 0)])
# Columns and rows in and around an image of 8 × 4.
PLACES = np.array(list(itertools.product(range(-2, 10), range(-2, 6))))


@pytest.fixture
def lookup(tmp_path):
    def dispatch(sampler, call, texture, points):
        (tmp_path / "s.comp").write_text(HEAD + SHADER.format(sampler=sampler, call=call))
        padded = np.pad(np.float32(points), ((0, 0), (0, 4 - len(points[0]))))
        return Dispatch(tmp_path / "s.comp", [texture, padded, Output(padded.shape)], groups=len(points))

    return dispatch


@pytest.fixture
def on_both(lookup, driver):
    """The results of the emulator and of lavapipe."""

    def run(*arguments):
        dispatch = lookup(*arguments)
        return evaluate("emulator:8", dispatch), uvkbench.evaluate(driver("new_lavapipe"), Kernel(dispatch))

    return run


def numbered_levels(*shape, layers=()):
    """Each level holds its number, so a linear filter returns the level of detail."""
    levels = [np.full((*layers, *(max(side >> level, 1) for side in shape)), level, "f4") for level in range(5)]
    return Texture(levels, filter="linear")


@pytest.mark.parametrize(
    ("call", "component", "shifts", "address"),
    [
        *(("textureGather(s, p.xy)", 0, FOOTPRINT, address) for address in PADDING),
        ("textureGatherOffset(s, p.xy, ivec2(-2, 1), 1)", 1, FOOTPRINT + np.array([-2, 1]), "repeat"),
        ("textureGatherOffset(s, p.xy, ivec2(p.zw), 2)", 2, FOOTPRINT + PLACES[:, None] % 3 - 1, "mirror"),
        (
            "textureGatherOffsets(s, p.xy, ivec2[](ivec2(0), ivec2(3, -1), ivec2(-2, 2), ivec2(1, 0)), 3)",
            3,
            [(0, 0), (3, -1), (-2, 2), (1, 0)],
            "clamp",
        ),
    ],
)
def test_a_gather(on_both, call, component, shifts, address):
    image = random_floats((4, 8, 4), seed=1)
    wanted = PLACES[:, None] + shifts + 8
    expected = np.pad(image[..., component], 8, PADDING[address])[wanted[..., 1], wanted[..., 0]]
    points = np.hstack([(PLACES + 0.8) / (8, 4), PLACES % 3 - 1])
    for y in on_both("sampler2D", call, Texture([image, image[:2, :4] + 1], address=address), points):
        np.testing.assert_array_equal(y, expected)


def test_a_gather_of_integers_from_layers_and_of_a_channel_that_is_not_there(on_both):
    image = -np.arange(12, dtype=np.int8).reshape(3, 2, 2)
    call = "textureGather(s, p.xyz) + 100 * textureGather(s, p.xyz, 3) + textureGather(s, p.xyz, 1)"
    for y in on_both("isampler2DArray", call, image, [(0.5, 0.5, layer) for layer in (-1, 0.9, 7)]):
        np.testing.assert_array_equal(y, 100 + image[:, FOOTPRINT[:, 1], FOOTPRINT[:, 0]])


@pytest.mark.parametrize(
    ("sampler", "call", "shape", "layers", "scales"),
    [
        ("sampler1D", "textureGrad(s, 0.3, p.x, p.z)", (16,), (), (16, 0)),
        ("sampler2D", "textureGrad(s, vec2(0.3), p.xy, p.zw)", (4, 16), (), (16, 4)),
        ("sampler2D", "textureProjGrad(s, vec3(0.3, 0.3, 2), p.xy, p.zw)", (4, 16), (), (16, 4)),
        ("sampler2DArray", "textureGradOffset(s, vec3(1), p.xy, p.zw, ivec2(1))", (4, 16), (3,), (16, 4)),
        ("sampler3D", "textureGrad(s, vec3(0.3), vec3(0, p.xy), vec3(0, p.zw))", (16, 8, 2), (), (8, 16)),
        ("samplerCube", "textureGrad(s, vec3(0, -2, 0), vec3(p.x, 0, p.y), vec3(p.z, 0, p.w))", (16, 16), (6,), (4, 4)),
    ],
)
def test_gradients_choose_the_level(on_both, sampler, call, shape, layers, scales):
    points = random_floats((64, 4), seed=1) * np.geomspace(0.01, 8, 64)[:, None]
    lengths = np.linalg.norm(points.reshape(-1, 2, 2) * scales, axis=2).max(axis=1)
    emulated, real = on_both(sampler, call, numbered_levels(*shape, layers=layers), points)
    np.testing.assert_allclose(emulated[:, 0], np.log2(lengths).clip(0, 4), atol=1e-5)
    # Lavapipe approximates the logarithm.
    np.testing.assert_allclose(emulated, real, atol=0.1)


def test_a_gradient_along_a_cubes_direction_moves_nothing(on_both):
    directions = random_floats((64, 3), seed=1)
    call = "textureGrad(s, p.xyz, 4 * p.xyz, vec3(0))"
    for y in on_both("samplerCube", call, numbered_levels(16, 16, layers=(6,)), directions):
        np.testing.assert_array_equal(y[:, 0], 0)


def test_a_least_level(lookup):
    points = [(0, 0), (0, 1.5), (0.5, 1.5), (0.5, 9)]
    call = "textureGradClampARB(s, vec2(0.3), p.xx * vec2(1, 0), vec2(0), p.y)"
    y = evaluate("emulator:8", lookup("sampler2D", call, numbered_levels(16, 16), points))
    np.testing.assert_array_equal(y[:, 0], [0, 1.5, 3, 4])


@pytest.mark.parametrize("coordinates", ["p.xyw", "p"])
def test_a_projection(on_both, coordinates):
    image, divisors = random_floats((4, 8, 4), seed=1), np.linspace(-3, 3, len(PLACES))[:, None]
    points = np.hstack([(PLACES + 0.5) / (8, 4) * divisors, 9 + divisors, divisors])
    for y in on_both("sampler2D", f"textureProjLod(s, {coordinates}, 0)", Texture(image, address="repeat"), points):
        np.testing.assert_array_equal(y, image[PLACES[:, 1] % 4, PLACES[:, 0] % 8])


def centres(side):
    """The direction of each texel of a cube: 6 × side × side × 3."""
    t, s = (2 * np.indices((side, side)) + 1) / side - 1
    one = np.ones_like(s)
    faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
    return np.moveaxis(faces, 1, -1)


def test_each_texel_of_an_array_of_cubes(on_both):
    image, directions = random_floats((12, 4, 4, 4), seed=1), 3 * centres(4).reshape(-1, 3)
    points = [(*direction, cube) for cube in (-1, 5) for direction in directions]
    for y in on_both("samplerCubeArray", "textureLod(s, p, 0)", Texture(image, address="border"), points):
        np.testing.assert_array_equal(y, image.reshape(-1, 4))


@pytest.mark.parametrize("side", [1, 4])
def test_a_cubes_edges_and_corners_blend_the_faces_that_meet_there(on_both, side):
    image, directions = random_floats((6, side, side, 4), seed=1), centres(side).reshape(-1, 3)
    points = [point for point in itertools.product((-1, 0, 1), repeat=3) if any(point)]
    distances = np.linalg.norm(np.array(points)[:, None] - directions, axis=2)
    nearest = np.isclose(distances, distances.min(axis=1, keepdims=True))
    expected = nearest @ image.reshape(-1, 4) / nearest.sum(axis=1, keepdims=True)
    for y in on_both("samplerCube", "textureLod(s, p.xyz, 0)", Texture(image, filter="linear"), points):
        np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize("filter_", ["nearest", "linear"])
@pytest.mark.parametrize("call", ["textureLod(s, p, float(gl_WorkGroupID.x % 3u) * 0.7)", "textureGather(s, p, 1)"])
def test_any_direction_in_an_array_of_cubes(on_both, call, filter_):
    levels = [random_floats((12, side, side, 2), seed=side) for side in (4, 2, 1)]
    points = np.random.default_rng(1).normal(size=(512, 4))
    emulated, real = on_both("samplerCubeArray", call, Texture(levels, filter=filter_, address="repeat"), points)
    np.testing.assert_allclose(emulated, real, atol=1e-4)


@pytest.mark.parametrize(
    ("sampler", "call", "dtype", "reason"),
    [
        ("sampler2DShadow", "textureLod(s, p.xyz, 0)", "f4", "shadow samplers"),
        ("sampler2DShadow", "textureGather(s, p.xy, p.z)", "f4", "shadow samplers"),
        ("usampler2D", "textureLod(s, p.xy, 0)", "u4", "holds integers, which a linear filter cannot read"),
    ],
)
def test_what_vulkan_leaves_undefined_gives_no_value(lookup, sampler, call, dtype, reason):
    with pytest.raises(Unsupported, match=reason):
        evaluate("emulator:8", lookup(sampler, call, Texture(np.ones((2, 2), dtype), filter="linear"), [(0, 0)]))
