#include <cub/device/device_radix_sort.cuh>

extern "C" int sort_keys_u32(
    void* scratch, size_t* scratch_bytes, const unsigned* keys, unsigned* sorted_keys, int n, cudaStream_t stream
) {
    return cub::DeviceRadixSort::SortKeys(scratch, *scratch_bytes, keys, sorted_keys, n, 0, 32, stream);
}

extern "C" int sort_pairs_u32(
    void* scratch, size_t* scratch_bytes, const unsigned* keys, unsigned* sorted_keys, const unsigned* values,
    unsigned* sorted_values, int n, cudaStream_t stream
) {
    return cub::DeviceRadixSort::SortPairs(
        scratch, *scratch_bytes, keys, sorted_keys, values, sorted_values, n, 0, 32, stream
    );
}
