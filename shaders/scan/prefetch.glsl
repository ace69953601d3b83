// A look-back waits for the slowest load of every earlier tile, so it may pay to bring a tile into the cache well
// before its turn. GLSL has no prefetch: these are loads whose values are all but thrown away.

// How many tiles ahead, or 0 for none.
layout(constant_id = 6) const uint PREFETCH_TILES = 0u;
// One word in each 64 bytes.
const uint TOUCH_EVERY = 16u;
const uint TOUCHES = (4u * LOADS + TOUCH_EVERY - 1u) / TOUCH_EVERY;

// Volatile keeps the compiler from putting the loads off until their values are used.
layout(binding = 0) readonly volatile buffer Ahead { uint ahead[]; };

uint touched[TOUCHES];

void start_prefetch(uint tile) {
    if (PREFETCH_TILES == 0u) return;
    uint start = 4u * TILE_VECTORS * (tile + PREFETCH_TILES);
    [[unroll]] for (uint i = 0u; i < TOUCHES; ++i) {
        uint place = TOUCH_EVERY * (i * gl_WorkGroupSize.x + gl_LocalInvocationIndex);
        touched[i] = 0u;
        if (place < 4u * TILE_VECTORS && start + place < n) touched[i] = ahead[start + place];
    }
}

// Always false, since n is never 0, but the compiler cannot know.
bool prefetch_is_needed() {
    if (PREFETCH_TILES == 0u) return false;
    uint bits = n;
    [[unroll]] for (uint i = 0u; i < TOUCHES; ++i) bits |= touched[i];
    return bits == 0u;
}
