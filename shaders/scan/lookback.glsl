// The single-pass way to learn the weight of all earlier tiles. Each tile publishes its own weight, adds up those of
// the tiles before it until it meets one that has its running sum, and publishes its running sum in turn.
// Vulkan does not promise that another workgroup makes progress, so after SPINS idle polls a tile stops waiting and
// works out what is missing from the input.
// One subgroup does all this, and none of its branches depends on the lane, since it need not come together after one.

layout(constant_id = 4) const uint SPINS = 256u;
// Whether tiles go out in the order that workgroups really start, and not by their numbers.
layout(constant_id = 5) const bool TICKETS = true;
// The tiles that a lane polls in one round trip to memory. That limits how many tiles can finish in that time.
layout(constant_id = 6) const uint POLLS = 1u;

// Two words, each a tag above half of the value. Equal tags make it whole, so no fence is needed. A tag holds the
// parity of the run, so nothing is cleared between runs. The padding keeps polls from contending for a cache line.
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
    // Checks set stall_every, to act out workgroups that are never heard from.
    uint tag = run_parity() | (stall_every != 0u && tile % stall_every == 0u ? NOTHING : kind);
    atomicStore(statuses[tile].low, tag | (value & 0xffffu), gl_ScopeDevice, 0, 0);
    atomicStore(statuses[tile].high, tag | (value >> 16u), gl_ScopeDevice, 0, 0);
}

uvec2 poll(uint tile) {
    return uvec2(atomicLoad(statuses[tile].low, gl_ScopeDevice, 0, 0), atomicLoad(statuses[tile].high, gl_ScopeDevice, 0, 0));
}

uint value_in(uvec2 status) { return (status.y << 16u) | (status.x & 0xffffu); }

// The kind of value that was published in this run.
uint kind_in(uvec2 status) {
    uint stale = (status.x ^ status.y) >> 16u | ((status.x & PARITY) ^ run_parity());
    return mix(NOTHING, status.x & (OWN_WEIGHT | RUNNING_SUM), stale == 0u);
}

// One vector at a time, since the registers are taken by this workgroup's own tile.
// Kept words are counted by ballot: NVIDIA's driver 580 gets a subgroup sum of comparisons wrong here.
uint recomputed_weight(uint tile, Lane lane) {
    uint share = 0u, kept_words = 0u;
    [[dont_unroll]] for (uint first = 0u; first < TILE_VECTORS; first += lane.count) {
        uint i = first + lane.index;
        uvec4 vector = vectors[tile * TILE_VECTORS + min(i, TILE_VECTORS - 1u)] * uint(i < TILE_VECTORS);
        if (LARGEST_KEPT == 0u) {
            share = add(share, weight(vector));
        } else {
            [[unroll]] for (uint word = 0u; word < 4u; ++word) kept_words += lanes_in_ballot(subgroupBallot(is_kept(vector[word])));
        }
    }
    return LARGEST_KEPT == 0u ? subgroup_reduce(SUM, share) : kept_words;
}

// The nearest tile is polled by the first lane.
uint sum_before_tile(uint tile, uint own_weight) {
    publish(tile, OWN_WEIGHT, own_weight);
    Lane lane = subgroup_lane();
    uint share = 0u, recomputed = 0u, spins = 0u, remaining = tile;
    while (remaining > 0u) {
        uvec2 polled[POLLS];
        [[unroll]] for (uint i = 0u; i < POLLS; ++i) {
            polled[i] = poll(remaining - min(i * lane.count + lane.index + 1u, remaining));
        }
        uint counted = 0u;
        uvec4 ends = uvec4(0u), found = uvec4(0u);
        [[unroll]] for (uint i = 0u; i < POLLS; ++i) {
            uint kind = mix(NOTHING, kind_in(polled[i]), i * lane.count + lane.index < remaining);
            // A lane's value counts if all nearer tiles gave just their own weight.
            uvec4 ends_here = subgroupBallot(kind != OWN_WEIGHT);
            uint nearer_ends = lanes_in_ballot(ends) + subgroupBallotExclusiveBitCount(ends_here);
            kind = mix(NOTHING, kind, nearer_ends == 0u);
            ends |= ends_here;
            share = add(share, mix(0u, value_in(polled[i]), kind != NOTHING));
            counted += lanes_in_ballot(subgroupBallot(kind != NOTHING));
            found |= subgroupBallot(kind == RUNNING_SUM);
        }
        if (found != uvec4(0u)) break;
        remaining -= counted;
        if (counted == 0u && ++spins > SPINS) recomputed = add(recomputed, recomputed_weight(--remaining, lane));
    }
    uint before = add(subgroup_reduce(SUM, share), recomputed);
    publish(tile, RUNNING_SUM, add(before, own_weight));
    return before;
}
