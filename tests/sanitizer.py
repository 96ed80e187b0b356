"""Runs the litmus kernels under NVIDIA's compute-sanitizer. In tests/, run: python -m sanitizer"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from reference_cases import either, kernel_for, snippets_of

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
FOUND = 99
# The arrays are those of `reference_cases.ARRAYS`.
MAIN = """
int main() {
    float values[256], *x, *y, *unset;
    int* flags;
    for (int i = 0; i < 256; i++) values[i] = i;
    cudaMalloc(&x, 1024), cudaMalloc(&y, 1024), cudaMalloc(&unset, 1024), cudaMalloc(&flags, 16);
    cudaMemcpy(x, values, 1024, cudaMemcpyDefault);
    cudaMemset(y, 0, 1024), cudaMemset(flags, 0, 16);
    void* arguments[] = {&x, &y, &unset, &flags};
    return cudaLaunchCooperativeKernel(k, SHAPE, arguments) || cudaDeviceSynchronize();
}"""


def verdict(folder, shape, body):
    """The tools that report an error."""
    folder.mkdir()
    (folder / "k.cu").write_text(kernel_for(body) + MAIN.replace("SHAPE", shape))
    build = ["nvcc", "-arch=native", "-lineinfo", "-w", "k.cu", "-o", "k"]
    subprocess.run(build, cwd=folder, check=True)
    found = []
    for tool in TOOLS:
        command = ["timeout", "20", "compute-sanitizer", "--tool", tool]
        command += ["--error-exitcode", str(FOUND), "./k"]
        status = subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode
        if status:
            found.append(tool if status == FOUND else f"{tool} ended with status {status}")
    return ", ".join(found) or "nothing"


with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
    pairs = snippets_of("litmus.cu")
    verdicts = {
        (title, form): pool.submit(verdict, Path(scratch, str(at)), shape, either(form, body))
        for at, ((title, shape, _, body), form) in enumerate(product(pairs, ["right", "wrong"]))
    }
    for title, *_ in pairs:
        print(title, *(verdicts[title, form].result() for form in ["right", "wrong"]), sep=" | ")
