// Barriers that state their scope and the memory that they order.
#ifndef UVK_BARRIERS_GLSL
#define UVK_BARRIERS_GLSL
#extension GL_KHR_memory_scope_semantics : require

// Like barrier(), but it orders buffers as well as shared memory.
void workgroup_barrier() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease);
}

// Orders shared memory among the lanes of a subgroup.
void subgroup_barrier() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

#endif
