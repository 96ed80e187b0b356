"""What the stand-in runtime explains, which a GPU would not."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from one_build import choosing

pytestmark = pytest.mark.simulator

HEAD = """#include <stdio.h>
__global__ void put(float* out) { out[threadIdx.x] = 1; }
__global__ void sum(float* total) { *total += 1; }
int main() {
    float host[32] = {}, *device, *managed;
    cudaMalloc(&device, sizeof host), cudaMallocManaged(&managed, sizeof host);
"""
BODY_LINE = 8


def program(body, flags=""):
    """`put` is on line 3, `sum` on line 4, and the body on line 8."""
    return f"%%cuda {flags}\n{HEAD}{body}\n    return host[0];\n}}"


MISTAKES = [
    ("put<<<1, 32>>>(host);", "KernelFault", "through `out`, which is a host pointer", 3),
    ("cudaFree(device); put<<<1, 1>>>(device);", "KernelFault", "`out` after it was freed", 3),
    ("put<<<1, 33>>>(device);", "KernelFault", "out[32], but out has 32 elements", 3),
    (
        "sum<<<1, 1>>>(device); cudaMemcpy(host, device, 4, cudaMemcpyDefault);",
        "KernelFault",
        "total[0], which nothing had set",
        4,
    ),
    ("sum<<<2, 1>>>(managed);", "KernelFault", "in no fixed order", 4),
    ("cudaMemcpy(device, host, 129, cudaMemcpyDefault);", "ProgramFailed", "has 128", 8),
    (
        "cudaMemcpy(host, device, 4, cudaMemcpyHostToDevice);",
        "ProgramFailed",
        "host pointer",
        8,
    ),
    ("cudaFree(device); cudaMemset(device, 0, 4);", "ProgramFailed", "after it was freed", 8),
    ("cudaFree(device); cudaFree(device);", "ProgramFailed", "already freed", 8),
    ("*device = 1;", "ProgramFailed", "in the GPU's memory", 8),
    ("cudaFree(managed); *managed = 1;", "ProgramFailed", "after it was freed", 8),
    ("put<<<1, 1>>>(managed); host[1] = *managed;", "ProgramFailed", "still be writing", 8),
    ("put<<<1, 1, 50000>>>(device);", "LaunchError", "cudaFuncSetAttribute", 8),
]


@pytest.mark.parametrize(("body", "ename", "words", "line"), MISTAKES)
def test_each_mistake_is_named_with_its_line(kernel, body, ename, words, line):
    bodies = [mistake[0] for mistake in MISTAKES]
    traceback = kernel.fails(program(choosing(body, bodies)), ename).reply["traceback"]
    assert words in traceback[0]
    if line == BODY_LINE:
        line += bodies.index(body)
    assert traceback[1].startswith(f"{line:>3} |")


def test_a_fault_in_a_header_gives_that_file_and_line(start_kernel, tmp_path):
    kernel = start_kernel(cwd=tmp_path, env={"WARPBOOK_DEVICE": "sim"})
    (tmp_path / "far.h").write_text("\n__global__ void far(float* x) { x[99] = 1; }")
    cell = program("far<<<1, 1>>>(device);").replace("<stdio.h>", '"far.h"')
    (fault,) = kernel.fails(cell, "KernelFault").results("launch")[0]["faults"]
    assert (fault["file"], fault["line"], fault["index"]) == ("far.h", 2, 99)


def test_kernels_of_one_name_in_two_files_stay_apart(kernel):
    for name, rest in ("a", "void b(); int main() { run(); b(); }"), ("b", "void b() { run(); }"):
        kernel.ok(
            f"%%cuda_group_save -g twins -n {name}.cu\n#include <stdio.h>\n"
            f'static __global__ void k() {{ printf("{name}"); }}\n'
            f"static void run() {{ k<<<1, 1>>>(); cudaDeviceSynchronize(); }}\n{rest}"
        )
    assert kernel.ok("%cuda_group_run -g twins").stdout == "ab"


def test_a_repeated_launch_that_changes_memory_runs_every_time(kernel):
    body = """cudaMemset(device, 0, 4); for (int i = 0; i < 9; ++i) sum<<<1, 1>>>(device);
    cudaMemcpy(host + 1, device, 4, cudaMemcpyDefault); printf("%g", host[1]);"""
    assert kernel.ok(program(body)).stdout == "9"


def test_bytes_that_were_never_written_come_back_as_zeros_with_a_note(kernel):
    result = kernel.ok(program("cudaMemcpy(host, device, 8, cudaMemcpyDeviceToHost);"))
    assert "8 of the bytes copied back" in result.text


def test_event_times_are_labelled(kernel):
    body = (
        "cudaEvent_t e; cudaEventCreate(&e); cudaEventRecord(e); cudaEventSynchronize(e);"
        "cudaEventElapsedTime(host, e, e);"
    )
    assert "are predicted" in kernel.ok(program(body)).text


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("#include <cublas_v2.h>", "cublasSgetrfBatched"),
        ('extern "C" int cufftPlan1d(); int used = cufftPlan1d();', "cuFFT"),
        ("int used = cudaIpcCloseMemHandle(0) + cudaFreeMipmappedArray(0);", "between processes"),
    ],
)
def test_what_needs_a_card_is_named_before_anything_runs(kernel, line, words):
    body = 'int main() { puts("ran"); void* h; return CALL; }'
    call = "cublasSgetrfBatched((cublasHandle_t)h, 0, 0, 0, 0, 0, 0)" if "cublas" in line else "0"
    cell = f'%%cuda -c "-lcublas -lcufft"\n#include <stdio.h>\n{line}\n{body.replace("CALL", call)}'
    result = kernel.fails(cell, "Unsupported")
    assert (words in result.error_text, result.stdout) == (True, "")


def test_with_no_gpu_a_profile_is_the_simulators_counts(kernel):
    result = kernel.ok(program("put<<<1, 32>>>(device); put<<<1, 32>>>(device);", "-p"))
    assert [run["counters"]["global_store_sectors"] for run in result.results("profile")] == [4]


def test_a_built_program_explains_itself_outside_the_notebook_too(kernel, tmp_path):
    (tmp_path / "a.cu").write_text(HEAD + "put<<<1, 33>>>(device); }")
    kernel.ok(f"!cd {tmp_path} && nvcc a.cu")
    assert kernel.fails(f"!nvprof {tmp_path}/a.out", "KernelFault").results("profile")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run = subprocess.run(tmp_path / "a.out", env={"PATH": path}, capture_output=True, text=True)
    assert "put wrote out[32]" in run.stderr


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_a_build_for_a_card_reports_a_launch_that_nvidias_runtime_refuses(
    kernel, tmp_path, runtime
):
    """The tools are told of a card, so this runs with or without one."""
    tools = json.loads(kernel.ok("!cat $WARPBOOK_TOOLS/tools.json").stdout)
    shutil.copytree(Path(tools["folder"], "support"), tmp_path / "support")
    (tmp_path / "libcudart.so").symlink_to(
        Path(tools["toolkit"]["Ok"]["nvrtc"]).with_name("libcudart.so.13")
    )
    tools["folder"], tools["card"]["uuid"] = str(tmp_path), "a card"
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    (tmp_path / "a.cu").write_text(HEAD + "put<<<1, 1500>>>(device); }")
    build = f"WARPBOOK_TOOLS=. LIBRARY_PATH=. nvcc -cudart {runtime} a.cu"
    result = kernel.run(f"!cd {tmp_path} && {build} && ./a.out")
    assert "put was not launched: a block of 1500 threads" in result.error_text, result.stdout


def test_asking_for_a_kernels_fault_does_not_clear_it(kernel):
    asks = 'printf("%d ", cudaGetLastError()); printf("%d", cudaGetLastError());'
    body = f"put<<<1, 1>>>(nullptr); cudaDeviceSynchronize(); {asks}"
    assert kernel.fails(program(body), "KernelFault").stdout.split() == ["700", "700"]


REPEATED = """%%cuda
#include <stdio.h>
__global__ void twice(const int* x, int* y) { *y = 2 * *x; }
__global__ void count(int* y) { *y += 1; }
int main() {
    int *x, *y;
    cudaMallocManaged(&x, 4), cudaMallocManaged(&y, 4);
    auto show = [&] { cudaDeviceSynchronize(), printf("%d ", *y); };
    auto thrice = [&] { for (int k = 0; k < 3; k++) twice<<<1, 1>>>(x, y); show(); };
    *x = 1, thrice();
    *x = 5, thrice();
    *y = 0, thrice();
    cudaMemset(x, 0, 4), thrice();
    for (int k = 0; k < 3; k++) count<<<1, 1>>>(y);
    show();
}
"""


def test_a_repeated_launch_runs_again_once_its_input_or_its_result_has_changed(kernel):
    assert kernel.ok(REPEATED).stdout.split() == ["2", "10", "10", "0", "3"]
