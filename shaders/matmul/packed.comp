// A matrix product on the matrix units, from operands that pack.comp has rewritten. Subgroups load their matrices
// straight into registers, which hold TILE_K of them, and share them only through the cache: k has no barrier.
// Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "matrix_shape.glsl"
#include "problem.glsl"
#include "blocks.glsl"
#include "shares.glsl"

layout(binding = 0) readonly buffer A { uvec4 a[]; };
layout(binding = 1) readonly buffer B { uvec4 b[]; };

const uint SLICES = TILE_K / SHAPE_K;

uvec4 held_a[SLICES][DOWN][MAX_VECTORS];
uvec4 held_b[SLICES][ACROSS][MAX_VECTORS];
// For a and for b: the vectors in a share, where this invocation's first slice starts, and how far slices lie apart.
uvec2 vectors, start, stride;

void fetch(uint slot, uint slice) {
    uvec2 cursor = start + slice * stride;
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
        [[unroll]] for (uint v = 0u; v < MAX_VECTORS; ++v) {
            if (v < vectors.y) held_b[slot][j][v] = b[cursor.y + (j * vectors.y + v) * LANES];
        }
    }
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint v = 0u; v < MAX_VECTORS; ++v) {
            if (v < vectors.x) held_a[slot][i][v] = a[cursor.x + (i * vectors.x + v) * LANES].LEFT_ORDER;
        }
    }
}

#define UNPACK(matrix, held) \
    [[unroll]] for (uint e = 0u; e < matrix.length(); ++e) { \
        matrix[e] = to_elements(held[e / PER_VECTOR][e % PER_VECTOR / PER_WORD])[e % PER_WORD]; \
    }

void multiply_slice(uint slot) {
    LeftMatrix left[DOWN];
    RightMatrix right[ACROSS];
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) UNPACK(right[j], held_b[slot][j])
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) UNPACK(left[i], held_a[slot][i])
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = coopMatMulAdd(left[i], right[j], sums[i][j]);
    }
}

void multiply_tile(uvec2 corner) {
    LeftMatrix left;
    RightMatrix right;
    vectors = uvec2(VECTORS_IN(left), VECTORS_IN(right));
    uvec2 tile = uvec2(TILE_M, TILE_N), shape = uvec2(SHAPE_M, SHAPE_N);
    stride = (uvec2(m, n) + tile - 1u) / tile * (tile / shape) * vectors * LANES;
    start = (corner + seat) / shape * vectors * LANES + gl_SubgroupInvocationID;
    uint slices = (k + TILE_K - 1u) / TILE_K * SLICES;
    [[unroll]] for (uint slot = 0u; slot < SLICES; ++slot) fetch(slot, slot);
    [[dont_unroll]] for (uint ahead = SLICES; ahead <= slices; ahead += SLICES) {
        [[unroll]] for (uint slot = 0u; slot < SLICES; ++slot) {
            multiply_slice(slot);
            // Past the end the last slice is read again, which keeps branches out of the loop.
            fetch(slot, min(ahead + slot, slices - 1u));
        }
    }
}
