// Appended to a shader whose `main` was renamed: records the reported subgroup size and the most lanes that a ballot
// counts. The shader's own code is kept but skipped, so that a driver which picks a width for each pipeline picks the
// same here. Needs subgroup ballot.
#undef main
#extension GL_KHR_shader_subgroup_ballot : require

layout(binding = UVK_WIDTH_BINDING) buffer UvkWidth { uint reported; uint counted; uint run_shader; } uvk_width;

void main() {
    // bitCount, since subgroupBallotBitCount would trust the reported size.
    ivec4 lanes = bitCount(subgroupBallot(true));
    atomicMax(uvk_width.reported, gl_SubgroupSize);
    atomicMax(uvk_width.counted, uint(lanes.x + lanes.y + lanes.z + lanes.w));
    if (uvk_width.run_shader != 0u) uvk_shader_main();
}
