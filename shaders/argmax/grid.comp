// Argmax by the whole GPU in one dispatch. The workgroups of a row stride over it with LOADS 16-byte loads in flight
// per invocation. Each publishes its best and takes a ticket, and the last to arrive merges them: none waits.
// Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_argmax.glsl"
#include "rows.glsl"
#include "vectors.glsl"

// For each row, a slot whose first word counts tickets, then a slot for each workgroup's best.
layout(binding = 2) coherent buffer Slots { uvec2 slots[]; };

#define TICKETS(slot) slots[slot].x
#include "last_to_arrive.glsl"

void main() {
    uint row = workgroup_row();
    if (row >= rows) return;
    uint groups = gl_NumWorkGroups.x;
    bool leader = gl_LocalInvocationIndex == 0u;
    Argmax best = share_best(row, gl_LocalInvocationIndex, gl_WorkGroupSize.x, gl_WorkGroupID.x, groups);
    // The last workgroup merges the others' results in a second trip of this loop, whose code the core has already
    // fetched.
    [[dont_unroll]] for (uint left = groups;; left = 1u) {
        best = wg_argmax(best);
        if (left == 1u) break;
        uint tickets = row * (groups + 1u), partials = tickets + 1u;
        if (leader) slots[partials + gl_WorkGroupID.x] = uvec2(best.key, best.index);
        if (!arrives_last(tickets, groups)) return;
        for (uint group = gl_LocalInvocationIndex; group < groups; group += gl_WorkGroupSize.x) {
            uvec2 partial = slots[partials + group];
            best = argmax_merge(best, Argmax(partial.x, partial.y));
        }
    }
    if (leader) indices[row] = best.index;
}
