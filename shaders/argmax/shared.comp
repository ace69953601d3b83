// Argmax by one workgroup per row: a strided pass, then a tree in shared memory. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "rows.glsl"

shared Argmax candidates[gl_WorkGroupSize.x];

void main() {
    uint row = workgroup_row();
    if (row >= rows) return;
    uint self = gl_LocalInvocationIndex;
    candidates[self] = strided_best(row);
    // Rounding up keeps the middle candidate of an odd count.
    for (uint count = gl_WorkGroupSize.x; count > 1u; count = (count + 1u) / 2u) {
        barrier();
        uint partner = self + (count + 1u) / 2u;
        if (partner < count) candidates[self] = argmax_merge(candidates[self], candidates[partner]);
    }
    if (self == 0u) indices[row] = candidates[0].index;
}
