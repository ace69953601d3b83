"""HLSL resources that would share a binding by accident get their own, and all others stay where they are."""

import numpy as np
import pytest

from uvkbench import Dispatch, Kernel, Output, Sampler, evaluate
from uvkbench.engine.binding.compiling import spirv_of
from uvkbench.engine.policies.draft.benchmark import draft
from uvkbench.shader.entry import entry_point
from uvkbench.shader.interface import interface

X = np.float32([1, 2, 3, 4])
SUM = """
{} StructuredBuffer<float> a {};
{} StructuredBuffer<float> b {};
{} RWStructuredBuffer<float> y {};
"""


@pytest.fixture(params=["packaged", "newer"], autouse=True)
def either_glslang(request):
    if request.param == "newer":
        request.getfixturevalue("new_glslang")


def hlsl(folder, resources, body="y[i] = b[i] + 10 * a[i];"):
    path = folder / "mine.hlsl"
    path.write_text(f"{resources}\n[numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {{ {body} }}")
    return path


def declared(*places):
    """Each place is a register, a [[vk::binding]], or both with a space between."""
    parts = []
    for words in map(str.split, places):
        parts.append("".join(f"[[vk::binding({word})]]" for word in words if word[0].isdigit()))
        parts.append("".join(f": register({word})" for word in words if word[0].isalpha()))
    return SUM.format(*parts)


@pytest.mark.parametrize(
    ("places", "flags", "bindings"),
    [
        (("", "", ""), [], [0, 1, 2]),
        (("t0", "t1", "u0"), [], [0, 1, 2]),
        (("", "t1", "u0"), [], [2, 1, 0]),
        (("t0", "t5", "0"), [], [1, 5, 0]),
        (("t7", "t3", "u5"), [], [7, 3, 5]),
        (("t0", "t0", "u0"), [], [0, 0, 1]),
        (("0 t0", "t1", "0 u0"), [], [0, 1, 0]),
        (("t0", "t1", "u0"), ["--hlsl-iomap", "--shift-UAV-binding", "10"], [0, 1, 10]),
    ],
)
def test_only_a_collision_moves_a_resource(tmp_path, places, flags, bindings):
    spirv = spirv_of(Dispatch(hlsl(tmp_path, declared(*places)), compiler_flags=flags))
    found = interface(entry_point(spirv)).bindings
    numbers = {one.name: place[1] for place, aliases in found.items() for one in aliases}
    assert [numbers[name] for name in "aby"] == bindings


def test_every_letter_at_zero(tmp_path, lavapipe):
    resources = "cbuffer C : register(b0) { float gain; } float bias; SamplerState s : register(s0);"
    resources += "Texture2D<float> image : register(t0); RWStructuredBuffer<float> y : register(u0);"
    shader = hlsl(tmp_path, resources, "y[i] = gain * image.SampleLevel(s, float2((i + 0.5) / 4, 0.5), 0) + bias;")
    buffers = {"y": Output(4), "image": X[None], "s": Sampler(), "C": {"gain": 2}, "$Global": {"bias": 5}}
    np.testing.assert_array_equal(evaluate(lavapipe, Kernel(Dispatch(shader, buffers))), 2 * X + 5)


@pytest.mark.parametrize(("sampler", "result"), [({}, 4), ({"s": Sampler(address="repeat")}, 1)])
def test_a_texture_and_its_sampler_are_given_as_one_or_as_two(tmp_path, lavapipe, sampler, result):
    resources = "Texture2D<float> t : register(t0); SamplerState s : register(s0);"
    resources += "RWStructuredBuffer<float> y : register(u1);"
    shader = hlsl(tmp_path, resources, "y[i] = t.SampleLevel(s, float2(1.1, 0.5), 0);")
    assert evaluate(lavapipe, Kernel(Dispatch(shader, {**sampler, "t": X[None], "y": Output(4)})))[0] == result


def test_an_append_buffer_has_a_counter_of_its_own(tmp_path, lavapipe):
    shader = hlsl(tmp_path, "AppendStructuredBuffer<uint> list : register(u0);", "list.Append(i + 5);")
    items, count = Output(4, "u32"), Output(1, "u32", initial=np.zeros(1, "u4"))
    dispatch = Dispatch(shader, {"list": items, "list@count": count})
    found = evaluate(lavapipe, Kernel(dispatch, result=lambda read: [*sorted(read(items)), *read(count)]))
    assert list(found) == [5, 6, 7, 8, 4]


def test_a_draft_keeps_inputs_and_output_apart(tmp_path):
    text = draft("mine", Dispatch(hlsl(tmp_path, declared("", "", ""))))
    assert all(line in text for line in ("a = random_array(", "b = random_array(", 'y = Output(n, "f32", reference'))
