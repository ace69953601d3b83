"""Blocks, addresses and images on the emulator, against lavapipe."""

import numpy as np
import pytest
from emulation import HEAD, evaluate

import uvkbench
from uvkbench import Dispatch, Fault, Indirect, Kernel, Output, Scratch, Texture, random_array

BLOCKS = """
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 8) in;
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Float { float v; };
layout(set = 1, binding = 2) uniform Settings {
    float scale; layout(row_major) mat3x2 turn; vec3 shifts[2]; Float far;
};
layout(push_constant) uniform Push { Float near; uint16_t step; };
layout(binding = 0) readonly buffer Part { float v[]; } parts[2];
layout(binding = 1) writeonly buffer Out { vec4 y[]; };
void main() {
    uint i = gl_GlobalInvocationID.x, part = gl_WorkGroupID.x;
    Float either = i % 3u == 0u ? near : far;
    y[i] = vec4(turn * shifts[i % 2u] + turn[i % 3u],
                scale * either[i * uint(step)].v, parts[part].v[i % 8u] + parts[1].v.length());
}
"""
SAMPLED = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8) uniform writeonly image2D target;
void main() {
    ivec2 at = ivec2(gl_LocalInvocationID);
    vec4 sampled = textureLodOffset(picture, vec2(at) * 0.23 - 0.31, float(at.x % 3) * 0.4, ivec2(1, 0));
    imageStore(target, at + SHIFT, 0.5 * (sampled + texelFetch(picture, at % textureSize(picture, 1), 1)));
}
"""


def write(folder, text, name="s.comp"):
    (folder / name).write_text(HEAD + text)
    return folder / name


def blocks(folder, step):
    x, counts = np.arange(16, dtype=np.float32), Scratch(3)
    settings = {"scale": 2, "turn": x[:6].reshape(2, 3), "shifts": x[3:9].reshape(2, 3), "far": -x}
    buffers = {"parts": [x[:8], x[5:]], "Out": Output((16, 4)), "Settings": settings}
    plan = "layout(binding = 0) buffer Plan { uvec3 counts; }; void main() { counts = uvec3(2, 1, 1); }"
    return (
        Dispatch(write(folder, plan, "plan.comp"), [counts]),
        Dispatch(write(folder, BLOCKS), buffers, groups=Indirect(counts), push={"near": x, "step": step}),
    )


def test_blocks_addresses_and_an_indirect_dispatch(tmp_path, driver):
    real = uvkbench.evaluate(driver("new_lavapipe"), Kernel(*blocks(tmp_path, 1)))
    np.testing.assert_array_equal(evaluate("emulator:4", *blocks(tmp_path, 1)), real)
    with pytest.raises(Fault, match=r"out-of-range: invocation . of workgroup 1 reads byte \d+ of the buffer at"):
        evaluate("emulator:4", *blocks(tmp_path, 2))


def sampled(folder, shift=0, **sampling):
    texture = Texture([random_array((side, side, 4), "u8") for side in (8, 4)], **sampling)
    return Dispatch(write(folder, SAMPLED), [texture, Output((8, 8, 4), "u8")], defines={"SHIFT": shift})


@pytest.mark.parametrize("filter_", ["nearest", "linear"])
@pytest.mark.parametrize("address", ["clamp", "repeat", "mirror", "border"])
def test_sampling_and_a_storage_image(tmp_path, driver, filter_, address):
    dispatch = sampled(tmp_path, filter=filter_, address=address)
    real = uvkbench.evaluate(driver("new_lavapipe"), Kernel(dispatch))
    # A driver's filter weights need only eight bits.
    np.testing.assert_allclose(evaluate("emulator:8", dispatch).astype(int), real, atol=2)


def test_a_read_outside_an_image_names_the_invocation_and_the_texel(tmp_path):
    dispatch = sampled(tmp_path)
    write(tmp_path, SAMPLED.replace("at % textureSize(picture, 1), 1", "at + 1, 0"))
    with pytest.raises(Fault, match=r"invocation \(7, 0, 0\) .* \(8, 1\) of binding 0 \(picture\), which has 8 × 8"):
        evaluate("emulator:8", dispatch)


def test_a_write_outside_an_image_is_discarded(tmp_path, driver):
    dispatch = sampled(tmp_path, shift=-1)
    real = uvkbench.evaluate(driver("new_lavapipe"), Kernel(dispatch))
    np.testing.assert_allclose(evaluate("emulator:8", dispatch)[:7, :7].astype(int), real[:7, :7], atol=2)


@pytest.mark.parametrize(
    ("kind", "access"),
    [
        ("uimage1D", "imageStore(row, 0, imageLoad(row, 8))"),
        ("uimage1D", "imageAtomicAdd(row, 8, 1u)"),
        ("uimageBuffer", "imageStore(row, 8, uvec4(1))"),
    ],
)
def test_any_other_access_outside_an_image_or_a_texel_buffer_is_a_fault(tmp_path, kind, access):
    shader = write(tmp_path, f"layout(binding = 0, r32ui) uniform {kind} row; void main() {{ {access}; }}")
    with pytest.raises(Fault, match=r"out-of-range: .* texel \(8,\) of binding 0 \(row\), which has 8 texels"):
        evaluate("emulator:8", Dispatch(shader, [Output(8, "u32")]))
