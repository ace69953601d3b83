// The workgroups of a dispatch stride over the array, with LOADS 16-byte loads in flight per invocation.
#extension GL_EXT_control_flow_attributes : require
#include "wg_reduce.glsl"
#include "elements.glsl"

layout(constant_id = 3) const uint LOADS = 4u;
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };

uint reduce_vector(uvec4 vector) {
    return combine(combine(word_of(vector.x), word_of(vector.y)), combine(word_of(vector.z), word_of(vector.w)));
}

uint workgroup_share() {
    uint count = n / 4u;
    uint tile = gl_WorkGroupSize.x * LOADS;
    uint total = gl_WorkGroupID.x == 0u ? strided_share(4u * count, n) : identity();
    uint first = gl_WorkGroupID.x * tile + gl_LocalInvocationIndex;
    for (uint base = first; base < count; base += gl_NumWorkGroups.x * tile) {
        // Past the end the last vector is read again and left out, which spares a branch per load.
        uvec4 loaded[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            loaded[load] = vectors[min(base + load * gl_WorkGroupSize.x, count - 1u)];
        }
        uint subtotal = reduce_vector(loaded[0]);
        [[unroll]] for (uint load = 1u; load < LOADS; ++load) {
            uint word = reduce_vector(loaded[load]);
            subtotal = combine(subtotal, base + load * gl_WorkGroupSize.x < count ? word : identity());
        }
        total = combine(total, subtotal);
    }
    return wg_reduce(OPERATION, total);
}
