// Reductions by a butterfly of shuffles, and scans by shuffles from 1, 2, 4 ... ranks below. Whom each level reads is
// worked out before the chain starts. Needs subgroup ballot and shuffle.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_shuffle : require
#include "chain.glsl"
#include "by_hand.glsl"

const uint LEVELS = 7u;

shared uint lane_of_rank[gl_WorkGroupSize.x];

// A lane with nothing to fetch at a level is its own source.
uint sources[LEVELS];
uint lane_before;

// The reported size is only taken as an upper bound, which lets the compiler drop the levels above it.
bool is_needed(uint level) {
    return 1u << level < (FORM == CLUSTERED ? CLUSTER : gl_SubgroupSize);
}

uint source_rank(uint distance) {
    if (FORM == INCLUSIVE || FORM == EXCLUSIVE) return rank >= distance ? rank - distance : rank;
    uvec2 ranks = ranks_combined();
    uint partner = (rank - ranks.x) ^ distance;
    // All of the partner's block hold one value by now, so where the block is cut short its last member will do.
    bool block_exists = ranks.x + (partner & ~(distance - 1u)) < ranks.y;
    return block_exists ? min(ranks.x + partner, ranks.y - 1u) : rank;
}

void prepare() {
    uint first_slot = take_slots();
    lane_of_rank[first_slot + rank] = lane;
    barrier();
    [[unroll]] for (uint level = 0u; level < LEVELS; ++level) {
        sources[level] = lane_of_rank[first_slot + source_rank(1u << level)];
    }
    lane_before = lane_of_rank[first_slot + max(rank, 1u) - 1u];
}

uint operate(uint state) {
    Element result = operand(state);
    [[unroll]] for (uint level = 0u; level < LEVELS; ++level) {
        if (is_needed(level)) {
            Element fetched = subgroupShuffle(result, sources[level]);
            result = sources[level] == lane ? result : combine(result, fetched);
        }
    }
    return to_bits(FORM == EXCLUSIVE ? subgroupShuffle(result, lane_before) : result);
}
