// The scope and order under test, in the Vulkan memory model. SCOPE is a define, since device scope is a feature of its
// own. Semantics must be plain constants, so ORDER chooses between whole instructions.
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model

// In the order of ORDERS in uvkbench/kernels/fence/orders.py.
const uint RELAXED = 0u, ACQUIRE = 1u, RELEASE = 2u, ACQUIRE_RELEASE = 3u;

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint ORDER = RELAXED;

#define RELAXING SCOPE, gl_StorageSemanticsNone, gl_SemanticsRelaxed
#define ACQUIRING SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsAcquire | gl_SemanticsMakeVisible
#define RELEASING SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsRelease | gl_SemanticsMakeAvailable
#define ACQUIRING_AND_RELEASING \
    SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease | gl_SemanticsMakeVisible | gl_SemanticsMakeAvailable
