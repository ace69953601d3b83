"""`reference=old_kernel`: a kernel is right against its own copy, and wrong wherever it differs from it."""

import numpy as np
import pytest
from harness import verify
from own_shaders import write_shader

from uvkbench import Copy, Dispatch, Expected, Kernel, Output, Scratch, measure
from uvkbench.engine.checking.references import _without_poison

N = 64
PAIR = """
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) buffer Z { float z[]; };
void main() { uint i = gl_GlobalInvocationID.x; %s }
"""
BOTH = "y[i] = float(i) + 1.0; z[i] = -float(i) - 1.0;"
SOME = "if (i % 3u == 0u) y[i] = float(i) + 1.0; z[i] = 7.0;"


@pytest.fixture
def shader(tmp_path):
    return lambda source: write_shader(tmp_path, source, f"{abs(hash(source))}.comp")


@pytest.fixture
def pair(shader):
    def kernel(statements, count=N, result=None, **output):
        y, z = Output(count, **output), Output(count, **output)
        # Last to first, so that the order of naming is no guide.
        dispatch = Dispatch(shader(PAIR % statements), {"Z": z, "Y": y}, groups=count // N)
        return Kernel(dispatch, result=result and (lambda read: result(read(y))))

    return kernel


@pytest.fixture
def judged(lavapipe):
    def judge(kernel, backend="vulkan"):
        result = measure(lavapipe, kernel, backend=backend, budget=0.001)
        return result.reason or " ".join(sorted({"ok", *result.flags} - {"noisy"}))

    return judge


@pytest.mark.parametrize("backend", ["kompute", "vulkan"])
@pytest.mark.parametrize("statements", [BOTH, SOME], ids=["all written", "some written"])
def test_a_kernel_is_right_against_its_own_copy(judged, pair, statements, backend):
    assert judged(pair(statements, reference=pair(statements)), backend) == "ok"


@pytest.mark.parametrize(
    "given",
    [
        lambda old: {"reference": old},
        lambda old: {"reference": lambda: Expected(old(), 0.25)},
        lambda old: {"reference": old(), "initial": np.full(N, 0.5, np.float32)},
        lambda old: {"reference": old(result=np.sum), "result": np.sum},
        lambda old: {"reference": lambda: old(result=np.sqrt), "result": np.sqrt},
        lambda old: {"reference": old(count=N << 13), "count": N << 13},
    ],
    ids=["made anew", "with an error", "in place", "with a result", "anew with a result", "summed on the device"],
)
def test_however_the_copy_is_given(judged, pair, given):
    assert judged(pair(SOME, **given(lambda **options: pair(SOME, **options)))) == "ok"


def test_on_the_emulator(driver, pair):
    verify(driver("emulator:8"), pair(SOME, reference=pair(SOME)))


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (BOTH, "z[i] = float(i) + 1.0; y[i] = -float(i) - 1.0;", "output 0: 64 of 64 elements differ"),
        (BOTH, "y[i] = z[i] = -float(i) - 1.0;", "output 0: 64 of 64 elements differ"),
        (BOTH, "y[i] = z[i] = float(i) + 1.0;", "output 1: 64 of 64 elements differ"),
        (SOME, SOME + "if (i == 5u) y[i] = 0.0;", "1 of 64 elements were written where the reference kernel"),
        (SOME, SOME + "if (i == 5u) y[i] = uintBitsToFloat(0x7FA57FA5u);", "writes nothing: [5] is nan"),
        (SOME, "if (i != 6u) " + SOME, "[6] was never written"),
        (SOME, SOME + "if (i == 63u) y[i] = 1.0;", "[63] is 1.0, expected 64.0"),
    ],
)
def test_a_difference_is_wrong(judged, pair, old, new, reason):
    assert reason in judged(pair(new, reference=pair(old)))


def test_a_reference_that_writes_nothing_proves_nothing(judged, pair):
    idle = "if (i > 99u) y[i] = z[i] = 1.0;"
    assert judged(pair(idle, reference=pair(idle))) == "loose-tolerance ok"


def test_passes_that_write_one_binding_are_matched_in_order(judged, shader):
    source = "layout(binding = 0) buffer Y { uint y; }; layout(push_constant) uniform P { uint v; };"

    def kernel(*values, **output):
        steps = [Dispatch(shader(source + "void main() { y = v; }"), [Output(1, "u32", **output)]) for _ in values]
        for step, value in zip(steps, values, strict=True):
            step.push = [value]
        return Kernel(*steps, Copy(np.uint32([9]), Output(1, "u32", **output)))

    assert judged(kernel(1, 2, reference=kernel(1, 2))) == "ok"
    assert "is 2, expected 1" in judged(kernel(2, 1, reference=kernel(1, 2)))


def test_a_lone_output_is_matched_by_binding_or_else_with_the_result(judged, shader, pair):
    first = Dispatch(shader(PAIR % BOTH), [Output(N, reference=pair(BOTH)), Scratch(N)])
    assert judged(Kernel(first)) == "ok"
    lone = "layout(local_size_x = 64) in; layout(binding = %d) buffer W { float w[]; }; void main() { %s }"
    negative = "w[gl_LocalInvocationIndex] = -float(gl_LocalInvocationIndex) - 1.0;"
    for binding, old in [(2, pair(BOTH)), (0, pair(BOTH, result=np.negative))]:
        assert judged(Kernel(Dispatch(shader(lone % (binding, negative)), {"W": Output(N, reference=old)}))) == "ok"


def test_outputs_that_cannot_be_matched_are_an_error(judged, shader, pair):
    old = pair(BOTH)
    moved = shader((PAIR % BOTH).replace("binding = 1", "binding = 4"))
    kernel = Kernel(Dispatch(moved, {"Y": Output(N, reference=old), "Z": Output(N, reference=old)}))
    assert "the reference kernel has no Output at set 0, binding 4" in judged(kernel)


@pytest.mark.parametrize(("more", "reason"), [("", "ok"), ("items[1].weight = 0.0;", "writes nothing: [1]")])
def test_members_of_records_that_stay_unwritten(judged, shader, more, reason):
    source = """
    struct Item { vec2 place; float weight; uint tag; vec2 rest; float last; };
    layout(binding = 0) buffer Items { Item items[]; };
    void main() { items[0].weight = 2.0; items[1].place.y = 3.0; atomicAnd(items[1].tag, 0xffff00ffu); %s }"""
    members = [("place", "f4", 2), ("weight", "f4"), ("tag", "u4"), ("rest", "f4", 2), ("last", "f4")]
    dtype = np.dtype(members)
    dtype = np.dtype({"names": dtype.names, "formats": [dtype[name] for name in dtype.names], "itemsize": 32})
    old = Kernel(Dispatch(shader(source % ""), [Output(2, dtype)]))
    assert reason in judged(Kernel(Dispatch(shader(source % more), [Output(2, dtype, reference=old)])))


def test_images_are_matched_and_left_unwritten_too(judged, shader):
    source = """
    layout(binding = 0, rgba8) writeonly uniform image2D colour;
    layout(binding = 1, r32f) writeonly uniform image2D depth;
    void main() { imageStore(colour, ivec2(1, 2), vec4(0.2)); imageStore(depth, ivec2(%d, 0), vec4(4.0)); }"""

    def kernel(column, **output):
        return Kernel(Dispatch(shader(source % column), [Output((4, 4, 4), "u8", **output), Output((4, 4), **output)]))

    assert judged(kernel(3, reference=kernel(3))) == "ok"
    assert "output 1: 1 of 16 elements were written" in judged(kernel(2, reference=kernel(3)))


def test_a_float_that_rounds_differently_is_not_taken_for_poison():
    first, second = (np.uint32([0x3F8000 << 8 | low]).view(np.float32) for low in (0xA5, 0xDA))
    values, unwritten = _without_poison(first, second, 4)
    assert unwritten is None and values == first
