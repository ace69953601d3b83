// A fixed amount of arithmetic. The time of one workgroup (the canary) shows how fast the shader clock is running, and
// many workgroups (the load) keep the GPU busy enough to raise that clock.
// Needs no feature, except shaderFloat64 with DOUBLES.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "spin.glsl"

layout(binding = 0) writeonly buffer Result { uint result; };

void main() {
    if (spin()) result = 1u;
}
