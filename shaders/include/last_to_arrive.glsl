// Finds the last of several workgroups to finish, which can then merge what they all wrote. None waits for another.
// The including shader defines TICKETS(counter) as a coherent word that starts at zero, and is zero again afterwards.
#include "barriers.glsl"

shared bool arrived_last;

bool takes_last_ticket(uint counter, uint groups) {
    bool last = atomicAdd(TICKETS(counter), 1u) == groups - 1u;
    if (last) atomicExchange(TICKETS(counter), 0u);
    return last;
}

// Returns true in the last workgroup to call it. Every invocation must call it. Whatever the first invocation of each
// workgroup has written or seen is then visible to all invocations of the last workgroup.
bool arrives_last(uint counter, uint groups) {
#ifdef UVKBENCH_METAL
    // Before macOS 15, a memory barrier that only some invocations reach is undefined. Elsewhere this way is a little
    // slower.
    memoryBarrierBuffer();
    if (gl_LocalInvocationIndex == 0u) arrived_last = takes_last_ticket(counter, groups);
    barrier();
    if (arrived_last) memoryBarrierBuffer();
#else
    if (gl_LocalInvocationIndex == 0u) {
        memoryBarrierBuffer();
        bool last = takes_last_ticket(counter, groups);
        if (last) memoryBarrierBuffer();
        arrived_last = last;
    }
#endif
    workgroup_barrier();
    return arrived_last;
}
