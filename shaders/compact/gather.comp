// Compaction of a short array, in one pass with as few steps as can be. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "../scan/gather.glsl"
#include "kept.glsl"

void main() {
    uint tile = workgroup_number();
    if (tile >= tile_count()) return;
    uint place = hold_and_gather(tile);
    [[unroll]] for (uint i = 0u; i < 4u * LOADS; ++i) {
        if (is_kept(held[i / 4u][i % 4u])) kept[place++] = held[i / 4u][i % 4u];
    }
    report_count(tile, gl_LocalInvocationIndex, place);
}
