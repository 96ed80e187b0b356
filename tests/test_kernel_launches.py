"""Launches from a kernel. Wrong programs run only on the simulator."""

import pytest

from one_build import choosing
from reference_cases import CASES

SOURCE = (CASES / "children.cu").read_text()
PRINT = 'cudaDeviceSynchronize(); printf("%d\\n", x[4]);'

RIGHT = {
    "streams and tails": (f"in_order<<<2, 1>>>(x); {PRINT}", "60\n120\n"),
    "recursion": ("sum<<<1, 1>>>(x, 8); show<<<1, 1>>>(x, 0);", "8\n"),
    "an event": ("two_streams<<<1, 1>>>(x, true);", "15\n"),
    "the heap": ("on_heap<<<1, 1>>>();", "6\n"),
    "each thread's error": (
        "too_wide<<<1, 2>>>(x, true);",
        "0 0 0 no error\n9 9 0 invalid configuration argument\n",
    ),
}
# The body, the cell's error, and what that says.
WRONG = [
    ("two_streams<<<1, 1>>>(x, false);", "ProgramFailed", ["show read", "// FIRST", "// SECOND"]),
    ("each_block<<<2, 1>>>(x);", "ProgramFailed", ["within one stream of one block", "// EACH"]),
    ("too_wide<<<1, 2>>>(x, false);", "LaunchError", ["set was not launched", "// WIDE"]),
    ("overrun<<<1, 1>>>(x);", "KernelFault", ["scale<3> read x[8], but x has 8 elements"]),
    ("each_block<<<1, 1>>>(x); x[0] = 0;", "ProgramFailed", ["the host used `x` while"]),
    ("lend<<<1, 1>>>(true);", "KernelFault", ["pointer to shared or local memory", "// PASS"]),
    ("lend<<<1, 1>>>(false);", "KernelFault", ["pointer to shared or local memory", "// PASS"]),
    ("clear<<<1, 1>>>(x);", "Unsupported", ["`cudaMemsetAsync` in a kernel"]),
]
SAME = "each_sets<<<2, 1>>>(x);"
BODIES = [*(case[0] for case in [*RIGHT.values(), *WRONG]), SAME]


def program(body, flags=""):
    return f'%%cuda {flags} -c "-rdc=true"\n' + SOURCE.replace("BODY", choosing(body, BODIES))


@pytest.mark.device
@pytest.mark.parametrize(("body", "printed"), RIGHT.values(), ids=RIGHT)
def test_children_run_in_the_order_that_their_streams_promise(kernel, body, printed):
    assert sorted(kernel.ok(program(body)).stdout.splitlines()) == sorted(printed.splitlines())


@pytest.mark.parametrize(("body", "ename", "words"), WRONG, ids=[case[0] for case in WRONG])
def test_a_mistake_is_named_with_its_lines(kernel, body, ename, words):
    text = kernel.fails(program(body, "--sanitize"), ename).error_text
    assert all(part in text for part in words), text


def test_children_that_store_one_value_get_only_a_warning(kernel):
    [warning] = kernel.ok(program(SAME, "--sanitize")).results("unordered")
    assert warning["excuse"] == "SameValues"
