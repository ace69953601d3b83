"""A write that comes first must also be made visible, under either memory model, and the message says how."""

import re

import pytest
from emulation import HEAD, gathered

from uvkbench import Dispatch, Kernel, Output, Scratch

VULKAN = "#pragma use_vulkan_memory_model\n"
FRAME = f"""{HEAD}#extension GL_EXT_buffer_reference : enable
#extension GL_EXT_shader_image_load_formatted : enable
#define PLAIN gl_SemanticsAcquireRelease
#define AVAILABLE PLAIN | gl_SemanticsMakeAvailable
#define VISIBLE PLAIN | gl_SemanticsMakeVisible
#define BOTH AVAILABLE | VISIBLE
#define FENCE(scope, how) memoryBarrier(gl_Scope##scope, gl_StorageSemanticsBuffer, how);
#define MEET(how) controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, how);
layout(local_size_x = 8) in;
layout(binding = 0) buffer Y {{ uint y[]; }};
layout(binding = 1) buffer Count {{ uint count; }};
uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x;
"""
PUT, GET = "d[id] = id;", "d[from]"
PUT_TEXEL, GET_TEXEL = "imageStore(image, int(id), uvec4(id));", "imageLoad(image, int(from)).x"
FENCE = "memoryBarrier();"


def block(qualifier):
    return f"layout(binding = 2) {qualifier} buffer D {{ uint d[]; }};"


def image(qualifier):
    """Its texels are reached through a parameter."""
    return f"""layout(binding = 2) {qualifier} uniform uimage1D image;
    uint get({qualifier} uimage1D image, uint from) {{ return {GET_TEXEL}; }}"""


def reference(qualifier):
    return f"""layout(buffer_reference) {qualifier} buffer D {{ uint d[]; }};
    layout(push_constant) uniform C {{ D p; }};"""


def across(put=PUT, get=GET, release=FENCE, acquire=FENCE):
    """The last invocation to arrive reads what all have written."""
    return f"""{put} {release} uint ticket = atomicAdd(count, 1u); {acquire}
    if (ticket == 23u) for (uint from = 0u; from < 24u; ++from) y[from] = {get};"""


def within(between, put=PUT, get=GET):
    """Each invocation reads what one in the other subgroup of its workgroup has written."""
    return f"{put} {between} uint from = id ^ 4u; y[from] = {get};"


def device(release, acquire):
    return across(release=f"FENCE(Device, {release})", acquire=f"FENCE(Device, {acquire})")


ALIAS = "layout(binding = 2) buffer E { uint e[]; };"
NONPRIVATE = VULKAN + block("nonprivate")
CHAIN = f"""{PUT} MEET(BOTH)
if (me == 0u) ticket = atomicAdd(count, 1u, gl_ScopeDevice, gl_StorageSemanticsBuffer, BOTH);
barrier(); MEET(BOTH) if (ticket == 2u) for (uint from = me; from < 24u; from += 8u) y[from] = {GET};"""

# The declarations, the code, and a pattern of its one fault, if it has any.
CASES = {
    "a coherent block": (block("coherent"), across(), None),
    "a plain block": (block(""), across(), "not-visible: .* not passed on to .*: declare the variable `coherent`"),
    "a plain block in one workgroup": (block(""), within(FENCE + "barrier();"), "not passed on to its workgroup"),
    "a volatile member": ("layout(binding = 2) buffer D { uint pad; volatile uint d[]; };", across(), None),
    "another member": ("layout(binding = 2) buffer D { coherent uint pad; uint d[]; };", across(), "not-visible"),
    "only the writer": (block("coherent") + ALIAS, across(get="e[from]"), "this read does not ask for the writes"),
    "only the reader": (block("coherent") + ALIAS, across(put="e[id] = id;"), "it is not passed on"),
    "atomics both ways": (block(""), across("atomicExchange(d[id], id);", "atomicOr(d[from], 0u)"), None),
    "an atomic and a plain read": (block(""), across("atomicExchange(d[id], id);"), "atomically wrote .* does not ask"),
    "a coherent reference": (reference("coherent"), across("p." + PUT, "p." + GET), None),
    "a plain reference": (reference(""), across("p." + PUT, "p." + GET), "not-visible"),
    "a coherent image": (image("coherent"), across(PUT_TEXEL, "get(image, from)"), None),
    "a plain image": (image(""), across(PUT_TEXEL, "get(image, from)"), "not-visible"),
    "an image with a fence for buffers": (
        image("coherent"),
        within("memoryBarrierBuffer(); barrier();", PUT_TEXEL, GET_TEXEL),
        "race: .* does not cover images .* Call memoryBarrierImage",
    ),
    "an atomic for one workgroup": (
        block(""),
        "atomicAdd(d[0], 1u, gl_ScopeWorkgroup, 0, 0); y[id] = id;",
        "race: .* the scope of one atomic leaves the other out",
    ),
    "a counter for each workgroup": (
        block(""),
        "atomicAdd(d[id / 8u], 1u, gl_ScopeWorkgroup, 0, 0); y[id] = id;",
        None,
    ),
    "shared memory": (VULKAN + block("") + "shared uint s[24];", within("barrier();", "s[id] = id;", "s[from]"), None),
    "workgroupcoherent": (VULKAN + block("workgroupcoherent"), within("MEET(PLAIN)"), None),
    "subgroupcoherent": (VULKAN + block("subgroupcoherent"), within("MEET(PLAIN)"), "variable `workgroupcoherent`, or"),
    "private, whatever the barrier": (VULKAN + block(""), within("MEET(BOTH)"), r"variable `workgroupcoherent` \("),
    "made available and visible": (NONPRIVATE, device("AVAILABLE", "VISIBLE"), None),
    "not made available": (NONPRIVATE, device("PLAIN", "VISIBLE"), "add gl_SemanticsMakeAvailable to the release"),
    "not made visible": (NONPRIVATE, device("AVAILABLE", "PLAIN"), "add gl_SemanticsMakeVisible to the acquire"),
    "made available too late": (NONPRIVATE, device("PLAIN", "BOTH"), "MakeAvailable"),
    "made visible too soon": (NONPRIVATE, within("FENCE(Workgroup, BOTH) MEET(PLAIN)"), "MakeVisible"),
    "a chain through one invocation": (NONPRIVATE + "shared uint ticket;", CHAIN, None),
    "a chain with no first link": (
        NONPRIVATE + "shared uint ticket;",
        CHAIN.replace("BOTH", "PLAIN", 1),
        "not-visible",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_write_is_seen_only_if_it_is_made_visible(tmp_path, name):
    declarations, code, pattern = CASES[name]
    (path := tmp_path / "s.comp").write_text(f"{FRAME}{declarations}\nvoid main() {{\n{code}\n}}\n")
    buffers, data = [Output(24, "u32"), Scratch(1)], Scratch(25)
    given = {"buffers": buffers, "push": {"p": data}} if "D p;" in declarations else {"buffers": [*buffers, data]}
    kernel = Kernel(Dispatch(path, groups=3, vulkan="1.2", **given))
    for order in ("together", "seed=1"):
        y, faults = gathered(f"emulator:4:{order}", kernel)
        assert y.tolist() == list(range(24)) and len(faults) == bool(pattern)
        assert not pattern or re.search(pattern, str(faults[0]))


@pytest.mark.parametrize("qualifier", ["globallycoherent", ""])
def test_hlsl_is_told_its_own_word(tmp_path, qualifier):
    (path := tmp_path / "s.hlsl").write_text(f"""
    [[vk::binding(0)]] RWStructuredBuffer<uint> y;
    [[vk::binding(1)]] {qualifier} RWStructuredBuffer<uint> d;
    [numthreads(8, 1, 1)] void main(uint id : SV_GroupIndex) {{
        d[id] = id; DeviceMemoryBarrierWithGroupSync(); y[id] = d[id ^ 4];
    }}""")
    _, faults = gathered("emulator:4", Kernel(Dispatch(path, [Output(8, "u32"), Scratch(8)])))
    assert [fault.text.endswith("`globallycoherent`") for fault in faults] == ([] if qualifier else [True])
