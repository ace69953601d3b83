// Sums SOURCES arrays into each of DESTINATIONS arrays. Each workgroup takes one contiguous share of them. With
// WG_CLOCK_BINDING defined it also times itself, which needs shaderDeviceClock.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#ifdef WG_CLOCK_BINDING
#include "wg_clock.glsl"
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint SOURCES = 1u;
layout(constant_id = 2) const uint DESTINATIONS = 1u;
layout(binding = 0) readonly buffer Sources { vec4 sources[]; };
// Coherent, since a fence orders no other kind of write.
layout(binding = 1) coherent writeonly buffer Destinations { vec4 destinations[]; };
layout(push_constant) uniform Work { uint vectors; uint share; };

const uint LOADS = 4u;

void transfer(uint begin, uint end) {
    for (uint base = begin + gl_LocalInvocationIndex; base < end; base += LOADS * gl_WorkGroupSize.x) {
        // Precise, so that the sum is taken in NumPy's order.
        precise vec4 sums[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uint i = min(base + load * gl_WorkGroupSize.x, end - 1u);
            sums[load] = sources[i];
            for (uint source = 1u; source < SOURCES; ++source) sums[load] += sources[source * vectors + i];
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uint i = base + load * gl_WorkGroupSize.x;
            for (uint copy = 0u; copy < DESTINATIONS && i < end; ++copy) destinations[copy * vectors + i] = sums[load];
        }
    }
}

void main() {
    uint begin = min(gl_WorkGroupID.x * share, vectors);
    uint end = min(begin + share, vectors);
#ifdef WG_CLOCK_BINDING
    uint start = wg_clock_start();
    transfer(begin, end);
    wg_clock_stop(start, begin < end);
#else
    transfer(begin, end);
#endif
}
