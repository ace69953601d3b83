// A matrix product on the matrix units, from operands that pack.comp has rewritten. Subgroups load their matrices
// straight into registers, a slice of k ahead, and share them only through the cache: k has no barrier.
// Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#define IN_PARTS
#include "matrix_shape.glsl"
#include "problem.glsl"
#include "cells.glsl"
#include "shares.glsl"

const uint OPERAND_CELLS = 0u;
#include "blocks.glsl"

layout(binding = 0) readonly buffer A { uvec4 a[]; };
layout(binding = 1) readonly buffer B { uvec4 b[]; };

const uint SLICES = TILE_K / SHAPE_K;

uvec4 held_a[DOWN][MAX_VECTORS];
uvec4 held_b[ACROSS][MAX_VECTORS];
// For a and for b: the vectors in a share, and where this invocation's part of the next slice starts.
uvec2 vectors, cursor;

void fetch() {
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
        [[unroll]] for (uint v = 0u; v < MAX_VECTORS; ++v) {
            if (v < vectors.y) held_b[j][v] = b[cursor.y + (j * vectors.y + v) * LANES];
        }
    }
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint v = 0u; v < MAX_VECTORS; ++v) {
            if (v < vectors.x) held_a[i][v] = a[cursor.x + (i * vectors.x + v) * LANES].LEFT_ORDER;
        }
    }
    cursor += uvec2(DOWN, ACROSS) * vectors * LANES;
}

#define UNPACK(matrix, held) \
    [[unroll]] for (uint e = 0u; e < matrix.length(); ++e) { \
        matrix[e] = to_elements(held[e / PER_VECTOR][e % PER_VECTOR / PER_WORD])[e % PER_WORD]; \
    }

void multiply_held() {
    LeftMatrix left[DOWN];
    RightMatrix right[ACROSS];
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) UNPACK(left[i], held_a[i])
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) UNPACK(right[j], held_b[j])
    // Down one column and up the next, so that each product shares an operand with the one before.
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
        [[unroll]] for (uint turn = 0u; turn < DOWN; ++turn) {
            uint i = j % 2u == 0u ? turn : DOWN - 1u - turn;
            sums[i][j] = coopMatMulAdd(left[i], right[j], sums[i][j]);
        }
    }
}

void multiply_tile(uvec2 corner) {
    LeftMatrix left;
    RightMatrix right;
    vectors = uvec2(VECTORS_IN(left), VECTORS_IN(right));
    uint slices = (k + TILE_K - 1u) / TILE_K * SLICES;
    cursor = (corner + seat) / uvec2(SHAPE_M, SHAPE_N) * (slices + 1u) * vectors * LANES + gl_SubgroupInvocationID;
    fetch();
    // The last fetch takes a spare slice and goes unused, which keeps branches out of the loop. NVIDIA's compiler
    // copies the operands that one trip leaves to the next, so fetching further ahead spills registers. So would a
    // second loop for the rest of k, which is padded to whole trips instead.
    [[dont_unroll]] for (uint step = 0u; step < slices / SLICES; ++step) {
        [[unroll]] for (uint slice = 0u; slice < SLICES; ++slice) {
            multiply_held();
            fetch();
        }
    }
}
