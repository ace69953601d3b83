// Argmax by one invocation per row, element after element: the baseline. Needs no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "rows.glsl"

void main() {
    uint row = workgroup_row();
    if (row < rows) indices[row] = strided_best(row).index;
}
