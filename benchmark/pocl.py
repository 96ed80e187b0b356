"""The simulator beside PoCL, which compiles the same kernels for the same cores, with no checks.

PoCL's time is its kernel's alone. Ours is the whole `%launch` cell. Neither includes compiling.
"""

import os
import re
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import workloads
from .client import Notebook, median_of, source
from .opencl import Pocl
from .row import Row
from .simulator import matrices, seconds
from .workloads import Workload

NUMPY_TYPES = {"f32": np.float32, "i32": np.int32}


def simulator(**variables: str) -> Notebook:
    return Notebook("warpbook", WARPBOOK_DEVICE="sim", **variables)


def time_in(notebook: Notebook, work: Workload, runs: int) -> float:
    notebook.run(f"%%python\n{source('pocl/data.txt')}")
    notebook.run(f"%%cuda\n{source('pocl/kernels.cu')}")
    for name, array in work.arrays.items():
        value = f" = {array.value.format(array.shape)}" if array.value else ""
        notebook.run(f"%array {name}: {array.dtype}{list(array.shape)}{value}")
    grid, block = (own if len(own) > 1 else own[0] for own in (work.grid, work.block))
    launch = f"%launch {work.kernel}<<<{grid}, {block}>>>({', '.join(work.arrays)}, {work.n})"
    notebook.run(launch)
    notebook.run(f"%%python\nassert {work.is_right}")
    return median_of(runs, lambda: notebook.run(launch))


def ours(work: Workload, runs: int, **variables: str) -> float:
    with simulator(**variables) as notebook:
        return time_in(notebook, work, runs)


def theirs(work: Workload, runs: int) -> tuple[str, float]:
    # PoCL would count the machine's cores, though this process may have fewer.
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", str(len(os.sched_getaffinity(0))))
    names: dict[str, Any] = {}
    exec(source("pocl/data.txt"), names)
    for name, array in work.arrays.items():
        value = eval(array.value.format(array.shape), names) if array.value else np.nan
        names[name] = np.full(array.shape, value, NUMPY_TYPES[array.dtype])
    arrays = [names[name] for name in work.arrays]
    with Pocl(source("pocl/kernels.cl"), work.kernel, arrays, work.n) as pocl:
        pocl.launch(work.grid, work.block)
        pocl.copy_back()
        if not eval(work.is_right, names):
            raise RuntimeError(f"PoCL's result is wrong for {work.title}")
        return pocl.name, median_of(runs, lambda: pocl.launch(work.grid, work.block))


def geometric_mean(measure: str, rows: list[Row], target: str) -> Row:
    peers = [row.peer for row in rows if row.peer]
    peer = peers[0][0], statistics.geometric_mean(figure for _, figure in peers)
    return Row(measure, "ms", statistics.geometric_mean(row.ours for row in rows), target, peer)


def checked() -> Iterator[Row]:
    rows = []
    for work in workloads.CHECKED:
        rows.append(Row(work.title, "ms", ours(work, 7), "", theirs(work, 11)))
        yield rows[-1]
        interpreted = ours(work, 3, WARPBOOK_ENGINE="interpreter")
        yield Row("The same", "ms", rows[-1].ours, "≤ 0.2", ("Our interpreter", interpreted))
    yield geometric_mean("Geometric mean, with every check on every block", rows, "≤ 12")
    work = workloads.alone(1_000_000)
    yield Row(work.title, "ms", ours(work, 5), "≤ 50 ms", theirs(work, 11))


def large() -> Iterator[Row]:
    rows = []
    for work in workloads.LARGE:
        rows.append(Row(work.title, "ms", ours(work, 3), "", theirs(work, 3)))
        yield rows[-1]
    yield geometric_mean("Geometric mean of the large launches", rows, "≤ 3")


def tensor_cores() -> Iterator[Row]:
    left, right = np.random.rand(2, 1024, 1024).astype(np.float32)

    def numpy_seconds() -> float:
        started = time.perf_counter()
        np.matmul(left, right)
        return time.perf_counter() - started

    peer = "NumPy's f32 matmul", median_of(21, numpy_seconds)
    with simulator() as notebook:
        notebook.run(f"%%cuda\n{source('simulated.cu')}")
        notebook.run(f"%%triton\n{source('simulated_triton.txt')}")
        for measure, launch in [
            ("WMMA GEMM of 1024³", "tensor<<<(64, 64), 32>>>(A, B, C, 1024)"),
            ("Triton's f16 matmul of 1024³", "matmul[(16, 16)](A, B, C, 1024, TILE=64)"),
        ]:
            notebook.run(matrices(1024, "f16"))
            own = seconds(notebook, f"%launch {launch}", runs=3)
            notebook.run("%check C == A @ B")
            yield Row(measure, "ms", own, "≤ 10", peer)


def scaling() -> Iterator[Row]:
    for threads in 10_240_000, 102_400_000:
        work, tenth = workloads.saxpy(threads), ours(workloads.saxpy(threads // 10), 5)
        with simulator() as notebook:
            yield Row(work.title, "ms", time_in(notebook, work, 5), "≤ 11", ("A tenth", tenth))
            limit = "100 MB and three times the arrays", 100e6 + 3 * work.array_bytes
            yield Row("Its peak memory", "MiB", peak_bytes(notebook), "≤ 1", limit)


def peak_bytes(notebook: Notebook) -> int:
    """The simulator's, which counts the arrays, and the kernel's, which has a copy for undoing."""
    processes = notebook.processes()[0], notebook.simulator()
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses)
