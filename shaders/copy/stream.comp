// Copies a buffer, only reads it, or only writes it. Workgroups stride over tiles, and each invocation has LOADS
// accesses of WIDTH bytes in flight. Reading leaves one checksum per workgroup; writing repeats the source's first word.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint WIDTH = 16u;
layout(constant_id = 2) const uint LOADS = 4u;
layout(constant_id = 3) const bool READS = true;
layout(constant_id = 4) const bool WRITES = true;

layout(binding = 0) readonly buffer Source4 { uint source4[]; };
layout(binding = 0) readonly buffer Source8 { uvec2 source8[]; };
layout(binding = 0) readonly buffer Source16 { uvec4 source16[]; };
layout(binding = 1) writeonly buffer Target4 { uint target4[]; };
layout(binding = 1) writeonly buffer Target8 { uvec2 target8[]; };
layout(binding = 1) writeonly buffer Target16 { uvec4 target16[]; };
layout(push_constant) uniform Work { uint words; };

shared uint workgroup_sum;
uvec4 sum = uvec4(0u);
uint fill;

uvec4 load(uint width, uint i) {
    if (!READS) return uvec4(fill);
    if (width == 4u) return uvec4(source4[i], 0u, 0u, 0u);
    if (width == 8u) return uvec4(source8[i], 0u, 0u);
    return source16[i];
}

void store(uint width, uint i, uvec4 value) {
    if (!WRITES) sum += value;
    else if (width == 4u) target4[i] = value.x;
    else if (width == 8u) target8[i] = value.xy;
    else target16[i] = value;
}

void main() {
    uint lane = gl_LocalInvocationIndex, lanes = gl_WorkGroupSize.x;
    uint group = workgroup_number();
    uint groups = gl_NumWorkGroups.y * gl_NumWorkGroups.x;
    uint count = words / (WIDTH / 4u), tile = lanes * LOADS;
    if (!READS) fill = source4[0];
    if (!WRITES) {
        if (lane == 0u) workgroup_sum = 0u;
        barrier();
    }

    uint start = group * tile;
    for (; start + tile <= count; start += groups * tile) {
        uvec4 loaded[LOADS];
        [[unroll]] for (uint k = 0u; k < LOADS; ++k) loaded[k] = load(WIDTH, start + lane + k * lanes);
        [[unroll]] for (uint k = 0u; k < LOADS; ++k) store(WIDTH, start + lane + k * lanes, loaded[k]);
    }
    // One workgroup meets the partial tile at the end, and takes it word by word.
    if (start <= count) {
        for (uint i = start * (WIDTH / 4u) + lane; i < words; i += lanes) store(4u, i, load(4u, i));
    }

    if (!WRITES) {
        atomicAdd(workgroup_sum, sum.x + sum.y + sum.z + sum.w);
        barrier();
        if (lane == 0u) target4[group] = workgroup_sum;
    }
}
