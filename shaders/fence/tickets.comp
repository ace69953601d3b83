// A chain of `steps` rounds: write a word, then draw a ticket from a counter. The atomic itself carries the order,
// or with AS_BARRIER a memory barrier before a relaxed one does. Needs the Vulkan memory model.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_basic : require
#include "order.glsl"

const uint NONE = 0u, SUBGROUP = 1u, WORKGROUP = 2u, ALL = 3u;

layout(constant_id = 2) const uint SHARING = NONE;
layout(constant_id = 3) const bool AS_BARRIER = false;
layout(push_constant) uniform Push { uint steps; };
layout(binding = 0) buffer Counters { uint counters[]; };
layout(binding = 1) nonprivate buffer Notes { uint notes[]; };
// The counter that the invocation drew from, and the sum of its tickets.
layout(binding = 2) writeonly buffer Reports { uvec2 reports[]; };

uint my_counter() {
    uint workgroup = gl_WorkGroupID.x * gl_WorkGroupSize.x;
    if (SHARING == SUBGROUP) return workgroup + gl_SubgroupID;
    return SHARING == ALL ? 0u : SHARING == WORKGROUP ? workgroup : gl_GlobalInvocationID.x;
}

uint draw(uint counter, uint count) {
    if (AS_BARRIER) {
        if (ORDER == ACQUIRE) memoryBarrier(ACQUIRING);
        if (ORDER == RELEASE) memoryBarrier(RELEASING);
        if (ORDER == ACQUIRE_RELEASE) memoryBarrier(ACQUIRING_AND_RELEASING);
    } else {
        if (ORDER == ACQUIRE) return atomicAdd(counters[counter], count, ACQUIRING);
        if (ORDER == RELEASE) return atomicAdd(counters[counter], count, RELEASING);
        if (ORDER == ACQUIRE_RELEASE) return atomicAdd(counters[counter], count, ACQUIRING_AND_RELEASING);
    }
    return atomicAdd(counters[counter], count, RELAXING);
}

void main() {
    uint me = gl_GlobalInvocationID.x;
    uint counter = my_counter();
    uint ticket = 0u;
    uint sum = 0u;
    for (uint step = 0u; step < steps; ++step) {
        // Gives a release something to publish.
        notes[me] = step;
        // Tickets stay below 2^31, so this always adds 1. The compiler cannot know that, so each step waits for the one
        // before.
        ticket = draw(counter, 1u + (ticket >> 31));
        sum += ticket;
    }
    reports[me] = uvec2(counter, sum);
}
