// A float sum by the whole GPU, with one native atomic add per workgroup on a result that starts as zero.
// Needs subgroup arithmetic and ballot, and shaderBufferFloat32AtomicAdd.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_float : require
#include "wg_reduce.glsl"
#include "grid_share.glsl"

layout(binding = 1) buffer Sum { float sum; };

void main() {
    float share = uintBitsToFloat(wg_reduce(OPERATION, invocation_share(gl_WorkGroupID.x)));
    if (gl_LocalInvocationIndex == 0u) atomicAdd(sum, share);
}
