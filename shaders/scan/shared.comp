// The last pass of an inclusive prefix sum, with one vector per invocation and a scan in shared memory: the baseline.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tiles.glsl"
#include "passes.glsl"
#include "shared_scan.glsl"
#include "sums.glsl"

void main() {
    uint tile = claim_tile();
    if (tile >= tile_count()) return;
    hold_vectors(tile, gl_LocalInvocationIndex, 0u);
    held[0] = running_sums_of(held[0], shared_exclusive_sum(held_weight()));
    store_held(tile, gl_LocalInvocationIndex, 0u, sum_before_tile(tile, 0u));
}
