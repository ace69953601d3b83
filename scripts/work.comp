// An exact amount of work on unchanging buffers: the grid sums `count` vectors, then each invocation takes `steps`
// dependent steps from its sum. The result is the sum over the grid, so it does not depend on who read what.
#version 450

layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Totals { uint totals[]; };
layout(push_constant) uniform Work { uint count; uint steps; uint factor; };

shared uint total;

void main() {
    if (gl_LocalInvocationIndex == 0u) total = 0u;
    barrier();
    uvec4 sums = uvec4(0u);
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 256u) sums += source[i];
    uint state = sums.x + sums.y + sums.z + sums.w;
    for (uint step = 0u; step < steps; ++step) state = state * factor + step;
    atomicAdd(total, state);
    barrier();
    if (gl_LocalInvocationIndex == 0u) totals[gl_WorkGroupID.x] = total;
}
