"""Pointers that only SPIR-V can spell, and accesses out of range in a run that goes on."""

import re

import numpy as np
import pytest
from emulation import HEAD, evaluate, gathered

from uvkbench import Dispatch, Fault, Indirect, Kernel, Output, Scratch, Unsupported
from uvkbench.shader.tools import run_tool

X = np.arange(10, 14, dtype=np.uint32)
MODULE = """
OpCapability Shader
OpCapability VariablePointers
{capabilities}
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index %x %y {variables}
OpExecutionMode %main LocalSize 4 1 1
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %words ArrayStride 4
OpDecorate %to_word ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %x DescriptorSet 0
OpDecorate %x Binding 0
OpDecorate %x NonWritable
OpDecorate %y DescriptorSet 0
OpDecorate %y Binding 1
{decorations}
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%c0 = OpConstant %uint 0
%c1 = OpConstant %uint 1
%c2 = OpConstant %uint 2
%c4 = OpConstant %uint 4
%orders_shared = OpConstant %uint 264
%words = OpTypeArray %uint %c4
%block = OpTypeStruct %words
%to_block = OpTypePointer StorageBuffer %block
%to_word = OpTypePointer StorageBuffer %uint
%to_shared = OpTypePointer Workgroup %uint
%to_input = OpTypePointer Input %uint
%null = OpConstantNull %to_word
%index = OpVariable %to_input Input
%x = OpVariable %to_block StorageBuffer
%y = OpVariable %to_block StorageBuffer
{declarations}
%signature = OpTypeFunction %void
%main = OpFunction %void None %signature
%start = OpLabel
%me = OpLoad %uint %index
%is_low = OpULessThan %bool %me %c2
%my_x = OpAccessChain %to_word %x %c0 %me
%my_y = OpAccessChain %to_word %y %c0 %me
{code}
OpReturn
OpFunctionEnd
"""


def assembled(folder, code, capabilities="", variables="", decorations="", declarations=""):
    """Returns y. Each of four invocations has pointers to its own words of x and y."""
    text = MODULE.format_map(locals())
    path = folder / "s.spv"
    path.write_bytes(run_tool("spirv-as", text.encode(), "--target-env", "vulkan1.2", "-o", "-"))
    return evaluate("emulator:4", Dispatch(path, [X, Output(4, "u32", initial=np.zeros(4, np.uint32))])).tolist()


def test_a_copy_goes_through_a_pointer_that_is_null_in_other_lanes(tmp_path):
    code = """%chosen = OpSelect %to_word %is_low %my_x %null
    %is_set = OpPtrNotEqual %bool %chosen %null
    OpSelectionMerge %end None
    OpBranchConditional %is_set %copy %end
    %copy = OpLabel
    OpCopyMemory %my_y %chosen
    OpBranch %end
    %end = OpLabel"""
    assert assembled(tmp_path, code) == [10, 11, 0, 0]
    with pytest.raises(Fault, match=r"out-of-range: invocation 2 .* reads address 0x0, where no buffer is"):
        assembled(tmp_path, code.replace("%copy %end", "%copy %copy"))


def test_pointers_are_compared_and_subtracted_in_elements(tmp_path):
    code = """%second = OpAccessChain %to_word %x %c0 %c1
    %same = OpPtrEqual %bool %my_x %second
    %distance = OpPtrDiff %uint %my_x %second
    %result = OpSelect %uint %same %c4 %distance
    OpStore %my_y %result"""
    assert assembled(tmp_path, code) == [2**32 - 1, 4, 1, 2]


def test_a_step_in_shared_memory_with_no_layout_ignores_a_stated_stride(tmp_path):
    declarations = """%plain_words = OpTypeArray %uint %c4
    %to_tile = OpTypePointer Workgroup %plain_words
    %tile = OpVariable %to_tile Workgroup"""
    code = """%first = OpAccessChain %to_shared %tile %c0
    %stepped = OpPtrAccessChain %to_shared %first %me
    OpCopyMemory %stepped %my_x
    OpControlBarrier %c2 %c2 %orders_shared
    %other = OpBitwiseXor %uint %me %c1
    %indexed = OpAccessChain %to_shared %tile %other
    OpCopyMemory %my_y %indexed"""
    stride = "OpDecorate %to_shared ArrayStride 8"
    assert assembled(tmp_path, code, "", "%tile", stride, declarations) == [11, 10, 13, 12]


def test_an_initialiser_that_no_instruction_names_zeroes_the_block_on_top_of_it(tmp_path):
    def read(initial):
        return assembled(
            tmp_path,
            "%mine = OpAccessChain %to_shared %used %c0 %me\n%held = OpLoad %uint %mine\n"
            "%sum = OpIAdd %uint %held %me\nOpStore %my_y %sum",
            'OpCapability WorkgroupMemoryExplicitLayoutKHR\nOpExtension "SPV_KHR_workgroup_memory_explicit_layout"',
            "%used %unused",
            "OpDecorate %used Aliased\nOpDecorate %unused Aliased",
            f"""%to_tile = OpTypePointer Workgroup %block
            %zeros = OpConstantNull %block
            %used = OpVariable %to_tile Workgroup
            %unused = OpVariable %to_tile Workgroup {initial}""",
        )

    assert read("%zeros") == [0, 1, 2, 3]
    with pytest.raises(Fault, match="uninitialised"):
        read("")


RANGES = f"""{HEAD}#extension GL_EXT_buffer_reference : enable
layout(local_size_x = 4) in;
layout(constant_id = 0) const int WAY = 0;
layout(binding = 0) buffer Y {{ uint y[]; }};
layout(binding = 1) buffer X {{ uint head, x[]; }};
layout(binding = 2, r32ui) uniform uimage1D image;
layout(buffer_reference, buffer_reference_align = 4) buffer Words {{ uint at[]; }};
layout(buffer_reference, buffer_reference_align = 4) buffer Pair {{ uint at[2], tail; }};
layout(push_constant) uniform C {{ Words words; Pair pair; }};
shared uint tile[2];
void main() {{
uint me = gl_LocalInvocationIndex, own[2] = uint[](1u, 1u), v;
if (me < 2u) tile[me] = 1u;
barrier();
"""
# Only the first two invocations stay in range. Each has a pattern of its fault, and whether robustness covers it.
STRAYS = {
    "v = x[me];": (r"reads byte 12 of binding 1 \(X\), which has 12", True),
    "x[me] = 1u; v = x[me];": ("writes byte 12 of binding 1", True),
    "v = atomicAdd(x[me], 0u);": ("atomically updates byte 12", True),
    "v = own[x[me] - 1u + uint(me > 1u)] * x[me];": ("reads byte 12 of binding 1", True),
    "v = x[1 - int(me)];": ("byte 0 of binding 1 .* by index -1 of an array", False),
    "v = tile[me];": ("shared tile by index 2 of an array of 2", False),
    "own[me] = 1u; v = own[me];": ("in own, which has 2 elements", False),
    "v = imageAtomicOr(image, int(me), 0u);": (r"texel \(2,\) of binding 2", False),
    "v = words.at[me];": ("byte 8 of the buffer at .*, which has 8", False),
    "v = Words(uint64_t(words) + 4ul - 4ul * me).at[0];": ("byte -4 of the buffer at .*, which has 8", False),
    "v = pair.at[me];": ("by index 2 of an array of 2", False),
}


@pytest.mark.parametrize(("comment", "robust"), [("", False), ("// check: allow out-of-range", False), ("", True)])
def test_an_access_out_of_range_is_one_fault_unless_it_is_accepted_and_reads_zero(tmp_path, comment, robust):
    ways = "".join(f"if (WAY == {way}) {{ {code} }} {comment}\n" for way, code in enumerate(STRAYS))
    (path := tmp_path / "s.comp").write_text(f"{RANGES}{ways}y[me] = v;\n}}\n")
    for way, (pattern, is_covered) in enumerate(STRAYS.values()):
        buffers = [Output(4, "u32"), Scratch(3, fill=1), Scratch(2, fill=1)]
        push = {"words": Scratch(2, fill=1), "pair": Scratch(3, fill=1)}
        step = Dispatch(path, buffers, constants={"WAY": way}, push=push, vulkan="1.2")
        y, faults = gathered("emulator:4", Kernel(step, robust_buffer_access=robust))
        assert y.tolist() == [1, 1, 0, 0]
        assert [fault.kind for fault in faults] == ([] if comment or (robust and is_covered) else ["out-of-range"])
        assert all(re.search(pattern, fault.text) for fault in faults), faults


def test_an_indirect_dispatch_is_held_to_the_limit_on_workgroups(tmp_path):
    (path := tmp_path / "s.comp").write_text(
        f"{HEAD}layout(binding = 0) buffer Y {{ uint y; }};\nvoid main() {{ y = 1u; }}"
    )

    def run(count):
        groups = Indirect(np.array([1, count, 1], np.uint32))
        return evaluate("emulator:4", Dispatch(path, [Output(1, "u32")], groups=groups))

    assert run(65535).tolist() == [1]
    with pytest.raises(Unsupported, match=r"65,536 in y is over the device's limit of 65,535 \(maxComputeWorkGroup"):
        run(65536)
