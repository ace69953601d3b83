// Message passing. In each of `steps` rounds an invocation writes a new message and raises its flag, then looks once at
// its partner's flag and reads the message announced there. It never waits. A message is written only once, so with a
// release and an acquire whose scope covers both partners there is no race, and no read may be stale.
// Needs the Vulkan memory model, and with PARTNER_subgroup also subgroup ballot and shuffle.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_shuffle : enable
#include "order.glsl"

layout(push_constant) uniform Push { uint steps; };
// Both start as zeros. An invocation's messages lie side by side, so reading one caches those not yet written.
layout(binding = 0) nonprivate buffer Messages { uint messages[]; };
layout(binding = 1) buffer Flags { uint flags[]; };
// Reads and stale reads, summed over all runs so that none goes unseen between two checks.
layout(binding = 2) buffer Totals { uvec2 totals[]; };
layout(binding = 3) writeonly buffer Reports { uvec2 reports[]; };

uint my_partner() {
    uint me = gl_GlobalInvocationID.x;
#if defined(PARTNER_subgroup)
    uint other = gl_SubgroupInvocationID ^ 1u;
    return subgroupShuffle(me, subgroupBallotBitExtract(subgroupBallot(true), other) ? other : gl_SubgroupInvocationID);
#elif defined(PARTNER_workgroup)
    uint local = gl_LocalInvocationIndex;
    return me - local + (local + gl_WorkGroupSize.x / 2u) % gl_WorkGroupSize.x;
#else
    return (me + gl_NumWorkGroups.x / 2u * gl_WorkGroupSize.x) % (gl_NumWorkGroups.x * gl_WorkGroupSize.x);
#endif
}

void send(uint me, uint step) {
    messages[me * steps + step] = me * steps + step + 1u;
    if (ORDER == RELEASE || ORDER == ACQUIRE_RELEASE) atomicStore(flags[me], step + 1u, RELEASING);
    else atomicStore(flags[me], step + 1u, RELAXING);
}

uint messages_announced(uint sender) {
    if (ORDER == ACQUIRE || ORDER == ACQUIRE_RELEASE) return atomicLoad(flags[sender], ACQUIRING);
    return atomicLoad(flags[sender], RELAXING);
}

void main() {
    uint me = gl_GlobalInvocationID.x;
    uint partner = my_partner();
    uvec2 total = totals[me];
    for (uint step = 0u; step < steps; ++step) {
        send(me, step);
        // The count is clamped, since at too narrow a scope the flag is itself subject to a data race.
        uint announced = min(messages_announced(partner), steps);
        if (announced > 0u) {
            uint newest = partner * steps + announced - 1u;
            total += uvec2(1u, messages[newest] != newest + 1u);
        }
    }
    totals[me] = total;
    reports[me] = total;
}
