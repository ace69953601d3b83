// Reduction by the whole GPU in one dispatch, in which the last workgroup polls for the others' shares.
// Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "grid_share.glsl"
#define BOARD_BINDING 2
#define GATHERED_BY OPERATION
#include "gathering.glsl"

void main() {
    uint own = gl_WorkGroupID.x, last = gl_NumWorkGroups.x - 1u, group = own, total;
    begin_gathering();
    // One loop takes the workgroup's own share and any missing ones, so that the same instructions round them all.
    [[dont_unroll]] do {
        if (group == own) find_own_tag(own);
        uint share = workgroup_total(invocation_share(group), speaks_for(group));
        if (group == own) total = share;
        if (last == 0u) break;
        if (speaks_for(group)) hand_in(group, share, group == own);
        if (own != last) break;
        group = gather_before(last);
    } while (group != NOBODY);
    if (own != last) return;
    if (last != 0u) total = workgroup_total(combine(gathered, total), speaks_for(0u));
    if (speaks_for(0u)) results[0] = element_of(total);
}
