"""What only a real card does: residency, timing, roofs and its own limits."""

import json
import os
from pathlib import Path

import pytest

from reference_cases import each_case, set_up

pytestmark = pytest.mark.gpu

ADD = """%%cuda
__device__ int calls;
__global__ void add(const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += x[i];
    if (i == 0 && calls++ < 0) printf("never");
}
__global__ void read_calls(float* y) { y[0] = calls; printf("chatter"); }
%let n = 1 << 22
%array x: f32[n] = np.random.rand(n)
%array y: f32[n] = 1
"""
LAUNCH = "add<<<cdiv(n, 256), 256>>>(x, y, n)"


def test_only_what_changed_is_uploaded(kernel):
    def uploaded():
        return kernel.ok(f"%launch {LAUNCH}").results("launch")[0]["uploaded_bytes"]

    kernel.ok(ADD)
    assert uploaded() == 32 << 20
    kernel.ok("%check y == 1 + x")
    assert uploaded() == 0
    kernel.ok("%%python\nx[5] = 100")
    assert 0 < uploaded() <= 1 << 20
    assert kernel.ok("%%python\nbool(y[5] > 100)").value == "True"


def test_bench_reports_its_figures_and_leaves_everything_as_it_was(kernel):
    bench = kernel.ok(ADD + f"%bench {LAUNCH} --flops n").results("bench")[0]
    assert (bench["device"], bench["flops"], bench["bytes"]) == ("gpu", 1 << 22, 48 << 20)
    assert 0 < bench["low_us"] <= bench["median_us"] <= bench["high_us"]
    kernel.ok(f"%check y == 1\n%launch {LAUNCH}\n%check y == 1 + x")
    assert kernel.ok("%bench read_calls<<<1, 1>>>(y)").stdout == ""
    kernel.ok("%launch read_calls<<<1, 1>>>(y)\n%check y[0] == 1")


def test_bench_does_not_time_a_launch_that_faults(kernel):
    result = kernel.fails(ADD + "%bench add<<<n // 256 + 1, 256>>>(x, y, n + 1)", "KernelFault")
    assert result.results("bench") == []


@pytest.mark.alone
def test_the_plots_show_what_was_timed_under_roofs_that_are_cached(start_kernel):
    kernel = start_kernel()
    kernel.ok(ADD + f"%bench {LAUNCH} --as in <place> --flops n --bytes 12 * n")
    sweep = "add<<<cdiv(m, 256), 256>>>(x[:m], y[:m], m) --over m = [n >> 8, n >> 4, n]"
    assert [bench["bytes"] for bench in kernel.ok(f"%bench {sweep}").results("bench")] == [
        12 << 14,
        12 << 18,
        12 << 22,
    ]
    result = kernel.ok("%roofline\n%bandwidth in <place>\n%bandwidth")
    roofline = result.results("roofline")[0]
    assert [(p["label"], p["intensity"]) for p in roofline["points"]] == [
        ("in <place>", 1 / 12),
        ("add", 1 / 12),
    ]
    assert [len(plot["measurements"]) for plot in result.results("bandwidth")] == [1, 4]
    assert all("in &lt;place&gt;" in data["image/svg+xml"] for data in result.displays)
    for name, peak in (roofline["data_sheet"] or {}).items():
        assert roofline["roofs"][name] < 1.1 * peak

    (cache,) = Path(os.environ["XDG_CACHE_HOME"], "warpbook").glob("roofs-*")
    assert json.loads(cache.read_text()) == pytest.approx(roofline["roofs"])
    assert start_kernel().ok("%roofline").results("roofline")[0]["roofs"] == pytest.approx(
        roofline["roofs"], rel=1e-12
    )


def test_hopper_only_instructions_assemble(kernel):
    if "sm_90a" not in kernel.ok("%device").text:
        pytest.skip("needs Hopper")
    kernel.ok(
        """
        %%cuda
        __global__ void fence(int* y) {
            asm volatile("wgmma.fence.sync.aligned;");
            asm("mov.u32 %0, %%laneid;" : "=r"(y[threadIdx.x]));
        }
        %array y: i32[128]
        %launch fence<<<1, 128>>>(y)
        %check y == np.arange(128) % 32
        """
    )


def test_a_kernels_own_block_limit_is_named(kernel):
    code = "%%cuda\n__global__ void __launch_bounds__(64) k() {}\n%launch k<<<1, 128>>>()"
    assert "can have 64" in kernel.fails(code, "LaunchError").error_text


def test_after_running_out_of_memory_the_next_cell_works(kernel):
    kernel.ok(ADD)
    hog = "volatile char own[500000]; own[n] = 1; y[0] = own[n / 2];"
    code = f"%%cuda\n__global__ void hog(float* y, int n) {{ {hog} }}"
    result = kernel.run(code + "\n%launch hog<<<1024, 1024>>>(y, 0)")
    if result.status == "ok":
        pytest.skip("this card has room for it")
    assert "out of memory" in result.error_text
    kernel.ok(f"%launch {LAUNCH}\n%check y == 1 + x")


def test_a_killed_device_worker_is_replaced_and_its_variables_are_named(kernel):
    kernel.ok(ADD + f"%launch {LAUNCH}")
    worker = kernel.worker("device")
    worker.kill()
    result = kernel.run(f"%launch {LAUNCH}")
    assert "calls" in result.stdout + result.error_text
    if result.status != "ok":
        kernel.ok(f"%launch {LAUNCH}")
    kernel.ok("%check y == 1 + 2 * x")


def test_a_triton_assertion_gives_its_line(kernel):
    code = """
        %%triton
        @triton.jit(debug=True)
        def strict(x):
            tl.device_assert(tl.load(x) > 5, "too small")
        %array x: f32[1] = 1
        %launch strict[1](x)
        """
    assert kernel.fails(code, "KernelFault").results("launch")[0]["faults"][0]["line"] == 4


@each_case("faults.json")
def test_sanitize_finds_each_fault_on_a_machine_with_a_card(kernel, case):
    launch = kernel.run(f"%sanitize {set_up(kernel, case, 'faults')}").results("launch")[0]
    assert (launch["device"], launch["faults"][0]["kind"]) == ("sim", case["expect"])


def test_a_small_launch_that_faults_gets_the_simulators_diagnosis(kernel):
    code = "%%cuda\n__global__ void k(float* y) {\n    y[threadIdx.x] = 1;\n}\n%array y: f32[35]"
    launch = kernel.fails(f"{code}\n%launch k<<<1, 64>>>(y)", "KernelFault").results("launch")[0]
    fault = launch["faults"][0]
    assert (launch["device"], fault["line"], fault["thread"]) == ("gpu", 3, [35, 0, 0])


@pytest.mark.parametrize(
    "code",
    [
        "%%cuda\n__global__ void k(float* y) {\n    y[0] += 1;\n}\n%launch k<<<64, 32>>>(y)",
        "%%triton\n@triton.jit\ndef k(y): tl.store(y, tl.load(y) + 32)\n%launch k[64](y)",
    ],
)
def test_a_failed_check_gets_the_diagnosis_of_the_launch_behind_it(kernel, code):
    kernel.ok("%array y: f32[1] = 0")
    kernel.ok(code)
    (fault,) = kernel.fails("%check y == -1", "CheckFailed").results("check")[0]["faults"]
    assert (fault["kind"], fault["line"]) == ("race", 3)
