#include <cub/device/device_reduce.cuh>

extern "C" int argmax_f32(
    void* scratch, size_t* scratch_bytes, const float* in, float* value, long long* index, int n, cudaStream_t stream
) {
    return cub::DeviceReduce::ArgMax(scratch, *scratch_bytes, in, value, index, n, stream);
}
