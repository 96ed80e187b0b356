"""The simulator beside a card: the stack, special registers, headers and atomics."""

import pytest

pytestmark = pytest.mark.simulator

RECURSIONS = """%%cuda
__device__ int thin(int n) { return n == 0 ? 0 : (3 * thin(n - 1) + n) % 1000; }
__device__ int thick(int n) {
    volatile int own[64];
    for (int i = 0; i < 64; ++i) own[i] = i;
    return n == 0 ? 0 : thick(n - 1) + own[n % 64];
}
__device__ int tail(int n, int sum) { return n == 0 ? sum : tail(n - 1, sum + n); }
__device__ __noinline__ int wide(int n) {
    volatile int own[3000];
    for (int i = 0; i < 3000; ++i) own[i] = i;
    return own[n];
}
__global__ void recurse(int* o, int which, int n) {
    *o = which == 0 ? thin(n) : which == 1 ? thick(n) : tail(n, 0);
}
__global__ void call_wide(int* o) { *o = wide(*o + 7); }
"""
MAIN = """#include <cstdio>
#include <cstdlib>
int main(int, char** words) {
    int* o;
    cudaMallocManaged(&o, 4);
    if (int bytes = atoi(words[1])) cudaDeviceSetLimit(cudaLimitStackSize, bytes);
    recurse<<<1, 1>>>(o, atoi(words[2]), atoi(words[3]));
    if (cudaDeviceSynchronize()) return 1;
    printf("%d", *o);
}"""


def thin(depth):
    value = 0
    for n in range(1, depth + 1):
        value = (3 * value + n) % 1000
    return value


def check_stack_of_cells(kernel):
    kernel.ok(RECURSIONS + "%array o: i32[1] = 0\n%launch call_wide<<<1, 1>>>(o)\n%check o == 7")
    for which, depth, value in (0, 30, thin(30)), (1, 1, 1), (2, 3000, sum(range(3001))):
        kernel.ok(f"%launch recurse<<<1, 1>>>(o, {which}, {depth})\n%check o == {value}")
    for which, depth, line in (0, 1200, 2), (1, 32, 6):
        result = kernel.fails(f"%launch recurse<<<1, 1>>>(o, {which}, {depth})", "KernelFault")
        assert result.results("launch")[0]["faults"][0]["line"] == line
        assert "ran out of stack: a thread has 1,024 bytes" in result.error_text


def test_a_recursion_has_a_cards_1_kib_and_other_calls_have_what_they_need(kernel):
    check_stack_of_cells(kernel)


@pytest.mark.gpu
def test_a_card_overflows_where_the_simulator_does(start_kernel):
    check_stack_of_cells(start_kernel())


def test_a_program_gets_the_stack_that_it_asks_for(start_kernel, tmp_path):
    (tmp_path / "deep.cu").write_text(RECURSIONS.removeprefix("%%cuda") + MAIN)
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"}, cwd=tmp_path)
    kernel.ok("!nvcc deep.cu -o deep")
    for arguments, value in {
        "32768 0 1200": thin(1200),
        "400000 0 20000": thin(20000),
        "16384 1 32": sum(range(33)),
    }.items():
        assert kernel.ok(f"!./deep {arguments}").stdout == str(value)
    for arguments in "0 0 1200", "0 1 32", "4096 1 32":
        assert (
            "cudaLimitStackSize" in kernel.fails(f"!./deep {arguments}", "KernelFault").error_text
        )


def test_special_registers_describe_the_chosen_card(start_kernel):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"})
    kernel.ok("%device T4")
    kernel.ok(
        """
        %%cuda
        __global__ void ask(int* z) {
            int own, count, warps;
            asm("mov.u32 %0, %%smid; mov.u32 %1, %%nsmid; mov.u32 %2, %%nwarpid;"
                : "=r"(own), "=r"(count), "=r"(warps));
            atomicMax(z, own), atomicMax(z + 1, count), atomicMax(z + 2, warps);
        }
        %array z: i32[3] = 0
        %launch ask<<<200, 1>>>(z)
        %check z == [39, 40, 32]
        """
    )


HEADER = """%%writefile helpers.cuh
// Helpers.
__device__ {} void put(float* y, int at) {{
    y[at] = 1;
}}"""
CALLER = (
    '%%cuda\n#include "helpers.cuh"\n__global__ void k(float* y) {\n    put(y, threadIdx.x);\n}\n'
)


@pytest.mark.parametrize("how", ["inline", "__forceinline__", "__noinline__"])
def test_a_fault_in_a_header_names_it_and_the_call(start_kernel, tmp_path, how):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"}, cwd=tmp_path)
    kernel.ok(HEADER.format(how))
    result = kernel.fails(CALLER + "%array y: f32[8]\n%launch k<<<1, 9>>>(y)", "KernelFault")
    (fault,) = result.results("launch")[0]["faults"]
    assert (fault["file"], fault["line"]) == ("helpers.cuh", 3)
    assert "  3 |     y[at] = 1;    (in helpers.cuh)" in result.error_text
    assert "  4 |     put(y, threadIdx.x);" in result.error_text
    assert list(kernel.ok("%profile k<<<1, 8>>>(y)").results("profile")[0]["lines"]) == ["4"]
    (trace,) = kernel.ok("%trace k<<<1, 9>>>(y)").results("trace")
    assert (trace["steps"][0]["line"], trace["faults"][0]["file"]) == (4, "helpers.cuh")
    if how == "inline":
        main = "int main() { float* y; cudaMalloc(&y, 32); k<<<1, 9>>>(y); }"
        assert "(in helpers.cuh)" in kernel.fails(CALLER + main, "KernelFault").error_text


HISTOGRAMS = """%%cuda
__global__ void naive(const int* k, int* bins) {
    atomicAdd(bins + k[blockIdx.x * 256 + threadIdx.x], 1);
}
__global__ void privatised(const int* k, int* bins) {
    __shared__ int own[8];
    if (threadIdx.x < 8) own[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(own + k[blockIdx.x * 256 + threadIdx.x], 1);
    __syncthreads();
    if (threadIdx.x < 8) atomicAdd(bins + threadIdx.x, own[threadIdx.x]);
}
"""
BINS = "%array k: i32[1024] = np.arange(1024) % 8\n%array bins: i32[8] = 0\n"
COUNTS = {"naive": [1024, 0], "privatised": [32, 1024]}


def check_atomics(kernel):
    kernel.ok(HISTOGRAMS + BINS)
    for name, counts in COUNTS.items():
        (profile,) = kernel.ok(f"%profile {name}<<<4, 256>>>(k, bins)").results("profile")
        assert [profile["counters"][f"{space}_atomics"] for space in ("global", "shared")] == counts
        assert ("atomic" in str(profile["verdict"]["advice"])) == (name == "naive")


def test_shared_atomics_are_counted_apart_from_global_ones(kernel):
    check_atomics(kernel)
    result = kernel.ok("%compare naive<<<4, 256>>>(k, bins); privatised<<<4, 256>>>(k, bins)")
    rows = result.results("compare")[0]["rows"]
    assert {row["label"]: [row["global_atomics"], row["shared_atomics"]] for row in rows} == COUNTS
    assert "Global atomics for each launch" in result.displays[-1]["text/html"]
    for name in COUNTS:
        cell = f"%%exercise few\n{BINS}%launch {name}<<<4, 256>>>(k, bins)\n%require atomics <= 32"
        assert kernel.ok(cell).results("exercise")[0]["passed"] == (name == "privatised")


@pytest.mark.gpu
def test_the_card_counts_atomics_apart_too(start_kernel):
    check_atomics(start_kernel())
