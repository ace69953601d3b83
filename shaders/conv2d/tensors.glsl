// The buffers of a convolution, read and written in quads of four channels. Pixels are counted through all images.
// A channel count that is no multiple of four is handled element by element, with zeros past the last channel.
#extension GL_EXT_control_flow_attributes : require
#include "workgroup_number.glsl"

#ifdef ELEMENT_f16
#extension GL_EXT_shader_16bit_storage : require
#define Element float16_t
#define ElementQuad f16vec4
#else
#define Element float
#define ElementQuad vec4
#endif

#ifdef SUM_f16
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Sum float16_t
#define Quad f16vec4
#else
#define Sum float
#define Quad vec4
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint CHANNELS = 4u;
layout(constant_id = 2) const uint OUT_CHANNELS = 4u;
layout(constant_id = 3) const uint WINDOW_Y = 3u;
layout(constant_id = 4) const uint WINDOW_X = 3u;
layout(constant_id = 5) const uint STRIDE_Y = 1u;
layout(constant_id = 6) const uint STRIDE_X = 1u;
layout(push_constant) uniform Sizes { uint images, height, width, out_height, out_width; };

layout(binding = 0) restrict readonly buffer Inputs { Element inputs[]; };
layout(binding = 0) restrict readonly buffer InputQuads { ElementQuad input_quads[]; };
layout(binding = 1) restrict readonly buffer Weights { Element weights[]; };
layout(binding = 1) restrict readonly buffer WeightQuads { ElementQuad weight_quads[]; };
layout(binding = 2) restrict writeonly buffer Outputs { Element outputs[]; };
layout(binding = 2) restrict writeonly buffer OutputQuads { ElementQuad output_quads[]; };

const uint IN_QUADS = (CHANNELS + 3u) / 4u;
const uint OUT_QUADS = (OUT_CHANNELS + 3u) / 4u;

uint tiles(uint count, uint size) { return (count + size - 1u) / size; }

// Where the window of an output starts.
uint first_pixel(uint image, uint y, uint x) { return (image * height + y * STRIDE_Y) * width + x * STRIDE_X; }

// A tile that hangs over an edge reads other pixels, which reach only outputs that are never stored.
uint inside(uint pixel) { return min(pixel, images * height * width - 1u); }

Quad load_input(uint pixel, uint quad) {
    if (CHANNELS % 4u == 0u) return Quad(input_quads[inside(pixel) * IN_QUADS + quad]);
    Quad values = Quad(0);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (4u * quad + i < CHANNELS) values[i] = Sum(inputs[inside(pixel) * CHANNELS + 4u * quad + i]);
    }
    return values;
}

// The filters, seen as rows of OUT_CHANNELS weights.
Quad load_weights(uint row, uint quad) {
    if (OUT_CHANNELS % 4u == 0u) return Quad(weight_quads[row * OUT_QUADS + quad]);
    Quad values = Quad(0);
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (4u * quad + i < OUT_CHANNELS) values[i] = Sum(weights[row * OUT_CHANNELS + 4u * quad + i]);
    }
    return values;
}

void store_output(uint image, uint y, uint x, uint quad, Quad values) {
    if (y >= out_height || x >= out_width || quad >= OUT_QUADS) return;
    uint pixel = (image * out_height + y) * out_width + x;
    if (OUT_CHANNELS % 4u == 0u) {
        output_quads[pixel * OUT_QUADS + quad] = ElementQuad(values);
        return;
    }
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
        if (4u * quad + i < OUT_CHANNELS) outputs[pixel * OUT_CHANNELS + 4u * quad + i] = Element(values[i]);
    }
}

// Neighbouring windows of `taps` pixels, `stride` apart, are packed with no gaps: window w starts at
// w * min(stride, taps). This gives the pixel at a place in that packing.
uint unpacked(uint place, uint stride, uint taps) {
    return stride <= taps ? place : place / taps * stride + place % taps;
}
