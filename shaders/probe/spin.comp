// A chain of dependent integer steps. One workgroup of it is the canary, whose time follows the shader clock alone;
// many are the load that raises the clock. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Result { uint result; };
layout(push_constant) uniform Work { uint steps; };

void main() {
    uint state = gl_GlobalInvocationID.x + 1u;
    for (uint step = 0u; step < steps; ++step) {
        state = state * 1664525u + (state >> 13u);
    }
    // The compiler cannot rule this out, so it keeps the chain.
    if (state == 0x9e3779b9u) result = state;
}
