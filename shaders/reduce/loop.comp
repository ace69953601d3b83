// Reduction by one invocation, element after element: the baseline. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"

void main() { results[0] = element_of(strided_share(0u, n)); }
