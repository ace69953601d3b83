// 2-D convolution with a tile of outputs in each invocation's registers, and operands read straight from the buffers.
// It takes any shape, and needs no shared memory and no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tile.glsl"

// How many columns of the window are unrolled to share one segment of loaded pixels. It divides WINDOW_X.
layout(constant_id = 12) const uint TAPS = 3u;

const uint STEP = STRIDE_X < TAPS ? STRIDE_X : TAPS;
const uint SEGMENT = (TILE_WIDTH - 1u) * STEP + TAPS;

void add_taps(uint pixel, uint first_tap, uint in_quad, uint first_quad) {
    Quad segment[SEGMENT];
    [[unroll]] for (uint i = 0u; i < SEGMENT; ++i) {
        segment[i] = load_input(pixel + unpacked(i, STRIDE_X, TAPS), in_quad);
    }
    [[unroll]] for (uint x = 0u; x < TAPS; ++x) {
        [[unroll]] for (uint c = 0u; c < 4u; ++c) {
            [[unroll]] for (uint q = 0u; q < TILE_QUADS; ++q) {
                Quad factors = load_tap(first_tap + x, 4u * in_quad + c, first_quad + my_quad(q));
                [[unroll]] for (uint p = 0u; p < TILE_WIDTH; ++p) add_product(p, q, segment[p * STEP + x][c], factors);
            }
        }
    }
}

void main() {
    // Output channels change slowest, so that the workgroups that run together keep the same filters in the cache.
    uint columns = tiles(out_width, TILE_WIDTH);
    uint groups = tiles(images * columns * out_height, ROWS);
    uint tile = workgroup_number() % groups * ROWS + my_row();
    uint y = tile % out_height;
    uint x = tile / out_height % columns * TILE_WIDTH;
    uint image = tile / out_height / columns;
    uint first_quad = workgroup_number() / groups * GROUP_QUADS;
    if (image >= images || first_quad >= OUT_QUADS) return;

    uint origin = first_pixel(image, y, x);
    clear_tile();
    [[dont_unroll]] for (uint in_quad = 0u; in_quad < IN_QUADS; ++in_quad) {
        [[dont_unroll]] for (uint dy = 0u; dy < WINDOW_Y; ++dy) {
            for (uint dx = 0u; dx < WINDOW_X; dx += TAPS) {
                add_taps(origin + dy * width + dx, dy * WINDOW_X + dx, in_quad, first_quad);
            }
        }
    }
    store_tile(image, y, x, first_quad);
}
