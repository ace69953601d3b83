// A row of f32 whose squares overflow or underflow is read again, and measured in a larger or a smaller unit than 1.
// It all lies behind one branch after the usual work, since any step on the way there slows a single row by 4% or more.
#define TWO_TO(exponent) intBitsToFloat((127 + exponent) << 23)
const uint TILE = HELD * gl_WorkGroupSize.x;

layout(binding = 0) readonly buffer Elements { float elements[]; };

// The invocations that are sure to have the same summary. Subgroups of different sizes may round it differently.
#ifdef SUBGROUPS
uint team_index() { return subgroup_lane().index; }
uint team_size() { return subgroup_lane().count; }
float team_sum(float mine) { return subgroupAdd(mine); }
#else
uint team_index() { return gl_LocalInvocationIndex; }
uint team_size() { return gl_WorkGroupSize.x; }
float team_sum(float mine) {
    barrier();
    return workgroup_merged(vec2(mine, 0.0)).x;
}
#endif

// Between these bounds, eps can be added to a mean, and the squares that underflow do not count.
float unit_of(vec2 summary) {
    if (floatBitsToUint(summary.x) > floatBitsToUint(TWO_TO(100))) return TWO_TO(80);
    return max(summary.x, eps) < TWO_TO(-76) ? TWO_TO(-86) : 1.0;
}

// Powers of two are divided by their bits, since Vulkan's division need not be exact. A tiny quotient becomes zero.
float ratio(float a, float b) { return intBitsToFloat(max(floatBitsToInt(a) - floatBitsToInt(b) + 0x3f800000, 0)); }

// Right for a subnormal element too, which a multiplication may take for zero.
float element_times(uint place, float power) {
    float value = in_row(place) ? elements[4u * first_vector + place] : 0.0;
    uint bits = floatBitsToUint(value);
    precise float normal = value * power, subnormal = float(bits & 0x7fffffu) * TWO_TO(-23) * (power * TWO_TO(-126));
    return (bits & 0x7f800000u) != 0u ? normal : bits >> 31u != 0u ? -subnormal : subnormal;
}

float own_squares_of_tile(uint tile, float unit) {
    float squares = 0.0;
    uint size = team_size();
    [[dont_unroll]] for (uint place = tile * TILE + team_index(); place < (tile + 1u) * TILE; place += size) {
        float value = element_times(place, ratio(1.0, unit));
        squares = fma(value, value, squares);
    }
    return squares;
}

#ifdef PASS_summarise
// The second number of a part's summary becomes its sum of squares in its own unit.
void mend(uint row, uint part, vec2 summary) {
    float unit = unit_of(summary), squares = 0.0;
    [[dont_flatten]] if (unit == 1.0) return;
    [[dont_unroll]] for (uint tile = part; tile < tiles; tile += parts) squares += team_sum(own_squares_of_tile(tile, unit));
    if (gl_LocalInvocationIndex == 0u) summaries[row * parts + part] = vec2(summary.x, squares);
}
#else
float own_squares(uint row, float unit) {
#ifdef PASS_whole
    return own_squares_of_tile(0u, unit);
#else
    precise float squares = 0.0;
    uint size = team_size();
    for (uint part = team_index(); part < parts; part += size) {
        vec2 summary = summaries[row * parts + part];
        float smaller = ratio(unit_of(summary), unit);
        squares += (unit_of(summary) == 1.0 ? summary.x : summary.y) * smaller * smaller;
    }
    return squares;
#endif
}

void mend(uint row, uint tile, vec2 summary) {
    float unit = unit_of(summary);
    [[dont_flatten]] if (unit == 1.0) return;
    float squares = team_sum(own_squares(row, unit));
    // The whole scale may be out of range, so the elements take a part of it first.
    float first = unit > 1.0 ? TWO_TO(-8) : TWO_TO(48);
    // The mean is not formed, since that of a lone subnormal's square would underflow.
    precise float root = root_eps * ratio(1.0, unit);
    precise float scale = inversesqrt(squares + root * root * float(n)) * sqrt(float(n)) * ratio(1.0, unit * first);
    [[dont_unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint place = place_of(tile, load);
        vec4 values;
        [[unroll]] for (uint i = 0u; i < 4u; ++i) values[i] = element_times(place + i, first);
        store(place, rescaled(floatBitsToUint(values), place, vec2(scale, 0.0)));
    }
}
#endif
