// A matrix in ggml's q4_0 or q8_0 blocks times a vector of f32. A block is a half-precision scale and 32 weights.
// A workgroup takes TILE rows. An invocation takes the same block of each, with LOADS of them on their way at a time,
// and keeps that block's 32 elements of the vector in registers.
// Needs subgroup arithmetic and ballot if SUBGROUPS is defined, or else no feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#include "wg_reduce.glsl"
#endif

layout(local_size_x_id = 0) in;
// A multiple of LOADS.
layout(constant_id = 1) const uint TILE = 16u;
layout(constant_id = 2) const uint LOADS = 4u;
// A tile's rows are this far apart, so that a block starts at the same byte of a vector in all of them.
layout(constant_id = 3) const uint ROW_STEP = 1u;
layout(push_constant) uniform Shape {
    uint n, blocks;
    // The bits of the float 2^23. As a constant it would cost an instruction more for each weight.
    uint two_to_23;
};
layout(binding = 0) readonly buffer Vector { vec4 vector[]; };
layout(binding = 0) readonly buffer VectorPairs { vec2 vector_pairs[]; };
layout(binding = 1) readonly buffer Matrix { uvec4 matrix[]; };
layout(binding = 2) writeonly buffer Products { float products[]; };

#include "weights.glsl"

const uint SIZE = gl_WorkGroupSize.x;
// The blocks of the vector that pass through shared memory at a time. A gap after each spreads them over the banks.
const uint STAGED = SIZE < 32u ? SIZE : 32u, PITCH = 17u;
shared vec2 pairs[STAGED * PITCH];


// Through shared memory, since lanes that each read 128 bytes of their own would take 32 times as many accesses.
void hold_factors(uint first_block, uint offset) {
    uint self = gl_LocalInvocationIndex;
    const uint EACH = (8u * STAGED - 1u) / SIZE + 1u, ROUNDS = (SIZE - 1u) / STAGED + 1u;
    vec4 quads[ROUNDS * EACH];
    [[unroll]] for (uint i = 0u; i < ROUNDS * EACH; ++i) {
        quads[i] = vector[min(8u * (first_block + i / EACH * STAGED) + i % EACH * SIZE + self, 8u * blocks - 1u)];
    }
    [[unroll]] for (uint round = 0u; round < ROUNDS; ++round) {
        [[unroll]] for (uint i = 0u; i < EACH; ++i) {
            uint quad = i * SIZE + self;
            if (quad < 8u * STAGED) {
                pairs[2u * quad + quad / 8u] = quads[round * EACH + i].xy;
                pairs[2u * quad + quad / 8u + 1u] = quads[round * EACH + i].zw;
            }
        }
        barrier();
        if (self / STAGED == round) {
            [[unroll]] for (uint i = 0u; i < 16u; ++i) set_factors(i, pairs[self % STAGED * PITCH + pair_at(i, offset)]);
        }
        barrier();
    }
}

#ifdef SUBGROUPS
const uint STRIDE = (SIZE + 3u) / 4u | 1u;
shared float parts[TILE * STRIDE];

void begin_sums() { wg_reduce_number_subgroups(); }

// The whole subgroup calls it.
void add_to_rows(uint row, float sums[LOADS], bool is_first) {
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) sums[i] = subgroupAdd(sums[i]);
    if (subgroupElect()) {
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
            uint place = (row + i) * STRIDE + wg_reduce_subgroup;
            parts[place] = is_first ? sums[i] : parts[place] + sums[i];
        }
    }
}

// Leaves each row's sum in parts, and returns how many.
uint end_sums() { return wg_reduce_subgroups; }
#else
const uint STRIDE = SIZE | 1u, PARTS = SIZE > TILE ? SIZE / TILE : 1u;
shared float parts[TILE * STRIDE];

void begin_sums() {}

void add_to_rows(uint row, float sums[LOADS], bool is_first) {
    [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
        uint place = (row + i) * STRIDE + gl_LocalInvocationIndex;
        parts[place] = is_first ? sums[i] : parts[place] + sums[i];
    }
}

// Leaves each row's sum in parts, and returns how many. An invocation adds up every PARTS-th of one row's sums.
uint end_sums() {
    barrier();
    for (uint job = gl_LocalInvocationIndex; job < TILE * PARTS; job += SIZE) {
        uint start = job % TILE * STRIDE, part = job / TILE;
        float total = 0.0;
        [[unroll]] for (uint i = 0u; i < SIZE; i += PARTS) {
            if (SIZE % PARTS == 0u || i + part < SIZE) total += parts[start + i + part];
        }
        parts[start + part] = total;
    }
    return PARTS;
}
#endif

void main() {
    uint self = gl_LocalInvocationIndex, group = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint first_row = group / ROW_STEP * ROW_STEP * TILE + group % ROW_STEP;
    if (first_row >= n) return;
    // Past the end the last row is read again, for results that are never stored.
    uint last = (n - 1u - first_row) / ROW_STEP, step = ROW_STEP * blocks * BLOCK_BYTES / 16u;
    begin_sums();
    [[dont_unroll]] for (uint block = 0u; block < blocks; block += SIZE) {
        uint byte = (first_row * blocks + min(block + self, blocks - 1u)) * BLOCK_BYTES;
        Block loaded[LOADS];
        [[unroll]] for (uint i = 0u; i < LOADS; ++i) loaded[i] = load_block(byte / 16u + min(i, last) * step);
        hold_factors(block, byte % 16u);
        [[dont_unroll]] for (uint row = 0u; row < TILE; row += LOADS) {
            float sums[LOADS];
            [[unroll]] for (uint i = 0u; i < LOADS; ++i) {
                float product = block_product(loaded[i], byte % 16u);
                if (row + LOADS < TILE) loaded[i] = load_block(byte / 16u + min(row + LOADS + i, last) * step);
                sums[i] = block + self < blocks ? product : 0.0;
            }
            add_to_rows(row, sums, block == 0u);
        }
    }
    uint count = end_sums();
    barrier();
    for (uint i = self; i < TILE; i += SIZE) {
        float total = 0.0;
        for (uint part = 0u; part < count; ++part) total += parts[i * STRIDE + part];
        if (i <= last) products[first_row + i * ROW_STEP] = total;
    }
}
