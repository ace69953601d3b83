// Broadcasts, shuffles and quad operations by the built-in functions. A lane whose source does not run keeps its own
// value. Needs subgroup ballot, and the class that is defined, if any: BY_shuffle, BY_relative or BY_quad.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
#extension GL_KHR_shader_subgroup_quad : enable
#include "chain.glsl"
#include "source.glsl"

uint source;
bool source_runs;

void prepare() {
    source = source_lane();
    source_runs = runs(source);
    if (!source_runs) source = lane;
}

Element fetch(Element value) {
#if defined(BY_shuffle)
    return OP == SHUFFLE ? subgroupShuffle(value, source) : subgroupShuffleXor(value, 2u);
#elif defined(BY_relative)
    return OP == SHUFFLE_UP ? subgroupShuffleUp(value, 1u) : subgroupShuffleDown(value, 1u);
#elif defined(BY_quad)
    if (OP == QUAD_HORIZONTAL) return subgroupQuadSwapHorizontal(value);
    if (OP == QUAD_VERTICAL) return subgroupQuadSwapVertical(value);
    if (OP == QUAD_DIAGONAL) return subgroupQuadSwapDiagonal(value);
    return subgroupQuadBroadcast(value, 2u);
#else
    if (OP == NONE) return value;
    return OP == BROADCAST ? subgroupBroadcast(value, 2u) : subgroupBroadcastFirst(value);
#endif
}

uint operate(uint state) {
    Element value = operand(state);
    Element fetched = fetch(value);
    bool always_runs = OP == NONE || OP == BROADCAST_FIRST || OP == SHUFFLE;
    return to_bits(always_runs || source_runs ? fetched : value);
}
