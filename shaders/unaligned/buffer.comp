// Copies 16 bytes per invocation between storage buffers, with either the load or the store OFFSET bytes out of line.
// The source starts with a vector of zeros, which is also what a store leaves before its first byte.
// `vector` needs scalarBlockLayout when it is out of line, and `bytes` needs storageBuffer8BitAccess.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_scalar_block_layout : require
#ifdef VARIANT_bytes
#extension GL_EXT_shader_8bit_storage : require
#endif
#include "unit.glsl"

layout(binding = 0) readonly buffer SourceVectors { uvec4 source_vectors[]; };
layout(binding = 1) writeonly buffer TargetVectors { uvec4 target_vectors[]; };
layout(binding = 0, scalar) readonly buffer Source { layout(offset = ARRAY_OFFSET) UNIT source[]; };
layout(binding = 1, scalar) writeonly buffer Target { layout(offset = ARRAY_OFFSET) UNIT target[]; };
layout(push_constant) uniform Work { uint slots; };

#define LOADED source
#define STORED target
#include "access.glsl"

#ifdef VARIANT_vector
layout(binding = 1) writeonly buffer Head { uint head[]; };

void clear_head() {
    for (uint i = 0u; i < OFFSET / 4u; ++i) head[i] = 0u;
}
#else
void clear_head() {
    for (uint i = 0u; i < OFFSET / UNIT_BYTES; ++i) target[i] = UNIT(0u);
}
#endif

void main() {
    uint slot = gl_GlobalInvocationID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x + gl_GlobalInvocationID.x;
    if (slot >= slots) return;
    if (STORES) {
        store_at(slot, OFFSET, source_vectors[slot], source_vectors[slot + 1u]);
        if (slot == 0u) clear_head();
    } else {
        target_vectors[slot] = load_at(slot + 1u, OFFSET);
    }
}
