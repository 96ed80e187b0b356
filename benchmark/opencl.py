"""As much of OpenCL as it takes to time a kernel on PoCL."""

import ctypes
import ctypes.util
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, Self

from numpy.typing import NDArray

PLATFORM_VERSION, DEVICE_TYPE_CPU = 0x901, 2
QUEUE_PROFILING, COMMAND_START, COMMAND_END = 2, 0x1282, 0x1283
MEMORY_COPIED_FROM_HOST = 1 << 5


def library() -> ctypes.CDLL:
    return ctypes.CDLL(ctypes.util.find_library("OpenCL") or "libOpenCL.so.1")


def find_pocl() -> tuple[c_void_p, str] | None:
    """Its platform, and its name with its version."""
    try:
        opencl = library()
    except OSError:
        return None
    platforms, count = (c_void_p * 16)(), c_uint()
    opencl.clGetPlatformIDs(16, platforms, byref(count))
    for platform in map(c_void_p, platforms[: count.value]):
        text = ctypes.create_string_buffer(1024)
        opencl.clGetPlatformInfo(platform, PLATFORM_VERSION, c_size_t(1024), text, None)
        if "PoCL" in (words := text.value.decode().split()):
            return platform, f"PoCL {words[words.index('PoCL') + 1]}"
    return None


class Pocl:
    """One kernel, with copies of its arrays. Its last parameter is an `int`."""

    def __init__(self, code: str, kernel: str, arrays: Sequence[NDArray[Any]], n: int) -> None:
        if (found := find_pocl()) is None:
            raise RuntimeError("PoCL is not installed")
        self._opencl, self._arrays, (platform, self.name) = library(), arrays, found
        self._made: list[tuple[str, c_void_p]] = []
        device = c_void_p()
        self._call("GetDeviceIDs", platform, c_uint64(DEVICE_TYPE_CPU), 1, byref(device), None)
        context = self._create("Context", "Context", None, 1, byref(device), None, None)
        self._queue = self._create(
            "CommandQueue", "CommandQueue", context, device, c_uint64(QUEUE_PROFILING)
        )
        text = byref(c_char_p(code.encode()))
        program = self._create("ProgramWithSource", "Program", context, 1, text, None)
        self._call("BuildProgram", program, 0, None, None, None, None)
        self._kernel = self._create("Kernel", "Kernel", program, kernel.encode())
        flags = c_uint64(MEMORY_COPIED_FROM_HOST)
        self._buffers = [
            self._create("Buffer", "MemObject", context, flags, *place(array)) for array in arrays
        ]
        arguments: list[c_void_p | c_int] = [*self._buffers, c_int(n)]
        for at, value in enumerate(arguments):
            self._call("SetKernelArg", self._kernel, at, size_of(value), byref(value))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for kind, made in reversed(self._made):
            self._call(f"Release{kind}", made)

    def launch(self, grid: Sequence[int], block: Sequence[int]) -> float:
        """Seconds from the kernel's start to its end, by PoCL's own events."""
        shape, event = c_size_t * len(block), c_void_p()
        threads = shape(*(blocks * size for blocks, size in zip(grid, block, strict=True)))
        geometry = len(block), None, threads, shape(*block)
        self._call(
            "EnqueueNDRangeKernel", self._queue, self._kernel, *geometry, 0, None, byref(event)
        )
        self._call("Finish", self._queue)
        self._made.append(("Event", event))
        start, end = c_uint64(), c_uint64()
        for which, time in (COMMAND_START, start), (COMMAND_END, end):
            self._call("GetEventProfilingInfo", event, which, size_of(time), byref(time), None)
        return (end.value - start.value) / 1e9

    def copy_back(self) -> None:
        for buffer, array in zip(self._buffers, self._arrays, strict=True):
            whole = c_size_t(0), *place(array)
            self._call("EnqueueReadBuffer", self._queue, buffer, 1, *whole, 0, None, None)

    def _call(self, name: str, *arguments: object) -> None:
        if status := self._opencl[f"cl{name}"](*arguments):
            raise RuntimeError(f"cl{name} failed with {status}")

    def _create(self, name: str, kind: str, *arguments: object) -> c_void_p:
        function, status = self._opencl[f"clCreate{name}"], c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(status)))
        if status.value:
            raise RuntimeError(f"clCreate{name} failed with {status.value}")
        self._made.append((kind, made))
        return made


def place(array: NDArray[Any]) -> tuple[c_size_t, c_void_p]:
    return c_size_t(array.nbytes), c_void_p(array.ctypes.data)


def size_of(value: Any) -> c_size_t:
    return c_size_t(ctypes.sizeof(value))
