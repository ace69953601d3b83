// The peak rate of multiply-adds, or with ELEMENT_i8 of four-byte dot products. An invocation keeps 16 chains in
// registers, takes each STEPS steps per iteration, and writes their sum. Every operand is loaded, so none folds away.
// Needs the feature of its type.
#version 450
#extension GL_EXT_control_flow_attributes : require

#if defined(ELEMENT_f16)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define Quad f16vec4
#define FACTOR unpackFloat2x16(factor_bits.x).xyxy
#elif defined(ELEMENT_f32)
#define Quad vec4
#define FACTOR Quad(uintBitsToFloat(factor_bits.x))
#elif defined(ELEMENT_f64)
#define Quad dvec4
#define FACTOR Quad(packDouble2x32(factor_bits))
#else
#define Quad ivec4
#endif
#ifdef ELEMENT_i8
#extension GL_EXT_integer_dot_product : require
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint STEPS = 32u;
layout(binding = 0) readonly buffer Seeds { ivec4 seeds[]; };
layout(binding = 1) writeonly buffer Sums { int sums[]; };
// The factor comes in the chains' own type, so that an instruction can take it as a constant.
layout(push_constant) uniform Work { uvec2 factor_bits; uint streams; uint period; uint iterations; };

const uint QUADS = 4u;

void main() {
    uint stream = gl_WorkGroupID.y * gl_NumWorkGroups.x * gl_WorkGroupSize.x + gl_GlobalInvocationID.x;
    if (stream >= streams) return;
    uint first = stream % period * (QUADS + 1u);
    Quad chains[QUADS];
    [[unroll]] for (uint i = 0u; i < QUADS; ++i) chains[i] = Quad(seeds[first + i]);
    // Even steps, odd steps and the last step each have a term of their own, which keeps the sums small and exact.
    Quad terms = Quad(seeds[first + QUADS]);

    [[dont_unroll]] for (uint iteration = 0u; iteration < iterations; ++iteration) {
        [[unroll]] for (uint step = 0u; step < STEPS; ++step) {
            Quad term = Quad(step == STEPS - 1u ? terms.z : terms[step % 2u]);
            [[unroll]] for (uint i = 0u; i < QUADS; ++i) {
#if defined(ELEMENT_i8)
                // Each chain takes its bytes from a partner, so that no product is the same twice.
                [[unroll]] for (uint j = 0u; j < 4u; ++j) chains[i][j] += dotPacked4x8EXT(chains[i ^ 2u][j], term.x);
#elif defined(ELEMENT_i32)
                chains[i] = chains[i] * int(factor_bits.x) + term;
#else
                chains[i] = fma(chains[i], FACTOR, term);
#endif
            }
        }
    }

    ivec4 total = ivec4(0);
    [[unroll]] for (uint i = 0u; i < QUADS; ++i) total += ivec4(chains[i]);
    sums[stream] = total.x + total.y + total.z + total.w;
}
