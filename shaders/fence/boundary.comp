// One link of a chain of dispatches. It reads its source backwards, so most words come from another workgroup.
// Needs nothing.
#version 450

layout(local_size_x_id = 0) in;
layout(push_constant) uniform Push { uint n; };
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index < n) target[index] = source[n - 1u - index] + 1u;
}
