// Walks a tile along k. Each step's slices of A and B go from memory to registers while the step before is multiplied,
// and then to one of STAGES buffers in shared memory.
// The includer defines STAGES, Raw (what one load brings), PER_RAW (its elements), K_RAWS (those along TILE_K),
// PER_WORD (the rows of B that a Raw spans), SLICES (the multiplies along TILE_K) and these:
void put_a(uint stage, uvec2 place, Raw raw);
void put_b(uint stage, uvec2 place, Raw raw);
void multiply_slice(uint stage, uint slice);

layout(binding = 0) readonly buffer A { Raw a[]; };

#ifdef B_TEXTURE
layout(binding = 1) uniform highp usampler2D b;
Raw load_b(uint row, uint column, uint pitch) { return Raw(texelFetch(b, ivec2(column, row), 0)); }
#else
layout(binding = 1) readonly buffer B { Raw b[]; };
Raw load_b(uint row, uint column, uint pitch) { return b[row * pitch + column]; }
#endif

#if defined(DOT) && !defined(B_TEXTURE)
layout(binding = 1) readonly buffer BWords { uint b_words[]; };
#endif

// Row and column count Raws of an untransposed B. With DOT a Raw is a square of 4 × 4 bytes.
Raw load_b_across(uint row, uint column) {
    uint pitch = b_pitch / (PER_RAW / PER_WORD);
#ifdef DOT
    Raw square;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
#ifdef B_TEXTURE
        square[i] = load_b(4u * row + i, column / 4u, 0u)[column % 4u];
#else
        square[i] = b_words[(4u * row + i) * pitch + column];
#endif
    }
    return square;
#else
    return load_b(row, column, pitch);
#endif
}

const uint B_HEIGHT = B_TRANSPOSED ? TILE_N : TILE_K / PER_WORD;
const uint B_WIDTH = B_TRANSPOSED ? K_RAWS : TILE_N / (PER_RAW / PER_WORD);
const uint A_LOADS = (TILE_M * K_RAWS + LOCAL_SIZE - 1u) / LOCAL_SIZE;
const uint B_LOADS = (B_HEIGHT * B_WIDTH + LOCAL_SIZE - 1u) / LOCAL_SIZE;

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

bool is_inside(uvec2 place, uint height, uint width) { return height * width % LOCAL_SIZE == 0u || place.x < height; }

// Rows and columns past the edge repeat the last one, and their sums are never stored. Only k needs zeros.
void fetch(uvec2 corner, uint step, bool ragged) {
    uint k_raws = k / PER_RAW;
    [[unroll]] for (uint load = 0u; load < A_LOADS; ++load) {
        uvec2 place = place_of(load, TILE_M, K_RAWS);
        uint column = step * K_RAWS + place.y;
        held_a[load] = Raw(0);
        if (!ragged || column < k_raws) held_a[load] = a[min(corner.x + place.x, m - 1u) * k_raws + column];
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uvec2 place = place_of(load, B_HEIGHT, B_WIDTH);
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
        uvec2 place = place_of(load, TILE_M, K_RAWS);
        if (is_inside(place, TILE_M, K_RAWS)) put_a(stage, place, held_a[load]);
    }
    [[unroll]] for (uint load = 0u; load < B_LOADS; ++load) {
        uvec2 place = place_of(load, B_HEIGHT, B_WIDTH);
        if (is_inside(place, B_HEIGHT, B_WIDTH)) put_b(stage, place, held_b[load]);
    }
}

// The last step is the only one that k can cut short. Taking it first keeps bounds checks out of the loop.
void multiply_tile(uvec2 corner) {
    uint whole_steps = (k - 1u) / TILE_K;
    fetch(corner, whole_steps, true);
    uint stage = 0u;
    [[dont_unroll]] for (uint step = 0u; step <= whole_steps; ++step) {
        stash(stage);
        barrier();
        if (step < whole_steps) fetch(corner, step, false);
        [[unroll]] for (uint slice = 0u; slice < SLICES; ++slice) multiply_slice(stage, slice);
        if (STAGES == 1u) barrier();
        stage ^= STAGES - 1u;
    }
}
