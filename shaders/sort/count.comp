// The first step of a pass. A workgroup counts the digits of one chunk, and notes the counts so far before each tile.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "digits.glsl"

layout(binding = 0) readonly buffer KeyVectors { uvec4 key_vectors[]; };
// For each tile and digit, the keys with that digit in the chunk's earlier tiles.
layout(binding = 1) writeonly buffer InChunk { uint in_chunk[]; };
// For each chunk and digit, its keys with that digit, and those with a smaller one.
layout(binding = 2) writeonly buffer ChunkCounts { uvec2 chunk_counts[]; };

shared uint counts[DIGITS];
shared uint sixteens[16];

// Their order does not matter here, so a whole tile is read in vectors.
void hold_any_keys(uint tile) {
    if (tile >= n / TILE) {
        hold_keys(tile, gl_LocalInvocationIndex, gl_WorkGroupSize.x);
        return;
    }
    [[unroll]] for (uint i = 0u; i < KEYS; i += 4u) {
        uvec4 vector = key_vectors[(tile * TILE + i * gl_WorkGroupSize.x) / 4u + gl_LocalInvocationIndex];
        [[unroll]] for (uint j = 0u; j < 4u; ++j) held[i + j] = vector[j];
    }
}

void main() {
    // The first chunks are counted last, so that the next step finds them in the cache.
    uint self = gl_LocalInvocationIndex, chunk = gl_NumWorkGroups.x - 1u - gl_WorkGroupID.x;
    for (uint digit = self; digit < DIGITS; digit += gl_WorkGroupSize.x) counts[digit] = 0u;
    uint end = min((chunk + 1u) * chunk_tiles, tile_count());
    [[dont_unroll]] for (uint tile = chunk * chunk_tiles; tile < end; ++tile) {
        hold_any_keys(tile);
        for (uint digit = self; digit < DIGITS; digit += gl_WorkGroupSize.x) in_chunk[tile * DIGITS + digit] = counts[digit];
        barrier();
        [[unroll]] for (uint i = 0u; i < KEYS; ++i) atomicAdd(counts[digit_of(held[i])], 1u);
        barrier();
    }
    for (uint group = self; group < 16u; group += gl_WorkGroupSize.x) {
        uint total = 0u;
        [[unroll]] for (uint i = 0u; i < 16u; ++i) total += counts[16u * group + (group + i) % 16u];
        sixteens[group] = total;
    }
    barrier();
    for (uint digit = self; digit < DIGITS; digit += gl_WorkGroupSize.x) {
        uint smaller = 0u;
        [[unroll]] for (uint i = 0u; i < 15u; ++i) {
            smaller += sixteens[i] * uint(i < digit / 16u) + counts[(digit & ~15u) + i] * uint(i < digit % 16u);
        }
        chunk_counts[chunk * DIGITS + digit] = uvec2(counts[digit], smaller);
    }
}
