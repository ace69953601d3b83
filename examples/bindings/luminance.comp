// Reads colours from a texel buffer, which turns their bytes into floats.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) uniform samplerBuffer colours;
layout(binding = 1, r32f) uniform writeonly imageBuffer grey;

void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i < imageSize(grey)) imageStore(grey, i, vec4(dot(texelFetch(colours, i).rgb, vec3(0.25, 0.625, 0.125))));
}
