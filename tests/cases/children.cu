#include <stdio.h>

struct Span { int* values; int count; };
__global__ void fill(Span span, char step) { span.values[threadIdx.x] = threadIdx.x * step; }
template <int FACTOR> __global__ void scale(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= FACTOR; }
__global__ void show(const int* x, int at) { printf("%d\n", x[at]); }
__global__ void set(int* x) { *x = 7; }

// Sums by halves. Each launch's tail adds what its two children left.
__global__ void join(int* x, int half) { x[0] += x[half]; }
__global__ void sum(int* x, int count) {
    if (count == 1) return;
    for (int side : {0, 1}) sum<<<1, 1, 0, cudaStreamFireAndForget>>>(x + side * count / 2, count / 2);
    join<<<1, 1, 0, cudaStreamTailLaunch>>>(x, count / 2);
}

__global__ void in_order(int* x) {
    if (blockIdx.x == 0) show<<<1, 1, 0, cudaStreamTailLaunch>>>(x, 0);
    fill<<<1, 4>>>({x + 4 * blockIdx.x, 4}, blockIdx.x + 1);
    scale<10><<<2, 2>>>(x + 4 * blockIdx.x);
    sum<<<1, 1>>>(x + 4 * blockIdx.x, 4);
}

__global__ void two_streams(int* x, bool waits) {
    cudaStream_t first, second;
    cudaEvent_t filled;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking), cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&filled, cudaEventDisableTiming);
    fill<<<1, 4, 0, first>>>({x, 4}, 5);  // FIRST
    cudaEventRecord(filled, first);
    if (waits) cudaStreamWaitEvent(second, filled, 0);
    show<<<1, 1, 0, second>>>(x, 3);  // SECOND
    cudaStreamDestroy(first), cudaStreamDestroy(second), cudaEventDestroy(filled);
}

__global__ void too_wide(int* x, bool asks) {
    if (threadIdx.x == 1) set<<<1, 2000>>>(x);  // WIDE
    if (!asks) return;
    cudaError_t peeked = cudaPeekAtLastError(), got = cudaGetLastError();
    printf("%d %d %d %s\n", peeked, got, cudaGetLastError(), cudaGetErrorString(got));
}

__global__ void release(int* x) { cudaFree(x); }
__global__ void on_heap() {
    int* x;
    cudaMalloc(&x, 16);
    fill<<<1, 4>>>({x, 4}, 3), show<<<1, 1>>>(x, 2), release<<<1, 1>>>(x);
}

__global__ void each_block(int* x) { scale<2><<<1, 4>>>(x); }  // EACH
__global__ void each_sets(int* x) { set<<<1, 1>>>(x); }
__global__ void overrun(int* x) { scale<3><<<1, 9>>>(x); }
__device__ __noinline__ void pass_on(int* x) { set<<<1, 1>>>(x); }  // PASS
__global__ void lend(bool is_shared) {
    __shared__ int common;
    int own;
    pass_on(is_shared ? &common : &own);
}
__global__ void clear(int* x) { cudaMemsetAsync(x, 0, 4); }

int main() {
    int* x;
    cudaMallocManaged(&x, 8 * sizeof(int));
    for (int i = 0; i < 8; ++i) x[i] = 1;
    BODY
    return cudaDeviceSynchronize();
}
