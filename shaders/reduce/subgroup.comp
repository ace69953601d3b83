// Reduction by one workgroup: a strided pass, then subgroup operations. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"
#include "elements.glsl"

void main() {
    uint total = wg_reduce(OPERATION, strided_share(0u, n));
    if (gl_LocalInvocationIndex == 0u) results[0] = element_of(total);
}
