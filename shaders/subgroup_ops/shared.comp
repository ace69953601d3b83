// Reductions, scans and moves through shared memory: each lane writes its value, then loops over those it needs.
// Needs subgroup ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "barriers.glsl"
#include "chain.glsl"
#include "by_hand.glsl"

shared uint values[gl_WorkGroupSize.x];

uint first_slot;
uvec2 ranks;

void prepare() {
    first_slot = take_slots();
    ranks = ranks_combined();
}

uint operate(uint state) {
    values[first_slot + rank] = to_bits(operand(state));
    subgroup_barrier();
    Element result = from_bits(values[first_slot + ranks.x]);
    if (OP < BROADCAST) {
        for (uint other = ranks.x + 1u; other < ranks.y; ++other) {
            result = combine(result, from_bits(values[first_slot + other]));
        }
    }
    subgroup_barrier();
    return to_bits(result);
}
