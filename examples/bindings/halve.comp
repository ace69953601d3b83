// Makes one mip level of a storage image from the level before it.
#version 450

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32f) uniform readonly image2D larger;
layout(binding = 1, r32f) uniform writeonly image2D smaller;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(at, imageSize(smaller)))) return;
    vec4 sum = vec4(0.0);
    for (int corner = 0; corner < 4; ++corner) sum += imageLoad(larger, 2 * at + ivec2(corner & 1, corner >> 1));
    imageStore(smaller, at, sum / 4.0);
}
