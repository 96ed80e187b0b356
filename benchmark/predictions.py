"""Predicted times beside recorded ones, and beside those of the card in hand."""

import itertools
import json
import re
import statistics
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from course import recorded
from course.lesson import Lesson, lessons

from .client import Notebook
from .row import Row

TIMINGS = Path(__file__).with_name("timings")
# Each file is a family of launches. Once the model is changed to suit one in `unseen`, move
# them all to `patterns`, and write others.
PATTERNS, UNSEEN = (
    sorted(Path(__file__).with_name("cells").glob(f"{folder}/*.txt"))
    for folder in ("patterns", "unseen")
)
# By card and family, the times of its launches in order.
FAMILY_TIMES = TIMINGS / "families.json"
PLOT = Path(__file__).parents[1] / "docs" / "predicted.png"
RECORDED_KEYS = {"H100": "time_us", "H200": "h200_time_us"}
# These lines would run a kernel at full size, or need a card.
LEFT_OUT = re.compile(r"^%(needs|launch|check|trace|sanitize)\b.*\n?", re.M)
# Launches closer than this are not expected to be put in order.
CLOSE = 1.2


@dataclass
class Launch:
    name: str
    family: str
    recorded_us: float
    predicted_us: float
    is_in_range: bool
    wait_seconds: float | None = None

    @classmethod
    def of(cls, name: str, family: str, recorded_us: float, figures: list[float]) -> "Launch":
        """`figures` are the prediction, and the ends of its range."""
        predicted_us, low_us, high_us = figures
        return cls(name, family, recorded_us, predicted_us, low_us <= recorded_us <= high_us)

    @classmethod
    def of_bench(cls, own: dict[str, Any], family: str, recorded_us: float) -> "Launch":
        figures = [own["prediction"][key] for key in ("us", "low_us", "high_us")]
        return cls.of(own["label"], family, recorded_us, figures)

    @property
    def error(self) -> float:
        return abs(self.predicted_us / self.recorded_us - 1)


def declaration(array: dict[str, Any]) -> str:
    # No time depends on a float's value, and a constant is far quicker to make.
    value = array["value"] if array["dtype"][0] in "iu" else array["value"] and "1"
    return f"%array {array['name']}: {array['dtype']}{array['shape']}" + f" = {value}" * bool(value)


def single_launches(notebook: Notebook, card: str, runs: int = 1) -> Iterator[Launch]:
    """With two `runs`, the second's wait has no compilation in it."""
    notebook.run(f"%device {card}")
    for file in sorted(TIMINGS.glob("*.cu")):
        notebook.run(f"%%cuda\n{file.read_text()}")
    declared: dict[str, str] = {}
    for case in json.loads((TIMINGS / "cases.json").read_text()):
        for array in case["arrays"]:
            if declared.get(array["name"]) != declaration(array):
                declared[array["name"]] = declaration(array)
                notebook.run(declaration(array))
        shape = f"{tuple(case['grid'])}, {tuple(case['block'])}, {case['shared_bytes']}"
        line = f"%bench {case['kernel']}<<<{shape}>>>({', '.join(map(str, case['args']))})"
        waits = [notebook.run(line) for _ in range(runs)]
        own = notebook.result("bench") | {"label": case["name"]}
        launch = Launch.of_bench(own, case["family"], case[RECORDED_KEYS[card]])
        launch.wait_seconds = waits[-1]
        yield launch


def of_lesson(lesson: Lesson) -> Iterator[Launch]:
    recordings = json.loads(recorded.FILE.read_text())
    for name in lesson.card_cells:
        with (
            tempfile.TemporaryDirectory() as folder,
            Notebook("warpbook", WARPBOOK_DEVICE="sim") as notebook,
        ):
            notebook.run(f"%cd {folder}")
            for kind, text in lesson.cells[: lesson.card_cells[name] + 1]:
                if kind == "code" and not text.startswith(("%%quiz", "%%exercise")):
                    notebook.run(LEFT_OUT.sub("", text))
            predicted = {row["label"]: row for row in notebook.result("compare")["rows"]}
        for row in recordings[name]["rows"]:
            if row["label"] != "PyTorch":
                own = predicted[row["label"]]
                figures = [own[f"predicted_{key}"] for key in ("us", "low_us", "high_us")]
                yield Launch.of(row["label"], name, row["median_us"], figures)


def benches_of(notebook: Notebook, file: Path, runs: int = 1) -> Iterator[tuple[Any, float]]:
    """Each launch's `bench` result, which on a GPU has both times, and the wait for its line."""
    for part in filter(str.strip, re.split(r"^(%bench .*)", file.read_text(), flags=re.M)):
        if not part.startswith("%bench"):
            notebook.run(part)
            continue
        waits = [notebook.run(f"{part} --predict") for _ in range(runs)]
        results = notebook.results("bench")
        yield from ((own, waits[-1] / len(results)) for own in results)


def of_families(
    notebook: Notebook, card: str, files: list[Path], runs: int = 1
) -> Iterator[Launch]:
    notebook.run(f"%device {card}")
    times = json.loads(FAMILY_TIMES.read_text())[card]
    for file in files:
        for (own, wait), us in zip(benches_of(notebook, file, runs), times[file.stem], strict=True):
            launch = Launch.of_bench(own, file.stem, us)
            launch.wait_seconds = wait
            yield launch


def share_in_order(launches: list[Launch]) -> float:
    return statistics.mean(
        fast.predicted_us < slow.predicted_us
        for fast, slow in itertools.permutations(launches, 2)
        if fast.family == slow.family and slow.recorded_us > CLOSE * fast.recorded_us
    )


def errors(launches: list[Launch]) -> tuple[float, float]:
    """The median, and the 90th percentile."""
    median, ninetieth = np.percentile([launch.error for launch in launches], [50, 90])
    return float(median), float(ninetieth)


@contextmanager
def watching(notebook: Notebook, sizes: list[int]) -> Iterator[None]:
    """Notes the simulator's memory every few milliseconds. Arrays are shared, and so left out."""
    notebook.run("%%cuda\n__global__ void idle() {}\n%bench idle<<<1, 1>>>()")
    worker = notebook.simulator()
    is_done = threading.Event()

    def watch() -> None:
        while not is_done.wait(0.005):
            memory = worker.memory_info()
            sizes.append(memory.rss - memory.shared)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()


def accuracy(name: str, launches: list[Launch]) -> Iterator[Row]:
    median, ninetieth = errors(launches)
    yield Row(f"{name}, {len(launches)} launches: median error", "%", median, "≤ 15%")
    yield Row("90th percentile", "%", ninetieth, "≤ 40%")
    yield Row("Pairs in the right order", "%", share_in_order(launches), "≥ 95%")
    yield Row("Within their range", "%", statistics.mean(it.is_in_range for it in launches), "")


def against_the_card(is_recording: bool) -> Iterator[Row]:
    launches: dict[Path, list[Launch]] = {}
    with Notebook("warpbook", WARPBOOK_DEVICE="gpu") as notebook:
        notebook.run("%device")
        card = notebook.result("device")["data_sheet"]["short"]
        for file in PATTERNS + UNSEEN:
            results = (own for own, _ in benches_of(notebook, file))
            launches[file] = [Launch.of_bench(own, file.stem, own["median_us"]) for own in results]
    for launch in itertools.chain(*launches.values()):
        name = f"Predicted: {launch.family}, {launch.name}"
        yield Row(name, "µs", launch.predicted_us / 1e6, "", ("Measured", launch.recorded_us / 1e6))
    for name, files in [("Unseen", UNSEEN), ("Developed on", PATTERNS)]:
        yield from accuracy(name, [launch for file in files for launch in launches[file]])
    if is_recording:
        record(card, {file.stem: [it.recorded_us for it in own] for file, own in launches.items()})


def record(card: str, times: dict[str, list[float]]) -> None:
    rounded = {family: [round(us, 2) for us in own] for family, own in times.items()}
    text = json.dumps(json.loads(FAMILY_TIMES.read_text()) | {card: rounded}, indent=1)
    FAMILY_TIMES.write_text(re.sub(r"(?<=[\[,\d])\n +(?=[\d\]])", "", text) + "\n")


def against_recordings(is_recording: bool) -> Iterator[Row]:
    unseen, developed = {}, {}
    sizes: list[int] = []
    for card in RECORDED_KEYS:
        with Notebook("warpbook", WARPBOOK_DEVICE="sim") as notebook, watching(notebook, sizes):
            unseen[f"Unseen, {card}"] = list(of_families(notebook, card, UNSEEN, runs=2))
            developed[f"Developed on, {card}"] = [
                *of_families(notebook, card, PATTERNS, runs=2),
                *single_launches(notebook, card, runs=2),
            ]
    developed["Developed on, H100"] += [it for lesson in lessons() for it in of_lesson(lesson)]
    groups = unseen | developed
    for name, launches in groups.items():
        yield from accuracy(name, launches)
    waits = [it.wait_seconds for it in itertools.chain(*groups.values()) if it.wait_seconds]
    yield Row("Wait for `%bench`, median", "ms", statistics.median(waits), "≤ 1,000 ms")
    yield Row("Longest", "ms", max(waits), "≤ 5,000 ms")
    yield Row("Peak memory beyond the arrays", "MiB", max(sizes), "≤ 300 MB")
    if is_recording:
        draw(groups)


def draw(groups: dict[str, list[Launch]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 6), layout="constrained")
    axes, ends = figure.subplots(), np.array([2, 5e5])
    axes.fill_between(ends, ends / 1.4, ends * 1.4, color="0.9", label="The range shown")
    axes.loglog(ends, ends, color="0.5", linewidth=0.8)
    for (name, launches), marker in zip(reversed(groups.items()), "+xso", strict=True):
        points = [(launch.recorded_us, launch.predicted_us) for launch in launches]
        axes.plot(*zip(*points, strict=True), marker, markersize=5, label=name)
    axes.set(xlabel="Recorded time (µs)", ylabel="Predicted time (µs)", xlim=ends, ylim=ends)
    axes.legend()
    figure.savefig(PLOT, dpi=110)
