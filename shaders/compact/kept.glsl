// A compaction's output: the kept words, and how many they are.
layout(binding = 2) writeonly buffer Kept { uint kept[]; };
layout(binding = 3) writeonly buffer Count { uint kept_count; };

// `end` is the place after the last word kept by the invocation at `position` in the tile.
void report_count(uint tile, uint position, uint end) {
    if (tile == tile_count() - 1u && position == gl_WorkGroupSize.x - 1u) kept_count = end;
}
