// A matrix product in two levels of tiles. A workgroup stages TILE_K of its operands in shared memory, both with k as
// the slow index, and each invocation sums a block of BLOCK_M × BLOCK_N results in registers from 16-byte reads.
// Needs no feature, but for the dot product with DOT, f16 arithmetic with SUM_f16 and 16-bit storage with STORE_f16.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "elements.glsl"
#include "problem.glsl"

layout(constant_id = 5) const uint STAGES = 2u;
layout(constant_id = 6) const uint BLOCK_M = 8u;
layout(constant_id = 7) const uint BLOCK_N = 8u;

#define RESULT_BINDING 2
#include "results.glsl"

const uint K_RAWS = TILE_K / PER_RAW;
const uint SLICES = TILE_K / PER_WORD;
const bool TRANSPOSES = true;
#include "staging.glsl"

const uint ROWS = TILE_M / BLOCK_M;
const uint COLUMNS = TILE_N / BLOCK_N;
const uint SEATS = ROWS * COLUMNS;
// Every four slices are followed by a gap, which spreads the writes that transpose a Raw over the banks.
const uint GAP = (8u + K_RAWS - 1u) / K_RAWS;
const uint A_STAGE = K_RAWS * (TILE_M + GAP);
const uint B_STAGE = K_RAWS * (TILE_N + GAP);

const uint B_START = STAGES * A_STAGE;
const uint OPERAND_QUADS = B_START + STAGES * B_STAGE;
// Teams add up their sums in the operands' place, four quads of each invocation at a time.
const uint TEAM_QUADS = TEAMS > 1u ? 4u * SEATS * TEAMS : 0u;

shared Quad quads[OPERAND_QUADS > TEAM_QUADS ? OPERAND_QUADS : TEAM_QUADS];

// An invocation's seat is its place in the tile. Its quads of rows lie ROWS apart, and its quads of columns COLUMNS
// apart.
uvec2 seat;
uint team;
Quad sums[BLOCK_M][BLOCK_N / 4u];

uint slice_start(uint slice, uint width) { return slice * (width / 4u) + slice / 4u * GAP; }

void put_a(uint stage, uvec2 place, Raw raw) {
    Quad quad = widen(raw);
    uint first = stage * A_STAGE + place.y * (TILE_M + GAP) + place.x / 4u;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) quads[first + i * (TILE_M / 4u)][place.x % 4u] = quad[i];
}

void put_b(uint stage, uvec2 place, Raw raw) {
    if (B_TRANSPOSED) {
        Quad quad = widen(raw);
        uint first = B_START + stage * B_STAGE + place.y * (TILE_N + GAP) + place.x / 4u;
        [[unroll]] for (uint i = 0u; i < 4u; ++i) quads[first + i * (TILE_N / 4u)][place.x % 4u] = quad[i];
        return;
    }
#ifdef DOT
    // A word for each row becomes a word for each column.
    Raw rows = raw;
    raw = Raw(0);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) raw |= (uvec4(rows[i]) >> uvec4(0, 8, 16, 24) & 0xffu) << 8u * i;
#endif
    quads[B_START + stage * B_STAGE + slice_start(place.x, TILE_N) + place.y] = widen(raw);
}

void multiply_slice(uint stage, uint slice) {
    uint first_a = stage * A_STAGE + team * slice_start(TEAM_SLICES, TILE_M) + seat.x;
    uint first_b = B_START + stage * B_STAGE + team * slice_start(TEAM_SLICES, TILE_N) + seat.y;
    Quad left[BLOCK_M / 4u], right[BLOCK_N / 4u];
    [[unroll]] for (uint i = 0u; i < BLOCK_M / 4u; ++i) {
        left[i] = quads[first_a + slice_start(slice, TILE_M) + i * ROWS];
    }
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) {
        right[j] = quads[first_b + slice_start(slice, TILE_N) + j * COLUMNS];
    }
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
        [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) {
            sums[i][j] = multiply_add(left[i / 4u][i % 4u], right[j], sums[i][j]);
        }
    }
}

// Seats go in squares of four, so that neighbours read the same quads, which shared memory serves at once.
uvec2 seat_of(uint id) {
    return ROWS % 2u == 0u ? uvec2(id / (2u * COLUMNS) * 2u + id % 2u, id / 2u % COLUMNS) : uvec2(id / COLUMNS, id % COLUMNS);
}

// The place in the tile of that seat's sums[i][j].
uvec2 place_of_sum(uvec2 own_seat, uint i, uint j) {
    return uvec2(4u * (own_seat.x + i / 4u * ROWS) + i % 4u, 4u * (own_seat.y + j * COLUMNS));
}

// Invocations beyond the last seat help to load, and repeat another's sums.
bool is_seated() { return SEATS * TEAMS == LOCAL_SIZE || gl_LocalInvocationIndex < SEATS * TEAMS; }

// Stores sums[first][j] and the three below it, added up over the teams.
void store_square(uvec2 corner, uint first, uint j, Quad square[4]) {
    if (TEAMS == 1u) {
        [[unroll]] for (uint i = 0u; i < 4u; ++i) {
            if (is_seated()) store_quad(corner + place_of_sum(seat, first + i, j), ResultQuad(square[i]));
        }
        return;
    }
    uint self = gl_LocalInvocationIndex;
    barrier();
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (is_seated()) quads[(4u * team + i) * SEATS + self % SEATS] = square[i];
    }
    barrier();
    for (uint index = self; index < 4u * SEATS; index += LOCAL_SIZE) {
        ResultQuad total = ResultQuad(quads[index]);
        [[unroll]] for (uint other = 1u; other < TEAMS; ++other) total += ResultQuad(quads[4u * other * SEATS + index]);
        store_quad(corner + place_of_sum(seat_of(index % SEATS), first + index / SEATS, j), total);
    }
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    seat = seat_of(gl_LocalInvocationIndex % SEATS);
    team = gl_LocalInvocationIndex / SEATS % TEAMS;
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
        [[unroll]] for (uint j = 0u; j < BLOCK_N / 4u; ++j) sums[i][j] = Quad(0);
    }
    multiply_tile(corner);
    // One loop, since NVIDIA's compiler does not unroll two around a barrier, and then keeps the sums in memory.
    [[unroll]] for (uint square = 0u; square < BLOCK_M * BLOCK_N / 16u; ++square) {
        uint i = square / (BLOCK_N / 4u) * 4u, j = square % (BLOCK_N / 4u);
        store_square(corner, i, j, Quad[4](sums[i][j], sums[i + 1u][j], sums[i + 2u][j], sums[i + 3u][j]));
    }
}
