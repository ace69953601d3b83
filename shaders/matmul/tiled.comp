// A matrix product in two levels of tiles. A workgroup stages TILE_K of its operands in shared memory, both with k as
// the slow index, and each invocation sums a block of BLOCK_M × BLOCK_N results in registers from 16-byte reads.
// Needs no feature, but for the dot product with DOT and f16 arithmetic with SUM_f16.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"
#include "problem.glsl"

layout(constant_id = 5) const uint STAGES = 2u;
layout(constant_id = 6) const uint BLOCK_M = 8u;
layout(constant_id = 7) const uint BLOCK_N = 8u;
layout(binding = 2) writeonly buffer C { Result c[]; };
layout(binding = 2) writeonly buffer CQuads { ResultQuad c_quads[]; };

const uint K_RAWS = TILE_K / PER_RAW;
const uint SLICES = TILE_K / PER_WORD;
#include "staging.glsl"

const uint ROWS = TILE_M / BLOCK_M;
const uint COLUMNS = TILE_N / BLOCK_N;
// Every four slices are followed by a gap, which spreads the writes that transpose a Raw over the banks.
const uint GAP = (8u + K_RAWS - 1u) / K_RAWS;
const uint A_STAGE = K_RAWS * (TILE_M + GAP);
const uint B_STAGE = K_RAWS * (TILE_N + GAP);

shared Quad tile_a[STAGES * A_STAGE];
shared Quad tile_b[STAGES * B_STAGE];

// This invocation's place in the tile. Its quads of rows lie ROWS apart, and its quads of columns COLUMNS apart.
uvec2 seat;
Quad sums[BLOCK_M][BLOCK_N / 4u];

uint slice_start(uint slice, uint width) { return slice * (width / 4u) + slice / 4u * GAP; }

void put_a(uint stage, uvec2 place, Raw raw) {
    Quad quad = widen(raw);
    uint first = stage * A_STAGE + place.y * (TILE_M + GAP) + place.x / 4u;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) tile_a[first + i * (TILE_M / 4u)][place.x % 4u] = quad[i];
}

void put_b(uint stage, uvec2 place, Raw raw) {
    if (B_TRANSPOSED) {
        Quad quad = widen(raw);
        uint first = stage * B_STAGE + place.y * (TILE_N + GAP) + place.x / 4u;
        [[unroll]] for (uint i = 0u; i < 4u; ++i) tile_b[first + i * (TILE_N / 4u)][place.x % 4u] = quad[i];
        return;
    }
#ifdef DOT
    // A word for each row becomes a word for each column.
    Raw rows = raw;
    raw = Raw(0);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) raw |= (uvec4(rows[i]) >> uvec4(0, 8, 16, 24) & 0xffu) << 8u * i;
#endif
    tile_b[stage * B_STAGE + slice_start(place.x, TILE_N) + place.y] = widen(raw);
}

void multiply_slice(uint stage, uint slice) {
    Quad left[BLOCK_M / 4u], right[BLOCK_N / 4u];
    [[unroll]] for (uint i = 0u; i < BLOCK_M / 4u; ++i) {
        left[i] = tile_a[stage * A_STAGE + seat.x + slice_start(slice, TILE_M) + i * ROWS];
    }
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) {
        right[j] = tile_b[stage * B_STAGE + seat.y + slice_start(slice, TILE_N) + j * COLUMNS];
    }
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
        [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) {
            sums[i][j] = multiply_add(left[i / 4u][i % 4u], right[j], sums[i][j]);
        }
    }
}

void store(uint row, uint column, ResultQuad quad) {
    if (row >= m || column >= n) return;
    if (n % 4u == 0u) {
        c_quads[(row * n + column) / 4u] = quad;
        return;
    }
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (column + i < n) c[row * n + column + i] = quad[i];
    }
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    // Invocations beyond the last seat help to load, and repeat another's sums.
    uint id = gl_LocalInvocationIndex % (ROWS * COLUMNS);
    // Seats go in squares of four, so that neighbours read the same quads, which shared memory serves at once.
    seat = ROWS % 2u == 0u ? uvec2(id / (2u * COLUMNS) * 2u + id % 2u, id / 2u % COLUMNS)
                           : uvec2(id / COLUMNS, id % COLUMNS);
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
        [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) sums[i][j] = Quad(0);
    }
    multiply_tile(corner);
    if (id != gl_LocalInvocationIndex) return;
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
        [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) {
            uint row = corner.x + 4u * (seat.x + i / 4u * ROWS) + i % 4u;
            store(row, corner.y + 4u * (seat.y + j * COLUMNS), ResultQuad(sums[i][j]));
        }
    }
}
