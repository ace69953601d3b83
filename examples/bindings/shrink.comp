// Halves a picture with one filtered sample for each texel.
#version 450

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1, rgba8) uniform writeonly image2D small;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(small);
    if (all(lessThan(at, size))) imageStore(small, at, textureLod(picture, (vec2(at) + 0.5) / vec2(size), 0.0));
}
