// A vector times a transposed matrix, added up by subgroup arithmetic. With DOT_PRODUCT, one instruction multiplies
// four pairs of bytes. Needs subgroup arithmetic and ballot, and for DOT_PRODUCT the integer dot product.
#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef DOT_PRODUCT
#extension GL_EXT_integer_dot_product : require
#endif
#include "wg_reduce.glsl"
#include "rows.glsl"

Sum workgroup_sum(Sum mine) { return wg_sum(mine); }
