// One pass of a multi-pass reduction: each workgroup turns a tile into one element, by a tree in shared memory.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"
#include "workgroup_number.glsl"

layout(constant_id = 3) const uint LOADS = 4u;

shared uint partials[gl_WorkGroupSize.x];

void main() {
    uint tile = workgroup_number();
    uint size = 4u * LOADS * gl_WorkGroupSize.x;
    if (tile * size >= n) return;
    uint self = gl_LocalInvocationIndex;
    partials[self] = strided_share(tile * size, min(n, (tile + 1u) * size));
    // Rounding up keeps the middle partial of an odd count.
    for (uint count = gl_WorkGroupSize.x; count > 1u; count = (count + 1u) / 2u) {
        barrier();
        uint partner = self + (count + 1u) / 2u;
        if (partner < count) partials[self] = combine(partials[self], partials[partner]);
    }
    if (self == 0u) results[tile] = element_of(partials[0]);
}
