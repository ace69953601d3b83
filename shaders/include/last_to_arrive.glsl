// Finds the last of several workgroups to finish, which can then merge what they all wrote. None waits for another.
// The including shader defines TICKETS(counter) as a coherent word that starts at zero, and is zero again afterwards.
// No barrier is inside a branch that only some invocations take: Metal before macOS 15 leaves that undefined.
#extension GL_KHR_memory_scope_semantics : require

shared bool arrived_last;

void workgroup_barrier() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

// The whole workgroup calls it. What its first invocation has written or seen is then visible to all of the last.
bool arrives_last(uint counter, uint groups) {
    memoryBarrierBuffer();
    if (gl_LocalInvocationIndex == 0u) {
        bool last = atomicAdd(TICKETS(counter), 1u) == groups - 1u;
        if (last) atomicExchange(TICKETS(counter), 0u);
        arrived_last = last;
    }
    barrier();
    if (!arrived_last) return false;
    memoryBarrierBuffer();
    workgroup_barrier();
    return true;
}
