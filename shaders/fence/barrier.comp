// A chain of `steps` exchanges through shared memory, with one barrier() each. Needs nothing.
#version 450

layout(local_size_x_id = 0) in;
layout(push_constant) uniform Push { uint steps; };
layout(binding = 0) readonly buffer Seeds { uint seeds[]; };
layout(binding = 1) writeonly buffer States { uint states[]; };

// Two rows take turns, so that the next write needs no barrier of its own.
shared uint posted[2][gl_WorkGroupSize.x];

void main() {
    uint me = gl_LocalInvocationIndex;
    uint partner = (me + gl_WorkGroupSize.x / 2u + 1u) % gl_WorkGroupSize.x;
    uint state = seeds[me];
    for (uint step = 0u; step < steps; ++step) {
        posted[step & 1u][me] = state >> 7;
        barrier();
        state = state * 0x2c9277b5u + posted[step & 1u][partner];
    }
    states[gl_GlobalInvocationID.x] = state;
}
