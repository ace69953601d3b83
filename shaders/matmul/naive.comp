// A matrix product with one invocation for each result, which reads its row and column straight from memory.
// Needs no feature, but for f16 arithmetic with SUM_f16.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"
#include "problem.glsl"

layout(binding = 0) readonly buffer A { Raw a[]; };
layout(binding = 1) readonly buffer B { Raw b[]; };
layout(binding = 2) writeonly buffer C { Result c[]; };

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    uint row = corner.x + gl_LocalInvocationIndex / TILE_N;
    uint column = corner.y + gl_LocalInvocationIndex % TILE_N;
    if (row >= m || column >= n) return;
    Word sum = Word(0);
    for (uint first = 0u; first < k; first += 4u) {
        Quad left = widen(a[(row * k + first) / 4u]);
        [[unroll]] for (uint i = 0u; i < 4u; ++i) {
            uint index = B_TRANSPOSED ? column * k + first + i : (first + i) * b_pitch + column;
            sum += left[i] * widen(b[index / 4u])[index % 4u];
        }
    }
    c[row * n + column] = Result(sum);
}
