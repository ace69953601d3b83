// What the steps of one pass of the radix sort share. A pass orders the keys by the byte at `shift`, and keeps the order
// of those that agree in it. A tile is KEYS keys per invocation, and a chunk is `chunk_tiles` tiles in a row.
#extension GL_EXT_control_flow_attributes : require
#include "word_key.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint KEYS = 16u;
layout(push_constant) uniform Pass { uint n, shift, chunk_tiles; };
layout(binding = 0) readonly buffer Keys { uint keys[]; };

const uint DIGITS = 256u;
const uint TILE = gl_WorkGroupSize.x * KEYS;

uint tile_count() { return (n - 1u) / TILE + 1u; }
uint digit_of(uint word) { return (word_key(word) >> shift) & 0xffu; }

// Fills up the last tile. It has the largest key, so it comes out past the end.
#ifdef ELEMENT_u32
const uint PADDING = 0xffffffffu;
#else
const uint PADDING = 0x7fffffffu;
#endif

uint held[KEYS];

// Loads every `stride`-th key of a tile from its `first`.
void hold_keys(uint tile, uint first, uint stride) {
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
