// An inclusive prefix sum by subgroup scans: the last of several passes, or with LOOKBACK the only one.
// A tile stays in registers from its load to its store. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "slabs.glsl"
#include "sums.glsl"

void main() {
    Lane lane = subgroup_lane();
    Slab slab = claim_slab(lane);
    if (slab.tile >= tile_count()) return;
    uint first = slab.lanes_before * LOADS + lane.index;
    hold_vectors(slab.tile, first, lane.count);
    uint slab_sum = 0u;
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        held[load] = running_sums_of(held[load], subgroup_advance(slab_sum, weight(held[load])));
    }
    store_held(slab.tile, first, lane.count, sum_before_slab(slab, lane, slab_sum));
}
