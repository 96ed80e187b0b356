"""Verdicts, compiled code, occupancy and layouts, none of which needs a card."""

import json
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.simulator

KERNELS = """%%cuda
__global__ void copy(const float* x, float* y, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i * stride];
    y[i] = value;
}
template <int WIDTH> __global__ void turn(const float4* x, float* y) {
    __shared__ __align__(16) float tile[32][WIDTH];
    tile[threadIdx.y][threadIdx.x] = x[threadIdx.x].y;
    __syncthreads();
    y[32 * threadIdx.y + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
__global__ void grind(float* y) {
    float v = threadIdx.x;
    for (int k = 0; k < 200; ++k) v = v * v + 1;
    y[blockIdx.x * blockDim.x + threadIdx.x] = v;
}
__global__ void wide(const float4* x, float4* y) { y[threadIdx.x] = x[threadIdx.x]; }
__global__ void __launch_bounds__(1024, 2) crowded(const float* x, float* y) {
    float v[64];
    for (int k = 0; k < 64; ++k) v[k] = x[k + threadIdx.x];
    for (int r = 0; r < x[0]; ++r) for (int k = 0; k < 64; ++k) v[k] += v[(k + 1) % 64];
    for (int k = 0; k < 64; ++k) y[k] = v[k];
}
%array x: f32[1 << 16] = 1
%array y: f32[1 << 16] = 0
"""


def profile(kernel, launch):
    return kernel.ok(f"{KERNELS}%profile {launch}").results("profile")[0]


@pytest.mark.parametrize(
    ("launch", "bound", "fills_card", "advice"),
    [
        ("copy<<<256, 256>>>(x, y, 1)", "memory", True, None),
        (
            "copy<<<4, 256>>>(x, y, 8)",
            "memory",
            False,
            "Line 4 takes 32 sectors a request, where 4 would do",
        ),
        (
            "turn<32><<<1, (32, 32)>>>(x, y)",
            "memory",
            False,
            "Line 11 takes 32 times the wavefronts",
        ),
        ("grind<<<256, 128>>>(y)", "compute", True, None),
        ("copy<<<256, 128, 200000>>>(x, y, 1)", "latency", True, "Only 4 warps fit"),
        ("crowded<<<1, 1>>>(x, y)", "memory", False, "Each thread spills"),
    ],
)
def test_the_verdict_says_what_limits_a_kernel_and_what_to_try(
    kernel, launch, bound, fills_card, advice
):
    verdict = profile(kernel, launch)["verdict"]
    assert (verdict["bound"], verdict["fills_card"]) == (bound, fills_card)
    texts = [item["text"] for item in verdict["advice"]]
    assert any(text.startswith(advice) for text in texts) if advice else texts == []


@pytest.mark.parametrize(
    ("body", "is_blamed"),
    [
        ("y[0] = 0.9 * x[0] + 0.1 * x[1];  // Not meant to be double.", True),
        ("auto sum = 0.0;\nfor (int k = 0; k < 9; ++k) sum += x[k];\ny[0] = sum;", False),
    ],
)
def test_a_literal_is_blamed_for_f64_only_on_a_line_that_rounds_it_away(kernel, body, is_blamed):
    kernel.ok(f"%%cuda\n__global__ void blend(const float* x, float* y) {{\n{body}\n}}")
    verdict = profile(kernel, "blend<<<1, 1>>>(x, y)")["verdict"]
    assert ("write 2.0f" in str(verdict["advice"])) == is_blamed


def test_the_roofline_shows_requested_bytes_beside_distinct_ones(kernel):
    cell = "%bench copy<<<1, 32>>>(x, y, 8) --flops 256 --as spread\n%roofline spread --ladder"
    (point,) = kernel.ok(KERNELS + cell).results("roofline")[0]["points"]
    assert (point["intensity"], point["requested_intensity"]) == (1, 256 / (36 * 32))


@pytest.mark.parametrize(
    ("magic", "line", "opcode"),
    [
        ("ptx copy", 4, "ld.global.f32"),
        ("sass copy", 5, "STG.E"),
        ("sass turn<33>", 11, "LDS"),
        ("sass wide<<<1, 32>>>(x, y)", 18, "LDG.E.128"),
    ],
)
def test_compiled_code_is_set_beside_its_line(kernel, magic, line, opcode):
    runs = kernel.ok(f"{KERNELS}%{magic}").results(magic.split()[0])[0]["runs"]
    assert {run["line"] for run in runs if opcode in "".join(run["instructions"])} == {line}


def test_device_chooses_the_card_for_code_limits_and_roofs(start_kernel):
    kernel = start_kernel(env={"WARPBOOK_DEVICE": "sim"})
    dot = """%%triton
@triton.jit
def square(x, y):
    at = 64 * tl.arange(0, 64)[:, None] + tl.arange(0, 64)
    tl.store(y + at, tl.dot(tl.load(x + at), tl.load(x + at)))
%launch square[1](x, y)
"""
    assert "HGMMA" in kernel.ok(KERNELS).text + kernel.ok(dot + "%sass square").text
    result = kernel.ok("%device a100\n%sass square\n%ptx copy\n%roofline")
    assert "HMMA" in result.text and "HGMMA" not in result.text
    assert result.results("ptx")[0]["architecture"] == "sm_80"
    assert result.results("roofline")[0]["roofs"]["f32_flops_per_s"] == 19.5e12
    kernel.fails("%device Tesla T4\n%launch copy<<<1, 1, 70000>>>(x, y, 1)", "LaunchError")
    kernel.ok("%device default\n%launch copy<<<1, 1, 70000>>>(x, y, 1)")
    assert "RTX 4090" in kernel.fails("%device TPU", "UsageError").error_text


def test_occupancy_takes_its_figures_from_the_launch(kernel):
    found = kernel.ok(f"{KERNELS}%occupancy turn<32><<<1, 64, 50000>>>(x, y)").results("occupancy")[
        0
    ]
    assert (found["threads"], found["shared_bytes"]) == (64, 54096)
    assert found["occupancy"] == {"blocks": 4, "warps": 8, "share": 0.125, "limit": "shared-memory"}


@pytest.fixture(scope="module")
def calculator(kernel, tmp_path_factory):
    """NVIDIA's own, from cuda_occupancy.h."""
    program = tmp_path_factory.mktemp("occupancy") / "calculator"
    kernel.ok(f"!nvcc {Path(__file__).with_name('cases')}/occupancy.cpp -o {program}")
    return program


@pytest.mark.parametrize(
    "card",
    json.loads((Path(__file__).parent.parent / "gpu/cards.json").read_text()),
    ids=lambda card: card["short"],
)
def test_occupancy_agrees_with_nvidias_calculator(kernel, calculator, card):
    asked, ours = [], []
    for threads, registers, shared in (32, 16, 0), (160, 40, 5000), (1000, 64, 100):
        flags = f"--threads {threads} --registers {registers} --shared {shared}"
        cell = f"%device {card['short']}\n%occupancy {flags}\n%device default"
        found = kernel.ok(cell).results("occupancy")[0]
        asked += [f"{x:.0f} {registers} {shared}" for x, _ in found["by_threads"]]
        asked += [f"{threads} {x:.0f} {shared}" for x, _ in found["by_registers"]]
        asked += [f"{threads} {registers} {1024 * x:.0f}" for x, _ in found["by_shared_kib"]]
        ours += [
            share
            for key in ("by_threads", "by_registers", "by_shared_kib")
            for _, share in found[key]
        ]
    limits = [
        str(card[key])
        for key in ("capability", "resident_threads", "shared_kib", "block_shared_kib")
    ]
    printed = subprocess.check_output([calculator, *limits], input="\n".join(asked), text=True)
    assert ours == [32 * int(warps) / card["resident_threads"] for warps in printed.split()]


@pytest.mark.parametrize(
    ("layout", "wavefronts"),
    [
        ("(32,32):(32,1)", 32),
        ("(32, 32) : (33, 1)", 1),
        ("Swizzle<5,0,5>", 1),
        ("(32,32):(32,1) --bytes 2", 16),
    ],
)
def test_a_layout_gives_the_cost_of_a_column(kernel, layout, wavefronts):
    found = kernel.ok(f"%layout {layout} --banks").results("layout")[0]
    assert (found["row_wavefronts"], found["column_wavefronts"]) == (1, wavefronts)


@pytest.mark.parametrize("is_program", [False, True])
def test_an_interrupt_shows_the_loop_that_a_kernel_is_stuck_in(kernel, is_program):
    cell = """%%cuda
__global__ void stuck(int n) {
    for (volatile int i = 0; i < 50000; ++i) {}
    while (n) __nanosleep(1);
}
"""
    cell += "int main() { stuck<<<2, 1>>>(1); }" if is_program else "%launch stuck<<<2, 1>>>(1)"

    def interrupt(message):
        if message["msg_type"] == "display_data":
            kernel.manager.interrupt_kernel()

    assert "  4 |     while (n)" in kernel.collect(kernel.send(cell), interrupt).error_text


@pytest.mark.parametrize(
    ("launch", "ename", "words"),
    [
        ("tiles<<<1, 32>>>(x, x, 64)", "LaunchError", "takes tensor_map(ARRAY, TILE)"),
        ("tiles<<<1, 32>>>(tensor_map(x, 8), x, 64)", "UsageError", "needs 2 sides"),
        ("tiles<<<1, 32>>>(tensor_map(x, (8, 3)), x, 64)", "UsageError", "multiples of 16"),
        ("tiles<<<1, 32>>>(tensor_map(x, (8, 32), 64), x, 64)", "UsageError", "128 bytes"),
        ("ranks<<<3, 1, cluster=2>>>(z)", "LaunchError", "whole number of clusters"),
    ],
)
def test_tensor_maps_and_clusters_are_checked(kernel, launch, ename, words):
    source = (Path(__file__).parent / "cases/hopper.cu").read_text()
    kernel.ok("%device default\n%array x: f32[24, 64] = 0\n%array z: i32[4]")
    assert words in kernel.fails(f"%%cuda\n{source}%launch {launch}", ename).error_text


def test_a_line_that_loads_and_stores_is_judged_by_the_worse(kernel):
    result = kernel.ok(
        "%%cuda\n__global__ void k(float* x, float* y) { y[32 * threadIdx.x] = x[threadIdx.x]; }\n"
        "%array x: f32[1024] = 0\n%array y: f32[1024] = 0\n%profile k<<<1, 32>>>(x, y)"
    )
    assert "Line 2's store takes 32 sectors a request, where 4 would do" in result.text


def test_the_counting_functions_never_let_a_warps_lanes_run_ahead(kernel):
    source = (Path(__file__).parent.parent / "gpu/src/cuda/probes.cu").read_text()
    code = kernel.ok(f"%%cuda\n{source}%device default\n%sass warpbook_keep").text
    assert "MATCH" in code
    assert "YIELD" not in code
