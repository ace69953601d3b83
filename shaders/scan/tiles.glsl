// What scan and compact share: `n` words, cut into tiles of LOADS 16-byte vectors per invocation, and the weight that
// each word adds to the running sum. In a scan that is the word itself; in a compaction, 1 if it is kept.
#extension GL_EXT_control_flow_attributes : require
#include "reduce_word.glsl"
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LOADS = 4u;
layout(constant_id = 2) const uint SUM = REDUCE_SUM;
// A compaction keeps the words from 1 to this one, which are the type's values above zero. A scan sets it to 0.
layout(constant_id = 3) const uint LARGEST_KEPT = 0u;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
// Only the variants that poll read `stall_every`. Edge cases set it to imitate workgroups that never publish.
layout(push_constant) uniform Shape {
    uint n;
    uint stall_every;
};

const uint TILE_VECTORS = gl_WorkGroupSize.x * LOADS;

uint tile_count() { return (n - 1u) / (4u * TILE_VECTORS) + 1u; }
bool is_whole(uint tile) { return tile < n / (4u * TILE_VECTORS); }

uint add(uint a, uint b) { return reduce_combine(SUM, a, b); }
bool is_kept(uint word) { return word - 1u < LARGEST_KEPT; }

// Byte i is 1 if word i is kept.
uint kept_flags(uvec4 v) {
    return (is_kept(v.x) ? 0x1u : 0u) | (is_kept(v.y) ? 0x100u : 0u) | (is_kept(v.z) ? 0x10000u : 0u)
        | (is_kept(v.w) ? 0x1000000u : 0u);
}

// Counts bits, since subgroup operations on a sum of comparisons give wrong answers on an NVIDIA H200.
uint weight(uvec4 v) { return LARGEST_KEPT == 0u ? add(add(v.x, v.y), add(v.z, v.w)) : bitCount(kept_flags(v)); }

// Four words, `stride` apart. Past the end are zeros, which weigh nothing.
uvec4 padded_words(uint first, uint stride) {
    uvec4 found = uvec4(0u);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (first + i * stride < n) found[i] = words[first + i * stride];
    }
    return found;
}

// This invocation's part of a tile, held in registers. Loops over it are unrolled, even for the ragged tile: a rolled
// one left it all zeros at LOADS = 12 on an NVIDIA H200.
uvec4 held[LOADS];

// Loads every `stride`-th vector of the array from `start`, with zeros past its end.
void hold_ragged(uint start, uint stride) {
    uvec4 rest = padded_words(n / 4u * 4u, 1u);
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        held[load] = uvec4(0u);
        if (start + load * stride < n / 4u) held[load] = vectors[start + load * stride];
    }
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        held[load] = mix(held[load], rest, bvec4(start + load * stride == n / 4u));
    }
}

// Loads every `stride`-th vector of a tile from its `first`.
void hold_vectors(uint tile, uint first, uint stride) {
    uint start = tile * TILE_VECTORS + first;
    if (is_whole(tile)) {
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) held[load] = vectors[start + load * stride];
    } else {
        hold_ragged(start, stride);
    }
}

uint held_weight() {
    uint total = weight(held[0]);
    [[unroll]] for (uint load = 1u; load < LOADS; ++load) total = add(total, weight(held[load]));
    return total;
}
