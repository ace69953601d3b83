// The first pass of a multi-pass scan or compaction: the weight of each tile.
// Needs subgroup arithmetic and ballot, or no feature if SHARED is defined.
#version 450
#extension GL_GOOGLE_include_directive : require
#ifndef SHARED
#include "wg_reduce.glsl"
#endif
#include "tiles.glsl"
#ifdef SHARED
#include "shared_scan.glsl"
#endif

layout(binding = 1) writeonly buffer Totals { uint totals[]; };

void main() {
    if (workgroup_number() >= tile_count()) return;
    // Backwards, so that the tiles which the last pass reads first are still in the cache.
    uint tile = tile_count() - 1u - workgroup_number();
    hold_vectors(tile, gl_LocalInvocationIndex, gl_WorkGroupSize.x);
#ifdef SHARED
    uint total = add(shared_exclusive_sum(held_weight()), held_weight());
#else
    uint total = wg_reduce(SUM, held_weight());
#endif
    if (gl_LocalInvocationIndex == gl_WorkGroupSize.x - 1u) totals[tile] = total;
}
