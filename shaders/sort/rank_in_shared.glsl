// Ranks each key among those with the same digit, with no subgroup operation. A team is 32 neighbouring invocations
// with a slot (a set of counters) of their own. Each invocation sets its bit in a shared mask for its digit, and the
// mask then shows which others have that digit. The masks lie after the counters.

void hold_and_rank(uint tile) {
    uint member = gl_LocalInvocationIndex % 32u;
    slot = gl_LocalInvocationIndex / 32u;
    first = 32u * slot * KEYS + member;
    stride = min(32u, gl_WorkGroupSize.x - 32u * slot);
    hold_keys(n, tile, first, stride);
    clear_stage(2u * SLOTS * DIGITS);
    barrier();
    [[unroll]] for (uint i = 0u; i < KEYS; ++i) {
        uint digit = digit_of(held[i]), counter = slot * DIGITS + digit, mask = SLOTS * DIGITS + counter;
        atomicOr(stage[mask], 1u << member);
        barrier();
        uint same = stage[mask], earlier = bitCount(same & ((1u << member) - 1u));
        uint rank = stage[counter] + earlier;
        note_rank(i, digit, rank);
        barrier();
        if (earlier == 0u) {
            stage[counter] = rank + bitCount(same);
            stage[mask] = 0u;
        }
        barrier();
    }
}

// Room for this many keys in the stage.
uint reserve_stage(uint count) { return atomicAdd(staged, count); }
