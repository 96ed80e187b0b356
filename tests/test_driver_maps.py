"""Tensor maps that a program makes with the driver's own call."""

import pytest

from one_build import choosing

pytestmark = [pytest.mark.device, pytest.mark.usefixtures("hopper")]

HEAD = r"""%%cuda -c "-lcuda"
#include <cuda.h>
#include <cuda/barrier>
#include <stdio.h>
namespace ptx = cuda::ptx;
__global__ void corner(const __grid_constant__ CUtensorMap map, const CUtensorMap* stored) {
    __shared__ alignas(128) int tile[4][8];
    __shared__ uint64_t full;
    ptx::mbarrier_init(&full, 1), ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full, 128);
    const CUtensorMap* own = stored ? stored : &map;
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, own, {12, 5}, &full);
    while (!ptx::mbarrier_try_wait_parity(&full, 0)) {}
    printf("%d %d %d\n", tile[0][0], tile[2][3], tile[3][4]);
}
int main() {
    int *x, values[256];
    for (int i = 0; i < 256; i++) values[i] = i;
    cudaMalloc(&x, 1024), cudaMemcpy(x, values, 1024, cudaMemcpyDefault);
    CUtensorMap map, *stored = nullptr;
    cuuint64_t shape[] = {16, 8}, strides[] = {64};
    cuuint32_t rank = 2, tile[] = {8, 4}, steps[] = {1, 1};
    auto swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
    auto call = cuTensorMapEncodeTiled;
    auto make = [&] {
        return call(&map, CU_TENSOR_MAP_DATA_TYPE_INT32, rank, x, shape, strides, tile, steps,
                    CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    };
    auto run = [&] { corner<<<1, 1>>>(map, stored), cudaDeviceSynchronize(); };
    auto say = [](CUresult code) { const char* s; cuGetErrorName(code, &s), puts(s); };
"""
LOOK_UP = 'cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&call, 12000, 0);'
STORE = "cudaMalloc(&stored, 128), cudaMemcpy(stored, &map, 128, cudaMemcpyDefault);"
RIGHT = {
    "make(), run();": "92 127 0",
    f"call = nullptr; {LOOK_UP} make(), run();": "92 127 0",
    f"make(); {STORE} map = {{}}, run();": "92 127 0",
    "make(), cuTensorMapReplaceAddress(&map, x + 128), run();": "220 255 0",
}
REFUSED = {
    "x += 1;": "doesn't start at a multiple of 16 bytes",
    "rank = 0;": "a rank of 0",
    "shape[1] = 0;": "a dimension that is empty",
    "strides[0] = 72;": "a stride of 72 bytes",
    "tile[1] = 257;": "a side of 257",
    "tile[0] = 6;": "rows are 24 bytes",
    "tile[0] = 16, swizzle = CU_TENSOR_MAP_SWIZZLE_32B;": "more than its swizzle's 32",
}


def run(kernel, body):
    bodies = [*RIGHT, *(f"{change} say(make()); return 1;" for change in REFUSED)]
    return kernel.run(HEAD + choosing(body, bodies) + "\n}")


@pytest.mark.parametrize(("body", "printed"), RIGHT.items())
def test_a_map_brings_its_tile(kernel, body, printed):
    result = run(kernel, body)
    assert (result.ename, result.stdout.strip()) == (None, printed), result.error_text


@pytest.mark.parametrize(("change", "words"), REFUSED.items())
def test_what_the_driver_refuses_is_refused_and_explained(kernel, change, words):
    result = run(kernel, f"{change} say(make()); return 1;")
    assert result.stdout.strip() == "CUDA_ERROR_INVALID_VALUE"
    is_simulated = kernel.ok("%device").results("device")[0]["device"] == "sim"
    assert words in result.error_text or not is_simulated
