"""An undefined value is a fault where it matters, and nowhere else."""

import numpy as np
import pytest
from emulation import HEAD, evaluate, gathered
from rows import kinds, run_rows

import uvkbench
from uvkbench import Copy, Dispatch, Fill, Indirect, Kernel, Output, Scratch, Texture
from uvkbench.shader.tools import run_tool

FLAGS = pytest.mark.parametrize("flags", [[], ["-O"]], ids=["plain", "optimised"])
SHARED = "shared uint tile[32], count;"
# In each, padding lanes compute with an undefined value. KEEP throws it away, and PUT in its place lets it out.
UNSET = [
    "UNSET(uint, v); uint r; if (v > 3) r = v; else r = 7; KEEP(r);",
    "UNSET(float, v); KEEP(v > 3 ? exp(v) : 0.5 * v);",
    "UNSET(float, v); KEEP(v > 3 ? v * x[id] : 1);",
    "UNSET(uint, v); uint r = 0; switch (v % 4) { case 0: r = 1; case 1: r += 2; break; default: r = 9; } KEEP(r);",
    "uint early(uint v) { if (v < 2) return 0; if (v < 9) return 1; return 2; } @ UNSET(uint, v); KEEP(early(v));",
    "void cut(uint v, out uint h) { h = 1; if (v > 4) return; h = 2; } @ UNSET(uint, v); uint r; cut(v, r); KEEP(r);",
    "void raise(inout uint a, uint b) { if (b > a) a = b; } @ UNSET(uint, v); uint r = 5; raise(r, v); KEEP(r);",
    "void maybe(out uint v) { if (LIVE) v = 1; } @ uint r = 5; maybe(r); KEEP(r + x[id]);",
    "struct S { uint a, b; }; @ S s; s.a = 1; if (LIVE) s.b = x[id]; S t = s; KEEP(t.a + t.b);",
    "uint a[4]; for (uint i = 0; i < (LIVE ? 4 : 2); i++) a[i] = i; KEEP(a[id % 4]);",
    "UNSET(uint, v); uint a[4] = uint[](1, 2, 3, 4); if (v > 2) a[id % 4] = 9; KEEP(a[id % 4]);",
    "vec4 v; v.xy = vec2(x[id]); if (LIVE) v.z = x[0]; KEEP((v * 2).x + v.z);",
    "uint global; void set() { if (LIVE) global = x[id]; } @ set(); KEEP(global);",
    "uint most = 3; void note(uint v) { if (v <= most) return; most = v; } @ UNSET(uint, v); note(v); KEEP(most);",
    "UNSET(uint, v); uint r = 0; for (uint i = 0; i < n; i++) { if (v < i) continue; r += i; } KEEP(r);",
    "UNSET(uint, v); uint r = 0; if (v > 3) for (uint i = 0; i < n; i++) r += x[i]; KEEP(r);",
    "UNSET(uint, v); KEEP(subgroupInclusiveAdd(v));",
    "UNSET(uint, v); KEEP(subgroupBallotExclusiveBitCount(subgroupBallot(v > 2)));",
    "UNSET(uint, v); tile[31 - id] = v; barrier(); KEEP(tile[31 - id]);",
    "UNSET(uint, v); KEEP(v > 3 && x[id] > 2);",
    "UNSET(float, v); float whole = 0; if (v > 3) modf(1.5 * x[id], whole); KEEP(whole);",
]
OUTSIDE_A_DOMAIN = [
    "KEEP(ROOT);",
    "KEEP(ROOT > 2 ? x[id] : 0);",
    "KEEP(uint(ROOT) & 0xFF00);",
    "KEEP(100 / (LIVE ? x[id] : 0));",
    "KEEP((uint64_t(1) << 44 + id) >> 40);",
    "KEEP(subgroupExclusiveAdd(ROOT));",
]
HARMLESS = [
    "UNSET(uint, v); if (v > 3 && LIVE) PUT(v);",
    "UNSET(uint, v); if (v > 3 || id >= n) return; PUT(v);",
    "UNSET(uint, v); if (v > 3) { if (LIVE) PUT(v); }",
    "UNSET(uint, v); uint r = 1; if (v > 3) r = LIVE ? x[id] : 1; PUT(r);",
    "UNSET(uint, v); uvec2 r = uvec2(x[id]); if (v > 3) r.x = 9; PUT(r.y);",
    "UNSET(uint, v); PUT(v * uint(LIVE));",
    "UNSET(uint, v); PUT(v & (LIVE ? ~0u : 0));",
    "UNSET(uint, v); PUT(mix(0u, v, LIVE));",
    "uint w; for (int i = 0; i < n / 5; i++) w = bitfieldInsert(w, x[i], 8 * i, 8); PUT(w);",
    "UNSET(uint, v); PUT((~(v << 8 | id) ^ n) & 0xFF);",
    "UNSET(uint, v); PUT(pack32(u8vec4(id, v, v, v)) & 0xFF);",
    "UNSET(uint, v); PUT(unpack8(v << 8 | id).x);",
    "UNSET(float, v); PUT(unpackHalf2x16(packHalf2x16(vec2(id, v))).x);",
    "UNSET(float, v); PUT(packUnorm4x8(vec4(0.5, 0.5, 0.5, v)) & 0xFFFFFF);",
    "UNSET(uint, v); PUT(subgroupAny(v > 0 || lane == 0));",
    "UNSET(uint, v); PUT(bitCount(~subgroupBallot(v > 2).x & subgroupBallot(LIVE).x));",
    "uint other = subgroupShuffleDown(x[id], 1); if (other > 3 && lane + 1 < gl_SubgroupSize + n - 20) PUT(other);",
    "UNSET(uint, v); PUT(v); PUT(1);",
    "PUT(LIVE ? ROOT : 0);",
]
HARMFUL = [
    "UNSET(uint, v); if (v == 3) PUT(1);",
    "UNSET(uint, v); if (v != 3) return; PUT(1);",
    "UNSET(uint, v); KEEP(x[v & 3]);",
    "UNSET(uint, v); uint r = 0; while (r < (v & 3)) r++; KEEP(r);",
    "UNSET(uint, v); uint r = 0; if (v == 3) r = subgroupAdd(1); KEEP(r);",
    "UNSET(uint, v); KEEP(subgroupAdd(v));",
    "UNSET(uint, v); KEEP(subgroupAny(v == 99));",
    "UNSET(uint, v); KEEP(subgroupBallotBitCount(subgroupBallot(v > 2)));",
    "UNSET(uint, v); PUT(pack32(u8vec4(id, v, id, id)) & 0x100);",
    "UNSET(uint, v); if (id == 0) count = 0; barrier(); atomicAdd(count, v); barrier(); KEEP(count);",
]


@FLAGS
def test_values_that_are_thrown_away_are_no_fault(tmp_path, flags):
    assert kinds(tmp_path, UNSET + OUTSIDE_A_DOMAIN + HARMLESS, declared=SHARED, compiler_flags=flags) == {}


@FLAGS
def test_values_that_matter_are_blamed_on_their_line(tmp_path, flags):
    expected = {row.replace("KEEP", "PUT"): "undefined" for row in OUTSIDE_A_DOMAIN}
    expected |= dict.fromkeys([row.replace("KEEP", "PUT") for row in UNSET] + HARMFUL, "uninitialised")
    assert kinds(tmp_path, expected, declared=SHARED, compiler_flags=flags) == expected


def test_a_branch_on_an_undefined_value_keeps_the_results_of_the_other_lanes(tmp_path):
    output, _ = run_rows(tmp_path, [row for row in UNSET if "switch" in row or "continue" in row or "early" in row])
    x = np.arange(1, 21)
    expected = [np.choose(x % 4, [3, 2, 9, 9]), np.digitize(x, [2, 9]), [sum(range(min(one + 1, 20))) for one in x]]
    np.testing.assert_array_equal(output[:, :20], expected)


def test_the_way_that_junk_did_not_choose_is_checked_too(tmp_path):
    rows = [f"UNSET(uint, v); uint r = 0; if (v {test} 99) r = x[id + 1]; KEEP(r);" for test in ("==", "!=")]
    assert kinds(tmp_path, rows) == dict.fromkeys(rows, "out-of-range")


def test_a_subgroup_operation_at_its_limits(tmp_path):
    inside = [
        "PUT(subgroupShuffle(id, 7) + subgroupShuffleXor(id, 7) + subgroupQuadBroadcast(id, 3));",
        "PUT(subgroupShuffleUp(id, lane) + subgroupShuffleDown(id, 7 - lane) + subgroupClusteredAdd(id, 8));",
        "PUT(subgroupBallotBitExtract(subgroupBallot(LIVE), 7));",
        "PUT(subgroupBallotFindLSB(uvec4(128, 0, 0, 0)) + subgroupBallotFindMSB(uvec4(1, 0, 0, 0)));",
        "PUT(subgroupMax(lane > 0 ? uintBitsToFloat(~n) : 1));",
    ]
    lanes = ("Shuffle(id, 8)", "ShuffleXor(id, 8)", "QuadBroadcast(id, 4)", "ClusteredAdd(id, 16)")
    lanes += ("ShuffleUp(id, lane + 1)", "ShuffleDown(id, 8 - lane)", "Broadcast(id, 8)")
    values = ("BallotBitExtract(uvec4(n), 8)", "BallotFindLSB(uvec4(256))", "BallotFindMSB(uvec4(256))")
    values += ("Max(uintBitsToFloat(~n))",)
    expected = {f"PUT(subgroup{call});": "inactive-lane" for call in lanes}
    expected |= {f"PUT(subgroup{call});": "undefined" for call in values}
    assert kinds(tmp_path, [*inside, *expected]) == expected


def test_specialisation_constants(tmp_path):
    declared = "layout(constant_id = 1) const int K = 1;"
    made = {"1 << K + 1": "shift by 32 bits", "8 / (K - 31)": "divided by 0", "-K % 4": "negative number -31"}
    rows = {f"const int C = {text}; PUT(C);": message for text, message in made.items()}
    unused = ["const int C = 1 << K; PUT(C);", "const int C = K < 31 ? 1 << K + 1 : 0; PUT(C);"]
    _, faults = run_rows(tmp_path, [*rows, *unused], declared=declared, constants={"K": 31})
    assert {row: rows.get(row, "?") in fault.text for row, fault in faults.items()} == dict.fromkeys(rows, True)
    with pytest.raises(uvkbench.ShaderError, match="is undefined: a shift by 32 bits"):
        run_rows(tmp_path, ["uint a[1 << K]; a[0] = id; PUT(a[0]);"], declared=declared, constants={"K": 32})


PASSES = f"""{HEAD}layout(local_size_x = 4) in;
layout(binding = 0) buffer A {{ uint a[]; }};
layout(binding = 1) buffer B {{ uint b[]; }};
layout(push_constant) uniform P {{ uint is_first, count; }};
void main() {{
uint id = gl_LocalInvocationIndex;
if (is_first != 0) b[id] = 1 / a[id];
else if (id < count) b[id] = a[id];
}}
"""
ROUTES = {
    "a pass that leaves it out": (False, lambda run, work, y: [run(work, y, 0, 2)]),
    "a Fill": (False, lambda run, work, y: [Fill(work, 1), run(work, y, 0, 4)]),
    "a pass": (True, lambda run, work, y: [run(work, y, 0, 4)]),
    "a Copy": (True, lambda run, work, y: [Copy(work, y)]),
    "an indirect count": (True, lambda run, work, y: [run(work, y, 0, 2, Indirect(work))]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_value_in_scratch_memory_is_a_fault_only_if_it_goes_on(tmp_path, route):
    def run(source, target, is_first, count, groups=1):
        return Dispatch(tmp_path / "s.comp", [source, target], groups=groups, push=[is_first, count])

    (tmp_path / "s.comp").write_text(PASSES)
    (is_fault, steps), work = ROUTES[route], Scratch(4, "u32")
    kernel = Kernel(run(np.uint32([1, 1, 0, 1]), work, 1, 0), *steps(run, work, Output(4, "u32")))
    _, faults = gathered("emulator:4", kernel)
    line = PASSES.splitlines().index("if (is_first != 0) b[id] = 1 / a[id];") + 1
    assert [(fault.kind, fault.line) for fault in faults] == [("undefined", line)] * is_fault


def test_texels(tmp_path):
    declared = """layout(binding = 2) uniform sampler2D picture;
    layout(binding = 3, r8ui) uniform writeonly uimage1D bytes[2];
    layout(binding = 4, r8i) uniform writeonly iimage1D signed_bytes[2];"""
    inside = [
        "UNSET(float, v); KEEP(textureLod(picture, vec2(v), v).x + textureGather(picture, vec2(v)).y);",
        "PUT(textureGatherOffset(picture, vec2(0), ivec2(id % 16) - 8).x);",
        "imageStore(bytes[0], int(id), uvec4(224 + id, 999, 0, 0));",
        "imageStore(signed_bytes[0], int(id), ivec4(LIVE ? -128 : 127));",
    ]
    expected = {
        "UNSET(float, v); PUT(textureLod(picture, vec2(v), 0).x);": "uninitialised",
        "PUT(textureGatherOffset(picture, vec2(0), ivec2(n - 12)).x);": "undefined",
        "PUT(textureGatherOffset(picture, vec2(0), ivec2(11 - n)).x);": "undefined",
        "imageStore(bytes[1], int(id), uvec4(225 + id));": "undefined",
        "imageStore(signed_bytes[1], int(id), ivec4(LIVE ? -129 : 127));": "undefined",
    }
    images = [[Output(32, kind), Output(32, kind)] for kind in ("u8", "i8")]
    bound = [Texture(np.ones((4, 4), "f4"), filter="linear"), *images]
    assert kinds(tmp_path, [*inside, *expected], declared=declared, bound=bound) == expected


FILTERED = f"""{HEAD}layout(local_size_x = 4) in;
#ifdef AT
layout(binding = 0) uniform sampler1D row;
layout(binding = 1) buffer Y {{ float y[]; }};
void main() {{ y[gl_LocalInvocationIndex] = textureLod(row, (gl_LocalInvocationIndex % 3 + AT) / 4, 0).x; }}
#else
layout(binding = 0, r32f) uniform image1D row;
void main() {{ int i = int(gl_LocalInvocationIndex); imageStore(row, i, vec4(sqrt(2.0 - i))); }}
#endif
"""


def test_a_filter_passes_on_an_undefined_texel_that_has_any_weight(tmp_path):
    def filtered(at):
        path, row = tmp_path / "s.comp", Texture([Scratch(4, "f32"), Scratch(2, "f32")], filter="linear")
        path.write_text(FILTERED)
        sampling = Dispatch(path, [row, Output(4)], groups=1, defines={"AT": at})
        return evaluate("emulator:4", Dispatch(path, [row.level(0)], groups=1), sampling)

    np.testing.assert_allclose(filtered(0.5), np.sqrt([2, 1, 0, 2]))
    with pytest.raises(uvkbench.Fault, match="`sqrt` is given -1,"):
        filtered(0.51)


def test_a_texel_with_too_few_components(tmp_path):
    (path := tmp_path / "s.hlsl").write_text(
        "[[spv::format_rgba32f]] RWTexture1D<float2> row;\n[numthreads(1, 1, 1)] void main() { row[0] = 1; }"
    )
    with pytest.raises(uvkbench.Fault, match="this line writes 2 of the 4 channels"):
        evaluate("emulator:4", Dispatch(path, [Output((1, 4))], groups=1))


CHOSEN_POINTER = """OpCapability Shader
OpCapability VariablePointersStorageBuffer
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %Y Block
OpMemberDecorate %Y 0 Offset 0
OpMemberDecorate %Y 1 Offset 4
OpDecorate %y DescriptorSet 0
OpDecorate %y Binding 0
%void = OpTypeVoid
%function = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%Y = OpTypeStruct %uint %uint
%to_Y = OpTypePointer StorageBuffer %Y
%to_uint = OpTypePointer StorageBuffer %uint
%y = OpVariable %to_Y StorageBuffer
%unset = OpUndef %bool
%main = OpFunction %void None %function
%entry = OpLabel
%first = OpAccessChain %to_uint %y %zero
%second = OpAccessChain %to_uint %y %one
%chosen = OpSelect %to_uint %unset %first %second
OpStore %chosen %one
OpReturn
OpFunctionEnd
"""


def test_a_pointer_that_an_undefined_value_chooses(tmp_path):
    spirv = run_tool("spirv-as", CHOSEN_POINTER.encode(), "--target-env", "spv1.3", "-o", "-")
    (path := tmp_path / "s.spv").write_bytes(spirv)
    with pytest.raises(uvkbench.Fault, match="chooses a pointer by"):
        evaluate("emulator:4", Dispatch(path, [Output(2, "u32")], groups=1))
