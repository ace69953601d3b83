// One workgroup of this is the canary, which tells the shader clock; many are the load that raises it.
// Needs no feature, but shaderFloat64 with DOUBLES.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "spin.glsl"

layout(binding = 0) writeonly buffer Result { uint result; };

void main() {
    if (spin()) result = 1u;
}
