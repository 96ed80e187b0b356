// Each way for the blocks of a cluster to hand each other values, with the mistakes that it allows.
// In all of them, y[i] gets the element of x that the block's partner read.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/atomic>
namespace cg = cooperative_groups;

enum Mistake { NONE, NO_FIRST_SYNC, NO_MIDDLE_SYNC, NO_LAST_SYNC, EARLY_ARRIVAL, NO_ARRIVAL, HALF_SYNC, GRID_RANK,
               OVERRUN, UNSET, NO_WAIT, OWN_SPACE, BLOCK_SCOPE, CLUSTER_SCOPE, NO_FENCE, REFILL };
using Barrier = unsigned long long;
constexpr int N = 64;

__device__ unsigned at(const void* pointer) { return __cvta_generic_to_shared(pointer); }
__device__ unsigned partner() { return cg::this_cluster().block_rank() ^ 1; }
__device__ unsigned in_partner(const void* pointer) {
    unsigned twin;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(twin) : "r"(at(pointer)), "r"(partner()));
    return twin;
}
__device__ void sync_unless(bool is_skipped) { is_skipped ? __syncthreads() : cg::this_cluster().sync(); }
__device__ void set_up(Barrier* barrier, int count) {
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(at(barrier)), "r"(count) : "memory");
}
__device__ void expect(Barrier* barrier, int bytes) {
    if (threadIdx.x == 0)
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(barrier)), "r"(bytes) : "memory");
}
__device__ void wait_for(Barrier* barrier) {
    for (int is_over = 0; !is_over;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(is_over) : "r"(at(barrier)) : "memory");
}
#define NAMES [[maybe_unused]] auto cluster = cg::this_cluster(); int t = threadIdx.x, i = blockIdx.x * N + t

template <int M> __global__ void pull(const float* x, float* y) {
    __shared__ float own[N];
    NAMES;
    sync_unless(M == NO_FIRST_SYNC);
    if (M != UNSET || t > 0) own[t] = x[i];  // FILL
    if (M != HALF_SYNC || t < 32) sync_unless(M == NO_FIRST_SYNC || M == NO_MIDDLE_SYNC);
    else __syncthreads();
    y[i] = cluster.map_shared_rank(own, M == GRID_RANK ? blockIdx.x ^ 1 : partner())[t + (M == OVERRUN)];  // PULL
    sync_unless(M == NO_LAST_SYNC || M == REFILL);
    if (M == REFILL) own[t] = 0, cluster.sync();  // REFILL
}

template <int M> __global__ void split(const float* x, float* y) {
    __shared__ float own[N];
    NAMES;
    cluster.sync();
    if (M == EARLY_ARRIVAL) __cluster_barrier_arrive();
    asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(in_partner(own + t)), "f"(x[i]) : "memory");  // PUSH
    if (M != EARLY_ARRIVAL && M != NO_ARRIVAL) __cluster_barrier_arrive();
    __cluster_barrier_wait();  // WAIT
    y[i] = own[t];  // TAKE
    if (M == EARLY_ARRIVAL) cluster.sync();
}

template <int M> __global__ void arrive(const float* x, float* y) {
    __shared__ float own[N];
    __shared__ Barrier full;
    NAMES;
    cluster.sync();
    set_up(&full, N);
    sync_unless(M == NO_MIDDLE_SYNC);
    if (M == OWN_SPACE) asm volatile("st.shared.f32 [%0], %1;" ::"r"(in_partner(own + t)), "f"(x[i]) : "memory");  // OWN
    else cluster.map_shared_rank(own, partner())[t] = x[i];  // SEND
    asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(in_partner(&full)) : "memory");  // ARRIVE
    if (M != NO_WAIT && M != NO_LAST_SYNC) wait_for(&full);
    if (M != NO_LAST_SYNC) y[i] = own[t];  // RECEIVE
    if (M == NO_WAIT) cluster.sync();
}

template <int M> __global__ void flag(const float* x, float* y) {
    __shared__ float own[N];
    __shared__ int is_full;
    NAMES;
    if (t == 0) is_full = 0;
    cluster.sync();
    cluster.map_shared_rank(own, partner())[t] = x[i];  // DATA
    __syncthreads();
    if (M == BLOCK_SCOPE) __threadfence_block();
    else if (M != NO_FENCE) asm volatile("fence.acq_rel.cluster;" ::: "memory");
    if (t == 0) asm volatile("red.relaxed.cluster.shared::cluster.add.u32 [%0], 1;" ::"r"(in_partner(&is_full)) : "memory");
    for (int seen = 0; !seen;) asm volatile("ld.acquire.cluster.shared.u32 %0, [%1];" : "=r"(seen) : "r"(at(&is_full)) : "memory");
    y[i] = own[t];  // USE
    if (M != NONE) cluster.sync();
}

// A cluster's blocks add halves to two elements: the partner's, or by mistake those of the first cluster.
template <int M> __global__ void add(const float* x, float* y) {
    NAMES;
    y[i] = 0;
    cluster.sync();
    for (int to : {i, i ^ N}) {
        float half = x[to ^ N] / 2, *sum = M == CLUSTER_SCOPE ? (float*)x + 4 * N : y + to;
        if (M == BLOCK_SCOPE) atomicAdd_block(sum, half);  // NARROW
        else asm volatile("red.relaxed.cluster.add.f32 [%0], %1;" ::"l"(sum), "f"(half) : "memory");  // ADD
    }
}

template <int M> __global__ void store_async(const float* x, float* y) {
    __shared__ float own[N];
    __shared__ Barrier full;
    NAMES;
    set_up(&full, 1);
    cluster.sync();
    expect(&full, sizeof own);
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(in_partner(own + t)), "f"(x[i]), "r"(in_partner(&full)) : "memory");  // STORE
    M == NO_WAIT ? cluster.sync() : wait_for(&full);
    y[i] = own[t];  // STORED
}

template <int M> __global__ void copy_across(const float* x, float* y) {
    __shared__ alignas(16) float from[N], to[N];
    __shared__ Barrier full;
    NAMES;
    set_up(&full, 1);
    from[t] = x[i];  // SOURCE
    if (M != NO_FENCE) asm volatile("fence.proxy.async;" ::: "memory");
    cluster.sync();
    expect(&full, sizeof to);
    if (t == 0) asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" ::"r"(in_partner(to)), "r"(at(from)), "r"(in_partner(&full)) : "memory");  // COPY
    wait_for(&full);
    y[i] = to[t];
    if (M == REFILL) from[t] = 0;  // CLEAR
    sync_unless(M == NO_LAST_SYNC);
}

// Each block fetches its own part of x for both.
template <int M> __device__ void both(const float* x, const CUtensorMap* map, float* y) {
    __shared__ alignas(128) float parts[2][N];
    __shared__ Barrier full;
    NAMES;
    set_up(&full, 1);
    sync_unless(M == NO_FIRST_SYNC);
    expect(&full, sizeof parts);
    unsigned to = at(parts[cluster.block_rank()]);
    unsigned short ranks = M == GRID_RANK ? 0b111 : 0b11;
    if (t == 0 && !map) asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 256, [%2], %3;" ::"r"(to), "l"(x + i), "r"(at(&full)), "h"(ranks) : "memory");  // BULK
    if (t == 0 && map) asm volatile("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%2}], [%3], %4;" ::"r"(to), "l"(map), "r"(i), "r"(at(&full)), "h"(ranks) : "memory");  // TILE
    M == NO_WAIT ? cluster.sync() : wait_for(&full);
    y[i] = parts[partner()][t];  // PART
    cluster.sync();
}
template <int M> __global__ void multicast(const float* x, float* y) { both<M>(x, nullptr, y); }
template <int M> __global__ void tiles(const __grid_constant__ CUtensorMap map, float* y) { both<M>(nullptr, &map, y); }
