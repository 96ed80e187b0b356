"""Each small benchmark of a card times the one figure that it is named for."""

import pytest
import tomllib

from benchmark.card import Benchmarks, data_sheet, described, generation_file
from benchmark.client import Notebook


def figures_in(text):
    figures = tomllib.loads(text)
    return figures.pop("latency") | figures


def measured_file(device, name_key, time_key):
    with Notebook("warpbook", WARPBOOK_DEVICE=device) as notebook:
        notebook.run("%device")
        sheet = data_sheet(notebook.result("device")[name_key])
        benchmarks = Benchmarks(notebook, sheet, time_key)
        text = described(sheet, benchmarks.all())
    return text, generation_file(sheet).read_text()


def test_on_the_models_times_they_give_back_the_models_figures():
    written, shipped = measured_file("sim", "chosen", "predicted_us")
    # In a launch of one wave, the model takes each block's first use of a line to wait for DRAM.
    untried = {"far_l2": 0}
    assert figures_in(written) | untried == pytest.approx(figures_in(shipped) | untried, rel=0.1)
    assert written.count("# Measured\n") == len(figures_in(shipped)) - 2


@pytest.mark.gpu
@pytest.mark.alone
def test_on_a_card_they_give_figures_like_those_of_its_generation():
    written, shipped = map(figures_in, measured_file("gpu", "name", "median_us"))
    ratios = {name: written[name] / shipped[name] for name in shipped}
    assert {name: ratio for name, ratio in ratios.items() if not 0.5 < ratio < 2} == {}
