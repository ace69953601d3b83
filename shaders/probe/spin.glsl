// A chain of dependent integer steps, whose time follows the shader clock alone.
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Work { uint steps; };

// True for hardly any invocation, but the compiler cannot tell, so it keeps the chain.
bool spin() {
    uint state = gl_GlobalInvocationID.x + 1u;
    for (uint step = 0u; step < steps; ++step) state = state * 1664525u + (state >> 13u);
    return state == 0x9e3779b9u;
}
