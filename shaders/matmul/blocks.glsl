// Splits a tile among subgroups, which each sum BLOCK_M × BLOCK_N results as cooperative matrices of the device's
// SHAPE_M × SHAPE_N × SHAPE_K, and stores them. The includer adds the tile's products to `sums` in this function:
void multiply_tile(uvec2 corner);

layout(constant_id = 6) const uint BLOCK_M = 32u;
layout(constant_id = 7) const uint BLOCK_N = 32u;
layout(binding = 2) writeonly buffer C { Result c[]; };
layout(binding = 2) writeonly buffer CVectors { uvec4 c_vectors[]; };

const uint DOWN = BLOCK_M / SHAPE_M;
const uint ACROSS = BLOCK_N / SHAPE_N;
const uint COLUMNS = TILE_N / BLOCK_N;
const uint BLOCKS = TILE_M / BLOCK_M * COLUMNS;

shared Result spilled[SHAPE_M * SHAPE_N];

// The first row and column of this subgroup's block within the tile.
uvec2 seat;
SumMatrix(Sum) sums[DOWN][ACROSS];

uvec2 seat_of(uint block) { return uvec2(block / COLUMNS * BLOCK_M, block % COLUMNS * BLOCK_N); }

void store_whole(uvec2 first) {
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
        [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
            uint index = (first.x + i * SHAPE_M) * n + first.y + j * SHAPE_N;
            coopMatStore(SumMatrix(Result)(sums[i][j]), c_vectors, index / 4u, n / 4u, ROW_MAJOR);
        }
    }
}

// A matrix is stored whole or not at all, so at an edge each in turn goes through shared memory.
void store_clipped(uvec2 corner, uint block, bool ours) {
    for (uint turn = 0u; turn < DOWN * ACROSS; ++turn) {
        uvec2 first = corner + seat_of(block) + uvec2(turn / ACROSS * SHAPE_M, turn % ACROSS * SHAPE_N);
        if (first.x >= m || first.y >= n) continue;
        // A variable index would move the sums out of registers.
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
                if (ours && turn == i * ACROSS + j) {
                    coopMatStore(SumMatrix(Result)(sums[i][j]), spilled, 0u, SHAPE_N, ROW_MAJOR);
                }
            }
        }
        barrier();
        for (uint index = gl_LocalInvocationIndex; index < SHAPE_M * SHAPE_N; index += LOCAL_SIZE) {
            uvec2 place = first + uvec2(index / SHAPE_N, index % SHAPE_N);
            if (place.x < m && place.y < n) c[place.x * n + place.y] = spilled[index];
        }
        barrier();
    }
}

void main() {
    uvec2 corner;
    if (!find_tile(corner)) return;
    bool whole = corner.x + TILE_M <= m && corner.y + TILE_N <= n && n % 4u == 0u;
    // One pass, unless the driver runs fewer subgroups than there are blocks.
    for (uint first = 0u; first < BLOCKS; first += gl_NumSubgroups) {
        uint block = first + gl_SubgroupID;
        seat = seat_of(block % BLOCKS);
        [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
            [[unroll]] for (uint j = 0u; j < ACROSS; ++j) sums[i][j] = SumMatrix(Sum)(0);
        }
        multiply_tile(corner);
        if (whole && block < BLOCKS) store_whole(corner + seat);
        for (uint other = first; !whole && other < min(BLOCKS, first + gl_NumSubgroups); ++other) {
            store_clipped(corner, other, other == block);
        }
        barrier();
    }
}
