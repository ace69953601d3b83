// 2-D convolution by Winograd's F(4, 3) along each row, which makes four outputs with six products instead of twelve.
// Inputs and filters are evaluated at 0, ±1, ±2 and infinity as they are staged in shared memory, and the sums are
// interpolated at the end. For windows 3 wide at stride 1 along the row, in single precision. No subgroup operation.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tile.glsl"

const uint WINDOWS = TILE_WIDTH / 4u;
const uint POINTS = 6u;
const uint SPACING = POINTS;
// A block is two windows: ten pixels, which give three whole quads of points.
const uint ROW_BLOCKS = WINDOWS / 2u;
const uint ROW_QUADS = 3u * ROW_BLOCKS;

#include "staged.glsl"

vec4 point_sums[TILE_QUADS * WINDOWS * POINTS];

void stage_block(uint place, uint pixel, uint block, uint in_quad) {
    vec4 d[10], points[12];
    [[unroll]] for (uint i = 0u; i < 10u; ++i) d[i] = load_input(pixel + 8u * block + i, in_quad);
    [[unroll]] for (uint window = 0u; window < 2u; ++window) {
        uint from = 4u * window, to = POINTS * window;
        vec4 even_one = d[from + 4u] - 4.0 * d[from + 2u], odd_one = d[from + 3u] - 4.0 * d[from + 1u];
        vec4 even_two = d[from + 4u] - d[from + 2u], odd_two = d[from + 3u] - d[from + 1u];
        points[to] = 4.0 * d[from] + (d[from + 4u] - 5.0 * d[from + 2u]);
        points[to + 1u] = even_one + odd_one;
        points[to + 2u] = even_one - odd_one;
        points[to + 3u] = even_two + 2.0 * odd_two;
        points[to + 4u] = even_two - 2.0 * odd_two;
        points[to + 5u] = 4.0 * d[from + 1u] + (d[from + 5u] - 5.0 * d[from + 3u]);
    }
    [[unroll]] for (uint i = 0u; i < 12u; i += 4u) {
        stage_transposed(place + 3u * block + i / 4u, points[i], points[i + 1u], points[i + 2u], points[i + 3u]);
    }
}

void stage_taps(uint place, uint first_tap, uint channel, uint out_quad) {
    vec4 g[3];
    [[unroll]] for (uint x = 0u; x < 3u; ++x) g[x] = load_tap(first_tap + x, channel, out_quad);
    vec4 even_one = g[0] + g[2], even_two = g[0] + 4.0 * g[2];
    vec4 points[6] = {g[0], even_one + g[1], even_one - g[1], even_two + 2.0 * g[1], even_two - 2.0 * g[1], g[2]};
    [[unroll]] for (uint i = 0u; i < POINTS; ++i) staged_weights[place + i * QUADS_PER_POINT] = points[i];
}

void clear_sums() {
    [[unroll]] for (uint i = 0u; i < TILE_QUADS * WINDOWS * POINTS; ++i) point_sums[i] = vec4(0);
}

void add_point(uint window, uint point, uint q, float value, vec4 factors) {
    uint i = (q * WINDOWS + window) * POINTS + point;
    point_sums[i] = fma(vec4(value), factors, point_sums[i]);
}

void finish_sums() {
    [[unroll]] for (uint i = 0u; i < TILE_QUADS * WINDOWS; ++i) {
        uint from = i * POINTS, to = 4u * (i % WINDOWS) * TILE_QUADS + i / WINDOWS;
        vec4 even_one = (point_sums[from + 1u] + point_sums[from + 2u]) * (-1.0 / 6.0);
        vec4 odd_one = (point_sums[from + 1u] - point_sums[from + 2u]) * (-1.0 / 6.0);
        vec4 even_two = point_sums[from + 3u] + point_sums[from + 4u];
        vec4 odd_two = point_sums[from + 3u] - point_sums[from + 4u];
        sums[to] = 0.25 * point_sums[from] + even_one + even_two * (1.0 / 24.0);
        sums[to + TILE_QUADS] = odd_one + odd_two * (1.0 / 12.0);
        sums[to + 2u * TILE_QUADS] = even_one + even_two * (1.0 / 6.0);
        sums[to + 3u * TILE_QUADS] = odd_one + odd_two * (1.0 / 3.0) + point_sums[from + 5u];
    }
}
