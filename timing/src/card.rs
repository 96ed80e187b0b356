//! A card's rates, sizes and latencies.

use serde::Deserialize;

pub(crate) const SCHEDULERS: usize = 4;
/// A range reaches this many times either side of its prediction. On a checked card it holds most
/// of the recorded launches; `docs/predicting.md` says how many. For any other it is a guess.
const CHECKED_RANGE: f64 = 1.4;
const UNCHECKED_RANGE: f64 = 1.8;
/// Every figure lies well within this, in its own unit.
const FIGURES: std::ops::Range<f64> = 0.01..1e6;
const FILES: [(&str, &str); 5] = [
    ("turing", include_str!("../cards/turing.toml")),
    ("ampere", include_str!("../cards/ampere.toml")),
    ("ada", include_str!("../cards/ada.toml")),
    ("h100", include_str!("../cards/h100.toml")),
    ("h200", include_str!("../cards/h200.toml")),
];

/// What a data sheet says of one card.
#[derive(Debug, Clone)]
pub struct Card {
    pub name: String,
    pub multiprocessors: u64,
    pub mhz: f64,
    /// The L1 and shared memory together.
    pub l1_bytes: f64,
    /// Of the L2, what can hold different lines.
    pub useful_l2_bytes: f64,
    pub dram_bytes_per_s: f64,
    pub lanes: Lanes,
    pub generation: Generation,
    /// The model's predictions have been compared with this very card.
    pub is_checked: bool,
}

/// The multiply-adds that a multiprocessor can start in a cycle.
#[derive(Debug, Clone, Copy)]
pub struct Lanes {
    pub f32: f64,
    pub f64: f64,
    pub f16: f64,
    pub tensor_f16: f64,
    pub tensor_tf32: Option<f64>,
    pub tensor_f64: Option<f64>,
    pub tensor_byte: Option<f64>,
}

/// What only benchmarks show, for one card or a family of them. Each is a file in `timing/cards`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generation {
    /// The card's name, where these were measured and not quoted.
    pub measured_on: Option<String>,
    /// Of the data sheet's rate, the part that kernels can reach.
    pub dram_useful_share: f64,
    pub mma_useful_share: f64,
    /// With real values on every multiprocessor, which lowers the clock.
    pub wgmma_useful_share: Option<f64>,
    /// Of DRAM's useful rate, the part left when each access opens another row.
    pub dram_scattered_share: f64,
    /// These four are for the whole card. Multiprocessors that ask for the same lines together get
    /// them at the second rate. A write is a request for one line, however little of it.
    pub l2_bytes_per_cycle: f64,
    pub l2_common_bytes_per_cycle: f64,
    pub l2_written_bytes_per_cycle: f64,
    pub l2_writes_per_cycle: f64,
    /// For one multiprocessor, from the shared memory of others in its cluster.
    pub peer_bytes_per_cycle: Option<f64>,
    /// What `%bench` gives for a kernel that does nothing.
    pub launch_ns: f64,
    /// From one block's start to the next one's, anywhere on the card.
    pub block_start_ns: f64,
    /// From one atomic to the next on the same address.
    pub atomic_ns: f64,
    pub float_atomic_ns: f64,
    /// Between the host and the card: for pinned memory, and through the driver's buffer.
    pub pinned_gb_per_s: f64,
    pub pageable_gb_per_s: f64,
    pub latency: Latencies,
}

/// In cycles, on an idle card, until a result can be used.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Latencies {
    pub arithmetic: f64,
    pub f64: f64,
    pub branch: f64,
    pub special: f64,
    pub tensor: f64,
    /// From the end of its work to the end of a wait for it.
    pub wgmma: Option<f64>,
    pub barrier: f64,
    pub shared: f64,
    pub l1: f64,
    pub l2: f64,
    /// Where the L2 is in two halves, half of the lines are in the other one.
    pub far_l2: f64,
    pub dram: f64,
    /// DRAM writes in batches. A read waits this much longer, times the share of time spent writing.
    pub behind_writes: f64,
    /// From a block's last instruction to the first of the block that takes its place.
    pub block_turnover: f64,
}

impl Generation {
    pub fn named(name: &str) -> Option<Self> {
        let (_, text) = FILES.iter().find(|file| file.0 == name)?;
        Some(Self::read(text).expect("a test reads each"))
    }

    pub fn read(text: &str) -> Result<Self, String> {
        let table = text.parse::<toml::Table>().map_err(|error| error.message().to_owned())?;
        let latencies = table.get("latency").and_then(toml::Value::as_table);
        for (name, value) in table.iter().chain(latencies.into_iter().flatten()) {
            let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
            if number.is_some_and(|number| !FIGURES.contains(&number)) {
                return Err(format!("{name} is {}, which no card has", number.unwrap_or_default()));
            }
        }
        table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())
    }
}

impl Card {
    /// How many times either side of a prediction its range reaches, at the least.
    pub fn range(&self) -> f64 {
        if self.is_checked { CHECKED_RANGE } else { UNCHECKED_RANGE }
    }

    /// For a copy between the host and the card.
    pub fn link_us(&self, bytes: f64, is_pinned: bool) -> f64 {
        let Generation { launch_ns, pinned_gb_per_s, pageable_gb_per_s, .. } = self.generation;
        (launch_ns + bytes / if is_pinned { pinned_gb_per_s } else { pageable_gb_per_s }) / 1e3
    }

    /// For work that only streams these bytes through DRAM.
    pub fn dram_us(&self, bytes: f64) -> f64 {
        self.generation.launch_ns / 1e3 + bytes / self.dram_bytes_per_cycle() / self.mhz
    }

    pub(crate) fn cycles(&self, nanoseconds: f64) -> f64 {
        nanoseconds * self.mhz / 1e3
    }

    pub(crate) fn dram_bytes_per_cycle(&self) -> f64 {
        self.dram_bytes_per_s * self.generation.dram_useful_share / (self.mhz * 1e6)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generations_file_is_read_and_its_memory_is_slower_at_each_level() {
        for (name, _) in FILES {
            let Latencies { shared, l1, l2, far_l2, dram, .. } =
                Generation::named(name).unwrap().latency;
            assert!([shared, l1, l2, far_l2, dram].is_sorted(), "{name}");
        }
    }
}
