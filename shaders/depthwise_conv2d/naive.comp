// Depthwise 2-D convolution with four channels of one pixel per invocation, which reads its whole window and all its
// weights. It takes any shape, and needs no shared memory and no subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "channels.glsl"

void main() {
    Tile tile = my_tile(1u, 1u);
    if (tile.image >= images) return;
    uint origin = first_pixel(tile.image, tile.y, tile.x);
    Quad sum = Quad(0);
    for (uint y = 0u; y < WINDOW_Y; ++y) {
        for (uint x = 0u; x < WINDOW_X; ++x) {
            sum = fma(load_source(origin + y * width + x, tile.quad), load_weights(y * WINDOW_X + x, tile.quad), sum);
        }
    }
    store_output(tile.image, tile.y, tile.x, tile.quad, sum);
}
