// Reads a whole buffer, to push all else out of the caches or to keep the memory clock up. It writes nothing, so it
// leaves no dirty lines for the next kernel to pay for. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Result { uint result; };
layout(push_constant) uniform Work { uint count; };

void main() {
    uvec4 sum = uvec4(0u);
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) sum += source[i];
    // The compiler cannot rule this out, so it keeps the loads.
    if (sum == uvec4(1u, 2u, 3u, 4u)) result = 1u;
}
