// A chain of `steps` subgroup operations: each one's operand comes from a state into which the last one's result went.
// Every invocation reports the subgroup and lane that it found itself in, beside its final state.
// A shader that includes this defines prepare() and operate(). Needs subgroup ballot.
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_EXT_control_flow_attributes : require

#if defined(ELEMENT_f16)
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#define Element float16_t
#define from_bits(word) unpackFloat2x16(word).x
#define to_bits(value) packFloat2x16(f16vec2(value, 0))
#elif defined(ELEMENT_f32)
#define Element float
#define from_bits uintBitsToFloat
#define to_bits floatBitsToUint
#else
#define Element int
#define from_bits int
#define to_bits uint
#endif

// In the order of OPS and FORMS in uvkbench/kernels/subgroup_ops/model.py.
const uint ADD = 0u, MUL = 1u, MIN = 2u, MAX = 3u, AND = 4u, OR = 5u, XOR = 6u;
const uint BALLOT_COUNT = 7u, BALLOT_RANK = 8u, BALLOT_LSB = 9u, BALLOT_MSB = 10u, ALL = 11u, ANY = 12u;
const uint BROADCAST = 13u, BROADCAST_FIRST = 14u, SHUFFLE = 15u;
const uint SHUFFLE_XOR = 16u, SHUFFLE_UP = 17u, SHUFFLE_DOWN = 18u;
const uint QUAD_BROADCAST = 19u, QUAD_HORIZONTAL = 20u, QUAD_VERTICAL = 21u, QUAD_DIAGONAL = 22u, NONE = 23u;
const uint REDUCE = 0u, INCLUSIVE = 1u, EXCLUSIVE = 2u, CLUSTERED = 3u;
const uint CLUSTER = 4u;

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint OP = ADD;
layout(constant_id = 2) const uint FORM = REDUCE;
// The bits of an operand that vary, and those that are always set: they keep float results exact in any order.
layout(constant_id = 3) const uint VARYING_BITS = 0xffffffffu;
layout(constant_id = 4) const uint SET_BITS = 0u;
layout(push_constant) uniform Push { uint steps; };
layout(binding = 0) readonly buffer Seeds { uint seeds[]; };
layout(binding = 1) writeonly buffer Reports { uvec2 reports[]; };

// The lanes that run, how many they are, this invocation's lane, and how many that run lie below it.
uvec4 running;
uint lanes;
uint lane;
uint rank;

// Counted by hand, since the ballot functions take no limit.
uint running_below(uint limit) {
    int count = 0;
    [[unroll]] for (int word = 0; word < 4; ++word) {
        count += bitCount(bitfieldExtract(running[word], 0, clamp(int(limit) - 32 * word, 0, 32)));
    }
    return uint(count);
}

bool runs(uint other) {
    return other < 128u && (running[other / 32u % 4u] >> other % 32u & 1u) != 0u;
}

Element operand(uint state) {
    // Dense words would make nearly every AND all zeros, and every OR all ones.
    if (OP == OR) return from_bits(1u << (state >> 27));
    if (OP == AND) return from_bits(~(1u << (state >> 27)));
    return from_bits(uint(int(state) >> 7) & VARYING_BITS | SET_BITS);
}

void prepare();
uint operate(uint state);

void main() {
    running = subgroupBallot(true);
    lane = gl_SubgroupInvocationID;
    lanes = running_below(128u);
    rank = running_below(lane);
    uint leader = subgroupBroadcastFirst(gl_LocalInvocationIndex);
    prepare();

    uint state = seeds[gl_LocalInvocationIndex];
    for (uint step = 0u; step < steps; ++step) state = state * 0x2c9277b5u + operate(state);
    reports[gl_GlobalInvocationID.x] = uvec2(leader << 8 | lane, state);
}
