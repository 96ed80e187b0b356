"""A kernel's own `malloc` and `new`. Wrong kernels run only on the simulator."""

import pytest

from reference_cases import cell_for

LISTS = """%%cuda
struct Node { int value; Node* next; };
__device__ Node* lists[256];
__global__ void build() {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int k = 0; k <= i % 5; ++k) lists[i] = new Node{i + k, k ? lists[i] : nullptr};
}
__global__ void add_up(int* y, bool frees) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = 0;
    for (Node *node = lists[255 - i], *next; node; node = next) {
        y[i] += node->value, next = node->next;
        if (frees) delete node;  // DELETE
    }
}
%array y: i32[256]
%launch build<<<8, 32>>>()
"""
SUMS = "np.array([sum(range(i, i + i % 5 + 1)) for i in range(256)])[::-1]"


@pytest.mark.device
def test_what_one_launch_allocates_another_can_read_and_free(kernel):
    kernel.ok(LISTS)
    for frees in "False", "True":
        kernel.ok(f"%launch add_up<<<8, 32>>>(y, {frees})\n%check y == {SUMS}")


def test_a_dry_run_frees_nothing_and_a_launch_does(start_kernel):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"})
    kernel.ok(f"{LISTS}%sanitize add_up<<<8, 32>>>(y, True)\n%launch add_up<<<8, 32>>>(y, True)")
    again = kernel.fails("%launch add_up<<<8, 32>>>(y, False)", "KernelFault")
    assert "after it was freed" in again.error_text


@pytest.mark.device
def test_an_object_keeps_its_class_from_one_kernel_to_the_next(kernel):
    kernel.ok("""
        %%cuda
        struct Shape {
            int side;
            virtual __device__ int area() = 0;
            virtual __device__ ~Shape() {}
        };
        struct Square : Shape { __device__ int area() { return side * side; } };
        struct Triangle : Shape { __device__ int area() { return side * side / 2; } };
        __device__ Shape* shapes[8];
        __global__ void make() {
            int t = threadIdx.x;
            shapes[t] = t % 2 ? (Shape*)new Triangle : new Square, shapes[t]->side = t;
        }
        __global__ void measure(int* y) {
            y[threadIdx.x] = shapes[threadIdx.x]->area();
            delete shapes[threadIdx.x];
        }
        %array y: i32[8]
        %launch make<<<1, 8>>>()
        %launch measure<<<1, 8>>>(y)
        %check y == np.array([0, 0, 4, 4, 16, 12, 36, 24])
    """)


SHARED_BY_BLOCK = """__shared__ float* p;
if (t == 0) p = (float*)malloc(64 * sizeof(float));
__syncthreads();
p[t] = x[i];
__syncthreads();
y[i] = p[63 - t];  // USE
{}
if (t == {}) free(p);  // FREE
"""


@pytest.mark.device
def test_a_block_shares_an_allocation_whose_bytes_the_next_block_gets(kernel):
    cell = cell_for(SHARED_BY_BLOCK.format("__syncthreads();", 0))
    launch = "%launch k<<<4, 64>>>(x, y, unset, flags)"
    result = kernel.ok(f"{cell}\n{launch}\n%check y == x.reshape(4, 64)[:, ::-1].ravel()")
    assert result.results("launch")[0]["faults"] == []


FOUR = "float* p = (float*)malloc(16);\n"
# The body, the words that it gets, and the lines that are quoted.
MISTAKES = [
    (FOUR + "p[4] = 1;  // USE\n", "element 4 of an allocation on the heap, but", ["USE"]),
    (FOUR + "p[-1] = 1;  // USE\n", "element -1 of an allocation", ["USE"]),
    (FOUR + "*(int*)((char*)p + 2) = 1;  // USE\n", "a multiple of 4 bytes", ["USE"]),
    (FOUR + "p[0] = 1;\nfloat v = p[2];  // USE\nfree(p), y[i] = v;\n", "element 2 of", ["USE"]),
    (FOUR + "*p = 1, free(p), p = (float*)malloc(16), y[i] = *p;\n", "nothing had set", []),
    (
        FOUR + "free(p);  // FREE\n*(float*)malloc(16) = 1;\ny[i] = *p;  // USE\n",
        "read an allocation on the heap after it was freed",
        ["USE", "FREE"],
    ),
    (FOUR + "free(p);  // FREE\nfree(p);  // USE\n", "already freed", ["USE", "FREE"]),
    (FOUR + "free(p + 1);  // FREE\n", "4 bytes past the start", ["FREE"]),
    ("free(y);  // FREE\n", "no kernel's malloc or new gave", ["FREE"]),
    (
        "char* p = new char[1 << 20];  // NEW\np[t] = 1;  // USE\n",
        "The heap had no room",
        ["NEW", "USE"],
    ),
    (SHARED_BY_BLOCK.format("", 0), "may still be using", ["USE", "FREE"]),
    (SHARED_BY_BLOCK.format("", 63), "may still be using", ["USE", "FREE"]),
    (SHARED_BY_BLOCK.format("p[t] = 0;", -1), "in no fixed order", ["USE"]),
]


@pytest.mark.parametrize(("body", "words", "marks"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_with_its_lines(kernel, body, words, marks):
    cell = cell_for(body) + "\n%sanitize k<<<4, 64>>>(x, y, unset, flags)"
    text = kernel.fails(cell, "KernelFault").error_text
    assert words in text and all(f"// {mark}" in text for mark in marks), text


def test_who_finds_the_heap_full_does_not_depend_on_the_number_of_cores(start_kernel):
    # 8 MiB is room for the first 128 of them.
    cell = cell_for("y[i] = malloc(1 << 16) != nullptr;\n")
    for cores in "1", "7":
        kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim", "RAYON_NUM_THREADS": cores})
        kernel.ok(f"{cell}\n%launch k<<<64, 4>>>(x, y, unset, flags)\n%check y == (x < 128)")


LIMITS = r"""%%cuda
#include <stdio.h>
__global__ void take(size_t bytes) {
    char* p = (char*)malloc(bytes);
    if (p) p[bytes - 1] = 1;
    printf("%d ", p != nullptr);
    free(p);
}
int main() {
    size_t limit;
    cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize);
    printf("%zu ", limit >> 20);
    take<<<1, 1>>>(1 << 20), take<<<1, 1>>>(20 << 20), cudaDeviceSynchronize();
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
    printf("%d ", cudaGetLastError());
    cudaDeviceReset();
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20);
    for (int i = 0; i < 4; ++i) take<<<1, 1>>>(20 << 20);
    printf("%d\n", cudaDeviceSynchronize());
}
"""


@pytest.mark.device
def test_a_program_sets_the_heaps_size_before_it_is_used_and_not_after(kernel):
    assert kernel.ok(LIMITS).stdout == "8 1 0 1 1 1 1 1 0\n"


def test_the_host_can_neither_copy_nor_free_what_a_kernel_allocated(kernel):
    program = """
        %%cuda --sanitize
        __global__ void make(int** out) { *out = new int(3); }
        int main() {
            int **made, value;
            cudaMallocManaged(&made, 8), make<<<1, 1>>>(made), cudaDeviceSynchronize();
            cudaMemcpy(&value, *made, 4, cudaMemcpyDeviceToHost);
            cudaFree(*made);
        }
    """
    text = kernel.fails(program, "ProgramFailed").error_text
    assert text.count("was given memory from a kernel's malloc") == 2


def test_a_kernel_that_allocates_is_counted_and_gets_no_predicted_time(start_kernel):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"})
    cell = cell_for(SHARED_BY_BLOCK.format("__syncthreads();", 0))
    result = kernel.ok(cell + "\n%profile k<<<4, 64>>>(x, y, unset, flags)")
    assert result.results("profile")[0]["counters"]["global_store_sectors"] == 2 * 256 * 4 // 32
    assert "the model doesn't cover `malloc`" in result.text
