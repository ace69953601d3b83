// Four independent chains of integer steps for each invocation, so that one large workgroup keeps a whole core busy and
// a second on the same core doubles the time. Needs no feature.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Result { uint result; };
layout(push_constant) uniform Work { uint steps; };

void main() {
    uvec4 state = 4u * gl_GlobalInvocationID.x + uvec4(1u, 2u, 3u, 4u);
    for (uint step = 0u; step < steps; ++step) state = state * 1664525u + (state >> 13u);
    // True for hardly any invocation, but the compiler cannot tell, so it keeps the chains.
    if ((state.x ^ state.y ^ state.z ^ state.w) == 0x9e3779b9u) result = 1u;
}
