// Argmax over a workgroup of any size, at any subgroup width. It never asks how many subgroups or lanes there are,
// since drivers misreport both. Needs subgroup arithmetic and ballot.
#ifndef UVK_WG_ARGMAX_GLSL
#define UVK_WG_ARGMAX_GLSL
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "argmax_key.glsl"

shared uint wg_argmax_key;
shared uint wg_argmax_index;

// Every invocation calls it, in uniform control flow, and gets the largest key with the smallest index that has it.
// Calls may follow each other with no barrier between.
Argmax wg_argmax(Argmax mine) {
    uint top = subgroupMax(mine.key);
    // Each word is reset at least one barrier after its last read in the previous call.
    if (gl_LocalInvocationIndex == 0u) wg_argmax_key = 0u;
    barrier();
    if (gl_LocalInvocationIndex == 0u) wg_argmax_index = 0xffffffffu;
    if (subgroupElect()) atomicMax(wg_argmax_key, top);
    barrier();
    top = wg_argmax_key;
    bool holds_top = mine.key == top;
    // The ballot lets the subgroups without the maximum, usually all but one, skip the second reduction.
    if (subgroupBallot(holds_top) != uvec4(0u)) {
        uint first = subgroupMin(mix(0xffffffffu, mine.index, holds_top));
        if (subgroupElect()) atomicMin(wg_argmax_index, first);
    }
    barrier();
    return Argmax(top, wg_argmax_index);
}

#endif
