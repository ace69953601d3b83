"""Parts of buffers, samplers that count texels, and members that are given by number."""

import json

import numpy as np
import pytest
from harness import verify
from own_shaders import write_shader

from uvkbench import Dispatch, Kernel, Output, Part, Sampler, ShaderError, Texture, Unsupported, WrongResult, evaluate
from uvkbench.engine.binding.program import Program

X = np.arange(256, dtype=np.float32)
IMAGE = X[:64].reshape(8, 8)
BUFFER = "layout(binding = 0) readonly buffer In { float x[]; };"
TEXTURE = "layout(binding = 0) uniform texture2D image; layout(binding = 2) uniform sampler by;"
DEVICES = ["lavapipe8", "swiftshader", "emulator:8"]


def writing(folder, value, declarations=BUFFER):
    return write_shader(
        folder,
        f"layout(local_size_x = 64) in; {declarations} layout(binding = 1) buffer Out {{ float y[]; }};\n"
        f"void main() {{ uint i = gl_GlobalInvocationID.x; y[i] = {value}; }}",
    )


@pytest.mark.parametrize("name", DEVICES)
def test_each_part_has_its_own_start_and_length(tmp_path, driver, name):
    value = "a[0].x[i] + a[1].x[i] + 1000 * a[1].x.length() + y.length()"
    shader = writing(tmp_path, value, "layout(binding = 0) readonly buffer In { float x[]; } a[2];")
    expected = np.concatenate([X[:128], X[64:128] + X[:64] + 192_000 + 65, X[192:]])
    y = Output(256, initial=X, reference=lambda: expected)
    kernel = Kernel(Dispatch(shader, [[Part(X, 256, 256), Part(y, 0, 768)], Part(y, 512, 260)]))
    verify(driver(name), kernel)
    assert np.array_equal(evaluate(driver(name), kernel), expected)


def test_the_emulator_sees_a_race_between_parts_and_the_end_of_each(tmp_path, driver):
    device, shader, y = driver("emulator:8"), writing(tmp_path, "x[i + 1] + 1"), Output(256, initial=X)
    with pytest.raises(WrongResult, match=r"race: invocation 1 .* writes byte 4 of binding 1"):
        evaluate(device, Kernel(Dispatch(shader, [Part(y, 256, 512), Part(y, 256, 256)])))
    step = Dispatch(shader, [Part(X, 256, 256), Output(64)])
    with pytest.raises(WrongResult, match=r"reads byte 256 of binding 0 \(In\), which has 256"):
        evaluate(device, Kernel(step))
    assert list(evaluate(device, Kernel(step, robust_buffer_access=True))[-2:]) == [128, 1]


def test_a_part_of_an_output_is_checked_where_the_shader_does_not_use_it(tmp_path, lavapipe):
    idle = Part(Output(256, reference=lambda: X), 256, 256)
    with pytest.raises(WrongResult, match="never written"):
        verify(lavapipe, Kernel(Dispatch(writing(tmp_path, "i"), [idle, Output(64)])))


def test_a_part_must_lie_in_its_buffer_and_counts_in_the_digest(tmp_path):
    def digest(offset):
        return Program(Kernel(Dispatch(writing(tmp_path, "x[i]"), [Part(X, offset, 256), Output(64)]))).work.digest

    assert digest(0) != digest(768)
    with pytest.raises(ShaderError, match="ends at byte 1,028 of a buffer of 1,024"):
        digest(772)


@pytest.mark.parametrize(("stated", "needed"), [([], 256), ([64, 16], 16), ([[64, 16]], 64)])
def test_a_profile_has_an_alignment_of_which_less_allows_more(tmp_path, driver, stated, needed):
    blocks = {
        str(size): {"properties": {"VkPhysicalDeviceProperties": {"limits": {"minStorageBufferOffsetAlignment": size}}}}
        for size in (16, 64)
    }
    profile = {"api-version": "1.1.0", "capabilities": np.array(stated, str).tolist()}
    (file := tmp_path / "device.json").write_text(json.dumps({"capabilities": blocks, "profiles": {"VP_a": profile}}))
    kernel = Kernel(Dispatch(writing(tmp_path, "x[i]"), [Part(X, 4, 256), Output(64)]))
    with pytest.raises(Unsupported, match=rf"a multiple of {needed} \(minStorageBufferOffsetAlignment\)"):
        evaluate(driver(f"emulator:profile={file}"), kernel)


@pytest.mark.parametrize("name", DEVICES)
def test_coordinates_may_count_texels(tmp_path, driver, name):
    shader = writing(
        tmp_path, "textureLod(image, vec2(i % 8 + 1, i / 8 + 0.5), 0).x", "layout(binding = 0) uniform sampler2D image;"
    )
    image = Texture(IMAGE, filter="linear", address="border", normalized=False)
    expected = (IMAGE + np.pad(IMAGE[:, 1:], ((0, 0), (0, 1)))) / 2
    assert np.allclose(evaluate(driver(name), Kernel(Dispatch(shader, [image, Output((8, 8))]))), expected, atol=0.01)


def test_the_emulator_refuses_what_vulkan_forbids_such_a_sampler(tmp_path, driver):
    for value, image, complaint in (
        ("textureLodOffset(sampler2D(image, by), vec2(i), 0, ivec2(1)).x", IMAGE, "an offset"),
        ("textureLod(sampler2D(image, by), vec2(i), 0).x", Texture([IMAGE, IMAGE[:4, :4]]), "several mip levels"),
    ):
        step = Dispatch(writing(tmp_path, value, TEXTURE), [image, Output(64), Sampler(normalized=False)])
        with pytest.raises(ShaderError, match=f"does not allow {complaint}"):
            evaluate(driver("emulator:8"), Kernel(step))


def test_members_that_have_names_may_be_given_by_number(tmp_path):
    block = "struct Pair { float a; uint b; }; layout(push_constant) uniform P { Pair p; };"
    shader = writing(tmp_path, "p.a + p.b", block)

    def packed(push):
        return Program(Kernel(Dispatch(shader, [None, Output(64)], push=push))).job.launches[0].push

    assert packed({0: {0: 1.5, 1: 2}}) == packed({0: 1.5, "b": 2}) == packed({"a": 1.5, "b": 2})
    with pytest.raises(ShaderError, match=r"p\.a is given twice"):
        packed({0: 1.5, "a": 1.5, "b": 2})
