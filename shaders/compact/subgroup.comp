// Compaction by subgroup operations: the last of several passes, or with LOOKBACK the only one. Neighbouring lanes
// hold neighbouring words, so what they keep goes out in one unbroken store. A word's place among the lanes comes from
// a ballot, or else from a subgroup scan. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "../scan/slabs.glsl"
#include "kept.glsl"

layout(constant_id = 7) const bool BALLOT = true;

// Each mask packs the kept_flags of eight vectors. Testing the held words twice would tie up a register for each
// answer.
const uint MASKS = (LOADS + 7u) / 8u;
uint masks[MASKS];

// Loads every `stride`-th word of a tile from its `first`.
void hold_words(uint tile, uint first, uint stride) {
    uint start = 4u * tile * TILE_VECTORS + first;
    if (is_whole(tile)) {
        [[unroll]] for (uint i = 0u; i < 4u * LOADS; ++i) held[i / 4u][i % 4u] = words[start + i * stride];
    } else {
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            held[load] = padded_words(start + 4u * load * stride, stride);
        }
    }
}

// Fills the masks, and returns how many of the held words are kept.
uint mark_kept() {
    uint count = 0u;
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        masks[load / 8u] = (load % 8u == 0u ? 0u : masks[load / 8u]) | (kept_flags(held[load]) << (load % 8u));
    }
    [[unroll]] for (uint mask = 0u; mask < MASKS; ++mask) count += bitCount(masks[mask]);
    return count;
}

void store_by_ballot(uvec4 vector, uint flags, inout uint end) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        bool keep = (flags & (1u << 8u * i)) != 0u;
        uvec4 keepers = subgroupBallot(keep);
        uint place = end + subgroupBallotExclusiveBitCount(keepers);
        end += lanes_in_ballot(keepers);
        if (keep) kept[place] = vector[i];
    }
}

// A subgroup has at most 128 lanes, so one scan can count in all four bytes at once.
void store_by_scan(uvec4 vector, uint flags, inout uint end) {
    uint earlier = subgroupExclusiveAdd(flags);
    uint counts = subgroupAdd(flags);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        uint place = end + ((earlier >> 8u * i) & 0xffu);
        end += (counts >> 8u * i) & 0xffu;
        if ((flags & (1u << 8u * i)) != 0u) kept[place] = vector[i];
    }
}

void main() {
    Lane lane = subgroup_lane();
    Slab slab = claim_slab(lane);
    if (slab.tile >= tile_count()) return;
    hold_words(slab.tile, 4u * slab.lanes_before * LOADS + lane.index, lane.count);
    uint end = sum_before_slab(slab, lane, subgroupAdd(mark_kept()));
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint flags = (masks[load / 8u] >> (load % 8u)) & 0x01010101u;
        if (BALLOT) store_by_ballot(held[load], flags, end);
        else store_by_scan(held[load], flags, end);
    }
    report_count(slab.tile, slab.lanes_before + lane.index, end);
}
