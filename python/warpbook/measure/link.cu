// Prints the GB/s of copies to the card and back: from pinned memory, then from ordinary memory.
#include <algorithm>
#include <cstdio>
#include <cstring>
int main() {
    const size_t bytes = 64 << 20;
    void *card, *hosts[2] = {nullptr, malloc(bytes)};
    cudaMalloc(&card, bytes);
    cudaMallocHost(&hosts[0], bytes);
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end);
    for (void* host : hosts) {
        memset(host, 1, bytes);
        float ms[5];
        for (float& own : ms) {
            cudaEventRecord(start);
            cudaMemcpy(card, host, bytes, cudaMemcpyHostToDevice);
            cudaMemcpy(host, card, bytes, cudaMemcpyDeviceToHost);
            cudaEventRecord(end);
            cudaEventSynchronize(end);
            cudaEventElapsedTime(&own, start, end);
        }
        std::sort(ms, ms + 5);
        printf("%f\n", 2 * bytes / ms[2] / 1e6);
    }
    return cudaGetLastError();
}
