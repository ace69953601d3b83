// The peak rate of the matrix units. A subgroup keeps CHAINS sums of the device's shape in registers, adds STEPS
// products to each per iteration, and writes their total. Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "matrix_shape.glsl"
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint STEPS = 8u;
layout(constant_id = 2) const uint CHAINS = 4u;
layout(binding = 0) readonly buffer A { Element a[]; };
layout(binding = 1) readonly buffer B { Element b[]; };
layout(binding = 2) writeonly buffer Totals { Result totals[]; };
layout(push_constant) uniform Work { uint streams; uint period; uint iterations; uint per_group; };

void run(uint stream) {
    LeftMatrix left[CHAINS];
    SumMatrix(Sum) chains[CHAINS];
    [[unroll]] for (uint i = 0u; i < CHAINS; ++i) {
        coopMatLoad(left[i], a, (stream % period * CHAINS + i) * SHAPE_M * SHAPE_K, SHAPE_K, ROW_MAJOR);
        chains[i] = SumMatrix(Sum)(0);
    }
    // Even steps, odd steps and the last step each have a term of their own, which keeps the sums small and exact.
    RightMatrix right[3];
    [[unroll]] for (uint i = 0u; i < 3u; ++i) coopMatLoad(right[i], b, i * SHAPE_K * SHAPE_N, SHAPE_N, ROW_MAJOR);

    [[dont_unroll]] for (uint iteration = 0u; iteration < iterations; ++iteration) {
        [[unroll]] for (uint step = 0u; step < STEPS; ++step) {
            [[unroll]] for (uint i = 0u; i < CHAINS; ++i) {
                chains[i] = coopMatMulAdd(left[i], right[step == STEPS - 1u ? 2u : step % 2u], chains[i]);
            }
        }
    }

    SumMatrix(Result) total = SumMatrix(Result)(0);
    [[unroll]] for (uint i = 0u; i < CHAINS; ++i) total += SumMatrix(Result)(chains[i]);
    coopMatStore(total, totals, stream * SHAPE_M * SHAPE_N, SHAPE_N, ROW_MAJOR);
}

void main() {
    uint first = workgroup_number() * per_group;
    // One stream each, unless the driver runs fewer subgroups than the host expected.
    for (uint stream = first + gl_SubgroupID; stream < min(first + per_group, streams); stream += gl_NumSubgroups) {
        run(stream);
    }
}
