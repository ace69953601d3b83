// A row of f32 whose squares overflow or underflow is read again, and divided by a power of two (its unit) that brings
// them into range. All this lies behind one branch after the usual work, since any earlier step would slow every row.
#define TWO_TO(exponent) intBitsToFloat((127 + exponent) << 23)

// Without teams or subgroups, the crew of scaled_rows.glsl is the whole workgroup.
#if defined(TEAMS)
uint crew_index() { return team.member & (team.reach - 1u); }
uint crew_size() { return team.reach; }
// The teams of a subgroup stay together for their shuffles.
bool is_usual(float unit) { return subgroupBallot(unit != 1.0) == uvec4(0u); }
#elif defined(SUBGROUPS)
uint crew_index() { return subgroup_lane().index; }
uint crew_size() { return subgroup_lane().count; }
bool is_usual(float unit) { return unit == 1.0; }
#else
uint crew_index() { return gl_LocalInvocationIndex; }
uint crew_size() { return gl_WorkGroupSize.x; }
float crew_sum(float mine) {
    barrier();
    return workgroup_merged(vec2(mine, 0.0)).x;
}
bool is_usual(float unit) { return unit == 1.0; }
#endif

// Returns the power of two by which to divide the row. It is 1 if adding eps cannot overflow, and the squares that
// underflow are negligible.
float unit_of(vec2 summary) {
    if (floatBitsToUint(summary.x) > floatBitsToUint(TWO_TO(100))) return TWO_TO(80);
    return max(summary.x, eps) < TWO_TO(-76) ? TWO_TO(-86) : 1.0;
}

// Divides powers of two by subtracting exponents, since Vulkan's division need not be exact. A tiny quotient becomes
// zero.
float ratio(float a, float b) { return intBitsToFloat(max(floatBitsToInt(a) - floatBitsToInt(b) + 0x3f800000, 0)); }

// Where a word of a share lies in the row: n or more if there is none.
uint place_in(Share share, uint word) {
    if (word >= 4u * LOADS) return place_of(loose_index(share, word - 4u * LOADS), 0u);
    return mix(n, place_of(4u * vector_index(share, word / 4u) + word % 4u, 0u), has_vector(share, word / 4u));
}

// Multiplies an element by a power of two. This is right for a subnormal too, which a plain multiplication may flush.
float element_times(uint place, float power) {
    uint bits = words[row_start + min(place, n - 1u)] * uint(place < n);
    precise float normal = uintBitsToFloat(bits) * power;
    precise float subnormal = float(bits & 0x7fffffu) * TWO_TO(-23) * (power * TWO_TO(-126));
    return mix(mix(subnormal, -subnormal, bits >> 31u != 0u), normal, (bits & 0x7f800000u) != 0u);
}

// The crew's sum over every `stride`-th tile. All its members take as many trips, so that they stay together.
float squares_of_tiles(uint first_tile, uint stride, float unit) {
    float total = 0.0;
    uint index = crew_index(), size = crew_size();
    [[dont_unroll]] for (uint tile = first_tile; tile < tiles; tile += stride) {
        float squares = 0.0;
        [[dont_unroll]] for (uint first = 0u; first < WIDTH; first += size) {
            float of_share = 0.0;
            [[dont_unroll]] for (uint word = 0u; word < WORDS; ++word) {
                float value = element_times(place_in(Share(tile, first + index), word), ratio(1.0, unit));
                of_share = fma(value, value, of_share);
            }
            squares += mix(0.0, of_share, first + index < WIDTH);
        }
        total += crew_sum(squares);
    }
    return total;
}

#ifdef PASS_summarise
// The second number of a part's summary becomes its sum of squares in its own unit.
void mend(uint row, Share share, vec2 summary) {
    float unit = unit_of(summary);
    [[dont_flatten]] if (is_usual(unit)) return;
    float squares = squares_of_tiles(share.tile, parts, unit);
    if (share.member == 0u) summaries[row * parts + share.tile] = vec2(summary.x, squares);
}
#else
#ifdef PASS_whole
uint tile_stride() { return parts; }
float squares_of_row(uint row, float unit) { return squares_of_tiles(0u, 1u, unit); }
#else
uint tile_stride() { return tiles; }
float squares_of_row(uint row, float unit) {
    precise float squares = 0.0;
    uint size = crew_size();
    for (uint part = crew_index(); part < parts; part += size) {
        vec2 summary = summaries[row * parts + part];
        float smaller = ratio(unit_of(summary), unit);
        squares += (unit_of(summary) == 1.0 ? summary.x : summary.y) * smaller * smaller;
    }
    return crew_sum(squares);
}
#endif

void mend(uint row, Share share, vec2 summary) {
    float unit = unit_of(summary);
    [[dont_flatten]] if (is_usual(unit)) return;
    float squares = squares_of_row(row, unit);
    if (unit == 1.0 || !writes()) return;
    // The whole scale may be out of range, so the elements take a part of it first.
    float first = unit > 1.0 ? TWO_TO(-8) : TWO_TO(48);
    // The mean is not formed, since that of a lone subnormal's square would underflow.
    precise float root = root_eps * ratio(1.0, unit);
    precise float scale = inverse_root(squares + root * root * float(n)) * sqrt(float(n)) * ratio(1.0, unit * first);
    [[dont_unroll]] for (; share.tile < tiles; share.tile += tile_stride()) {
        [[dont_unroll]] for (uint word = 0u; word < WORDS; ++word) {
            uint place = place_in(share, word);
            if (place >= n) continue;
            float result = weighted(element_times(place, first), scale, uintBitsToFloat(weight_words[place]));
            result_words[row_start + place] = floatBitsToUint(result);
        }
    }
}
#endif
