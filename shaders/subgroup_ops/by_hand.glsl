// What the shuffle tree and the shared-memory loop both need. They go by rank, since the lanes that run may have gaps.
#include "source.glsl"

shared uint slots_taken;

// Gives each subgroup a run of `lanes` slots in an array as long as the workgroup. Returns the first.
uint take_slots() {
    if (gl_LocalInvocationIndex == 0u) slots_taken = 0u;
    barrier();
    uint first = 0u;
    if (subgroupElect()) first = atomicAdd(slots_taken, lanes);
    return subgroupBroadcastFirst(first);
}

// The ranks whose values make up this lane's result, from x up to but not including y. Never empty.
uvec2 ranks_combined() {
    if (OP >= BROADCAST) {
        uint source = source_lane();
        return uvec2(0u, 1u) + (runs(source) ? running_below(source) : rank);
    }
    uint cluster = lane - lane % CLUSTER;
    if (FORM == CLUSTERED) return uvec2(running_below(cluster), running_below(cluster + CLUSTER));
    return uvec2(0u, FORM == REDUCE ? lanes : FORM == INCLUSIVE ? rank + 1u : max(rank, 1u));
}

Element combine(Element a, Element b) {
#ifdef ELEMENT_i32
    if (OP == AND) return a & b;
    if (OP == OR) return a | b;
    if (OP == XOR) return a ^ b;
#endif
    if (OP == MUL) return a * b;
    if (OP == MIN) return min(a, b);
    if (OP == MAX) return max(a, b);
    return a + b;
}
