"""The launches that are timed beside PoCL. Their kernels are in `cells/pocl/`."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Declared:
    shape: tuple[int, ...]
    value: str | None = None
    """An expression, in which `{0}` is the shape. Without one, the array is unset."""
    dtype: str = "f32"


@dataclass(frozen=True)
class Workload:
    title: str
    kernel: str
    n: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arrays: dict[str, Declared]
    """In the order of the kernel's parameters. After them it takes `n`."""
    is_right: str
    """An expression that is true after the first launch."""

    @property
    def array_bytes(self) -> int:
        return sum(4 * math.prod(array.shape) for array in self.arrays.values())


RANDOM = "whole_numbers({0})"


def saxpy(n: int) -> Workload:
    arrays = {"x": Declared((n,), RANDOM), "y": Declared((n,), "1")}
    is_right = "(y == 2 * x + 1).all()"
    return Workload(f"saxpy of {n:,}", "saxpy", n, (n // 256,), (256,), arrays, is_right)


def matmul(n: int) -> Workload:
    arrays = {"A": Declared((n, n), RANDOM), "B": Declared((n, n), RANDOM), "C": Declared((n, n))}
    grid, is_right = (n // 16, n // 16), "(C == A @ B).all()"
    return Workload(f"Tiled matmul of {n}²", "matmul", n, grid, (16, 16), arrays, is_right)


def reduction(n: int) -> Workload:
    arrays = {"x": Declared((n,), RANDOM), "sums": Declared((n // 256,))}
    is_right = "(sums == x.reshape(-1, 256).sum(1)).all()"
    return Workload(f"Reduction of {n:,}", "reduction", n, (n // 256,), (256,), arrays, is_right)


def stencil(n: int) -> Workload:
    arrays = {
        "image": Declared((n, n), RANDOM),
        "weights": Declared((5, 5), RANDOM),
        "blurred": Declared((n, n)),
    }
    grid, is_right = (n // 16, n // 16), "is_blurred(blurred, image, weights)"
    return Workload(f"5 by 5 stencil of {n}²", "stencil", n, grid, (16, 16), arrays, is_right)


def histogram(n: int) -> Workload:
    arrays = {
        "values": Declared((n,), "whole_numbers({0}, 256)", "i32"),
        "bins": Declared((256,), "0", "i32"),
    }
    is_right = (
        "(bins == sum(np.bincount(part, minlength=256) for part in np.split(values, 256))).all()"
    )
    return Workload(f"Histogram of {n:,}", "histogram", n, (n // 256,), (256,), arrays, is_right)


def alone(n: int) -> Workload:
    arrays = {"x": Declared((n,), RANDOM), "y": Declared((n,), "1")}
    title = f"One thread that adds {n:,} numbers"
    return Workload(title, "alone", n, (1,), (1,), arrays, "(y == x + 1).all()")


# The interpreter takes about a second for each, on two cores.
CHECKED = [saxpy(1 << 23), matmul(352), reduction(1 << 22), stencil(1024), histogram(6 << 20)]
LARGE = [saxpy(1 << 28), matmul(2048), reduction(1 << 28), stencil(1 << 14), histogram(1 << 28)]
