// The operations of reduce_word.glsl over a subgroup, and a lane's place among the lanes that really run.
// Needs subgroup arithmetic and ballot.
#ifndef UVK_SUBGROUP_REDUCE_GLSL
#define UVK_SUBGROUP_REDUCE_GLSL
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "reduce_word.glsl"

// The lanes set in a ballot. subgroupBallotBitCount would trust the reported size.
uint lanes_in_ballot(uvec4 ballot) {
    ivec4 bits = bitCount(ballot);
    return uint(bits.x + bits.y + bits.z + bits.w);
}

// The active lanes are numbered from 0 to count - 1, in the order that subgroup scans follow.
struct Lane {
    uint index;
    uint count;
};

Lane subgroup_lane() {
    uvec4 present = subgroupBallot(true);
    return Lane(subgroupBallotExclusiveBitCount(present), lanes_in_ballot(present));
}

uint subgroup_reduce(uint operation, uint word) {
    if (operation == REDUCE_FLOAT_SUM) return floatBitsToUint(subgroupAdd(uintBitsToFloat(word)));
    if (operation == REDUCE_SUM) return subgroupAdd(word);
    return operation == REDUCE_MIN ? subgroupMin(word) : subgroupMax(word);
}

#endif
