// Argmax by the whole GPU in one dispatch. The workgroups of a row stride over it with LOADS 16-byte loads in flight
// per invocation. Each publishes its best and takes a ticket, and the last to arrive merges them: none waits.
// Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "wg_argmax.glsl"
#include "rows.glsl"

layout(constant_id = 1) const uint LOADS = 4u;
layout(binding = 0) readonly buffer Vectors { uvec4 vectors[]; };
// For each row, a slot whose first word counts tickets, then a slot for each workgroup's best.
layout(binding = 2) coherent buffer Slots { uvec2 slots[]; };

#define TICKETS(slot) slots[slot].x
#include "last_to_arrive.glsl"

#ifdef ELEMENT_f16
const uint PER_VECTOR = 8u;

void append_vector(inout Argmax best, uvec4 vector, uint index) {
    // A half's key needs only the top of its word. The bottom takes its place in the vector, the first ranking highest.
    uint top = 0u;
    [[unroll]] for (uint word = 0u; word < 4u; ++word) {
        uvec2 keys = (argmax_keys_f16(vector[word]) & 0xffff0000u) | (uvec2(7u, 6u) - 2u * word);
        top = max(top, max(keys.x, keys.y));
    }
    uint key = top >= 0xffff0000u ? 0xffffffffu : top & 0xffff0000u;
    argmax_append(best, key, index + 7u - (top & 7u));
}
#else
const uint PER_VECTOR = 4u;

void append_vector(inout Argmax best, uvec4 vector, uint index) {
    [[unroll]] for (uint word = 0u; word < 4u; ++word) argmax_append(best, word_key(vector[word]), index + word);
}
#endif

Argmax invocation_best(uint start) {
    uint head = min(n, (0u - start) % PER_VECTOR);
    uint first = (start + head) / PER_VECTOR;
    uint count = (n - head) / PER_VECTOR;
    uint tile = gl_WorkGroupSize.x * LOADS;

    Argmax best = ARGMAX_START;
    [[dont_unroll]]
    for (uint base = gl_WorkGroupID.x * tile + gl_LocalInvocationIndex; base < count; base += gl_NumWorkGroups.x * tile) {
        // Past the end the last vector is read again, which changes nothing and spares a branch per load.
        uvec4 loaded[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            loaded[load] = vectors[first + min(base + load * gl_WorkGroupSize.x, count - 1u)];
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            append_vector(best, loaded[load], head + PER_VECTOR * min(base + load * gl_WorkGroupSize.x, count - 1u));
        }
    }
    // A row need not start or end on a vector, so its ends are read element by element.
    uint body = PER_VECTOR * count;
    [[dont_unroll]]
    for (uint i = gl_GlobalInvocationID.x; i < n - body; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
        uint index = i < head ? i : i + body;
        best = argmax_merge(best, Argmax(element_key(start + index), index));
    }
    return best;
}

void main() {
    uint row = workgroup_row();
    if (row >= rows) return;
    uint groups = gl_NumWorkGroups.x;
    bool leader = gl_LocalInvocationIndex == 0u;
    Argmax best = wg_argmax(invocation_best(row * n));

    if (groups > 1u) {
        uint tickets = row * (groups + 1u), partials = tickets + 1u;
        if (leader) slots[partials + gl_WorkGroupID.x] = uvec2(best.key, best.index);
        if (!arrives_last(tickets, groups)) return;
        for (uint group = gl_LocalInvocationIndex; group < groups; group += gl_WorkGroupSize.x) {
            uvec2 partial = slots[partials + group];
            best = argmax_merge(best, Argmax(partial.x, partial.y));
        }
        best = wg_argmax(best);
    }
    if (leader) indices[row] = best.index;
}
