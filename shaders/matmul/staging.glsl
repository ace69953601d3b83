// Walks a tile along k. Each step's slices of A and B go from memory to registers while the step before is multiplied,
// and then to one of STAGES buffers in shared memory. The including shader defines:
// - STAGES;
// - Raw, the type that one load brings, and PER_RAW, the number of its elements;
// - K_RAWS, the number of Raws along TILE_K;
// - PER_WORD, the rows of B that a Raw spans;
// - SLICES, the number of multiplies along TILE_K;
// - TRANSPOSES, whether k is the slow index in shared memory;
// - the three functions below. `multiply_slice` counts slices within a team's share.
void put_a(uint stage, uvec2 place, Raw raw);
void put_b(uint stage, uvec2 place, Raw raw);
void multiply_slice(uint stage, uint slice);

#ifdef WINDOWS
#include "windows.glsl"
#else
#include "matrices.glsl"
#endif

const uint TEAM_SLICES = SLICES / TEAMS;
const uint B_HEIGHT = B_TRANSPOSED ? TILE_N : TILE_K / PER_WORD;
const uint B_WIDTH = B_TRANSPOSED ? K_RAWS : TILE_N / (PER_RAW / PER_WORD);
const uint A_LOADS = (TILE_M * K_RAWS + LOCAL_SIZE - 1u) / LOCAL_SIZE;
const uint B_LOADS = (B_HEIGHT * B_WIDTH + LOCAL_SIZE - 1u) / LOCAL_SIZE;

uint row_starts[A_LOADS];
Raw held_a[A_LOADS];
Raw held_b[B_LOADS];

// The row and column of this invocation's load in a slice. The first form leaves the compiler constant offsets.
uvec2 place_of(uint load, uint height, uint width) {
    uint id = gl_LocalInvocationIndex;
    if (LOCAL_SIZE % width == 0u && height * width % LOCAL_SIZE == 0u) {
        return uvec2(id / width + load * (LOCAL_SIZE / width), id % width);
    }
    return uvec2((id + load * LOCAL_SIZE) / width, (id + load * LOCAL_SIZE) % width);
}

// Likewise where k runs along a row, in an order that spreads the writes to shared memory over its banks.
uvec2 place_along_k(uint load, uint height) {
    uint id = gl_LocalInvocationIndex, first_row = load * (LOCAL_SIZE / K_RAWS);
    bool is_regular = LOCAL_SIZE % (8u * K_RAWS) == 0u && height * K_RAWS % LOCAL_SIZE == 0u;
    // Long rows are taken four at a time, in runs of eight Raws.
    if (is_regular && K_RAWS % 8u == 0u) {
        return uvec2(first_row + id / (4u * K_RAWS) * 4u + id / 8u % 4u, id / 32u * 8u % K_RAWS + id % 8u);
    }
    // For short rows that are not transposed, each eight neighbouring invocations take rows that lie K_RAWS apart.
    if (is_regular && 8u % K_RAWS == 0u && !TRANSPOSES) {
        return uvec2(first_row + id / (8u * K_RAWS) * 8u + id % 8u / K_RAWS * K_RAWS + id / 8u % K_RAWS, id % K_RAWS);
    }
    return place_of(load, height, K_RAWS);
}

uvec2 place_in_b(uint load) { return B_TRANSPOSED ? place_along_k(load, TILE_N) : place_of(load, B_HEIGHT, B_WIDTH); }

bool is_inside(uvec2 place, uint height, uint width) { return height * width % LOCAL_SIZE == 0u || place.x < height; }

// Rows and columns past the edge repeat the last one, and their sums are never stored. Only k needs zeros.
void fetch(uvec2 corner, uint step, bool ragged) {
    uint k_raws = (k + PER_RAW - 1u) / PER_RAW;
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uint column = step * K_RAWS + place_along_k(load, TILE_M).y;
        held_a[load] = Raw(0);
        if (!ragged || column < k_raws) held_a[load] = load_a(row_starts[load], column);
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uvec2 place = place_in_b(load);
        held_b[load] = Raw(0);
        if (B_TRANSPOSED) {
            uint column = step * K_RAWS + place.y;
            if (!ragged || column < k_raws) held_b[load] = load_b(min(corner.y + place.x, n - 1u), column, k_raws);
        } else if (is_inside(place, B_HEIGHT, B_WIDTH)) {
            uint row = step * B_HEIGHT + place.x;
            uint column = min(corner.y / (PER_RAW / PER_WORD) + place.y, (n - 1u) / (PER_RAW / PER_WORD));
            if (!ragged || row < k / PER_WORD) held_b[load] = load_b_across(row, column);
        }
    }
}

void stash(uint stage) {
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uvec2 place = place_along_k(load, TILE_M);
        if (is_inside(place, TILE_M, K_RAWS)) put_a(stage, place, held_a[load]);
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uvec2 place = place_in_b(load);
        if (is_inside(place, B_HEIGHT, B_WIDTH)) put_b(stage, place, held_b[load]);
    }
}

// The last step is the only one that k can cut short. Taking it first keeps bounds checks out of the loop.
void multiply_tile(uvec2 corner) {
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        row_starts[load] = start_of_row(min(corner.x + place_along_k(load, TILE_M).x, m - 1u));
    }
    uint first_step = SPLIT * split_steps, last_step = min(first_step + split_steps - 1u, (k - 1u) / TILE_K);
    fetch(corner, last_step, true);
    uint stage = 0u;
    // The loop counts from zero, since with any other start NVIDIA's compiler makes the i8 product slower.
    [[dont_unroll]] for (uint done = 0u; done <= last_step - first_step; ++done) {
        uint step = first_step + done;
        stash(stage);
        barrier();
        if (step < last_step) fetch(corner, step, false);
        [[unroll]] for (uint slice = 0u; slice < TEAM_SLICES; ++slice) multiply_slice(stage, slice);
        if (STAGES == 1u) barrier();
        stage ^= STAGES - 1u;
    }
}
