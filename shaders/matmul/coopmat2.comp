// A matrix product in cooperative matrices as large as a workgroup's tile, which leaves shared memory and the split
// among subgroups to the driver. Tiles inside the result skip the bounds checks. Needs GL_NV_cooperative_matrix2.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_NV_cooperative_matrix2 : require
#include "matrix_types.glsl"
#include "problem.glsl"

layout(binding = 0) readonly buffer A { uvec4 a[]; };
layout(binding = 1) readonly buffer B { uvec4 b[]; };
layout(binding = 2) writeonly buffer C { Result c[]; };

// Steps in a row without a branch, so that the driver can load one while it multiplies another.
const uint UNROLL = 4u;

#define SumMatrix(type) coopmat<type, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define CLAMPED gl_CooperativeMatrixClampModeConstantNV
#define UNCLAMPED gl_CooperativeMatrixClampModeUndefinedNV

// The clamp mode is part of a layout's type, so what serves both modes is a macro.
#define SLICE(mode, height, width, top, rows, left, columns) \
    sliceTensorLayoutNV(setTensorLayoutDimensionNV(createTensorLayoutNV(2, mode), height, width), \
                        top, rows, left, columns)

#define MULTIPLY_STEP(mode, first) { \
    coopmat<Element, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA> slice_a; \
    coopmat<Element, gl_ScopeWorkgroup, TILE_K, TILE_N, gl_MatrixUseB> slice_b; \
    coopMatLoadTensorNV(slice_a, a, 0, SLICE(mode, m, depth, corner.x, TILE_M, first, TILE_K)); \
    if (B_TRANSPOSED) { \
        coopMatLoadTensorNV(slice_b, b, 0, SLICE(mode, n, depth, corner.y, TILE_N, first, TILE_K), transposed); \
    } else { \
        coopMatLoadTensorNV(slice_b, b, 0, SLICE(mode, depth, pitch, first, TILE_K, corner.y, TILE_N)); \
    } \
    sums = coopMatMulAdd(slice_a, slice_b, sums); \
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    // These change nothing, but show the compiler that every row starts on 16 bytes.
    uint depth = k & ~(PER_VECTOR - 1u);
    uint pitch = b_pitch & ~(PER_VECTOR - 1u);
    corner.y &= ~(PER_VECTOR - 1u);
    tensorViewNV<2, false, 1, 0> transposed = createTensorViewNV(2, false, 1, 0);

    SumMatrix(Sum) sums = SumMatrix(Sum)(0);
    bool whole = corner.x + TILE_M <= m && corner.y + TILE_N <= n;
    uint rounds = whole ? depth / (UNROLL * TILE_K) : 0u;
    [[dont_unroll]] for (uint round = 0u; round < rounds; ++round) {
        [[unroll]] for (uint i = 0u; i < UNROLL; ++i) MULTIPLY_STEP(UNCLAMPED, (round * UNROLL + i) * TILE_K)
    }
    [[dont_unroll]] for (uint step = rounds * UNROLL; step * TILE_K < depth; ++step) {
        MULTIPLY_STEP(CLAMPED, step * TILE_K)
    }

    SumMatrix(Result) results = SumMatrix(Result)(sums);
    if (whole && n % 4u == 0u) {
        coopMatStoreTensorNV(results, c, 0, SLICE(UNCLAMPED, m, n & ~3u, corner.x, TILE_M, corner.y, TILE_N));
    } else {
        coopMatStoreTensorNV(results, c, 0, SLICE(CLAMPED, m, n, corner.x, TILE_M, corner.y, TILE_N));
    }
}
