// A workgroup copies its patch of the input and its filters to shared memory, DEPTH channels at a time, and multiplies
// from there. The patch has a plane per channel, so that an invocation holds few inputs beside its sums.
//
// The variant says what a staged row is: ROW_QUADS quads of values, in which WINDOWS windows of POINTS values start
// SPACING apart. It is staged in ROW_BLOCKS blocks, each by one invocation.

layout(constant_id = 12) const uint DEPTH_QUADS = 1u;

const uint DEPTH = 4u * DEPTH_QUADS;
const uint INVOCATIONS = LANES * ROWS;
const uint PATCH_HEIGHT = (ROWS - 1u) * STRIDE_Y + WINDOW_Y;
// Odd, so that neighbouring rows start in different banks.
const uint PITCH = ROW_QUADS | 1u;
const uint PLANE = PATCH_HEIGHT * PITCH;
const uint INPUT_BLOCKS = PATCH_HEIGHT * ROW_BLOCKS * DEPTH_QUADS;
const uint QUADS_PER_POINT = WINDOW_Y * DEPTH * GROUP_QUADS;
// A few rounds of loads are in flight together. All the rounds of a small workgroup would take long to compile.
const uint UNROLLED_QUADS = QUADS_PER_POINT < 3u * INVOCATIONS ? QUADS_PER_POINT : 3u * INVOCATIONS;

shared Quad staged_inputs[DEPTH * PLANE];
shared Quad staged_weights[POINTS * QUADS_PER_POINT];

// A row of the patch starts at `pixel` in the input, and at `place` in the first of four planes.
void stage_block(uint place, uint pixel, uint block, uint in_quad);
// One row of the window, for one input channel and one quad of outputs. Its points go QUADS_PER_POINT apart.
void stage_taps(uint place, uint first_tap, uint channel, uint out_quad);
void clear_sums();
void add_point(uint window, uint point, uint q, Sum value, Quad factors);
void finish_sums();

// From four values of four channels each, to a quad in each channel's plane.
void stage_transposed(uint place, Quad a, Quad b, Quad c, Quad d) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) staged_inputs[place + i * PLANE] = Quad(a[i], b[i], c[i], d[i]);
}

void stage(uint origin, uint first_quad, uint in_quad) {
    // The inputs are dealt from the last invocation down and the filters from the first up, to spread the work.
    for (uint base = 0u; base < INPUT_BLOCKS; base += INVOCATIONS) {
        uint i = base + INVOCATIONS - 1u - gl_LocalInvocationIndex;
        uint quad = i % DEPTH_QUADS, block = i / DEPTH_QUADS % ROW_BLOCKS, y = i / DEPTH_QUADS / ROW_BLOCKS;
        if (i < INPUT_BLOCKS) stage_block(4u * quad * PLANE + y * PITCH, origin + y * width, block, in_quad + quad);
    }
    for (uint start = 0u; start < QUADS_PER_POINT; start += UNROLLED_QUADS) {
        [[unroll]] for (uint base = 0u; base < UNROLLED_QUADS; base += INVOCATIONS) {
            uint i = start + base + gl_LocalInvocationIndex;
            uint quad = i % GROUP_QUADS, channel = i / GROUP_QUADS % DEPTH, y = i / GROUP_QUADS / DEPTH;
            if (i < QUADS_PER_POINT) stage_taps(i, y * WINDOW_X, 4u * in_quad + channel, first_quad + quad);
        }
    }
}

void add_window_row(uint channel, uint y) {
    Quad row[ROW_QUADS];
    uint start = channel * PLANE + (my_row() * STRIDE_Y + y) * PITCH;
    [[unroll]] for (uint i = 0u; i < ROW_QUADS; ++i) row[i] = staged_inputs[start + i];
    [[unroll]] for (uint point = 0u; point < POINTS; ++point) {
        [[unroll]] for (uint q = 0u; q < TILE_QUADS; ++q) {
            Quad factors = staged_weights[point * QUADS_PER_POINT + (y * DEPTH + channel) * GROUP_QUADS + my_quad(q)];
            [[unroll]] for (uint window = 0u; window < WINDOWS; ++window) {
                uint place = window * SPACING + point;
                add_point(window, point, q, row[place / 4u][place % 4u], factors);
            }
        }
    }
}

void main() {
    uint parts = tiles(OUT_QUADS, GROUP_QUADS), columns = tiles(out_width, TILE_WIDTH), bands = tiles(out_height, ROWS);
    uint first_quad = workgroup_number() % parts * GROUP_QUADS;
    uint area = workgroup_number() / parts;
    uint x = area % columns * TILE_WIDTH;
    uint y = area / columns % bands * ROWS;
    uint image = area / columns / bands;
    if (image >= images) return;

    clear_sums();
    [[dont_unroll]] for (uint in_quad = 0u; in_quad < IN_QUADS; in_quad += DEPTH_QUADS) {
        if (in_quad > 0u) barrier();
        stage(first_pixel(image, y, x), first_quad, in_quad);
        barrier();
        [[dont_unroll]] for (uint channel = 0u; channel < DEPTH; ++channel) {
            [[unroll]] for (uint dy = 0u; dy < WINDOW_Y; ++dy) add_window_row(channel, dy);
        }
    }
    finish_sums();
    store_tile(image, y + my_row(), x, first_quad);
}
