// Lists the indices of positive values, and counts the workgroups of 64 that the list needs.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Work { uint groups[3]; uint count; uint indices[]; };
layout(push_constant) uniform Size { uint n; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i == 0u) groups[1] = groups[2] = 1u;
    if (i >= n || x[i] <= 0.0) return;
    uint place = atomicAdd(count, 1u);
    indices[place] = i;
    if (place % 64u == 0u) atomicAdd(groups[0], 1u);
}
