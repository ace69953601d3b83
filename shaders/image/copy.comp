// Copies a sampled image into a storage buffer, by texelFetch or through the sampler; or, for comparison, copies a
// buffer in the same order. A workgroup covers LOADS patches, one below the other. Texels are unsigned integers of
// BITS bits a channel, so no value is converted. Needs no feature.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 2) const uint LOADS = 4u;
layout(constant_id = 3) const uint TEXEL_BYTES = 16u;
layout(constant_id = 4) const uint BITS = 32u;
layout(constant_id = 5) const bool SAMPLES = false;

layout(binding = 1) writeonly buffer Target4 { uint target4[]; };
layout(binding = 1) writeonly buffer Target8 { uvec2 target8[]; };
layout(binding = 1) writeonly buffer Target16 { uvec4 target16[]; };
layout(push_constant) uniform Extent { uint width; uint height; };

#ifdef FROM_BUFFER
layout(binding = 0) readonly buffer Source4 { uint source4[]; };
layout(binding = 0) readonly buffer Source8 { uvec2 source8[]; };
layout(binding = 0) readonly buffer Source16 { uvec4 source16[]; };

uvec4 load(uint x, uint y) {
    if (TEXEL_BYTES == 4u) return uvec4(source4[y * width + x]);
    if (TEXEL_BYTES == 8u) return source8[y * width + x].xyxy;
    return source16[y * width + x];
}
#else
layout(binding = 0) uniform usampler2D source;

uvec4 load(uint x, uint y) {
    uvec4 texel;
    if (SAMPLES) texel = textureLod(source, (vec2(x, y) + 0.5) / vec2(width, height), 0.0);
    else texel = texelFetch(source, ivec2(x, y), 0);
    if (BITS == 8u) return uvec4(texel.x | texel.y << 8 | texel.z << 16 | texel.w << 24);
    if (BITS == 16u) return (texel.xz | texel.yw << 16).xyxy;
    return texel;
}
#endif

void store(uint i, uvec4 words) {
    if (TEXEL_BYTES == 4u) target4[i] = words.x;
    else if (TEXEL_BYTES == 8u) target8[i] = words.xy;
    else target16[i] = words;
}

void main() {
    uint x = gl_GlobalInvocationID.x, rows = gl_WorkGroupSize.y;
    uint top = gl_WorkGroupID.y * rows * LOADS + gl_LocalInvocationID.y;
    if (x >= width) return;
    // Past the end the last row is read again, which spares a branch between the loads.
    uvec4 loaded[LOADS];
    [[unroll]] for (uint k = 0u; k < LOADS; ++k) loaded[k] = load(x, min(top + k * rows, height - 1u));
    [[unroll]] for (uint k = 0u; k < LOADS; ++k) {
        uint y = top + k * rows;
        if (y < height) store(y * width + x, loaded[k]);
    }
}
