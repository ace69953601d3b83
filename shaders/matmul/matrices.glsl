// The operands of a plain product, read a Raw at a time. B is a texture with B_TEXTURE.
layout(binding = 0) readonly buffer A { Raw a[]; };

uint start_of_row(uint row) { return row * (k / PER_RAW); }
Raw load_a(uint start, uint column) { return a[start + column]; }

#ifdef B_TEXTURE
layout(binding = 1) uniform highp usampler2D b;
Raw load_b(uint row, uint column, uint pitch) { return Raw(texelFetch(b, ivec2(column, row), 0)); }
#else
layout(binding = 1) readonly buffer B { Raw b[]; };
Raw load_b(uint row, uint column, uint pitch) { return b[row * pitch + column]; }
#endif

#if defined(DOT) && !defined(B_TEXTURE)
layout(binding = 1) readonly buffer BWords { uint b_words[]; };
#endif

// Row and column count Raws of an untransposed B. With DOT a Raw is a square of 4 × 4 bytes.
Raw load_b_across(uint row, uint column) {
    uint pitch = b_pitch / (PER_RAW / PER_WORD);
#ifdef DOT
    Raw square;
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
#ifdef B_TEXTURE
        square[i] = load_b(4u * row + i, column / 4u, 0u)[column % 4u];
#else
        square[i] = b_words[(4u * row + i) * pitch + column];
#endif
    }
    return square;
#else
    return load_b(row, column, pitch);
#endif
}
