// Keys whose unsigned order is the order of numpy.argmax: NaN above everything, and the two zeros equal.
// Integer operations only, so a device that flushes denormals or drops NaN gives the same answer. Needs no feature.
#ifndef UVK_ARGMAX_KEY_GLSL
#define UVK_ARGMAX_KEY_GLSL

// The best element so far. Start from ARGMAX_START: if no key beats it, all are equal and index 0 is the answer.
struct Argmax {
    uint key;
    uint index;
};
const Argmax ARGMAX_START = Argmax(0u, 0u);

// The key of a float whose bits fill the top of the word. `infinity` is that format's infinity, placed likewise.
uint argmax_key_of_bits(uint bits, uint infinity) {
    uint magnitude = bits & 0x7fffffffu;
    uint key = mix(0x80000000u + magnitude, 0x80000000u - magnitude, int(bits) < 0);
    return magnitude > infinity ? 0xffffffffu : key;
}

uint argmax_key(float value) { return argmax_key_of_bits(floatBitsToUint(value), 0x7f800000u); }
uint argmax_key(int value) { return uint(value) ^ 0x80000000u; }
uint argmax_key(uint value) { return value; }

// The keys of the two halves packed in a word, the low one first.
uvec2 argmax_keys_f16(uint pair) {
    return uvec2(argmax_key_of_bits(pair << 16u, 0x7c000000u), argmax_key_of_bits(pair & 0xffff0000u, 0x7c000000u));
}

// Takes in an element that comes after all those seen so far.
void argmax_append(inout Argmax best, uint key, uint index) {
    if (key > best.key) best = Argmax(key, index);
}

// The better of two, in any order: the larger key, then the smaller index.
Argmax argmax_merge(Argmax a, Argmax b) {
    bool second = mix(b.key > a.key, b.index < a.index, b.key == a.key);
    return Argmax(max(a.key, b.key), mix(a.index, b.index, second));
}

#endif
