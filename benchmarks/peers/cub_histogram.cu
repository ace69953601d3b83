#include <cub/device/device_histogram.cuh>

extern "C" int histogram_u8(
    void* scratch, size_t* scratch_bytes, const unsigned char* in, unsigned* counts, int n, cudaStream_t stream
) {
    return cub::DeviceHistogram::HistogramEven(scratch, *scratch_bytes, in, counts, 257, 0, 256, n, stream);
}
