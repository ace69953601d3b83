// The single-pass way to learn the weight of all earlier tiles. Each tile publishes its own weight, adds up those of
// the tiles before it until it meets one that has its running sum, and publishes its running sum in turn.
// Vulkan does not promise that another workgroup makes progress, so after SPINS idle polls a tile stops waiting and
// works out what is missing from the input.
// One subgroup does all this, and none of its branches depends on the lane, since it need not come together after one.

layout(constant_id = 4) const uint SPINS = 256u;
// Whether tiles go out in the order that workgroups really start, and not by their numbers.
layout(constant_id = 5) const bool TICKETS = true;

// A status is two words, each with a tag above half of the value. The value is complete when the tags are equal, so no
// fence is needed. A tag holds the parity of the run, so nothing is cleared between runs. The padding keeps polls from
// contending for a cache line.
struct Status {
    uint low;
    uint high;
    uint padding[30];
};
const uint PARITY = 0x80000000u;
const uint NOTHING = 0u, OWN_WEIGHT = 0x10000u, RUNNING_SUM = 0x20000u;

layout(binding = 1) coherent buffer Board {
    uint tickets;
    uint padding[31];
    Status statuses[];
};

uint previous_status;

uint claim_tile() {
    if (!TICKETS) return workgroup_number();
    uint tile = atomicAdd(tickets, 1u);
    if (tile == gl_NumWorkGroups.x * gl_NumWorkGroups.y - 1u) atomicExchange(tickets, 0u);
    return tile;
}

// The subgroup that will look back calls it early, so that this load overlaps those of the tile.
void prepare_tile(uint tile) { previous_status = atomicLoad(statuses[tile].low, gl_ScopeDevice, 0, 0); }

uint run_parity() { return ~previous_status & PARITY; }

// Every lane stores the same words.
void publish(uint tile, uint kind, uint value) {
    // The edge cases set stall_every, to imitate workgroups that never publish.
    uint tag = run_parity() | (stall_every != 0u && tile % stall_every == 0u ? NOTHING : kind);
    atomicStore(statuses[tile].low, tag | (value & 0xffffu), gl_ScopeDevice, 0, 0);
    atomicStore(statuses[tile].high, tag | (value >> 16u), gl_ScopeDevice, 0, 0);
}

// Returns the kind of value that the tile has published in this run.
uint poll(uint tile, out uint value) {
    uint low = atomicLoad(statuses[tile].low, gl_ScopeDevice, 0, 0);
    uint high = atomicLoad(statuses[tile].high, gl_ScopeDevice, 0, 0);
    value = (high << 16u) | (low & 0xffffu);
    bool whole = low >> 16u == high >> 16u, current = (low & PARITY) == run_parity();
    return mix(NOTHING, low & (OWN_WEIGHT | RUNNING_SUM), whole && current);
}

// One vector at a time, since the registers are taken by this workgroup's own tile.
uint recomputed_share(uint tile, Lane lane) {
    uint share = 0u;
    [[dont_unroll]] for (uint first = 0u; first < TILE_VECTORS; first += lane.count) {
        // All ones within the tile, and zero past it.
        uint i = first + lane.index, within = uint(int(i - TILE_VECTORS) >> 31);
        share = add(share, weight(vectors[tile * TILE_VECTORS + min(i, TILE_VECTORS - 1u)] & within));
    }
    return share;
}

// One subgroup calls it, and polls as many tiles at once as it has lanes, the nearest in the first lane.
uint sum_before_tile(uint tile, uint own_weight) {
    publish(tile, OWN_WEIGHT, own_weight);
    Lane lane = subgroup_lane();
    uint share = 0u, spins = 0u, remaining = tile;
    while (remaining > 0u) {
        uint value, kind = poll(remaining - min(lane.index + 1u, remaining), value);
        kind = mix(NOTHING, kind, lane.index < remaining);
        // A lane's value counts if all nearer tiles gave just their own weight.
        bool counts = subgroupBallotExclusiveBitCount(subgroupBallot(kind != OWN_WEIGHT)) == 0u && kind != NOTHING;
        share = add(share, counts ? value : 0u);
        if (subgroupBallot(counts && kind == RUNNING_SUM) != uvec4(0u)) break;
        uint counted = lanes_in_ballot(subgroupBallot(counts));
        remaining -= counted;
        if (counted == 0u && ++spins > SPINS) share = add(share, recomputed_share(--remaining, lane));
    }
    uint before = subgroup_reduce(SUM, share);
    publish(tile, RUNNING_SUM, add(before, own_weight));
    return before;
}
