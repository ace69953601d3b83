// The key of argmax_key.glsl for a word that holds one element. ELEMENT_f32, ELEMENT_i32 or ELEMENT_u32 picks the type.
#ifndef UVK_WORD_KEY_GLSL
#define UVK_WORD_KEY_GLSL
#include "argmax_key.glsl"

uint word_key(uint word) {
#if defined(ELEMENT_f32)
    return argmax_key_of_bits(word, 0x7f800000u);
#elif defined(ELEMENT_i32)
    return argmax_key(int(word));
#else
    return argmax_key(word);
#endif
}

uvec4 word_keys(uvec4 v) { return uvec4(word_key(v.x), word_key(v.y), word_key(v.z), word_key(v.w)); }

#endif
