"""Holds each instruction form to exact arithmetic, and to what an H100 computed."""

import contextlib
import functools

import numpy as np
import pytest

from conformance import exact
from conformance.forms import GROUPS
from conformance.inputs import FLOATS, values
from conformance.runner import RECORDING, run
from notebook_client import Kernel

pytestmark = pytest.mark.simulator


@pytest.fixture(scope="module", params=["wide", "interpreter"])
def results_of(request, tmp_path_factory):
    """A group is compiled and run once for all the tests, on each of the simulator's engines."""
    folder = tmp_path_factory.mktemp("forms")
    kernel = Kernel(env={"WARPBOOK_DEVICE": "sim", "WARPBOOK_ENGINE": request.param})
    yield functools.cache(lambda group: run(kernel, list(group()), folder))
    kernel.stop()


def as_floats(bits, kind):
    """A pair becomes two values."""
    dtype = np.dtype(FLOATS[kind.lstrip("~").removesuffix("x2")])
    size = dtype.itemsize * (2 if kind.endswith("x2") else 1)
    return bits.astype(f"u{size}").view(dtype).astype(np.float64).reshape(*bits.shape, -1)


def agreement(form, got, want):
    if form.error is None:
        return got == want
    with np.errstate(all="ignore"):
        floats = [as_floats(bits, form.results[0]) for bits in (got, want)]
        return np.isclose(*floats, *form.error, equal_nan=True).all(axis=-1)


def test_forms_that_arithmetic_defines_give_its_results(results_of):
    forms = [(group, form) for group in GROUPS for form in group() if exact.definition(form)]
    compared = 0
    for group, form in forms:
        results = results_of(group)
        with np.errstate(over="ignore"):
            columns = [values(kind, at).tolist() for at, kind in enumerate(form.sources)]
        for got, *sources in zip(results[form.key][0].tolist(), *columns, strict=True):
            want = None
            # Infinities, NaN and division by zero are left to the recording.
            with contextlib.suppress(ArithmeticError, ValueError):
                want = exact.definition(form)(*map(exact.number, sources, form.sources))
            if want is not None:
                assert exact.number(got, form.results[0]) == want, (form.text, sources)
                compared += 1
    assert compared > 120_000


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
def test_every_form_runs_and_writes_all_its_results(results_of, group):
    never_written = 0x9ED3B7A59ED3B7A5
    assert all(never_written not in bits for bits in results_of(group).values())


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.__name__)
def test_each_form_gives_the_h100s_results(results_of, group):
    forms, recording = list(group()), np.load(RECORDING)
    texts, rows = recording[f"{group.__name__}_forms"], recording[group.__name__]
    results, differences = results_of(group), []
    for form in forms:
        # CUDA 13.0's assembler reads the wrong register for the upper half of a pair that is
        # added in shared memory, so the same sum in global memory is the reference.
        is_misassembled = "atom.shared.add.noftz" in form.key and "x2" in form.key
        key = form.key.replace("shared", "global") if is_misassembled else form.key
        got, want = results[form.key], rows[texts == key]
        assert got.shape == want.shape, f"{form.text} has not been recorded"
        wrong = np.argwhere(~agreement(form, got, want))
        for row, thread in wrong[:1]:
            with np.errstate(over="ignore"):
                sources = [f"{values(kind, at)[thread]:x}" for at, kind in enumerate(form.sources)]
            outcome = f"d{row} is {got[row, thread]:x}, not {want[row, thread]:x}"
            differences.append(f"{form.text} of {sources}: {outcome} ({len(wrong)} wrong)")
    assert not differences, "\n".join(differences)
