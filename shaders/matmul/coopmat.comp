// A matrix product on the matrix units. A workgroup stages TILE_K of its operands in shared memory, and its subgroups
// load their cooperative matrices from there. Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "matrix_shape.glsl"
#include "problem.glsl"
#include "cells.glsl"

layout(constant_id = 5) const uint STAGES = 2u;

#define Raw uvec4
const uint PER_RAW = PER_VECTOR;
const uint PER_WORD = 1u;
const uint K_RAWS = TILE_K / PER_RAW;
const uint SLICES = TILE_K / SHAPE_K;
const bool TRANSPOSES = false;
#include "staging.glsl"

const uint A_PITCH = PITCH(K_RAWS);
const uint B_PITCH = PITCH(B_WIDTH);
const uint B_START = TILE_M * A_PITCH;
const uint STAGE = B_START + B_HEIGHT * B_PITCH;
const uint OPERAND_CELLS = STAGES * STAGE;
#include "blocks.glsl"

void put_a(uint stage, uvec2 place, Raw raw) {
    PUT_VECTOR(cells, stage * STAGE + place.x * A_PITCH + place.y * CELLS_PER_VECTOR, raw)
}

void put_b(uint stage, uvec2 place, Raw raw) {
    PUT_VECTOR(cells, stage * STAGE + B_START + place.x * B_PITCH + place.y * CELLS_PER_VECTOR, raw)
}

void multiply_matrices(uint stage, uint slice) {
    uint along = slice * (SHAPE_K / PER_CELL);
    uint start = stage * STAGE + B_START;
    RightMatrix right[ACROSS];
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
        if (B_TRANSPOSED) {
            coopMatLoad(right[j], cells, start + (seat.y + j * SHAPE_N) * B_PITCH + along, B_PITCH, COLUMN_MAJOR);
        } else {
            uint column = seat.y / PER_CELL + j * (SHAPE_N / PER_CELL);
            coopMatLoad(right[j], cells, start + slice * SHAPE_K * B_PITCH + column, B_PITCH, ROW_MAJOR);
        }
    }
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        LeftMatrix left;
        coopMatLoad(left, cells, stage * STAGE + (seat.x + i * SHAPE_M) * A_PITCH + along, A_PITCH, ROW_MAJOR);
        [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = coopMatMulAdd(left, right[j], sums[i][j]);
    }
}

// A lone team takes the others' shares too.
void multiply_slice(uint stage, uint slice) {
    uint share = team;
    do multiply_matrices(stage, share * TEAM_SLICES + slice);
    while (running_teams() < TEAMS && ++share < TEAMS);
}
