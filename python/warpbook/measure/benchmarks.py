"""Small benchmarks, one for each figure of a card's file. `timing/src/card.rs` says what each is.

Nearly every figure is the difference between two of `%bench`'s times, so that what a launch and a
cold cache cost drops out. Cycles are at the data sheet's clock, as they are in the model.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .session import Session

HOPPER = 90
TURNS = 2048
# A chase through DRAM must not come round to its start.
DRAM_TURNS = 256
# DRAM moves this much for any access.
PIECE_BYTES = 64
ARRAYS = """%array out: f32[1024] = 0
%array word: u32[32] = 0
%array zeros: u32[256] = 0
%array lasts: u32[256]
%array near: u32[1 << 11] = (np.arange(1 << 11) + 32) % (1 << 11)
%array far: u32[1 << 21] = (np.arange(1 << 21) + 64) % (1 << 21)
%array table: u32[1 << 27] = 2
%array copied: u32[1 << 26]
%array places: u32[1 << 23] = np.random.default_rng(1).integers(1 << 27, size=1 << 23)
"""


class Benchmarks:
    """`key` is the time to go by: `median_us`, or `predicted_us` to try them on the model."""

    def __init__(self, session: Session, sheet: dict[str, Any], key: str) -> None:
        self.session, self.sheet, self.key = session, sheet, key
        session.run(cell("kernels.cu") + ARRAYS)

    def ns(self, launch: str) -> float:
        result = self.session.result("bench", f"%bench {launch}")
        if result.get("disturbed"):
            raise SystemExit("Another process is using the card, so it can't be measured now.")
        return 1e3 * float(result[self.key])

    def ns_each(self, launch: Callable[[int], str], count: int) -> float:
        """What one more of `count` adds."""
        return (self.ns(launch(2 * count)) - self.ns(launch(count))) / count

    def file(self) -> str:
        rates, latencies = self.rates() | self.link(), self.latencies()
        latencies |= self.contended_latencies(rates | latencies)
        if self.sheet["capability"] == HOPPER:
            self.session.run(cell("hopper.cu"))
            rates["wgmma_useful_share"], latencies["wgmma"] = self.products()
            shape = f"{self.sheet['multiprocessors']}, 1024, cluster=2"
            rates["peer_bytes_per_cycle"] = 4 * 1024 / self.turn("read_peer", "out", shape, 256)
        head = f'# By `python -m warpbook.measure`.\nmeasured_on = "{self.sheet["name"]}"\n'
        return f"{head}\n{lines(rates)}\n[latency]\n{lines(latencies)}"

    def cycles(self, ns: float) -> float:
        return ns * float(self.sheet["mhz"]) / 1e3

    def turn(self, kernel: str, arguments: str, shape: str = "1, 32", turns: int = TURNS) -> float:
        return self.cycles(
            self.ns_each(lambda n: f"{kernel}<<<{shape}>>>({arguments}, {n})", turns)
        )

    def step(self, kernel: str, arguments: str, shape: str = "1, 32", turns: int = TURNS) -> float:
        """`kernel` has `{}` for the steps in a turn. Two lengths leave out the loop's own cost."""
        short, long = (
            self.turn(kernel.format(steps), arguments, shape, turns) for steps in (32, 64)
        )
        return (long - short) / 32

    def latencies(self) -> dict[str, float]:
        arithmetic = self.step("chains<Fma32, {}>", "out")
        most_shared = 1024 * self.sheet["block_shared_kib"]
        alone = self.ns_each(
            lambda n: f"nothing<<<{n * self.sheet['multiprocessors']}, 32, {most_shared}>>>()", 64
        )
        # A branch overlaps all but a cycle of the last step. An address takes one multiply-add.
        return {
            "arithmetic": arithmetic,
            "f64": self.step("chains<Fma64, {}>", "out"),
            "branch": self.turn("chains<Fma32, 32>", "out") - 31 * arithmetic - 1,
            "special": self.step("chains<Special, {}>", "out"),
            "tensor": self.step("chains<Tensor, {}>", "out"),
            "barrier": self.step("chains<Barrier, {}>", "out", "1, 128"),
            "shared": self.step("chase_shared<{}>", "word"),
            "l1": self.step("chase<false, {}>", "near, word", "1, 1") - arithmetic,
            "l2": self.step("chase<true, {}>", "near, word", "1, 1") - arithmetic,
            "dram": self.step("chase<true, {}>", "far, word", "1, 1", DRAM_TURNS) - arithmetic,
            "block_turnover": self.cycles(alone),
        }

    def contended_latencies(self, idle: dict[str, float]) -> dict[str, float]:
        count, links = self.sheet["multiprocessors"], 128
        second_lap = self.turn("chase_stretches", f"far, lasts, {links}", f"{count}, 1", 1)
        mean = second_lap / links - idle["arithmetic"]
        reading, copying = (
            self.turn(f"take_turns<{writes}>", "table, copied", f"{count}, 512", 256)
            for writes in ("false", "true")
        )
        bytes_per_ns = idle["dram_useful_share"] * self.sheet["gb_per_s"]
        writing_share = self.cycles(4 * 512 * count / bytes_per_ns) / copying
        # Half of what another multiprocessor has read is in the near half of the L2.
        return {
            "far_l2": max(2 * mean - idle["l2"], idle["l2"]),
            "behind_writes": (copying - reading) / writing_share,
        }

    def products(self) -> tuple[float, float]:
        """The useful share of `wgmma`'s rate, and its latency."""
        count = self.sheet["multiprocessors"]
        cycles = self.turn("large_products", "out", f"{count}, 256", 256)
        share = 2 * count * (2 * 64 * 128 * 64) / cycles / peak_tensor_flops(self.sheet)
        # The smallest product is a 128th of that turn's work.
        return share, self.step("small_products<{}>", "out", "1, 128") - cycles / 128

    def link(self) -> dict[str, float]:
        pinned, pageable = map(float, self.session.printed(cell("link.cu")).split())
        return {"pinned_gb_per_s": pinned, "pageable_gb_per_s": pageable}

    def rates(self) -> dict[str, float]:
        sheet, blocks = self.sheet, 8 * self.sheet["multiprocessors"]
        block_ns = self.ns_each(lambda n: f"stream<<<{n}, 256>>>(table, copied)", 1 << 15)
        bytes_per_ns = 2 * 16 * 256 / block_ns
        gather_ns = self.ns_each(
            lambda n: f"scattered<<<{n}, 256>>>(places, table, copied)", 1 << 14
        )
        # Besides the piece that it gathers, each thread streams one word in and one out.
        piece_ns = gather_ns / 256 - 8 / bytes_per_ns
        read_cycles = self.turn("read_l2", "table, 1 << 17, word", f"{blocks}, 256", 64)
        strips = f"(32, {sheet['multiprocessors'] // 4}), 128"
        strip_cycles = self.turn("read_strips", "table, word", strips, 128)
        write_cycles = self.turn("write_l2", "copied, 1 << 14", f"{blocks}, 256", 16)
        fill_cycles = self.turn("fill_l2", "copied, 1 << 17", f"{blocks}, 256", 64)
        mma_cycles = self.turn("chains<Tensor, 4, 8>", "out", f"{blocks}, 256", 64)
        mma_flops = blocks * 8 * 32 * 2 * 16 * 8 * (16 if sheet["capability"] >= 80 else 8)
        return {
            "dram_useful_share": bytes_per_ns / sheet["gb_per_s"],
            "mma_useful_share": mma_flops / mma_cycles / peak_tensor_flops(sheet),
            "dram_scattered_share": PIECE_BYTES / piece_ns / bytes_per_ns,
            "l2_bytes_per_cycle": blocks * 256 * 16 / read_cycles,
            "l2_common_bytes_per_cycle": 8 * sheet["multiprocessors"] * 128 * 2 * 16 / strip_cycles,
            "l2_written_bytes_per_cycle": blocks * 256 * 16 / fill_cycles,
            "l2_writes_per_cycle": blocks * 256 / write_cycles,
            "launch_ns": self.ns("nothing<<<1, 32>>>()"),
            "block_start_ns": self.ns_each(lambda n: f"nothing<<<{n}, 32>>>()", 1 << 18),
            "atomic_ns": self.atomic_ns("unsigned", "word"),
            "float_atomic_ns": self.atomic_ns("float", "out"),
        }

    def atomic_ns(self, kind: str, array: str) -> float:
        return self.ns_each(lambda n: f"contend<{kind}><<<{n}, 256>>>(zeros, {array})", 2048) / 256


def peak_tensor_flops(sheet: dict[str, Any]) -> float:
    """In a cycle. A multiprocessor's is a power of two, which a sheet may rate at a lower clock."""
    each = sheet["tensor_tflops"] * 1e6 / sheet["multiprocessors"] / sheet["mhz"]
    return float(sheet["multiprocessors"] * 2 ** round(math.log2(each)))


def cell(name: str) -> str:
    return f"%%cuda\n{Path(__file__).with_name(name).read_text()}"


def lines(figures: dict[str, float]) -> str:
    return "".join(f"{name} = {float(f'{value:.3g}'):g}\n" for name, value in figures.items())
