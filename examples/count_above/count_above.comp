// Counts the elements above a threshold in two passes. In the first, each workgroup counts its share of the array.
// With MERGE defined, one workgroup adds those counts. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"

layout(local_size_x_id = 0) in;
layout(binding = 1) writeonly buffer Counts { uint counts[]; };
layout(push_constant) uniform Size { uint n; };

#ifdef MERGE
layout(binding = 0) readonly buffer Partials { uint partials[]; };
uint count_at(uint i) { return partials[i]; }
#else
layout(constant_id = 1) const float THRESHOLD = 0.0;
layout(binding = 0) readonly buffer X { float x[]; };
uint count_at(uint i) { return x[i] > THRESHOLD ? 1u : 0u; }
#endif

void main() {
    uint count = 0u;
    for (uint i = gl_GlobalInvocationID.x; i < n; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) count += count_at(i);
    count = wg_sum(count);
    if (gl_LocalInvocationIndex == 0u) counts[gl_WorkGroupID.x] = count;
}
