// Depthwise 2-D convolution with TILE_HEIGHT × TILE_WIDTH pixels of four channels per invocation. The weights stay in
// registers while the window slides down: each input row is read once, and serves every output row that it touches.
// It needs no shared memory and no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "channels.glsl"

layout(constant_id = 7) const uint TILE_WIDTH = 2u;
layout(constant_id = 8) const uint TILE_HEIGHT = 4u;
// How many rows are loaded before they are needed.
layout(constant_id = 9) const uint AHEAD = 0u;

const uint STEP_Y = STRIDE_Y < WINDOW_Y ? STRIDE_Y : WINDOW_Y;
const uint STEP_X = STRIDE_X < WINDOW_X ? STRIDE_X : WINDOW_X;
const uint INPUT_ROWS = (TILE_HEIGHT - 1u) * STEP_Y + WINDOW_Y;
const uint SEGMENT = (TILE_WIDTH - 1u) * STEP_X + WINDOW_X;

void main() {
    Tile tile = my_tile(TILE_HEIGHT, TILE_WIDTH);
    if (tile.image >= images) return;
    uint origin = first_pixel(tile.image, tile.y, tile.x);

    Quad factors[WINDOW_Y * WINDOW_X];
    [[unroll]] for (uint tap = 0u; tap < WINDOW_Y * WINDOW_X; ++tap) factors[tap] = load_weights(tap, tile.quad);

    // Every index is a constant once unrolled, so a value holds a register only from its load to its last use.
    Quad pixels[INPUT_ROWS * SEGMENT];
    [[unroll]] for (uint turn = 0u; turn < INPUT_ROWS + AHEAD; ++turn) {
        if (turn < INPUT_ROWS) {
            uint start = origin + unpacked(turn, STRIDE_Y, WINDOW_Y) * width;
            [[unroll]] for (uint i = 0u; i < SEGMENT; ++i) {
                pixels[turn * SEGMENT + i] = load_source(start + unpacked(i, STRIDE_X, WINDOW_X), tile.quad);
            }
        }
        uint top = turn - AHEAD - (WINDOW_Y - 1u);
        if (turn < AHEAD + WINDOW_Y - 1u || top % STEP_Y != 0u) continue;
        [[unroll]] for (uint p = 0u; p < TILE_WIDTH; ++p) {
            Quad sum = Quad(0);
            [[unroll]] for (uint tap = 0u; tap < WINDOW_Y * WINDOW_X; ++tap) {
                sum = fma(pixels[(top + tap / WINDOW_X) * SEGMENT + p * STEP_X + tap % WINDOW_X], factors[tap], sum);
            }
            store_output(tile.image, tile.y + top / STEP_Y, tile.x + p, tile.quad, sum);
        }
    }
}
