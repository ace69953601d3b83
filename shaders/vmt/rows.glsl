// A workgroup multiplies TILE rows of the matrix by the vector. Each invocation keeps LOADS 16-byte chunks of every
// row in flight, and reads the vector's chunk once for all of them. The variant says how the workgroup adds up.
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint TILE = 1u;
layout(constant_id = 2) const uint LOADS = 1u;
// Whether a row is a whole number of chunks.
layout(constant_id = 3) const bool ALIGNED = true;
layout(push_constant) uniform Sizes { uint n, row_bytes; };

#ifdef ELEMENT_f16
#define Sum float

float add_word(float sum, uint a, uint b) {
    vec2 left = unpackHalf2x16(a), right = unpackHalf2x16(b);
    return fma(left.y, right.y, fma(left.x, right.x, sum));
}
#else
#define Sum int

int add_word(int sum, uint a, uint b) {
#ifdef DOT_PRODUCT
    return sum + dotPacked4x8EXT(int(a), int(b));
#else
    [[unroll]] for (int bit = 0; bit < 32; bit += 8) {
        sum += bitfieldExtract(int(a), bit, 8) * bitfieldExtract(int(b), bit, 8);
    }
    return sum;
#endif
}
#endif

layout(binding = 0) readonly buffer VectorWords { uint vector_words[]; };
layout(binding = 0) readonly buffer VectorChunks { uvec4 vector_chunks[]; };
layout(binding = 1) readonly buffer MatrixWords { uint matrix_words[]; };
layout(binding = 1) readonly buffer MatrixChunks { uvec4 matrix_chunks[]; };
layout(binding = 2) writeonly buffer Products { Sum products[]; };

Sum workgroup_sum(Sum mine);

uint load_word(bool of_matrix, uint index) { return of_matrix ? matrix_words[index] : vector_words[index]; }

// Rows that start at any byte are put together from words, with zeros past their end.
uvec4 load_chunk(bool of_matrix, uint row, uint chunk) {
    if (ALIGNED) return of_matrix ? matrix_chunks[row * (row_bytes / 16u) + chunk] : vector_chunks[chunk];
    uint start = row * row_bytes + 16u * chunk;
    uint last = ((row + 1u) * row_bytes - 1u) / 4u;
    uint shift = 8u * (start % 4u);
    uvec4 words;
    uint low = load_word(of_matrix, start / 4u);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        uint high = load_word(of_matrix, min(start / 4u + i + 1u, last));
        uint word = shift == 0u ? low : low >> shift | high << (32u - shift);
        uint bytes = row_bytes - min(row_bytes, 16u * chunk + 4u * i);
        words[i] = bytes >= 4u ? word : word & ((1u << 8u * bytes) - 1u);
        low = high;
    }
    return words;
}

void main() {
    uint first = workgroup_number() * TILE;
    if (first >= n) return;
    uint chunks = (row_bytes - 1u) / 16u + 1u;

    Sum sums[TILE];
    [[unroll]] for (uint row = 0u; row < TILE; ++row) sums[row] = Sum(0);
    for (uint base = gl_LocalInvocationIndex; base < chunks; base += LOADS * gl_WorkGroupSize.x) {
        // Past an end the last chunk or row is read again and then ignored, which spares a branch per load.
        uvec4 loaded[LOADS * TILE], factors[LOADS];
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            uint chunk = min(base + load * gl_WorkGroupSize.x, chunks - 1u);
            factors[load] = load_chunk(false, 0u, chunk);
            [[unroll]] for (uint row = 0u; row < TILE; ++row) {
                loaded[load * TILE + row] = load_chunk(true, min(first + row, n - 1u), chunk);
            }
        }
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
            [[unroll]] for (uint row = 0u; row < TILE; ++row) {
                Sum sum = sums[row];
                uvec4 words = loaded[load * TILE + row];
                [[unroll]] for (uint i = 0u; i < 4u; ++i) sum = add_word(sum, factors[load][i], words[i]);
                sums[row] = base + load * gl_WorkGroupSize.x < chunks ? sum : sums[row];
            }
        }
    }
    [[unroll]] for (uint row = 0u; row < TILE; ++row) {
        Sum total = workgroup_sum(sums[row]);
        if (gl_LocalInvocationIndex == 0u && first + row < n) products[first + row] = total;
    }
}
