// A chain of dependent steps, on integers or with DOUBLES on doubles, whose time follows the shader clock alone.
layout(local_size_x_id = 0) in;
layout(push_constant) uniform Work { uint steps; };

// True for hardly any invocation, but the compiler cannot tell, so it keeps the chain.
bool spin() {
#ifdef DOUBLES
    double state = double(gl_GlobalInvocationID.x);
    for (uint step = 0u; step < steps; ++step) state = abs(fma(state, 0.999lf, -1.0lf)) + 0.5lf;
    return state == 1e9lf;
#else
    uint state = gl_GlobalInvocationID.x + 1u;
    for (uint step = 0u; step < steps; ++step) state = state * 1664525u + (state >> 13u);
    return state == 0x9e3779b9u;
#endif
}
