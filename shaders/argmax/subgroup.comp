// Argmax by one workgroup per row: a strided pass, then a reduction by subgroup operations.
// Needs subgroup arithmetic and ballot.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "wg_argmax.glsl"
#include "rows.glsl"

void main() {
    uint row = workgroup_row();
    if (row >= rows) return;
    Argmax best = wg_argmax(strided_best(row));
    if (gl_LocalInvocationIndex == 0u) indices[row] = best.index;
}
