"""Launches at a card's sizes: which engine runs them, and that no check is lost."""

import pytest

from notebook_client import Kernel

pytestmark = pytest.mark.simulator

KERNELS = """%%cuda
#include <mma.h>
using namespace nvcuda;

__global__ void twice(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
__global__ void alone(const float* x, float* y, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] + y[i];
}
__global__ void total(const float* x, float* sum, int n) {
    float own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        own += x[i];
    for (int by = 16; by > 0; by /= 2) own += __shfl_down_sync(~0u, own, by);
    if (threadIdx.x % 32 == 0) atomicAdd(sum, own);
}
__global__ void scan(const float* x, float* y, int skipper) {
    __shared__ float part[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    part[t] = x[i];
    __syncthreads();
    for (int by = 1; by < 256; by *= 2) {
        float before = 0;
        if (t >= by) before = part[t - by];
        if (blockIdx.x != skipper) __syncthreads();
        part[t] += before;
        __syncthreads();
    }
    y[i] = part[t];
}
__global__ void stray(const float* x, float* y, int from, int to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i == from ? to : i] = x[i];
}
__global__ void forgets(const float* x, float* y, int forgetful) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value;
    if (i != forgetful) value = x[i];
    y[i] = value;
}
__global__ void tensor(const half* A, const half* B, float* C, int n) {
    __shared__ __align__(32) half tile[2][16][24];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    int warp = threadIdx.x / 32, row = blockIdx.y * 16, column = (2 * blockIdx.x + warp) * 16;
    for (int k = 0; k < n; k += 16) {
        for (int at = threadIdx.x % 32; at < 256; at += 32)
            tile[warp][at / 16][at % 16] = B[(k + at / 16) * n + column + at % 16];
        wmma::load_matrix_sync(a, A + row * n + k, n);
        wmma::load_matrix_sync(b, tile[warp][0], 24);
        wmma::mma_sync(sum, a, b, sum);
    }
    wmma::store_matrix_sync(C + row * n + column, sum, n, wmma::mem_row_major);
}
__global__ void counted(float* y, int turns) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
    for (int turn = 0; turn < turns; turn++) sum += turn ^ 5;
    y[i] = sum;
}
%%triton
@triton.jit
def product(A, B, C, n, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    steps, sums = tl.arange(0, 32), tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, 32):
        a = tl.load(A + rows * n + k + steps[None, :], rows < n, 0.0)
        b = tl.load(B + (k + steps[:, None]) * n + columns, columns < n, 0.0)
        sums += tl.dot(a, b)
    tl.store(C + rows * n + columns, sums, (rows < n) & (columns < n))
"""
N = 1 << 18
ARRAYS = f"""
%array x: f32[{N}] = np.random.default_rng(1).random({N})
%array y: f32[{N}] = 1
%array sum: f32[1] = 0
%array A: f16[96, 96] = np.random.default_rng(2).random((96, 96))
%array C: f32[96, 96]
"""
BLOCKS = f"<<<{N // 256}, 256>>>"


def define(kernel):
    cuda, triton = KERNELS.split("%%triton")
    kernel.ok(cuda)
    kernel.ok("%%triton" + triton)
    return kernel


@pytest.fixture(scope="module")
def wide(kernel):
    return define(kernel)


@pytest.fixture(scope="module")
def interpreter():
    kernel = Kernel(env={"WARPBOOK_DEVICE": "sim", "WARPBOOK_ENGINE": "interpreter"})
    yield define(kernel)
    kernel.stop()


@pytest.mark.parametrize(
    ("launch", "output", "expected"),
    [
        (f"twice{BLOCKS}(x, y, {N - 5})", "y", "np.r_[2 * x[:-5], [1] * 5]"),
        (f"alone<<<1, 1>>>(x, y, {N})", "y", "x + 1"),
        (f"total<<<100, 96>>>(x, sum, {N})", "sum", "[x.sum(dtype=float)]"),
        (f"scan{BLOCKS}(x, y, -1)", "y", "x.reshape(-1, 256).cumsum(1).ravel()"),
        ("tensor<<<(3, 6), 64>>>(A, A, C, 96)", "C", "A.astype(float) @ A"),
        ("product[(2, 2)](A, A, C, 96, TILE=64)", "C", "A.astype(float) @ A"),
        ("product[(3, 3)](A, A, C, 96, TILE=32)", "C", "A.astype(float) @ A"),
    ],
)
def test_the_wide_engine_gives_the_interpreters_very_bits(
    wide, interpreter, launch, output, expected
):
    engines, bits = [], []
    for kernel in wide, interpreter:
        [result] = kernel.ok(f"{ARRAYS}%launch {launch}").results("launch")
        kernel.ok(f"%%python\nnp.testing.assert_allclose({output}, {expected}, rtol=1e-4)")
        engines.append(result["engine"])
        digest = f"import hashlib\nprint(hashlib.sha256({output}).hexdigest())"
        bits.append(kernel.ok(f"%%python\n{digest}").stdout)
    assert engines == ["wide", "interpreter"]
    assert bits[0] == bits[1]


@pytest.mark.parametrize(
    ("launch", "kind"),
    [
        (f"scan{BLOCKS}(x, y, 777)", "race"),
        (f"stray{BLOCKS}(x, y, 123456, {N})", "out-of-bounds"),
        (f"stray{BLOCKS}(x, y, 1234, 234567)", "race"),
        (f"forgets{BLOCKS}(x, y, 123456)", "uninitialized"),
        (f"alone<<<1, 1>>>(x, y, {N + 1})", "out-of-bounds"),
    ],
)
def test_a_fault_in_one_thread_of_many_gets_the_interpreters_diagnosis(
    wide, interpreter, launch, kind
):
    faults = []
    for kernel in wide, interpreter:
        failed = kernel.fails(f"{ARRAYS}%launch {launch}", "KernelFault")
        faults.append(failed.results("launch")[0]["faults"])
        kernel.ok("%check y == 1")
    assert faults[0] == faults[1]
    assert faults[0][0]["kind"] == kind


@pytest.fixture(scope="module")
def two_cores():
    """How much is vast goes by the cores."""
    kernel = Kernel(env={"WARPBOOK_DEVICE": "sim", "RAYON_NUM_THREADS": "2"})
    yield define(kernel)
    kernel.stop()


def test_a_vast_launch_is_checked_in_a_sample_and_says_so_but_not_by_sanitize(two_cores):
    launch = "counted<<<4096, 1024>>>(y, 5000)"
    result = two_cores.ok(f"%array y: f32[{1 << 22}]\n%launch {launch}")
    checked = result.results("launch")[0]["checked_blocks"]
    assert 0 < checked < 4096
    assert f"sought in {checked} of its 4096 blocks" in result.text
    two_cores.ok("%check y == (np.arange(5000) ^ 5).sum()")
    assert two_cores.ok(f"%launch {launch}").results("launch")[0]["checked_blocks"] == checked
    assert two_cores.ok(f"%sanitize {launch}").results("launch")[0]["checked_blocks"] is None


def test_a_vast_launch_still_has_its_bounds_checked_in_every_block(two_cores):
    two_cores.ok("""%%cuda
        __global__ void strays(float* y, int block) {
            int sum = 0;
            for (int turn = 0; turn < 5000; turn++) sum += turn;
            y[blockIdx.x == block ? -1 - (int)threadIdx.x : blockIdx.x * 1024 + threadIdx.x] = sum;
        }""")
    cell = f"%array y: f32[{1 << 22}] = 0\n%launch strays<<<4096, 1024>>>(y, 4001)"
    [fault] = two_cores.fails(cell, "KernelFault").results("launch")[0]["faults"]
    assert (fault["kind"], fault["block"]) == ("out-of-bounds", [4001, 0, 0])


def test_a_fault_in_the_last_block_of_a_vast_launch_is_diagnosed_from_the_sample(two_cores):
    cell = f"%array y: f32[{(1 << 22) - 3}]\n%launch counted<<<4096, 1024>>>(y, 5000)"
    assert "at least 2 more" in two_cores.fails(cell, "KernelFault").error_text
