"""Storage images, sampled images and texel buffers, on real drivers and under the validation layer."""

from dataclasses import replace

import numpy as np
import pytest
from harness import check
from own_shaders import write_shader

from uvkbench import (
    Dispatch,
    Kernel,
    Output,
    Sampler,
    Scratch,
    ShaderError,
    Texture,
    WrongResult,
    evaluate,
    random_array,
)
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.binding.program import Program

SWIZZLE = """
layout(binding = 0, FORMAT) readonly uniform IMAGE source;
layout(binding = 1, FORMAT) writeonly uniform IMAGE target;
void main() {
    AT at = AT(gl_WorkGroupID);
    imageStore(target, at, imageLoad(source, at).ORDER);
}
"""
HALVE = """
layout(binding = 0, r32f) uniform image2D levels[4];
layout(constant_id = 0) const int FROM = 0;
void main() {
    ivec2 at = ivec2(gl_WorkGroupID);
    imageStore(levels[FROM + 1], at, imageLoad(levels[FROM], 2 * at) + imageLoad(levels[FROM], 2 * at + 1));
}
"""
SAMPLE = """
#ifdef APART
layout(binding = 0) uniform texture2D picture;
layout(binding = 2) uniform sampler how;
#define PICTURE sampler2D(picture, how)
#else
layout(binding = 0) uniform sampler2D PICTURE;
#endif
layout(binding = 1) writeonly buffer Out { float y; };
layout(push_constant) uniform Where { vec2 at; float level; };
void main() { y = textureLod(PICTURE, at, level).x; }
"""
PICTURE = np.float32([[1, 3], [5, 7]])


def swizzle(folder, x, y, image="image2D", format="rgba8", groups=(5, 3), at="ivec2", order="wzyx"):
    defines = {"FORMAT": format, "IMAGE": image, "AT": at, "ORDER": order}
    return Kernel(Dispatch(write_shader(folder, SWIZZLE), [x, y], groups=groups, defines=defines))


@pytest.mark.parametrize(
    ("image", "format", "dtype", "shape", "at"),
    [
        ("image2D", "rgba8", "u8", (3, 5), "ivec2"),
        ("image3D", "rgba16f", "f16", (2, 3, 5), "ivec3"),
        ("iimage2DArray", "rgba16i", "i16", (2, 3, 5), "ivec3"),
        ("uimage1D", "rgba32ui", "u32", (5,), "int"),
        ("image1DArray", "rgba32f", "f32", (3, 5), "ivec2"),
        ("imageCube", "rgba32f", "f32", (6, 2, 2), "ivec3"),
        ("imageBuffer", "rgba8", "u8", (5,), "int"),
    ],
)
def test_a_storage_image_is_read_and_written(tmp_path, lavapipe, image, format, dtype, shape, at):
    x = random_array((*shape, 4), dtype)
    kernel = swizzle(tmp_path, x, Output(x.shape, dtype), image, format, shape[::-1], at)
    np.testing.assert_array_equal(evaluate(lavapipe, kernel), x[..., ::-1])


def test_an_image_is_poisoned_and_checked(tmp_path, driver):
    x = random_array((3, 5, 4))
    y = Output(x.shape, reference=lambda: x[..., ::-1])
    for name in ("lavapipe8", "swiftshader"):
        check(driver(name), swizzle(tmp_path, x, y, format="rgba32f"))
        with pytest.raises(WrongResult, match="was never written"):
            check(driver(name), swizzle(tmp_path, x, y, format="rgba32f", groups=(5, 2)))


def test_an_image_changed_in_place_starts_every_run_afresh(tmp_path, lavapipe):
    x = random_array((3, 5, 4), "u8")
    y = Output(x.shape, "u8", initial=x, reference=lambda: np.roll(x, -1, axis=2))
    check(lavapipe, swizzle(tmp_path, y, y, order="yzwx"))


def test_mip_levels_are_written_one_by_one_and_sampled_together(tmp_path, lavapipe):
    x = np.arange(16, dtype=np.float32).reshape(4, 4)
    top = Output((1, 1), reference=lambda: x.trace())
    texture = Texture([x, Scratch((2, 2), "f32"), top])
    halve, sample = write_shader(tmp_path, HALVE, "halve.comp"), write_shader(tmp_path, SAMPLE)
    passes = [Dispatch(halve, [texture], groups=(2 >> level,) * 2, constants={"FROM": level}) for level in (0, 1)]
    first = Dispatch(sample, [texture, Output(1, reference=lambda: x[0, 2] + x[1, 3])], push=[0.75, 0.25, 1])
    last = Dispatch(sample, [texture.level(2), Output(1, reference=lambda: x.trace())], push=[0, 0, 0])
    check(lavapipe, Kernel(*passes, first, last))


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("settings", "at", "expected"),
    [
        ({}, (1.25, 0.25), 3),
        ({"filter": "linear"}, (0.5, 0.5), 4),
        ({"address": "repeat"}, (1.25, 0.25), 1),
        ({"address": "mirror"}, (1.75, 0.75), 5),
        ({"address": "border"}, (1.25, 0.25), 0),
    ],
)
def test_filters_and_edges(tmp_path, lavapipe, apart, settings, at, expected):
    buffers = [PICTURE, Output(1), Sampler(**settings)] if apart else [Texture(PICTURE, **settings), Output(1)]
    defines = {"APART": 1} if apart else {}
    dispatch = Dispatch(write_shader(tmp_path, SAMPLE), buffers, push={"at": at, "level": 0}, defines=defines)
    assert evaluate(lavapipe, Kernel(dispatch)) == expected


def test_bytes_are_normalised_for_a_float_sampler_and_a_texel_buffer(tmp_path, lavapipe):
    x = np.uint8([[51, 255]])
    sampled = Dispatch(write_shader(tmp_path, SAMPLE), [x, Output(1)], push=[0, 0, 0])
    source = SAMPLE.replace("sampler2D PICTURE", "samplerBuffer P").replace(
        "textureLod(PICTURE, at, level)", "texelFetch(P, 0)"
    )
    fetched = Dispatch(write_shader(tmp_path, source, "fetch.comp"), [x[0], Output(1)], push=[0, 0, 0])
    assert [evaluate(lavapipe, Kernel(step))[0] for step in (sampled, fetched)] == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 5, 4), "f4"), r"is rgba8: it takes height × width × 4 of uint8, not \(3, 5, 4\) of float32"),
        (np.zeros((3, 5, 3), "u1"), "it takes height × width × 4"),
        (Texture([np.zeros((4, 4, 4), "u1"), np.zeros((2, 1, 4), "u1")]), r"mip level 1 of .* takes \(2, 2\)"),
        (Texture([np.zeros((1, 1, 4), "u1")] * 2), "has room for 1 mip levels, not 2"),
        ({}, "needs a Texture, or an array"),
    ],
)
def test_an_array_that_is_not_the_image(tmp_path, x, message):
    with pytest.raises(ShaderError, match=message):
        Program(swizzle(tmp_path, x, Output((3, 5, 4), "u8")))


def test_other_mistakes_with_images(tmp_path):
    x, y = random_array((3, 5, 4), "u8"), Output((3, 5, 4), "u8")
    with pytest.raises(ShaderError, match=r"\(target\) is written, but holds an input"):
        Program(swizzle(tmp_path, y, x))
    as_buffer = Dispatch(write_shader(tmp_path, SAMPLE, "sample.comp"), [PICTURE, y], push=[0, 0, 0])
    with pytest.raises(ValueError, match="both an image and a buffer"):
        Program(Kernel(*swizzle(tmp_path, x, y).steps, as_buffer))
    with pytest.raises(ValueError, match="unknown filter 'cubic'"):
        Texture(x, filter="cubic")


def test_a_format_that_the_device_lacks(tmp_path, lavapipe):
    job = Program(swizzle(tmp_path, random_array((3, 5, 4), "u8"), Output((3, 5, 4), "u8"))).job
    lacking = replace(lavapipe.capabilities, missing_format_features=(("STORAGE_IMAGE", "R8G8B8A8_UNORM"),))
    assert why_device_cannot_run(job, lacking).endswith("STORAGE_IMAGE for the format R8G8B8A8_UNORM")
