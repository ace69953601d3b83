// Stores the m × n results of a product four at a time, as i32 with SUM_i32, as f16 with STORE_f16, and else as f32.
// Each split of the terms has results of its own, which start on a whole quad. The includer defines SPLIT as this
// workgroup's, and RESULT_BINDING. For STORE_f16 it enables 16-bit storage.
#if defined(SUM_i32)
#define Result int
#define ResultQuad ivec4
#define result_of_bits int
#define results_of_bits ivec4
#else
#define Result float
#define ResultQuad vec4
#define result_of_bits uintBitsToFloat
#define results_of_bits uintBitsToFloat
#endif

#if defined(STORE_f16)
#define Stored float16_t
#define StoredQuad f16vec4
#else
#define Stored Result
#define StoredQuad ResultQuad
#endif

layout(binding = RESULT_BINDING) writeonly buffer C { Stored c[]; };
layout(binding = RESULT_BINDING) writeonly buffer CQuads { StoredQuad c_quads[]; };

uint quads_per_split() { return (m * n + 3u) / 4u; }

uint index_of(uvec2 place) { return 4u * SPLIT * quads_per_split() + place.x * n + place.y; }

void store_one(uvec2 place, Result result) {
    if (place.x < m && place.y < n) c[index_of(place)] = Stored(result);
}

// For rows that are a whole number of quads.
void store_aligned(uvec2 place, ResultQuad quad) {
    uint index = index_of(place);
    if (place.x >= m || place.y >= n) return;
    c_quads[index / 4u] = StoredQuad(quad);
}

void store_quad(uvec2 place, ResultQuad quad) {
    if (n % 4u == 0u) store_aligned(place, quad);
    else [[unroll]] for (uint i = 0u; i < 4u; ++i) store_one(place + uvec2(0u, i), quad[i]);
}
