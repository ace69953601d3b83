// An invocation's tile of outputs, in registers: TILE_WIDTH pixels of one row by TILE_QUADS quads of channels.
// A workgroup is LANES invocations across the channels by ROWS across the pixels.
#include "tensors.glsl"

layout(constant_id = 7) const uint TILE_WIDTH = 8u;
layout(constant_id = 8) const uint TILE_QUADS = 1u;
layout(constant_id = 9) const uint LANES = 1u;
layout(constant_id = 10) const uint ROWS = 1u;
// How many consecutive invocations take consecutive rows with the same channels. When it is 2, four neighbouring
// invocations read just two addresses of each operand, which shared memory serves faster.
layout(constant_id = 11) const uint ADJACENT_ROWS = 1u;

const uint GROUP_QUADS = LANES * TILE_QUADS;

Quad sums[TILE_WIDTH * TILE_QUADS];

uint my_row() {
    return gl_LocalInvocationIndex / (ADJACENT_ROWS * LANES) * ADJACENT_ROWS + gl_LocalInvocationIndex % ADJACENT_ROWS;
}

// Which of the workgroup's quads is this invocation's q-th. Neighbouring lanes get neighbouring quads.
uint my_quad(uint q) { return q * LANES + gl_LocalInvocationIndex / ADJACENT_ROWS % LANES; }

void clear_tile() {
    [[unroll]] for (uint i = 0u; i < TILE_WIDTH * TILE_QUADS; ++i) sums[i] = Quad(0);
}

void add_product(uint pixel, uint q, Sum value, Quad factors) {
    sums[pixel * TILE_QUADS + q] = fma(Quad(value), factors, sums[pixel * TILE_QUADS + q]);
}

// Returns zeros past the last input channel. Past the last output channel it repeats the last, whose sums are not
// stored.
Quad load_tap(uint tap, uint channel, uint out_quad) {
    if (CHANNELS % 4u != 0u && channel >= CHANNELS) return Quad(0);
    return load_weights(tap * CHANNELS + channel, min(out_quad, OUT_QUADS - 1u));
}

void store_tile(uint image, uint y, uint x, uint first_quad) {
    [[unroll]] for (uint p = 0u; p < TILE_WIDTH; ++p) {
        [[unroll]] for (uint q = 0u; q < TILE_QUADS; ++q) {
            store_output(image, y, x + p, first_quad + my_quad(q), sums[p * TILE_QUADS + q]);
        }
    }
}
