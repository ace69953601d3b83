// Each workgroup notes how many others had started when it began, works for a moment, and notes how many have started
// by then. None waits for another. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "spin.glsl"

layout(binding = 0) buffer Counts { uint started; uint sink; };
layout(binding = 1) writeonly buffer Notes { uint notes[]; };

void main() {
    if (gl_LocalInvocationIndex == 0u) notes[2u * gl_WorkGroupID.x] = atomicAdd(started, 1u);
    barrier();
    if (spin()) atomicOr(sink, 1u);
    barrier();
    if (gl_LocalInvocationIndex == 0u) notes[2u * gl_WorkGroupID.x + 1u] = atomicAdd(started, 0u);
}
