// The workgroups of a dispatch stride over the array, with LOADS 16-byte loads in flight per invocation.
#extension GL_EXT_control_flow_attributes : require
#include "elements.glsl"

layout(constant_id = 3) const uint LOADS = 4u;
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };

// An invocation's part of the three elements that can follow the last vector.
const uint REST = 2u / gl_WorkGroupSize.x + 1u;

uint reduce_vector(uvec4 vector) {
    return combine(combine(word_of(vector.x), word_of(vector.y)), combine(word_of(vector.z), word_of(vector.w)));
}

// This invocation's part of the share of a workgroup.
uint invocation_share(uint group) {
    uint count = n / 4u;
    uint tile = gl_WorkGroupSize.x * LOADS;
    // The elements after the last vector are asked for first and used last, so that nothing waits for them.
    uint rest[REST], first_rest = 4u * count + gl_LocalInvocationIndex;
    [[unroll]] for (uint i = 0u; i < REST; ++i) rest[i] = elements[min(first_rest + i * gl_WorkGroupSize.x, n - 1u)];
    uint total = identity(), first = group * tile + gl_LocalInvocationIndex;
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
    [[unroll]] for (uint i = 0u; i < REST; ++i) {
        total = combine(total, group == 0u && first_rest + i * gl_WorkGroupSize.x < n ? word_of(rest[i]) : identity());
    }
    return total;
}
