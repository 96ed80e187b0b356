// Each kernel exercises one figure of a card, for as many turns as it is given.

__global__ void nothing() {}

struct Fma32 {
    float x;
    __device__ void step() { asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x)); }
};
struct Fma64 {
    double x;
    __device__ void step() { asm volatile("fma.rn.f64 %0, %0, %0, %0;" : "+d"(x)); }
};
struct Special {
    float x;
    __device__ void step() { asm volatile("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x)); }
};
struct Barrier {
    float x;
    __device__ void step() { __syncthreads(); }
};
struct Tensor {
    float x, y, z, w;
    __device__ void step() {
#if __CUDA_ARCH__ >= 800
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
#else
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %4}, {%4}, {%0, %1, %2, %3};"
#endif
                     : "+f"(x), "+f"(y), "+f"(z), "+f"(w) : "r"(0x2E66AD33u + threadIdx.x));
    }
};

// In each turn, each of so many chains takes so many steps, and a step waits for the one before it.
template <class Chain, int STEPS, int CHAINS = 1>
__global__ void chains(float* out, int turns) {
    Chain own[CHAINS] = {};
    for (int i = 0; i < CHAINS; ++i) own[i].x = 1.0f / (2 + i + threadIdx.x);
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn)
#pragma unroll
        for (int i = 0; i < STEPS * CHAINS; ++i) own[i % CHAINS].step();
    float sum = 0;
    for (int i = 0; i < CHAINS; ++i) sum += own[i].x;
    out[threadIdx.x] = sum;
}

// Each load gives the place of the next.
template <bool SKIPS_L1, int STEPS>
__global__ void chase(const unsigned* next, unsigned* out, int turns) {
    unsigned at = threadIdx.x;
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn)
#pragma unroll
        for (int i = 0; i < STEPS; ++i) at = SKIPS_L1 ? __ldcg(next + at) : next[at];
    *out = at;
}

// The same, with no arithmetic between two loads: each word holds its own address.
template <int STEPS>
__global__ void chase_shared(unsigned* out, int turns) {
    __shared__ unsigned words[32];
    unsigned at = words[threadIdx.x] = __cvta_generic_to_shared(words + threadIdx.x);
    __syncthreads();
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn)
#pragma unroll
        for (int i = 0; i < STEPS; ++i) asm volatile("ld.shared.u32 %0, [%0];" : "+r"(at) :: "memory");
    out[threadIdx.x] = at;
}

__global__ void stream(const uint4* from, uint4* to) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

__global__ void scattered(const unsigned* places, const unsigned* table, unsigned* to) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = table[places[i]];
}

// All the blocks go round and round `count` elements, a power of two that the L2 holds.
__global__ void read_l2(const uint4* from, unsigned count, unsigned* out, int turns) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
#pragma unroll 8
    for (int turn = 0; turn < turns; ++turn) {
        uint4 four = __ldcg(from + ((i + turn * 4096) & (count - 1)));
        sum += four.x ^ four.y ^ four.z ^ four.w;
    }
    if (sum == 1) *out = sum;
}

// As in a matrix product, a row of blocks reads one strip, and a column of blocks another.
__global__ void read_strips(const uint4* from, unsigned* out, int turns) {
    unsigned sum = 0, strips[2] = {blockIdx.x, gridDim.x + blockIdx.y};
#pragma unroll 4
    for (int turn = 0; turn < turns; ++turn)
        for (unsigned strip : strips) {
            uint4 four = __ldcg(from + (strip * 32 + turn % 32) * blockDim.x + threadIdx.x);
            sum += four.x ^ four.y ^ four.z ^ four.w;
        }
    if (sum == 1) *out = sum;
}

// Each lane writes one word of a line of its own. Many threads store to each word, all one value.
__global__ void write_l2(unsigned* to, unsigned lines, int turns) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int turn = 0; turn < turns; ++turn) to[32 * ((i + turn * 1024) & (lines - 1))] = 1;
}

// The same, with whole lines.
__global__ void fill_l2(uint4* to, unsigned count, int turns) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int turn = 0; turn < turns; ++turn) to[(i + turn * 4096) & (count - 1)] = {1, 1, 1, 1};
}

// The place is loaded, so that the assembler can't see that a warp's lanes share it.
template <class T>
__global__ void contend(const unsigned* zeros, T* sum) {
    atomicAdd(sum + zeros[threadIdx.x], T(threadIdx.x));
}

// Each block follows the links of its own stretch, and then perhaps those that another has just read.
__global__ void chase_stretches(const unsigned* next, unsigned* out, unsigned links, int laps) {
    unsigned at = 0;
    for (int lap = 0; lap < laps; ++lap) {
        at = (blockIdx.x + lap) % gridDim.x * 64 * links + at % 2;
        for (int i = 0; i < links; ++i) at = __ldcg(next + at);
    }
    out[blockIdx.x] = at;
}

// Each turn waits for a word from DRAM, and may write one back. No word is 0.
template <bool WRITES>
__global__ void take_turns(const unsigned* from, unsigned* to, int turns) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn, i += gridDim.x * blockDim.x) {
        unsigned word = from[i];
        if (word == 0) __trap();
        if (WRITES) to[i] = word;
    }
}
