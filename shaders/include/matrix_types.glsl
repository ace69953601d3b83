// The extensions and types for cooperative matrices of ELEMENT_f16 or ELEMENT_i8, summed in SUM_f16, SUM_f32 or
// SUM_i32. A Result is a Sum as it is stored, in 32 bits.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

#ifdef ELEMENT_f16
#define Element float16_t
#define Result float
const uint PER_VECTOR = 8u;
#else
#define Element int8_t
#define Result int
const uint PER_VECTOR = 16u;
#endif

#ifdef SUM_f16
#define Sum float16_t
#else
#define Sum Result
#endif

const int ROW_MAJOR = gl_CooperativeMatrixLayoutRowMajor;
const int COLUMN_MAJOR = gl_CooperativeMatrixLayoutColumnMajor;
