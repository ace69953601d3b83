// 2-D convolution with a tile of outputs in each invocation's registers, and operands staged in shared memory.
// It needs no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tile.glsl"

// These are macros, since a constant that equals a specialisation constant would take over its name in the module.
#define WINDOWS TILE_WIDTH
#define POINTS WINDOW_X
#define SPACING STRIDE_X
const uint ROW_QUADS = ((WINDOWS - 1u) * SPACING + POINTS + 3u) / 4u;
const uint ROW_BLOCKS = ROW_QUADS;

#include "staged.glsl"

void stage_block(uint place, uint pixel, uint block, uint in_quad) {
    Quad pixels[4];
    [[unroll]] for (uint i = 0u; i < 4u; ++i) pixels[i] = load_input(pixel + 4u * block + i, in_quad);
    stage_transposed(place + block, pixels[0], pixels[1], pixels[2], pixels[3]);
}

void stage_taps(uint place, uint first_tap, uint channel, uint out_quad) {
    [[unroll]] for (uint x = 0u; x < WINDOW_X; ++x) {
        staged_weights[place + x * QUADS_PER_POINT] = load_tap(first_tap + x, channel, out_quad);
    }
}

void clear_sums() { clear_tile(); }

void add_point(uint window, uint point, uint q, Sum value, Quad factors) { add_product(window, q, value, factors); }

void finish_sums() {}
