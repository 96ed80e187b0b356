"""The launches in cases/, as cells."""

import json
import re
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
ARRAYS = """%array x: f32[256] = np.arange(256)
%array y: f32[256] = 0
%array unset: f32[256]
%array flags: i32[4] = 0"""


def each_case(listing):
    cases = json.loads((CASES / listing).read_text())
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def set_up(kernel, case, folder):
    """Defines the case's kernel and arrays, and returns its launch."""
    kernel.ok("%%cuda\n" + (CASES / folder / case["file"]).read_text())
    for array in case["arrays"]:
        value = f" = {array['value']}" if array["value"] else ""
        kernel.ok(f"%array {array['name']}: {array['dtype']}{array['shape']}{value}")
    shape = f"{tuple(case['grid'])}, {tuple(case['block'])}, {case['shared_bytes']}"
    return f"{case['kernel']}<<<{shape}>>>({', '.join(map(str, case['args']))})"


def snippets_of(name):
    """Each starts with `// TITLE <<<SHAPE>>> KIND`, and is the body of one kernel."""
    text = (CASES / name).read_text()
    found = re.findall(r"^// (.*) <<<(.*)>>> ?(.*)\n((?:.+\n)+)", text, re.MULTILINE)
    assert len(found) == text.count("<<<")
    return found


def either(choice, body):
    includes = "".join(line for line in body.splitlines(True) if line.startswith("#include"))
    return f"{includes}#define EITHER(right, wrong) {choice}\n{body.removeprefix(includes)}"


def kernel_for(body):
    includes = "".join(re.findall(r"#include.*\n", body))
    head = "__global__ void k(const float* x, float* y, float* unset, int* flags) {"
    names = "[[maybe_unused]] int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;"
    return f"{includes}{head}\n{names}\n{body.removeprefix(includes)}}}\n"


def cell_for(body):
    return f"%%cuda\n{kernel_for(body)}{ARRAYS}"
