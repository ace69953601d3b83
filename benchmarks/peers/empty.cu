__global__ void nothing() {}

extern "C" int launch_nothing(void* scratch, size_t* scratch_bytes, int n, cudaStream_t stream) {
    *scratch_bytes = 1;
    nothing<<<1, n, 0, stream>>>();
    return cudaGetLastError();
}
