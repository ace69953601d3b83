// Workgroup votes by a tree in shared memory, with a barrier per level. Needs neither subgroups nor atomics.
#version 450
#extension GL_GOOGLE_include_directive : require

layout(local_size_x_id = 0) in;

shared uint sums[gl_WorkGroupSize.x];

uint wg_count(bool predicate) {
    uint me = gl_LocalInvocationIndex;
    sums[me] = uint(predicate);
    barrier();
    for (uint left = gl_WorkGroupSize.x; left > 1u; left = (left + 1u) / 2u) {
        if (me < left / 2u) sums[me] += sums[me + (left + 1u) / 2u];
        barrier();
    }
    uint total = sums[0];
    // The next vote must not overwrite the root before everyone has read it.
    barrier();
    return total;
}

bool wg_any(bool predicate) {
    return wg_count(predicate) != 0u;
}

bool wg_all(bool predicate) {
    return wg_count(predicate) == gl_WorkGroupSize.x;
}

#include "chain.glsl"
