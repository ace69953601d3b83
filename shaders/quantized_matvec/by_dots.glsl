// The product of a block with its factors, three four-byte dot products for each four weights.

// A Sum is a product and its doubt. The doubt is 2^18 times the most that rounding the factors can have changed the
// product, less the product's magnitude. So if a row's doubts add up to zero or less, rounding has changed the row by
// at most 2^-18 of the sum of its terms' magnitudes, which is Vulkan's bound for 32 additions in f32. A huge element of
// the vector that meets a zero weight leaves a large doubt.
#define Sum vec2
const uint SUM_WORDS = 2u;
float value_of(Sum sum) { return sum.x; }
bool is_sure(Sum sum) { return is_finite(sum.x) && is_finite(sum.y) && sum.y <= 0.0; }

// For each four weights that one word can hold as bytes: the low, middle and high bytes of their factors.
uvec3 factor_bytes[8];
float unit, rounding;
int correction;

void hold_factors(uint block) {
    [[unroll]] for (uint i = 0u; i < 6u; ++i) {
        uvec4 words = factors[factors_at(block, i)];
        [[unroll]] for (uint j = 0u; j < 4u; ++j) factor_bytes[i % 2u * 4u + j][i / 2u] = words[j];
    }
    uvec3 rest = factors[factors_at(block, 6u)].xyz;
    unit = uintBitsToFloat(rest.x);
    correction = int(rest.y);
    rounding = uintBitsToFloat(rest.z);
}

// An invocation past the end of a row has its last block again. If that has no finite scale, the row is redone anyway.
void leave_out_if(bool is_spare) {
    if (is_spare) unit = rounding = 0.0;
}

Sum block_product(Block block, uint offset) {
    ivec3 sums = ivec3(correction, 0, 0);
    [[unroll]] for (uint four = 0u; four < 8u; ++four) {
        uint fields = fields_of(block, offset, four * BITS / 8u);
        int weights = int(BITS == 4u ? fields >> four % 2u * 4u & 0x0f0f0f0fu : fields);
        uvec3 bytes = factor_bytes[four];
        sums.x += dotPacked4x8EXT(weights, bytes.x);
        sums.y += dotPacked4x8EXT(weights, bytes.y);
        sums.z += dotPacked4x8EXT(weights, int(bytes.z));
    }
    // Only q4_0's whole sum fits a word. The two parts of q8_0's may cancel, so neither is rounded on its own.
    int lower = sums.x + 256 * sums.y;
    float total = BITS == 4u ? float(lower + 65536 * sums.z)
                             : fma(65536.0, float(sums.z + (lower >> 16)), float(lower & 0xffff));
    float scale = scale_of(block, offset);
    precise float product = scale * (unit * total);
    return Sum(product, fma(abs(scale), rounding, -abs(product)));
}
