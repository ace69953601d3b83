// An inclusive prefix sum of a short array, in one pass with as few steps as can be. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "gather.glsl"
#include "sums.glsl"

void main() {
    uint tile = workgroup_number();
    if (tile >= tile_count()) return;
    uint sum = hold_and_gather(tile);
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        held[load] = running_sums_of(held[load], sum);
        sum = held[load].w;
    }
    store_ragged(tile * TILE_VECTORS + gl_LocalInvocationIndex * LOADS, 1u);
}
