"""The simulator against the H100's counters, and the magics that rest on it."""

import re
import threading

import pytest

from reference_cases import each_case, set_up

pytestmark = pytest.mark.simulator

TWICE = """%%cuda
__global__ void twice(const float* x, float* y, int n, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = 3 * x[i * stride];
}
%array x: f32[4096] = np.arange(4096)
%array y: f32[35] = 0
"""


@each_case("cases.json")
def test_counters_and_registers_equal_the_h100s(kernel, case):
    profile = kernel.ok(f"%profile {set_up(kernel, case, 'kernels')}").results("profile")[0]
    exact = {key: value for key, value in case["counters"].items() if key not in case["lowered"]}
    assert {key: profile["counters"][key] for key in exact} == exact
    assert profile["registers"] == case["registers"]


def test_a_profile_gives_each_lines_counts_and_leaves_the_arrays(kernel):
    profile = kernel.ok(TWICE + "%profile twice<<<2, 32>>>(x, y, 35, 2)\n%check y == 0").results(
        "profile"
    )[0]
    assert {line: counts["divergent_branches"] for line, counts in profile["lines"].items()} == {
        "4": 1,
        "5": 0,
    }
    wanted = {"distinct_bytes": 280, "max_global_reads": 1, "max_global_writes": 1, "flops_f32": 35}
    assert {key: profile["counters"][key] for key in wanted} == wanted


def test_tensor_core_work_is_counted_for_triton_too(kernel):
    result = kernel.ok(
        """
        %%triton
        @triton.jit
        def square(a, c):
            at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
            tl.store(c + at, tl.dot(tl.load(a + at), tl.load(a + at)))
        %array a: f16[64, 64] = 1
        %array c: f32[64, 64]
        %profile square[1](a, c)
        """
    )
    assert result.results("profile")[0]["lines"]["5"]["flops_tensor"] == 2 * 64**3


def test_bench_gives_no_time_and_the_plots_show_bounds_and_shares(start_kernel):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"})
    result = kernel.ok(
        TWICE + "%bench twice<<<1, 32>>>(x, y, 32, s) --over s = 1, 8\n%roofline\n%bandwidth"
    )
    bench = result.results("bench")[0]
    assert (bench["device"], bench["median_us"], bench["flops"], bench["bytes"]) == (
        "sim",
        None,
        32,
        256,
    )
    point = result.results("roofline")[0]["points"][0]
    assert (point["intensity"], point["flops_per_s"], point["bound"]) == (1 / 8, 3.35e12 / 8, True)
    shares = [one["share_of_bytes_used"] for one in result.results("bandwidth")[0]["measurements"]]
    assert shares == [1, 256 / (32 * 32 + 128)]
    assert "H100" in result.displays[2]["image/svg+xml"]


def test_a_trace_lists_each_access_and_marks_the_invalid_ones(kernel):
    result = kernel.ok(
        TWICE + "%trace twice<<<2, 32>>>(x, y, 36, 2) --block 1 --thread 3\n%check y == 0"
    )
    steps = [step for step in result.results("trace")[0]["steps"] if step["thread"] == [3, 0, 0]]
    where = {"block": [1, 0, 0], "thread": [3, 0, 0], "line": 5}
    assert steps == [
        {**where, "op": "read", "array": "x", "index": 70, "valid": True, "value": "70.0"},
        {**where, "op": "write", "array": "y", "index": 35, "valid": False, "value": "invalid"},
    ]
    assert all(
        text in result.text for text in ["one of many", "x[70]", "70.0", "280", "block 1 of 2"]
    )


def test_a_trace_of_a_large_launch_shows_a_window(kernel):
    result = kernel.ok(
        TWICE + "%trace twice<<<(1 << 20, 8), 8>>>(x, y, 35, 1) --block (4, 7) --blocks 2"
    )
    assert {tuple(step["block"]) for step in result.results("trace")[0]["steps"]} == {(4, 7, 0)}
    kernel.fails("%trace twice<<<2, 32>>>(x, y, 35, 1) --block 2", "UsageError")


def test_a_trace_shows_a_warps_banks_and_sectors(kernel):
    text = kernel.ok(
        """
        %%cuda
        __global__ void column(float* x) {
            __shared__ float tile[32][4];
            tile[threadIdx.x][0] = x[2 * threadIdx.x];
        }
        %array x: f32[64] = 1
        %trace column<<<1, 32>>>(x)
        """
    ).text
    assert "reads x in 8 sectors, and uses 128 of their 256 bytes" in text
    assert "writes tile in 4 wavefronts, where 1 would do" in text


def test_what_is_not_covered_is_named_with_its_line_once_it_is_reached(kernel):
    kernel.ok(
        "%%cuda\n__global__ void k(int n) {\n"
        '    if (n) asm volatile("discard.global.L2 [%0], 128;" ::"l"((long)n));\n}'
    )
    kernel.ok("%launch k<<<1, 128>>>(0)")
    text = kernel.fails("%launch k<<<1, 128>>>(1)", "Unsupported").error_text
    assert "does not cover the instruction `discard.global.L2`, on line 3" in text


UNCOVERED = """%%cuda
__global__ void k(unsigned long long image, float* y) {
    float row[2];
    asm volatile("discard.global.L2 [%0], 128;" ::"l"(y));
    row[0] = tex2Dgather<float4>(image, 0.5f, 0.5f).x;
    row[1] = texCubemap<float>(image, 1, 0, 0) + texCubemap<float>(image, 0, 1, 0);
    y[0] = row[threadIdx.x];
}
"""


@pytest.mark.parametrize(
    "launch",
    [
        "%array y: f32[1]\n%launch k<<<1, 1>>>(0, y)",
        "int main() { float* y; cudaMalloc(&y, 4); k<<<1, 1>>>(0, y); cudaDeviceSynchronize(); }",
    ],
    ids=["cell", "program"],
)
def test_all_that_is_not_covered_is_named_at_once_and_by_feature(kernel, launch):
    text = kernel.fails(UNCOVERED + launch, "Unsupported").error_text
    assert (
        "`discard.global.L2` (or texture gathers, or cubemaps, which the kernel also uses)" in text
    )


def test_a_long_run_shows_progress_and_stops_on_an_interrupt(kernel):
    def interrupt_at_progress(message):
        if "application/vnd.warpbook.progress+json" in message["content"].get("data", {}):
            threading.Thread(target=kernel.manager.interrupt_kernel).start()

    kernel.ok(TWICE + "__global__ void endless(float* y) { for (;;) y[0] += 1; }")
    result = kernel.collect(kernel.send("%launch endless<<<1, 1>>>(y)"), interrupt_at_progress)
    assert result.ename == "Interrupted"
    assert result.of_type("update_display_data")[-1]["data"] == {}
    kernel.ok("%check y == 0")


def first_progress(kernel, cell):
    """The run is interrupted once it has shown any."""
    shown = []

    def interrupt_at_progress(message):
        if "application/vnd.warpbook.progress+json" in message["content"].get("data", {}):
            shown.append(message["content"]["data"]["text/plain"])
            if len(shown) == 1:
                threading.Thread(target=kernel.manager.interrupt_kernel).start()

    assert kernel.collect(kernel.send(cell), interrupt_at_progress).ename == "Interrupted"
    return shown[0]


CHURN = """%%cuda
__global__ void churn(float* x, long turns) {
    float v = x[0];
    for (long k = 0; k < turns; k++) v = sinf(v) + k;
    if (v == -5) x[1] = v;
}
"""


@pytest.mark.parametrize(
    "launch",
    [
        "%array x: f32[2] = 1\n%launch churn<<<1, 1>>>(x, 1 << 50)",
        "int main() { float* x; cudaMallocManaged(&x, 8); churn<<<1, 1>>>(x, 1L << 50); }",
    ],
)
def test_one_thread_in_a_long_loop_shows_its_turns_and_its_line(kernel, launch):
    text = first_progress(kernel, CHURN + launch)
    assert re.search(r"[1-9][\d,]+ turns of its loops", text)
    assert "for (long k" in text
    assert "%" not in text


def test_a_long_run_of_many_blocks_says_how_long_it_has_to_go(kernel):
    launch = "%array x: f32[2] = 1\n%launch churn<<<1 << 26, 32>>>(x, 100)"
    assert re.search(r"with about \d+ (s|min|h) to go", first_progress(kernel, CHURN + launch))


def test_results_and_diagnoses_do_not_depend_on_the_number_of_cores(start_kernel):
    cell = """
        %%cuda
        __global__ void mixed(const float* x, float* sum, int* slots, bool racy) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            atomicAdd(sum, x[i]);
            if (blockIdx.x % 37 == 5) slots[1 + atomicAdd(slots, 1)] = i;
            if (racy && i % 1000 == 999) slots[0] = i;
        }
        %array x: f32[1 << 15] = np.sin(np.arange(1 << 15)) * 1e4
        %array total: f32[1] = 0
        %array slots: i32[1 << 11] = 0
        %launch mixed<<<512, 64>>>(x, total, slots, False)
        %let shown = print(total.view("u4"), slots.tolist())
        %launch mixed<<<512, 64>>>(x, total, slots, True)
        """
    outcomes = []
    for cores in "1", "2", "7":
        kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim", "RAYON_NUM_THREADS": cores})
        result = kernel.fails(cell, "KernelFault")
        outcomes.append((result.stdout, result.error_text))
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_no_address_reaches_outside_the_arrays(kernel):
    kernel.ok(
        """
        %%cuda
        __global__ void scribble(unsigned long long* x, unsigned long long noise) {
            __shared__ int near[4];
            int own[4];
            char* starts[] = {(char*)x, (char*)near, (char*)own, nullptr};
            for (int shift = 0; shift < 64; ++shift) {
                char* place = starts[threadIdx.x % 4] + (noise * (threadIdx.x + 1) << shift);
                *(int*)place += *(short*)place + *place;
            }
        }
        %array x: u64[4] = 7
        """
    )
    for noise in (1, 4, 0x9E3779B97F4A7C15, (1 << 64) - 4):
        kernel.fails(f"%launch scribble<<<3, 64>>>(x, {noise})", "KernelFault")
    kernel.ok("%check x == 7")


def test_a_trace_draws_a_matrix_in_its_shape_and_follows_the_faulty_thread(kernel):
    code = "%%cuda\n__global__ void k(float* y) { y[threadIdx.x] = 1; }\n%array y: f32[3, 5]"
    result = kernel.ok(f"{code}\n%trace k<<<1, 16>>>(y)")
    picture, (trace,) = result.displays[0]["image/svg+xml"], result.results("trace")
    assert re.findall(r"row \d+", picture) == ["row 0", "row 1", "row 2", "row 3"]
    assert trace["steps"][trace["followed"]]["thread"] == [15, 0, 0]
