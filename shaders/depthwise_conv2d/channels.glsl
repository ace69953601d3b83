// The input that a quad of output channels is made from.
#include "../conv2d/tensors.glsl"

const uint MULTIPLIER = OUT_CHANNELS / CHANNELS;

Quad load_source(uint pixel, uint quad) {
    if (MULTIPLIER == 1u) return load_input(pixel, quad);
    Quad values;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        values[i] = Sum(inputs[inside(pixel) * CHANNELS + min((4u * quad + i) / MULTIPLIER, CHANNELS - 1u)]);
    }
    return values;
}

// Tiles are numbered with channels changing fastest, so that neighbouring invocations read neighbouring memory.
struct Tile {
    uint image, y, x, quad;
};

Tile my_tile(uint tile_height, uint tile_width) {
    uint index = workgroup_number() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    uint columns = tiles(out_width, tile_width), bands = tiles(out_height, tile_height);
    uint area = index / OUT_QUADS;
    uint band = area / columns;
    return Tile(band / bands, band % bands * tile_height, area % columns * tile_width, index % OUT_QUADS);
}
