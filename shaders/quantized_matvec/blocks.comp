// A matrix in ggml's q4_0 or q8_0 blocks times a vector of f32. A block is a half-precision scale and 32 weights.
// A workgroup is TEAMS teams, so that short rows fill it too, and a team takes TILE rows. An invocation takes the same
// block of each, with LOADS of them on their way at a time, and keeps that block's 32 elements of the vector in
// registers, as factors.comp has left them.
// A row whose sum may be less accurate than f32 arithmetic is summed again, plainly (redo.glsl).
// Needs subgroup ballot and shuffle if SUBGROUPS is defined, shaderIntegerDotProduct if DOT is, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"
#ifdef DOT
#extension GL_EXT_integer_dot_product : require
#endif
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

#include "layout.glsl"

layout(local_size_x_id = 0) in;
// A multiple of LOADS.
layout(constant_id = 1) const uint TILE = 16u;
layout(constant_id = 2) const uint LOADS = 4u;
// In rows this far apart, a block starts at the same byte of a grain.
layout(constant_id = 3) const uint PERIOD = 1u;
// It divides the workgroup's size. Neighbouring teams take neighbouring rows.
layout(constant_id = 4) const uint TEAMS = 1u;
// A team's rows are this far apart: a multiple of PERIOD and of TEAMS.
layout(constant_id = 5) const uint ROW_STEP = 1u;
// Whether the workgroup puts the vector in order itself, with no factors.comp before it. Not with DOT or SUBGROUPS.
layout(constant_id = 6) const bool FUSED = false;
layout(push_constant) uniform Shape {
    uint n, blocks;
    // The bits of the float 2^23. As a constant it would cost an instruction more for each weight.
    uint two_to_23;
};
layout(binding = 0) readonly buffer Factors { uvec4 factors[]; };
layout(binding = 1) readonly buffer Matrix { Grain matrix[]; };
layout(binding = 2) writeonly buffer Products { float products[]; };
layout(binding = 3) readonly buffer Vector { vec4 vector[]; };

const uint SIZE = gl_WorkGroupSize.x, TEAM = SIZE / TEAMS;

uint own_team() { return TEAMS == 1u ? 0u : gl_LocalInvocationIndex / TEAM; }
uint place_in_team() { return gl_LocalInvocationIndex - own_team() * TEAM; }

#include "weights.glsl"
#ifdef DOT
#include "by_dots.glsl"
#else
#include "by_floats.glsl"
#endif
#include "row_sums.glsl"
#include "redo.glsl"

// The team's rows from `first_row` on, summed as far as row_sums.glsl keeps them.
void multiply_rows(uint first_row) {
    uint member = place_in_team(), step = ROW_STEP * blocks * BLOCK_BYTES / GRAIN;
    // Past the end the last row is read again, for results that are never stored.
    uint to_last_row = min((n - 1u - first_row) / ROW_STEP, TILE - 1u) * step;
    // If all the rows are on their way at once, their sums stay in registers from one round to the next.
    const bool KEEPS_SUMS = TILE == LOADS;
    Sum sums[LOADS];
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) sums[i] = Sum(0.0);
    [[dont_unroll]] for (uint block = 0u; block < blocks; block += TEAM) {
        uint own = min(block + member, blocks - 1u), byte = (first_row * blocks + own) * BLOCK_BYTES;
        uint at = byte / GRAIN, end = at + to_last_row;
        Block loaded[LOADS];
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) loaded[i] = load_block(i == 0u ? at : (at = min(at + step, end)));
#ifndef DOT
        if (FUSED) hold_elements(block, byte % GRAIN);
#endif
        if (!FUSED) hold_factors(first_row % PERIOD * blocks + own);
        leave_out_if(block + member >= blocks);
        [[dont_unroll]] for (uint row = 0u; row < TILE; row += LOADS) {
            [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
                Sum product = block_product(loaded[i], byte % GRAIN);
                if (row + LOADS < TILE) loaded[i] = load_block(at = min(at + step, end));
                sums[i] = KEEPS_SUMS ? sums[i] + product : product;
            }
            if (!KEEPS_SUMS) add_to_rows(row, sums, block == 0u);
        }
    }
    if (KEEPS_SUMS) add_to_rows(0u, sums, true);
}

void main() {
    uint self = gl_LocalInvocationIndex, group = workgroup_number();
    uint group_row = group * TEAMS / ROW_STEP * ROW_STEP * TILE + group * TEAMS % ROW_STEP;
    if (group_row >= n) return;
    if (self == 0u) doubted_count = 0u;
    begin_sums();
    multiply_rows(min(group_row + own_team(), n - 1u));
    barrier();
    for (uint i = self; i < TILE * TEAMS; i += SIZE) {
        uint row = group_row + i / TEAMS * ROW_STEP + i % TEAMS;
        Sum sum = row_sum(i);
        if (row < n && is_sure(sum)) products[row] = value_of(sum);
        else if (row < n) doubted[atomicAdd(doubted_count, 1u)] = row;
    }
    barrier();
    if (doubted_count != 0u) redo_doubted();
}
