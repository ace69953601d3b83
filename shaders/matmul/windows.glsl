// The operands of a convolution as a product. A has a row for each output pixel, which holds that pixel's window. It is
// never made, but gathered from the images. B is the filters as they are. Neither is padded, so where the channels do
// not fill whole Raws, they are read element by element.
layout(constant_id = 15) const uint CHANNELS = 16u;
layout(constant_id = 17) const uint WINDOW_X = 3u;
layout(constant_id = 18) const uint STRIDE_Y = 1u;
layout(constant_id = 19) const uint STRIDE_X = 1u;

layout(binding = 0) readonly buffer Images { Raw image_raws[]; };
layout(binding = 0) readonly buffer ImageWords { uint image_words[]; };
layout(binding = 1) readonly buffer Filters { Raw filter_raws[]; };
layout(binding = 1) readonly buffer FilterWords { uint filter_words[]; };

// Places in the images count this many elements.
const uint UNIT = CHANNELS % PER_RAW == 0u ? PER_RAW : 1u;

#ifdef ELEMENT_f16
#define GATHER(raw, i, words, index) raw[i / 2u] |= (words[(index) / 2u] >> (index) % 2u * 16u & 0xffffu) << i % 2u * 16u
#else
#define GATHER(raw, i, words, index) raw[i] = words[index]
#endif

uint start_of_row(uint pixel) {
    uint row = pixel / out_width;
    uint y = images == 1u ? row * STRIDE_Y : row / out_height * height + row % out_height * STRIDE_Y;
    return (y * width + (pixel - row * out_width) * STRIDE_X) * (CHANNELS / UNIT);
}

// Each row of a window is unbroken in memory.
uint place_in_window(uint along) {
    return along + along / (WINDOW_X * CHANNELS / UNIT) * (width - WINDOW_X) * (CHANNELS / UNIT);
}

Raw load_a(uint start, uint column) {
    if (UNIT == PER_RAW) return image_raws[start + place_in_window(column)];
    Raw raw = Raw(0u);
    [[unroll]] for (uint i = 0u; i < PER_RAW; ++i) {
        uint term = column * PER_RAW + i, index = start + place_in_window(term);
        if (term < k) GATHER(raw, i, image_words, index);
    }
    return raw;
}

Raw load_b_across(uint row, uint column) {
    if (OUT_CHANNELS % PER_RAW == 0u) return filter_raws[row * (OUT_CHANNELS / PER_RAW) + column];
    Raw raw = Raw(0u);
    [[unroll]] for (uint i = 0u; i < PER_RAW; ++i) {
        uint index = row * OUT_CHANNELS + min(column * PER_RAW + i, OUT_CHANNELS - 1u);
        GATHER(raw, i, filter_words, index);
    }
    return raw;
}

// It never runs, since filters are never transposed, but staging.glsl needs it to compile.
Raw load_b(uint row, uint column, uint pitch) { return Raw(0u); }
