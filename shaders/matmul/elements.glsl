// The types of a product on the ordinary arithmetic units. A Raw is what one load brings. It widens to a Quad of four
// Words, and a Word is what one multiply takes: an element, or with DOT four bytes that follow each other along k.
#extension GL_EXT_control_flow_attributes : require
#ifdef STORE_f16
#extension GL_EXT_shader_16bit_storage : require
#endif
#if defined(DOT)
#extension GL_EXT_integer_dot_product : require
#elif defined(SUM_f16)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif

#if defined(SUM_i32)
#define Word int
#define Quad ivec4
#define Result int
#else
#define Result float
#if defined(SUM_f16)
#define Word float16_t
#define Quad f16vec4
#else
#define Word float
#define Quad vec4
#endif
#endif

#if defined(ELEMENT_f16)
#define Raw uvec2
Quad widen(Raw raw) { return Quad(vec4(unpackHalf2x16(raw.x), unpackHalf2x16(raw.y))); }
#elif defined(ELEMENT_i8) && !defined(DOT)
#define Raw int
Quad widen(Raw raw) { return (ivec4(raw) << ivec4(24, 16, 8, 0)) >> 24; }
#elif defined(ELEMENT_f32)
#define Raw uvec4
Quad widen(Raw raw) { return uintBitsToFloat(raw); }
#else
#define Raw uvec4
Quad widen(Raw raw) { return Quad(raw); }
#endif

#if defined(DOT)
const uint PER_WORD = 4u;
Quad multiply_add(Word a, Quad b, Quad sum) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) sum[i] += dotPacked4x8EXT(a, b[i]);
    return sum;
}
#else
const uint PER_WORD = 1u;
#if defined(SUM_i32)
Quad multiply_add(Word a, Quad b, Quad sum) { return a * b + sum; }
#else
Quad multiply_add(Word a, Quad b, Quad sum) { return fma(Quad(a), b, sum); }
#endif
#endif

const uint PER_RAW = 4u * PER_WORD;
