#include <cub/device/device_reduce.cuh>

extern "C" int sum_f32(
    void* scratch, size_t* scratch_bytes, const float* in, float* sum, int n, cudaStream_t stream
) {
    return cub::DeviceReduce::Sum(scratch, *scratch_bytes, in, sum, n, stream);
}
