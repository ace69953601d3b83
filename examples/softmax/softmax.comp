// Softmax of each row, one workgroup per row: the row's maximum, the sum of exponentials, then the quotients.
// With KEPT above 0, each invocation keeps that many elements in registers, and the row is read only once.
// Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint KEPT = 0u;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Size { uint n; };

const float LOWEST = -3.402823466e38;

void softmax_rereading(uint first, uint end) {
    float top = LOWEST;
    for (uint i = first; i < end; i += gl_WorkGroupSize.x) top = max(top, x[i]);
    top = wg_max(top);
    float sum = 0.0;
    for (uint i = first; i < end; i += gl_WorkGroupSize.x) sum += exp(x[i] - top);
    float scale = 1.0 / wg_sum(sum);
    for (uint i = first; i < end; i += gl_WorkGroupSize.x) y[i] = exp(x[i] - top) * scale;
}

void softmax_in_registers(uint first, uint end) {
    float kept[KEPT + 1u];  // An array cannot be empty, even where it is never used.
    float top = LOWEST;
    for (uint k = 0u; k < KEPT; ++k) {
        uint i = first + k * gl_WorkGroupSize.x;
        kept[k] = i < end ? x[i] : LOWEST;
        top = max(top, kept[k]);
    }
    top = wg_max(top);
    float sum = 0.0;
    for (uint k = 0u; k < KEPT; ++k) {
        kept[k] = first + k * gl_WorkGroupSize.x < end ? exp(kept[k] - top) : 0.0;
        sum += kept[k];
    }
    float scale = 1.0 / wg_sum(sum);
    for (uint k = 0u; k < KEPT; ++k) {
        uint i = first + k * gl_WorkGroupSize.x;
        if (i < end) y[i] = kept[k] * scale;
    }
}

void main() {
    uint start = gl_WorkGroupID.x * n;
    if (KEPT > 0u) softmax_in_registers(start + gl_LocalInvocationIndex, start + n);
    else softmax_rereading(start + gl_LocalInvocationIndex, start + n);
}
