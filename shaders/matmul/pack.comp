// Rewrites an operand as packed cooperative matrices for packed.comp, with zeros past its edges. A workgroup takes
// HEIGHT rows of 128 bytes through shared memory. Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "matrix_shape.glsl"
#include "cells.glsl"
#include "shares.glsl"
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint LOCAL_SIZE = 128u;
// Whether k runs along a row in memory.
layout(constant_id = 1) const bool K_ACROSS = true;
// The matrices along one side of a subgroup's block.
layout(constant_id = 2) const uint PANEL = 1u;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Packed { uvec4 packed_vectors[]; };
// The source is `rows` × `pitch` vectors. The packed form has `slices` of `matrices` each, and a spare slice after each
// panel. This dispatch's workgroups start at `first_tile`.
layout(push_constant) uniform Sizes {
    uvec2 first_tile;
    uint rows;
    uint pitch;
    uint slices;
    uint matrices;
    uint groups_across;
};

#ifdef RIGHT
#define Matrix RightMatrix
#define SIDE SHAPE_N
#define ORDER xyzw
#define LAYOUT (K_ACROSS ? COLUMN_MAJOR : ROW_MAJOR)
#else
#define Matrix LeftMatrix
#define SIDE SHAPE_M
#define ORDER LEFT_ORDER
#define LAYOUT ROW_MAJOR
#endif

const uint HEIGHT = 64u;
const uint WIDTH = 8u;
const uint LOADS = (HEIGHT * WIDTH + LOCAL_SIZE - 1u) / LOCAL_SIZE;
const uint MATRIX_HEIGHT = K_ACROSS ? SIDE : SHAPE_K;
const uint MATRIX_WIDTH = K_ACROSS ? SHAPE_K : SIDE;

shared Cell cells[HEIGHT * PITCH(WIDTH)];

void stage(uvec2 corner) {
    uvec4 held[LOADS];
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint index = gl_LocalInvocationIndex + load * LOCAL_SIZE;
        uvec2 place = corner + uvec2(index / WIDTH, index % WIDTH);
        held[load] = uvec4(0u);
        if (place.x < rows && place.y < pitch) held[load] = source[place.x * pitch + place.y];
    }
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint index = gl_LocalInvocationIndex + load * LOCAL_SIZE;
        uint cell = index / WIDTH * PITCH(WIDTH) + index % WIDTH * CELLS_PER_VECTOR;
        if (index < HEIGHT * WIDTH) PUT_VECTOR(cells, cell, held[load])
    }
}

void write(Matrix matrix, uint number) {
    [[unroll]] for (uint v = 0u; v < VECTORS_IN(matrix); ++v) {
        uvec4 vector;
        [[unroll]] for (uint word = 0u; word < 4u; ++word) {
            Elements elements = Elements(0);
            [[unroll]] for (uint i = 0u; i < PER_WORD; ++i) {
                uint element = v * PER_VECTOR + word * PER_WORD + i;
                if (element < matrix.length()) elements[i] = matrix[element];
            }
            vector[word] = to_word(elements);
        }
        packed_vectors[(number * VECTORS_IN(matrix) + v) * LANES + gl_SubgroupInvocationID] = vector.ORDER;
    }
}

void main() {
    uint group = workgroup_number();
    uvec2 tile = first_tile + uvec2(group / groups_across, group % groups_across);
    stage(tile * uvec2(HEIGHT, WIDTH));
    barrier();
    const uvec2 count = uvec2(HEIGHT / MATRIX_HEIGHT, WIDTH * PER_VECTOR / MATRIX_WIDTH);
    for (uint index = gl_SubgroupID; index < count.x * count.y; index += gl_NumSubgroups) {
        uvec2 place = uvec2(index / count.y, index % count.y);
        uint cell = place.x * MATRIX_HEIGHT * PITCH(WIDTH) + place.y * (MATRIX_WIDTH / PER_CELL);
        Matrix matrix;
        if (LAYOUT == ROW_MAJOR) coopMatLoad(matrix, cells, cell, PITCH(WIDTH), ROW_MAJOR);
        else coopMatLoad(matrix, cells, cell, PITCH(WIDTH), COLUMN_MAJOR);
        place += tile * count;
        uint slice = K_ACROSS ? place.y : place.x;
        uint number = K_ACROSS ? place.x : place.y;
        if (slice < slices && number < matrices) {
            write(matrix, (number / PANEL * (slices + 1u) + slice) * PANEL + number % PANEL);
        }
    }
}
