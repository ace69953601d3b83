// The multi-pass way to learn the weight of all earlier tiles: earlier dispatches have summed and scanned them.
layout(binding = 1) readonly buffer TileSums { uint tile_sums[]; };

uint claim_tile() { return workgroup_number(); }

void prepare_tile(uint tile) {}

uint sum_before_tile(uint tile, uint own_weight) { return tile == 0u ? 0u : tile_sums[tile - 1u]; }
