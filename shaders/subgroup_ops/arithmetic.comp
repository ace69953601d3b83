// Reductions and scans by the built-in functions.
// Needs subgroup ballot and arithmetic, or with IN_CLUSTERS, ballot and clustered operations.
#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef IN_CLUSTERS
#extension GL_KHR_shader_subgroup_clustered : require
#define APPLY(Name, value) subgroupClustered##Name(value, CLUSTER)
#define APPLY_OR_SCAN APPLY
#else
#extension GL_KHR_shader_subgroup_arithmetic : require
#define APPLY_OR_SCAN(Name, value) \
    (FORM == REDUCE ? subgroup##Name(value) \
     : FORM == INCLUSIVE ? subgroupInclusive##Name(value) : subgroupExclusive##Name(value))
// Metal scans only sums and products, and refuses a whole module that holds any other scan.
#ifdef EVERY_SCAN
#define APPLY APPLY_OR_SCAN
#else
#define APPLY(Name, value) subgroup##Name(value)
#endif
#endif
#include "chain.glsl"

Element apply(Element value) {
#ifdef ELEMENT_i32
    if (OP == AND) return APPLY(And, value);
    if (OP == OR) return APPLY(Or, value);
    if (OP == XOR) return APPLY(Xor, value);
#endif
    if (OP == MUL) return APPLY_OR_SCAN(Mul, value);
    if (OP == MIN) return APPLY(Min, value);
    if (OP == MAX) return APPLY(Max, value);
    return APPLY_OR_SCAN(Add, value);
}

void prepare() {}

uint operate(uint state) {
    Element value = operand(state);
    Element result = apply(value);
    // An exclusive scan starts with a zero or an infinity, whose bits Vulkan does not promise.
    return to_bits(FORM == EXCLUSIVE && rank == 0u ? value : result);
}
