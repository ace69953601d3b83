// The last pass of a compaction, with one vector per invocation and a scan in shared memory: the baseline.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "../scan/tiles.glsl"
#include "../scan/passes.glsl"
#include "../scan/shared_scan.glsl"
#include "kept.glsl"

void main() {
    uint tile = claim_tile();
    if (tile >= tile_count()) return;
    hold_vectors(tile, gl_LocalInvocationIndex, 0u);
    uint place = sum_before_tile(tile, 0u) + shared_exclusive_sum(held_weight());
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (is_kept(held[0][i])) kept[place++] = held[0][i];
    }
    report_count(tile, gl_LocalInvocationIndex, place);
}
