// Counts the digits of all four passes in one read of the keys. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "digits.glsl"

layout(push_constant) uniform Shape { uint n; };
layout(binding = 0) readonly buffer KeyVectors { uvec4 key_vectors[]; };
// For each pass and digit. They start as zeros.
layout(binding = 1) buffer Totals { uint totals[]; };

shared uint counts[PASSES * DIGITS];

void main() {
    uint self = gl_LocalInvocationIndex;
    for (uint i = self; i < PASSES * DIGITS; i += gl_WorkGroupSize.x) counts[i] = 0u;
    barrier();
    [[dont_unroll]] for (uint later = gl_WorkGroupID.x; later < tile_count(n); later += gl_NumWorkGroups.x) {
        // The first tiles are counted last, so that the first pass finds them in the cache.
        uint tile = tile_count(n) - 1u - later;
        if (tile < n / TILE) {
            // Their order does not matter here, so the keys are read in vectors.
            [[unroll]] for (uint i = 0u; i < KEYS; i += 4u) {
                uvec4 vector = key_vectors[(tile * TILE + i * gl_WorkGroupSize.x) / 4u + self];
                [[unroll]] for (uint j = 0u; j < 4u; ++j) held[i + j] = vector[j];
            }
        } else {
            hold_keys(n, tile, self, gl_WorkGroupSize.x);
        }
        [[unroll]] for (uint i = 0u; i < KEYS; ++i) {
            uint key = word_key(held[i]);
            [[unroll]] for (uint pass = 0u; pass < PASSES; ++pass) {
                atomicAdd(counts[pass * DIGITS + (key >> 8u * pass) % DIGITS], 1u);
            }
        }
    }
    barrier();
    for (uint i = self; i < PASSES * DIGITS; i += gl_WorkGroupSize.x) atomicAdd(totals[i], counts[i]);
}
