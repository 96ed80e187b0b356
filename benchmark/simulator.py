"""The simulator's speed, with all checks on. Each cell is timed whole, once compiled."""

from collections.abc import Iterator

from .client import Notebook, median_of, source
from .row import Row

RUNS = 11


def seconds(notebook: Notebook, cell: str, runs: int = RUNS) -> float:
    notebook.run(cell)
    return median_of(runs, lambda: notebook.run(cell))


def vectors(n: int) -> str:
    inputs = "".join(f"%array {name}: f32[{n}] = np.random.rand({n})\n" for name in "xb")
    return f"{inputs}%array y: f32[{n}]\n"


def matrices(n: int, dtype: str) -> str:
    inputs = "".join(f"%array {m}: {dtype}[{n}, {n}] = np.random.rand({n}, {n})\n" for m in "AB")
    return f"{inputs}%array C: f32[{n}, {n}]\n"


def against_numba() -> Iterator[Row]:
    with (
        Notebook("warpbook", WARPBOOK_DEVICE="sim") as ours,
        Notebook("python3", NUMBA_ENABLE_CUDASIM="1") as theirs,
    ):
        ours.run(f"%%cuda\n{source('simulated.cu')}{vectors(65536)}{matrices(64, 'f32')}")
        theirs.run(source("simulated_numba.txt"))
        for measure, name, shape, arguments in [
            ("saxpy of 65,536", "saxpy", "256, 256", "65536, 2, x, b, y"),
            ("Tiled matmul of 64", "tiled", "(4, 4), (16, 16)", "A, B, C, 64"),
        ]:
            own = seconds(ours, f"%launch {name}<<<{shape}>>>({arguments})")
            peer = theirs.run(f"{name}[{shape}]({arguments})")
            yield Row(measure, "ms", own, "≤ 0.002", ("Numba's simulator", peer))
        ours.run("%check y == 2 * x + b\n%check C == A @ B")


def against_interpreter() -> Iterator[Row]:
    kernels = source("simulated_triton.txt")
    with (
        Notebook("warpbook", WARPBOOK_DEVICE="sim") as ours,
        Notebook("python3", TRITON_INTERPRET="1") as theirs,
    ):
        ours.run(f"%%triton\n{kernels}{vectors(65536)}{matrices(256, 'f16')}")
        theirs.run(kernels + source("simulated_torch.txt"))
        for measure, launch in [
            ("Triton add of 65,536", "add[(64,)](x, b, y, 65536, BLOCK=1024)"),
            ("Triton f16 matmul of 256", "matmul[(4, 4)](A, B, C, 256, TILE=64)"),
        ]:
            own, peer = seconds(ours, f"%launch {launch}"), seconds(theirs, launch)
            yield Row(measure, "ms", own, "≤ 0.2", ("Triton's interpreter", peer))
        ours.run("%check y == x + b\n%check C == A @ B")
