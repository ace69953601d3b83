// Adds the buffers of an array of descriptors.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Term { float x[]; } terms[3];
layout(binding = 1) writeonly buffer Sum { float sum[]; };
layout(push_constant) uniform Size { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) sum[i] = terms[0].x[i] + terms[1].x[i] + terms[2].x[i];
}
