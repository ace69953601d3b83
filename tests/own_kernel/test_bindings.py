"""Each kind of binding that a shader can declare, on real drivers and under the validation layer."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from harness import check
from own_shaders import write_shader

from uvkbench import Dispatch, Fill, Indirect, Kernel, Output, Scratch, ShaderError, Unsupported, WrongResult, evaluate
from uvkbench.device.support import why_device_cannot_run
from uvkbench.engine.admission import choose_backend
from uvkbench.engine.binding.program import Program
from uvkbench.engine.running import probes

X = np.arange(1, 9, dtype=np.float32)
SETS = """
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 0) readonly buffer InBits { uint bits[]; };
layout(binding = 1) buffer Unused { float unused[]; };
layout(binding = 3) writeonly buffer Out { float data[]; } result;
layout(set = SET, binding = 5) uniform Settings { float scale; vec3 shift; float table[2]; } settings;
void main() {
    uint i = gl_LocalInvocationIndex;
    result.data[i] = x[i] * settings.scale + uintBitsToFloat(bits[i]) + settings.shift.y + settings.table[1];
}
"""
SETTINGS = {"scale": 2, "shift": (0, 10, 0), "table": [0, 100]}
ARRAYS = """
layout(local_size_x = 8) in;
layout(binding = 0) buffer Part { float v[]; } parts[3];
void main() {
    uint i = gl_LocalInvocationIndex;
    parts[2].v[i] = parts[0].v[i] - parts[1].v[0] + parts[2].v.length();
}
"""
POINTERS = """
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 8) in;
layout(buffer_reference) buffer Floats { float v[]; };
layout(WHERE) uniform Arguments { uint count; Floats source; Floats target; float add; };
void store(Floats to, uint i, float value) { to.v[i] = value; }
void main() {
    uint i = gl_LocalInvocationIndex;
    if (i < count) store(target, i, source.v[i] + add);
}
"""
PLAN = "layout(binding = 0) writeonly buffer P { uvec4 plan[]; }; void main() { plan[1] = uvec4(5, 1, 1, 7); }"
FOLLOW = """
layout(binding = 0) uniform P { uvec4 plan[2]; };
layout(binding = 1) buffer Out { uint y[]; };
void main() { y[gl_WorkGroupID.x] = plan[1].w; }
"""


def sets(folder, buffers, number=2):
    return Kernel(Dispatch(write_shader(folder, SETS), buffers, defines={"SET": number}))


@pytest.mark.parametrize(
    "buffers",
    [
        lambda y: {"In": X, "result": y, "settings": SETTINGS},
        lambda y: {"bits": X, "Out": y, "Settings": SETTINGS, "Unused": Scratch(1)},
        lambda y: {0: X, (0, 3): y, (2, 5): np.float32([2, 0, 0, 0, 0, 10, 0, 0, 0, 0, 0, 0, 100])},
    ],
)
def test_sets_gaps_aliases_and_a_uniform_block(tmp_path, lavapipe, buffers):
    np.testing.assert_array_equal(evaluate(lavapipe, sets(tmp_path, buffers(Output(8)))), 3 * X + 110)


def test_a_list_with_gaps_on_every_driver(tmp_path, device):
    kernel = sets(tmp_path, [X, None, None, Output(8), None, defaultdict(int, scale=3)], 0)
    np.testing.assert_array_equal(evaluate(device, kernel), 4 * X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Inn": X}, r"no binding 'Inn' \(it declares binding 0 \(In\) as a storage buffer; .*set 2, binding 5"),
        ({(1, 0): X}, r"no binding \(1, 0\)"),
        ({"x": X}, r"binding 0 \(In\) is given twice"),
        ({"settings": None}, r"set 2, binding 5 \(settings\) has no buffer"),
        ({"settings": [1, 2]}, "needs a dict of its members, or an array, not list"),
        ({"settings": X}, r"takes 52 bytes with its padding, and its array has 32"),
        ({"settings": {"scale": 1}}, r"no value for .* shift, table \(it declares f32 scale, f32×3 shift, f32\[2\] "),
        ({"settings": {**SETTINGS, "scael": 1}}, r"there is no .*\(settings\) member scael \(it declares f32 scale"),
        ({"settings": {**SETTINGS, "shift": (1, 2)}}, "member shift is f32×3, which takes 3 values, not 2"),
        ({"settings": {**SETTINGS, "table": [1, "a"]}}, r"member table\[1\] takes a number, not 'a'"),
    ],
)
def test_a_mistake_names_the_binding_or_member(tmp_path, changes, message):
    with pytest.raises(ShaderError, match=rf"^mine\.comp: .*{message}"):
        Program(sets(tmp_path, {"In": X, "result": Output(8), "settings": SETTINGS, **changes}))


def test_limits_on_descriptors(tmp_path, lavapipe):
    job = Program(sets(tmp_path, {"In": X, "result": Output(8), "settings": SETTINGS})).job
    for name in ("maxBoundDescriptorSets", "maxUniformBufferRange", "maxPerStageDescriptorUniformBuffers"):
        assert dict(lavapipe.capabilities.limits)[name] > 0
        assert name in why_device_cannot_run(job, replace(lavapipe.capabilities, limits=((name, 0),)))


def test_an_array_of_descriptors(tmp_path, lavapipe):
    shader, y = write_shader(tmp_path, ARRAYS), Output(8, reference=lambda: X + 7)
    kernel = Kernel(Dispatch(shader, [[X, X[:2], y]]))
    assert choose_backend(lavapipe, Program(kernel).work, "auto") == "vulkan"
    assert Program(kernel).guarded_twin().memory[y].guard
    check(lavapipe, kernel)
    with pytest.raises(ShaderError, match=r"\(parts\) is 3 storage buffers: give a list .* not a list of 2"):
        Program(Kernel(Dispatch(shader, [[X, y]])))
    with pytest.raises(ShaderError, match=r"\(parts\)\[2\] is written, but holds an input"):
        Program(Kernel(Dispatch(shader, [[y, X, X]])))


def pointing(folder, where, **changes):
    members = {"count": 8, "source": X, "target": Output(8, reference=lambda: X + 2), "add": 2, **changes}
    settings = {"push": members} if where == "push_constant" else {"buffers": [members]}
    return Dispatch(write_shader(folder, POINTERS), defines={"WHERE": where}, **settings)


@pytest.mark.parametrize("where", ["push_constant", "binding=0"])
def test_a_buffer_reference_is_poisoned_and_checked(tmp_path, lavapipe, where):
    assert "unverified" not in check(lavapipe, Kernel(pointing(tmp_path, where))).flags
    with pytest.raises(WrongResult, match=r"\[7\] was never written"):
        check(lavapipe, Kernel(pointing(tmp_path, where, count=7)))


def test_images_and_addresses_wait_for_the_load_that_holds_a_gpus_clock(tmp_path, lavapipe):
    """Both need a submission, and the validation layer complains if two threads share the queue."""
    source = """layout(binding = 0, r32ui) uniform writeonly uimage2D y;
    void main() { imageStore(y, ivec2(gl_WorkGroupID.xy), uvec4(7u)); }"""
    image = Dispatch(write_shader(tmp_path, source, "image.comp"), [Output((3, 5), "u32")], groups=(5, 3))
    with probes.spin(lavapipe, groups=8, steps=20_000) as load:
        lavapipe.keep_busy([load.job], 5, gapless=True)
        try:
            assert (evaluate(lavapipe, Kernel(image)) == 7).all()
            np.testing.assert_array_equal(evaluate(lavapipe, Kernel(pointing(tmp_path, "binding=0"))), X + 2)
        finally:
            lavapipe.keep_busy([])


def test_buffer_references_by_position(tmp_path, lavapipe):
    dispatch = replace(pointing(tmp_path, "push_constant"), push=[8, 0, X, Output(8), 3])
    np.testing.assert_array_equal(evaluate(lavapipe, Kernel(dispatch)), X + 3)
    with pytest.raises(Unsupported, match="bufferDeviceAddress"):
        evaluate(lavapipe, Kernel(dispatch), backend="kompute")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target": X.copy()}, "push constant target is written, but holds an input"),
        ({"source": 4096}, "push constant source is a buffer_reference: give an array"),
        ({"source": np.arange(8)}, "push constant source holds 32-bit floats, but its array is int64"),
        ({"count": X}, r"push constant count takes a number, not an array of shape \(8,\)"),
    ],
)
def test_a_mistake_in_an_address(tmp_path, changes, message):
    with pytest.raises(ShaderError, match=message):
        Program(Kernel(pointing(tmp_path, "push_constant", **changes)))


def test_a_later_pass_is_sized_and_set_by_an_earlier_one(tmp_path, device):
    plan, y = Scratch(8), Output(8, "u32", reference=lambda: [7] * 5 + [0] * 3)
    first = Dispatch(write_shader(tmp_path, PLAN, "plan.comp"), [plan])
    second = Dispatch(write_shader(tmp_path, FOLLOW), [plan, y], groups=Indirect(plan, 16))
    np.testing.assert_array_equal(evaluate(device, Kernel(first, Fill(y), second)), y.reference())


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (Indirect(Scratch(4), 8), "group counts, .* does not have them at byte 8"),
        (Indirect(np.ones(3)), "must hold 32-bit integers"),
        (Indirect(Output(3, "u32")), "an Output that no earlier step writes"),
    ],
)
def test_a_mistake_in_an_indirect_dispatch(tmp_path, groups, message):
    with pytest.raises(ShaderError, match=message):
        Program(Kernel(Dispatch(write_shader(tmp_path, PLAN), [Scratch(8)], groups=groups)))
