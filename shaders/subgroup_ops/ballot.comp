// Ballots with their counts and searches, and votes. Needs subgroup ballot and vote.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_vote : require
#include "chain.glsl"

uint threshold;

void prepare() {
    // About one lane says yes, so that every outcome is common.
    threshold = 0xffffffffu / (lanes + 1u);
    // A search of an empty ballot is undefined, so the last lane that it would come to always says yes.
    if (OP == BALLOT_LSB && rank == lanes - 1u || OP == BALLOT_MSB && rank == 0u) threshold = 0xffffffffu;
}

uint operate(uint state) {
    bool yes = state <= threshold;
    if (OP == ALL) return uint(subgroupAll(!yes));
    if (OP == ANY) return uint(subgroupAny(yes));
    uvec4 ballot = subgroupBallot(yes);
    if (OP == BALLOT_LSB) return subgroupBallotFindLSB(ballot);
    if (OP == BALLOT_MSB) return subgroupBallotFindMSB(ballot);
    if (OP == BALLOT_RANK) return subgroupBallotExclusiveBitCount(ballot);
    return subgroupBallotBitCount(ballot);
}
