// Each subgroup takes one unbroken slab of its workgroup's tile, so that its loads coalesce and it can scan them with
// no barrier. Slabs are dealt by a shared counter, which assumes nothing about which invocations form a subgroup.
// LOOKBACK picks how tiles learn of each other. Needs subgroup arithmetic and ballot.
#extension GL_KHR_memory_scope_semantics : require
#include "subgroup_reduce.glsl"
#include "tiles.glsl"
#ifdef LOOKBACK
#include "lookback.glsl"
#else
#include "passes.glsl"
#endif

struct Slab {
    uint tile;
    uint number;
    // The lanes of all earlier slabs in the tile.
    uint lanes_before;
};

shared uint claimed_tile;
// The slabs dealt so far in the high half, and their lanes in the low half.
shared uint dealt;
const uint MOST_SLABS = (gl_WorkGroupSize.x + 3u) / 4u;
shared uint slab_sums[MOST_SLABS];
// There is room for every lane to store an offset, which avoids a branch after which the subgroup need not reconverge.
shared uint slab_offsets[MOST_SLABS + 128u];
shared uint tile_offset;

uint subgroup_exclusive_sum(uint word) {
    if (SUM == REDUCE_FLOAT_SUM) return floatBitsToUint(subgroupExclusiveAdd(uintBitsToFloat(word)));
    return subgroupExclusiveAdd(word);
}

// The sum of `running` and the words of earlier lanes. Moves `running` past all the lanes.
uint subgroup_advance(inout uint running, uint word) {
    uint before = add(running, subgroup_exclusive_sum(word));
    running = add(running, subgroup_reduce(SUM, word));
    return before;
}

bool leads_workgroup() { return subgroupBallot(gl_LocalInvocationIndex == 0u) != uvec4(0u); }

Slab claim_slab(Lane lane) {
    if (gl_LocalInvocationIndex == 0u) {
        claimed_tile = claim_tile();
        dealt = 0u;
    }
    barrier();
    uint seat = 0u;
    if (subgroupElect()) seat = atomicAdd(dealt, 0x10000u + lane.count);
    seat = subgroupBroadcastFirst(seat);
    if (leads_workgroup() && claimed_tile < tile_count()) prepare_tile(claimed_tile);
    return Slab(claimed_tile, seat >> 16u, seat & 0xffffu);
}

// The weight of everything before this slab, in this tile and all earlier ones. Every invocation calls it, once.
uint sum_before_slab(Slab slab, Lane lane, uint slab_weight) {
    if (subgroupElect()) slab_sums[slab.number] = slab_weight;
    barrier();
    if (leads_workgroup()) {
        uint slabs = dealt >> 16u;
        uint tile_weight = 0u;
        for (uint first = 0u; first < slabs; first += lane.count) {
            uint i = first + lane.index;
            slab_offsets[i] = subgroup_advance(tile_weight, mix(0u, slab_sums[min(i, slabs - 1u)], i < slabs));
        }
        uint offset = sum_before_tile(slab.tile, tile_weight);
        if (subgroupElect()) tile_offset = offset;
    }
    barrier();
    return add(tile_offset, slab_offsets[slab.number]);
}
