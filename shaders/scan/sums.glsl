// A scan's output.
layout(binding = 2) writeonly buffer Sums { uint sums[]; };
layout(binding = 2) writeonly buffer SumVectors { uvec4 sum_vectors[]; };

// The running sums of a vector, given the sum of all that comes before it.
uvec4 running_sums_of(uvec4 vector, uint before) {
    uint x = add(before, vector.x), y = add(x, vector.y), z = add(y, vector.z);
    return uvec4(x, y, z, add(z, vector.w));
}

// The reverse of hold_ragged.
void store_ragged(uint start, uint stride) {
    uvec4 rest = uvec4(0u);
    uint rest_at = n;
    [[unroll]] for (uint load = 0u; load < LOADS; ++load) {
        uint index = start + load * stride;
        if (index < n / 4u) sum_vectors[index] = held[load];
        rest = mix(rest, held[load], bvec4(index == n / 4u));
        rest_at = mix(rest_at, 4u * index, index == n / 4u);
    }
    [[unroll]] for (uint i = 0u; i < 3u; ++i) {
        if (rest_at + i < n) sums[rest_at + i] = rest[i];
    }
}

// The reverse of hold_vectors, with `offset` added to every word.
void store_held(uint tile, uint first, uint stride, uint offset) {
    uint start = tile * TILE_VECTORS + first;
    [[unroll]] for (uint i = 0u; i < 4u * LOADS; ++i) held[i / 4u][i % 4u] = add(offset, held[i / 4u][i % 4u]);
    if (is_whole(tile)) {
        [[unroll]] for (uint load = 0u; load < LOADS; ++load) sum_vectors[start + load * stride] = held[load];
    } else {
        store_ragged(start, stride);
    }
}
