// Loads or stores 16 bytes of shared memory per trip, OFFSET bytes out of line, with neighbouring invocations in
// neighbouring slots. Loads move on one slot a trip and are summed. Stores write a growing multiple of a seed, and the
// tile is then read back in line. `vector` needs workgroupMemoryExplicitLayout, with its scalar layout when out of
// line, and `bytes` needs shaderInt8.
#version 450
#extension GL_GOOGLE_include_directive : require
#if defined(VARIANT_vector)
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shared_memory_block : require
#elif defined(VARIANT_bytes)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif
#include "unit.glsl"

// The tile has one spare slot: beyond the LOADED_SLOTS that loads cycle through, or beyond one per invocation for
// stores.
layout(constant_id = 3) const uint SLOTS = 257u;
const uint LOADED_SLOTS = 256u;

layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Results { uvec4 results[]; };
layout(push_constant) uniform Work { uint invocations; uint steps; uint zero; };

#define LOADED tile
#define STORED tile
#ifdef VARIANT_vector
// Shared blocks all start at the same address.
layout(scalar) shared Tile { layout(offset = ARRAY_OFFSET) uvec4 tile[SLOTS]; };
shared InLine { uvec4 in_line[SLOTS]; };
#include "access.glsl"
uvec4 load_in_line(uint slot) { return in_line[slot]; }
void store_in_line(uint slot, uvec4 vector) { in_line[slot] = vector; }
#else
shared UNIT tile[SLOTS * (16u / UNIT_BYTES)];
#include "access.glsl"
uvec4 load_in_line(uint slot) { return load_at(slot, 0u); }
void store_in_line(uint slot, uvec4 vector) { store_at(slot, 0u, vector, vector); }
#endif

uvec4 sum_of_loads(uint lane) {
    for (uint slot = lane; slot < SLOTS; slot += gl_WorkGroupSize.x) store_in_line(slot, source[slot]);
    barrier();
    uvec4 sum = uvec4(0u);
    for (uint trip = 0u; trip < steps; ++trip) sum += load_at((gl_GlobalInvocationID.x + trip) % LOADED_SLOTS, OFFSET);
    return sum;
}

uvec4 left_by_stores(uint lane) {
    if (lane == 0u) store_in_line(0u, uvec4(0u));
    barrier();
    uvec4 seed_before = source[lane], seed = source[lane + 1u];
    uvec4 before = seed_before, vector = seed;
    for (uint trip = 0u; trip < steps; ++trip) {
        before += seed_before;
        vector += seed;
        // The compiler cannot know that each store overwrites the last, so it keeps them all.
        store_at(lane + trip * zero, OFFSET, before, vector);
    }
    barrier();
    return load_in_line(lane);
}

void main() {
    uvec4 result;
    if (STORES) result = left_by_stores(gl_LocalInvocationIndex);
    else result = sum_of_loads(gl_LocalInvocationIndex);
    if (gl_GlobalInvocationID.x < invocations) results[gl_GlobalInvocationID.x] = result;
}
