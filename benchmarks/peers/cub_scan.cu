#include <cub/device/device_scan.cuh>

extern "C" int inclusive_sum_u32(
    void* scratch, size_t* scratch_bytes, const unsigned* in, unsigned* sums, int n, cudaStream_t stream
) {
    return cub::DeviceScan::InclusiveSum(scratch, *scratch_bytes, in, sums, n, stream);
}
