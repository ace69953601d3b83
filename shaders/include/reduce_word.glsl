// Reductions of any 32-bit type as four operations on words. Pass the operation as a constant, and the choice costs
// nothing. Minimum and maximum compare unsigned keys, because GLSL's min and max may drop a NaN or flush a denormal.
// Needs no feature.
#ifndef UVK_REDUCE_WORD_GLSL
#define UVK_REDUCE_WORD_GLSL

const uint REDUCE_SUM = 0u;
const uint REDUCE_FLOAT_SUM = 1u;
const uint REDUCE_MIN = 2u;
const uint REDUCE_MAX = 3u;

uint reduce_identity(uint operation) { return operation == REDUCE_MIN ? 0xffffffffu : 0u; }

uint reduce_combine(uint operation, uint a, uint b) {
    if (operation == REDUCE_FLOAT_SUM) return floatBitsToUint(uintBitsToFloat(a) + uintBitsToFloat(b));
    if (operation == REDUCE_SUM) return a + b;
    return operation == REDUCE_MIN ? min(a, b) : max(a, b);
}

uint key_of_int(int value) { return uint(value) ^ 0x80000000u; }
int int_of_key(uint key) { return int(key ^ 0x80000000u); }

// A NaN takes the key that wins the operation. Both such keys turn back into a NaN.
uint key_of_float_bits(uint operation, uint bits) {
    if ((bits & 0x7fffffffu) > 0x7f800000u) return ~reduce_identity(operation);
    return int(bits) < 0 ? ~bits : bits | 0x80000000u;
}

uint float_bits_of_key(uint key) { return int(key) < 0 ? key & 0x7fffffffu : ~key; }

#endif
