// Reduction by the whole GPU in one dispatch. Each workgroup publishes its share and takes a ticket, and the last to
// arrive merges the shares in a fixed order: none waits. Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_reduce.glsl"
#include "grid_share.glsl"

layout(binding = 2) coherent buffer Shares { uint shares[]; };
layout(binding = 3) coherent buffer Tickets { uint tickets; };

// Shares read at once by each invocation of the last workgroup, while the rest of the GPU idles.
const uint MERGED = 8u;

#define TICKETS(counter) tickets
#include "last_to_arrive.glsl"

void main() {
    uint groups = gl_NumWorkGroups.x;
    bool leader = gl_LocalInvocationIndex == 0u;
    uint total = wg_reduce(OPERATION, invocation_share(gl_WorkGroupID.x));

    if (groups > 1u) {
        if (leader) shares[gl_WorkGroupID.x] = total;
        if (!arrives_last(0u, groups)) return;
        total = identity();
        for (uint base = gl_LocalInvocationIndex; base < groups; base += MERGED * gl_WorkGroupSize.x) {
            [[unroll]] for (uint load = 0u; load < MERGED; ++load) {
                uint group = base + load * gl_WorkGroupSize.x;
                uint share = shares[min(group, groups - 1u)];
                total = combine(total, group < groups ? share : identity());
            }
        }
        total = wg_reduce(OPERATION, total);
    }
    if (leader) results[0] = element_of(total);
}
