// What the steps of the radix sort share. A pass orders the keys by one byte, their digit, and keeps the order of those
// that agree in it. A tile is KEYS keys per invocation.
#extension GL_EXT_control_flow_attributes : require
#include "word_key.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint KEYS = 16u;
layout(binding = 0) readonly buffer Keys { uint keys[]; };

const uint PASSES = 4u, DIGITS = 256u;
const uint TILE = gl_WorkGroupSize.x * KEYS;

uint tile_count(uint n) { return (n - 1u) / TILE + 1u; }

// Fills up the last tile. It has the largest key, so it comes out past the end.
#ifdef ELEMENT_u32
const uint PADDING = 0xffffffffu;
#else
const uint PADDING = 0x7fffffffu;
#endif

uint held[KEYS];

// Loads every `stride`-th key of a tile from its `first`.
void hold_keys(uint n, uint tile, uint first, uint stride) {
    uint start = tile * TILE + first;
    if (tile < n / TILE) {
        [[unroll]] for (uint i = 0u; i < KEYS; ++i) held[i] = keys[start + i * stride];
    } else {
        [[unroll]] for (uint i = 0u; i < KEYS; ++i) {
            uint word = keys[min(start + i * stride, n - 1u)];
            held[i] = start + i * stride < n ? word : PADDING;
        }
    }
}
