#include <cub/device/device_select.cuh>

struct AboveZero {
    __device__ bool operator()(float value) const { return value > 0; }
};

extern "C" int select_f32(
    void* scratch, size_t* scratch_bytes, const float* in, float* kept, int* count, int n, cudaStream_t stream
) {
    return cub::DeviceSelect::If(scratch, *scratch_bytes, in, kept, count, n, AboveZero{}, stream);
}
