// A convolution of f16 on the matrix units, as a product: a row for each output pixel, holding its whole window, times
// the filters. That matrix is never made. A workgroup gathers DEPTH of its columns at a time into shared memory, and
// each subgroup sums BLOCK_PIXELS × BLOCK_CHANNELS outputs in f32. Both channel counts are multiples of 8.
// Needs GL_KHR_cooperative_matrix.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "matrix_shape.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHANNELS = 16u;
layout(constant_id = 2) const uint OUT_CHANNELS = 16u;
layout(constant_id = 3) const uint WINDOW_Y = 3u;
layout(constant_id = 4) const uint WINDOW_X = 3u;
layout(constant_id = 5) const uint STRIDE_Y = 1u;
layout(constant_id = 6) const uint STRIDE_X = 1u;
layout(constant_id = 7) const uint DEPTH = 16u;
layout(constant_id = 11) const uint BLOCK_PIXELS = 16u;
layout(constant_id = 12) const uint BLOCK_CHANNELS = 16u;
// The workgroup's blocks along each side.
layout(constant_id = 13) const uint BLOCK_ROWS = 1u;
layout(constant_id = 14) const uint BLOCK_COLUMNS = 1u;
layout(push_constant) uniform Sizes { uint images, height, width, out_height, out_width; };
layout(binding = 0) restrict readonly buffer Inputs { uvec4 inputs[]; };
layout(binding = 1) restrict readonly buffer Weights { uvec4 weights[]; };
layout(binding = 2) restrict writeonly buffer Outputs { uvec2 output_quads[]; };

const uint SIZE = gl_WorkGroupSize.x, BLOCKS = BLOCK_ROWS * BLOCK_COLUMNS;
const uint PIXELS = BLOCK_ROWS * BLOCK_PIXELS, GROUP_CHANNELS = BLOCK_COLUMNS * BLOCK_CHANNELS;
const uint DOWN = BLOCK_PIXELS / SHAPE_M, ACROSS = BLOCK_CHANNELS / SHAPE_N;
// The matrices of sums that leave together.
const uint SPILLED = ACROSS % 2u == 0u ? 2u : 1u;
const uint TERMS = WINDOW_Y * WINDOW_X * CHANNELS;

// Widths count 16-byte vectors. With an odd number from row to row, eight rows in a column fall in different banks.
const uint A_WIDTH = DEPTH / 8u, B_WIDTH = GROUP_CHANNELS / 8u, SPILL_WIDTH = SPILLED * SHAPE_N / 4u;
const uint A_PITCH = A_WIDTH | 1u, B_PITCH = B_WIDTH | 1u, SPILL_PITCH = SPILL_WIDTH | 1u;
const uint A_LOADS = (PIXELS * A_WIDTH - 1u) / SIZE + 1u, B_LOADS = (DEPTH * B_WIDTH - 1u) / SIZE + 1u;
const uint B_START = PIXELS * A_PITCH, OPERANDS = B_START + DEPTH * B_PITCH, SPILLS = BLOCKS * SHAPE_M * SPILL_PITCH;
shared uvec4 cells[OPERANDS > SPILLS ? OPERANDS : SPILLS];

uint first_output, first_channel;
// Where the windows that this invocation gathers from start in the input.
uint windows[A_LOADS];
uvec4 next_a[A_LOADS], next_b[B_LOADS];
SumMatrix(float) sums[DOWN][ACROSS];

uint outputs() { return images * out_height * out_width; }
uint item(uint load) { return load * SIZE + gl_LocalInvocationIndex; }

// Past an edge the last output's window or the last channels are read again, for results that are never stored.
void find_windows() {
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uint pixel = min(first_output + item(load) / A_WIDTH, outputs() - 1u), row = pixel / out_width;
        uint y = images == 1u ? row * STRIDE_Y : row / out_height * height + row % out_height * STRIDE_Y;
        windows[load] = (y * width + (pixel - row * out_width) * STRIDE_X) * (CHANNELS / 8u);
    }
}

void fetch(uint first_term) {
    const uint WINDOW_ROW = WINDOW_X * CHANNELS / 8u;
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uint vector = first_term / 8u + item(load) % A_WIDTH;
        next_a[load] = uvec4(0u);
        if (TERMS % DEPTH == 0u || vector < TERMS / 8u) {
            next_a[load] = inputs[windows[load] + vector / WINDOW_ROW * width * (CHANNELS / 8u) + vector % WINDOW_ROW];
        }
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uint term = first_term + item(load) / B_WIDTH;
        uint column = min(first_channel / 8u + item(load) % B_WIDTH, OUT_CHANNELS / 8u - 1u);
        next_b[load] = uvec4(0u);
        if (term < TERMS) next_b[load] = weights[term * (OUT_CHANNELS / 8u) + column];
    }
}

void stage() {
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uint i = item(load);
        if (i < PIXELS * A_WIDTH) cells[i / A_WIDTH * A_PITCH + i % A_WIDTH] = next_a[load];
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uint i = item(load);
        if (i < DEPTH * B_WIDTH) cells[B_START + i / B_WIDTH * B_PITCH + i % B_WIDTH] = next_b[load];
    }
}

void multiply(uvec2 seat) {
    [[unroll]] for (uint term = 0u; term < DEPTH; term += SHAPE_K) {
        RightMatrix right[ACROSS];
        [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
            coopMatLoad(right[j], cells, B_START + term * B_PITCH + (seat.y + j * SHAPE_N) / 8u, B_PITCH, ROW_MAJOR);
        }
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            LeftMatrix left;
            coopMatLoad(left, cells, (seat.x + i * SHAPE_M) * A_PITCH + term / 8u, A_PITCH, ROW_MAJOR);
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = coopMatMulAdd(left, right[j], sums[i][j]);
        }
    }
}

// Sums leave through shared memory, so that a pixel's channels are written in runs, and can be cut at an edge.
void store_spilled(uint start, uint first_pixel, uint first_quad) {
    for (uint done = 0u; done < SHAPE_M * SPILL_WIDTH; done += gl_SubgroupSize) {
        uint row = (done + gl_SubgroupInvocationID) / SPILL_WIDTH, column = (done + gl_SubgroupInvocationID) % SPILL_WIDTH;
        uint pixel = first_pixel + row, quad = first_quad + column;
        if (row < SHAPE_M && pixel < outputs() && quad < OUT_CHANNELS / 4u) {
            vec4 values = uintBitsToFloat(cells[start + row * SPILL_PITCH + column]);
            output_quads[pixel * (OUT_CHANNELS / 4u) + quad] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
        }
    }
}

void order_subgroup() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

void store(uvec2 seat, uint block) {
    uint start = block * SHAPE_M * SPILL_PITCH;
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint j = 0u; j < ACROSS; j += SPILLED) {
            [[unroll]] for (uint next = 0u; next < SPILLED; ++next) {
                if (block < BLOCKS) coopMatStore(sums[i][j + next], cells, start + next * SHAPE_N / 4u, SPILL_PITCH, ROW_MAJOR);
            }
            order_subgroup();
            uint channel = first_channel + seat.y + j * SHAPE_N;
            if (block < BLOCKS) store_spilled(start, first_output + seat.x + i * SHAPE_M, channel / 4u);
            order_subgroup();
        }
    }
}

void main() {
    const uint CHANNEL_GROUPS = (OUT_CHANNELS - 1u) / GROUP_CHANNELS + 1u;
    uint group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    first_output = group / CHANNEL_GROUPS * PIXELS;
    first_channel = group % CHANNEL_GROUPS * GROUP_CHANNELS;
    if (first_output >= outputs()) return;
    find_windows();
    // One pass, unless the driver runs fewer subgroups than there are blocks.
    for (uint first = 0u; first < BLOCKS; first += gl_NumSubgroups) {
        uint block = first + gl_SubgroupID;
        uvec2 seat = uvec2(block % BLOCKS / BLOCK_COLUMNS * BLOCK_PIXELS, block % BLOCK_COLUMNS * BLOCK_CHANNELS);
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = SumMatrix(float)(0.0);
        }
        fetch(0u);
        [[dont_unroll]] for (uint term = 0u; term < TERMS; term += DEPTH) {
            stage();
            barrier();
            if (term + DEPTH < TERMS) fetch(term + DEPTH);
            multiply(seat);
            barrier();
        }
        store(seat, block);
        barrier();
    }
}
