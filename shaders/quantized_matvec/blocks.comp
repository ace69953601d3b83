// A matrix in ggml's q4_0 or q8_0 blocks times a vector of f32. A block is a half-precision scale and 32 weights.
// A workgroup takes TILE rows. An invocation takes the same block of each, with LOADS of them on their way at a time,
// and keeps that block's 32 elements of the vector in registers, as factors.comp has left them.
// A row whose sum may be less accurate than f32 arithmetic is summed again, plainly (redo.glsl).
// Needs subgroup ballot and shuffle if SUBGROUPS is defined, shaderIntegerDotProduct if DOT is, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#ifdef DOT
#extension GL_EXT_integer_dot_product : require
#endif
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

layout(local_size_x_id = 0) in;
// A multiple of LOADS.
layout(constant_id = 1) const uint TILE = 16u;
layout(constant_id = 2) const uint LOADS = 4u;
// A tile's rows are this far apart, so that a block starts at the same byte of a vector in all of them.
layout(constant_id = 3) const uint ROW_STEP = 1u;
layout(push_constant) uniform Shape {
    uint n, blocks;
    // The bits of the float 2^23. As a constant it would cost an instruction more for each weight.
    uint two_to_23;
};
layout(binding = 0) readonly buffer Factors { uvec4 factors[]; };
layout(binding = 1) readonly buffer Matrix { uvec4 matrix[]; };
layout(binding = 2) writeonly buffer Products { float products[]; };
layout(binding = 3) readonly buffer Vector { vec4 vector[]; };

const uint SIZE = gl_WorkGroupSize.x;

#include "layout.glsl"
#include "weights.glsl"
#ifdef DOT
#include "by_dots.glsl"
#else
#include "by_floats.glsl"
#endif
#include "row_sums.glsl"
#include "redo.glsl"

void main() {
    uint self = gl_LocalInvocationIndex, group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint first_row = group / ROW_STEP * ROW_STEP * TILE + group % ROW_STEP;
    if (first_row >= n) return;
    // Past the end the last row is read again, for results that are never stored.
    uint last = (n - 1u - first_row) / ROW_STEP, step = ROW_STEP * blocks * BLOCK_BYTES / 16u;
    if (self == 0u) doubted_count = 0u;
    begin_sums();
    [[dont_unroll]] for (uint block = 0u; block < blocks; block += SIZE) {
        uint own = min(block + self, blocks - 1u), byte = (first_row * blocks + own) * BLOCK_BYTES;
        Block loaded[LOADS];
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) loaded[i] = load_block(byte / 16u + min(i, last) * step);
        hold_factors(group % ROW_STEP * blocks + own);
        [[dont_unroll]] for (uint row = 0u; row < TILE; row += LOADS) {
            Sum sums[LOADS];
            [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
                Sum product = block_product(loaded[i], byte % 16u);
                if (row + LOADS < TILE) loaded[i] = load_block(byte / 16u + min(row + LOADS + i, last) * step);
                sums[i] = block + self < blocks ? product : Sum(0.0);
            }
            add_to_rows(row, sums, block == 0u);
        }
    }
    barrier();
    for (uint i = self; i < TILE; i += SIZE) {
        Sum sum = row_sum(i);
        if (i <= last && is_sure(sum)) products[first_row + i * ROW_STEP] = value_of(sum);
        else if (i <= last) doubted[atomicAdd(doubted_count, 1u)] = first_row + i * ROW_STEP;
    }
    barrier();
    if (doubted_count != 0u) redo_doubted();
}
