// Follows a chain of indices, so that each load waits for the one before. Each workgroup is one chaser with its own
// start, and writes where it ended and the sum of the places it passed. Needs no feature.
#version 450

layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Chain { uint next[]; };
layout(binding = 1) readonly buffer Starts { uint starts[]; };
layout(binding = 2) writeonly buffer Ends { uvec2 ends[]; };
layout(push_constant) uniform Work { uint steps; };

void main() {
    uint position = starts[gl_WorkGroupID.x];
    uint trail = 0u;
    for (uint trip = 0u; trip < steps; ++trip) {
        position = next[position];
        trail += position;
    }
    ends[gl_WorkGroupID.x] = uvec2(position, trail);
}
