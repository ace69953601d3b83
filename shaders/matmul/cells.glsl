// Shared memory that cooperative matrices are loaded from is addressed in Cells: 16 bytes, or 8 where a matrix's rows
// are no longer than that.
#ifdef NARROW_CELLS
#define Cell uvec2
const uint CELLS_PER_VECTOR = 2u;
#define PUT_VECTOR(cells, index, vector) { cells[index] = vector.xy; cells[(index) + 1u] = vector.zw; }
#else
#define Cell uvec4
const uint CELLS_PER_VECTOR = 1u;
#define PUT_VECTOR(cells, index, vector) { cells[index] = vector; }
#endif
const uint PER_CELL = PER_VECTOR / CELLS_PER_VECTOR;

// With an odd number of vectors from row to row, eight rows in a column fall in different banks.
#define PITCH(vectors) (((vectors) | 1u) * CELLS_PER_VECTOR)
