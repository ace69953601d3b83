// Takes the square root of each value that positives.comp has listed.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) readonly buffer Work { uint groups[3]; uint count; uint indices[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) y[indices[i]] = sqrt(y[indices[i]]);
}
