// Four ways to load or store the 16 bytes at byte 16 * slot + offset, for an offset under 16. The including shader
// declares arrays of UNIT, names them LOADED and STORED, and includes this file after them.
//
// A store also gets the vector of the slot before. Units that straddle two vectors are written whole by the later
// one, so no two invocations write the same unit.

// The word that starts `bytes` into the pair. A shift by 32 bits is undefined.
uint funnel(uint low, uint high, uint bytes) {
    return bytes == 0u ? low : low >> 8u * bytes | high << (32u - 8u * bytes) % 32u;
}

// The vector that starts `bytes` into the pair, for up to 16 bytes.
uvec4 extract(uvec4 low, uvec4 high, uint bytes) {
    uint words[9] = uint[](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w, 0u);
    uvec4 vector;
    [[unroll]] for (uint k = 0u; k < 4u; ++k) {
        vector[k] = funnel(words[bytes / 4u + k], words[bytes / 4u + k + 1u], bytes % 4u);
    }
    return vector;
}

#if defined(VARIANT_vector)
// The offset is part of the array's declaration.
uvec4 load_at(uint slot, uint offset) { return LOADED[slot]; }

void store_at(uint slot, uint offset, uvec4 before, uvec4 vector) { STORED[slot] = vector; }

#elif defined(VARIANT_realign)
uvec4 load_at(uint slot, uint offset) {
    if (offset == 0u) return LOADED[slot];
    return extract(LOADED[slot], LOADED[slot + 1u], offset);
}

void store_at(uint slot, uint offset, uvec4 before, uvec4 vector) {
    STORED[slot] = extract(before, vector, 16u - offset);
}

#elif defined(VARIANT_words)
uvec4 load_at(uint slot, uint offset) {
    uint first = 4u * slot + offset / 4u;
    uvec4 words = uvec4(LOADED[first], LOADED[first + 1u], LOADED[first + 2u], LOADED[first + 3u]);
    if (offset % 4u == 0u) return words;
    return extract(words, uvec4(LOADED[first + 4u]), offset % 4u);
}

void store_at(uint slot, uint offset, uvec4 before, uvec4 vector) {
    uvec4 words = extract(before, vector, 16u - offset % 4u);
    [[unroll]] for (uint k = 0u; k < 4u; ++k) STORED[4u * slot + offset / 4u + k] = words[k];
}

#else
uvec4 load_at(uint slot, uint offset) {
    uvec4 vector = uvec4(0u);
    [[unroll]] for (uint k = 0u; k < 16u; ++k) vector[k / 4u] |= uint(LOADED[16u * slot + offset + k]) << k % 4u * 8u;
    return vector;
}

void store_at(uint slot, uint offset, uvec4 before, uvec4 vector) {
    [[unroll]] for (uint k = 0u; k < 16u; ++k) STORED[16u * slot + offset + k] = uint8_t(vector[k / 4u] >> k % 4u * 8u);
}
#endif
