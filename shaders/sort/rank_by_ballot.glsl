// Ranks each key among those with the same digit. A subgroup takes a slab (a stretch of the tile), and a ballot for
// each bit of the digit finds the lanes that have the same digit. Slabs are dealt by a shared counter, which assumes
// nothing about which invocations form a subgroup. If the driver runs more subgroups than there are slots (sets of
// counters), neighbouring slabs share a slot and take turns.
#include "barriers.glsl"

// The slabs dealt so far in the high half, and their lanes in the low half.
shared uint dealt;

uint earlier_lanes_with(uint digit, uvec4 present) {
    uvec4 same = present;
    [[unroll]] for (uint bit = 1u; bit < DIGITS; bit *= 2u) {
        bool is_set = (digit & bit) != 0u;
        same &= subgroupBallot(is_set) ^ (is_set ? 0u : ~0u);
    }
    return subgroupBallotExclusiveBitCount(same);
}

// The whole workgroup calls it. A subgroup changes nothing unless `has_turn` is true.
void rank_slab(bool has_turn) {
    uvec4 present = subgroupBallot(true);
    [[unroll]] for (uint i = 0u; i < KEYS; ++i) {
        uint digit = digit_of(held[i]), counter = slot * DIGITS + digit;
        uint earlier = earlier_lanes_with(digit, present);
        if (has_turn) note_rank(i, digit, stage[counter] + earlier);
        subgroup_barrier();
        if (has_turn) atomicAdd(stage[counter], 1u);
        subgroup_barrier();
    }
}

void hold_and_rank(uint tile) {
    Lane lane = subgroup_lane();
    if (gl_LocalInvocationIndex == 0u) dealt = 0u;
    barrier();
    uint seat = 0u;
    if (subgroupElect()) seat = atomicAdd(dealt, 0x10000u + lane.count);
    seat = subgroupBroadcastFirst(seat);
    first = (seat & 0xffffu) * KEYS + lane.index;
    stride = lane.count;
    hold_keys(n, tile, first, stride);
    clear_stage(SLOTS * DIGITS);
    barrier();
    uint turns = ((dealt >> 16u) + SLOTS - 1u) / SLOTS;
    slot = (seat >> 16u) / turns;
    [[dont_unroll]] for (uint turn = 0u; turn < turns; ++turn) {
        rank_slab(slot * turns + turn == seat >> 16u);
        barrier();
    }
}

// Room for this many keys in the stage. The whole workgroup calls it.
uint reserve_stage(uint count) {
    uint earlier = subgroupExclusiveAdd(count), total = subgroupAdd(count), start = 0u;
    if (subgroupElect()) start = atomicAdd(staged, total);
    return subgroupBroadcastFirst(start) + earlier;
}
