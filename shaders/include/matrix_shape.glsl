// Cooperative matrices of a shape that the device lists, held by a subgroup.
#include "matrix_types.glsl"

layout(constant_id = 8) const uint SHAPE_M = 16u;
layout(constant_id = 9) const uint SHAPE_N = 16u;
layout(constant_id = 10) const uint SHAPE_K = 16u;

#define LeftMatrix coopmat<Element, gl_ScopeSubgroup, SHAPE_M, SHAPE_K, gl_MatrixUseA>
#define RightMatrix coopmat<Element, gl_ScopeSubgroup, SHAPE_K, SHAPE_N, gl_MatrixUseB>
#define SumMatrix(type) coopmat<type, gl_ScopeSubgroup, SHAPE_M, SHAPE_N, gl_MatrixUseAccumulator>
