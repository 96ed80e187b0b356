// The same for Hopper's own instructions.
#include <cooperative_groups.h>
#include <cuda/ptx>
namespace ptx = cuda::ptx;

// Signs and digits at random, since real values draw more power than zeros, and so slow the clock.
__device__ unsigned long long describe_noise() {
    __shared__ alignas(1024) unsigned words[8192];
    for (unsigned i = threadIdx.x; i < 8192; i += blockDim.x) {
        unsigned mixed = i * 0x9E3779B1u;
        words[i] = (mixed ^ mixed >> 15) * 0x85EBCA6Bu & 0x8FFF8FFFu | 0x30003000u;
    }
    ptx::fence_proxy_async(ptx::space_shared);
    __syncthreads();
    return __cvta_generic_to_shared(words) % (1 << 18) / 16 | (1024ull / 16) << 32 | 1ull << 62;
}

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)

// In each turn, each warpgroup adds a product of 64 × 128 × 64.
__global__ void large_products(float* out, int turns) {
    unsigned long long tile = describe_noise();
    float sums[64] = {};
    for (int turn = 0; turn < turns; ++turn) {
        asm volatile("wgmma.fence.sync.aligned;" : SUMS :: "memory");
        for (int k = 0; k < 8; k += 2)
            asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "
                "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
                " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
                " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
                " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
                " %64, %65, 1, 1, 1, 0, 0;" : SUMS : "l"(tile + k), "l"(tile + 1024 + k) : "memory");
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS :: "memory");
    float sum = 0;
    for (float own : sums) sum += own;
    if (sum == 1) out[threadIdx.x] = sum;
}

// Each step starts the smallest product, and waits for it.
template <int STEPS>
__global__ void small_products(float* out, int turns) {
    unsigned long long tile = describe_noise();
    float sums[4] = {};
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn)
#pragma unroll
        for (int i = 0; i < STEPS; ++i)
            asm volatile("wgmma.fence.sync.aligned;"
                "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
                "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                : FOUR(0) : "l"(tile) : "memory");
    out[threadIdx.x] = sums[0] + sums[1] + sums[2] + sums[3];
}

// The two blocks of each cluster go round and round each other's shared memory.
__global__ void read_peer(float* out, int turns) {
    __shared__ float own[4096];
    auto cluster = cooperative_groups::this_cluster();
    for (int i = threadIdx.x; i < 4096; i += blockDim.x) own[i] = i;
    cluster.sync();
    const float* theirs = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
    float sum = 0;
#pragma unroll 8
    for (int turn = 0; turn < turns; ++turn) sum += theirs[(threadIdx.x + 256 * turn) % 4096];
    cluster.sync();
    if (sum == 1) *out = sum;
}
