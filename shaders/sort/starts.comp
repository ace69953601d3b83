// Where the keys with each digit start in a pass's result: after all those with a smaller digit. A workgroup takes a
// pass, and leaves its totals as zeros for the next run. Needs no feature.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 64) in;
layout(binding = 0) buffer Totals { uvec4 totals[]; };
layout(binding = 1) writeonly buffer Starts { uvec4 starts[]; };

shared uint sums[64];

void main() {
    uint self = gl_LocalInvocationIndex;
    uvec4 mine = totals[gl_GlobalInvocationID.x];
    totals[gl_GlobalInvocationID.x] = uvec4(0u);
    sums[self] = mine.x + mine.y + mine.z + mine.w;
    barrier();
    uint start = 0u;
    [[unroll]] for (uint i = 0u; i < 63u; ++i) start += sums[i] * uint(i < self);
    starts[gl_GlobalInvocationID.x] = start + uvec4(0u, mine.x, mine.x + mine.y, mine.x + mine.y + mine.z);
}
