// Adds up the SPLITS results of a product whose terms were split among workgroups, always in the same order.
// An invocation takes four of the n results. Needs no feature, but for 16-bit storage with STORE_f16.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"
#ifdef STORE_f16
#extension GL_EXT_shader_16bit_storage : require
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint SPLITS = 2u;
layout(push_constant) uniform Sizes { uint n; };
const uint m = 1u;

#define SPLIT 0u
#define RESULT_BINDING 1
#include "results.glsl"

layout(binding = 0) readonly buffer Splits { ResultQuad splits[]; };

void main() {
    uint group = workgroup_number();
    uint quad = group * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (quad >= quads_per_split()) return;
    ResultQuad total = splits[quad];
    [[unroll]] for (uint split = 1u; split < SPLITS; ++split) total += splits[split * quads_per_split() + quad];
    store_quad(uvec2(0u, 4u * quad), total);
}
