//! Predicts how long a card takes over a launch, and says what it waits for.
//!
//! The simulator records a `sample` of the blocks. Their `code` is turned into what a card would
//! issue, and one `multiprocessor` is followed through them, with its share of a memory system
//! whose hits come from the `reuse` between blocks. That is then extended to the `whole` grid.

mod card;
mod code;
mod contention;
mod multiprocessor;
mod prediction;
mod reuse;
mod sample;
mod shape;
mod stream;
mod whole;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use warpbook_sim::{Code, Counters, Unrecorded};

pub use card::{Card, Generation, Lanes};
pub use code::Registers;
pub use prediction::{Cause, Doubt, Part, Prediction, Share, Unknown};
pub use sample::Record;

use code::Lowered;
use contention::Contention;
use multiprocessor::Setting;
use reuse::Reuse;
use sample::{Grid, NOTABLE_ERROR, Sample};
use whole::Whole;

const SPILLING_RANGE: f64 = 1.5;
/// A recording leaves out the arithmetic of a `wgmma`. Any other run takes a step for this much.
const WGMMA_FLOPS_FOR_A_STEP: u64 = 256;

pub struct Launch<'a> {
    pub code: &'a Code,
    pub registers: Registers,
    pub grid: [u64; 3],
    pub block_threads: u64,
    /// For each block.
    pub shared_bytes: u64,
    /// The blocks that a multiprocessor holds at once.
    pub resident_blocks: u64,
    /// See [`warpbook_sim::Program::first_buffer`].
    pub first_buffer: u16,
}

#[derive(Debug, Clone, Copy)]
pub struct Manner {
    pub is_l2_cold: bool,
    /// Some blocks are run again with no turns skipped, in case a loop hides its work in a few.
    pub is_audited: bool,
}

/// How large a launch is, as its sample shows.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Extent {
    /// What a run of all of it would take, and of its heaviest sampled block, in the steps of
    /// [`warpbook_sim::Recording`].
    pub steps: f64,
    pub block_steps: u64,
    /// On global memory.
    pub has_atomics: bool,
    /// For each buffer that it writes to, by its number, with room for the sample's error.
    pub most_written_bytes: Vec<(usize, u64)>,
}

pub struct Estimate {
    pub prediction: Prediction,
    /// From the sample, scaled to the whole launch.
    pub counters: Counters,
    pub extent: Extent,
}

#[derive(Debug)]
pub enum Failure {
    Unknown(Unknown),
    Unrecorded(Unrecorded),
}

impl From<Failure> for Unknown {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unknown(unknown) => unknown,
            Failure::Unrecorded(Unrecorded::WaitsForOtherBlocks) => Self::WaitsForOtherBlocks,
            Failure::Unrecorded(Unrecorded::TooLong) => Self::TooLong,
            Failure::Unrecorded(Unrecorded::Faulted(_) | Unrecorded::Failed(_)) => Self::Misled,
        }
    }
}

pub fn predict(
    launch: &Launch,
    card: &Card,
    manner: Manner,
    record: Record,
) -> Result<Estimate, Failure> {
    let lowered = Lowered::new(launch.code, launch.registers, card).map_err(Failure::Unknown)?;
    let grid = Grid {
        shape: launch.grid,
        warps: launch.block_threads.div_ceil(32),
        resident: launch.resident_blocks.max(1),
        multiprocessors: card.multiprocessors,
    };
    let mut sample = Sample::take(&grid, launch.code, record).map_err(Failure::Unrecorded)?;
    if manner.is_audited && !sample.is_true_to_whole_blocks(record) {
        return Err(Failure::Unknown(Unknown::HiddenWork));
    }
    let mut builder = stream::Builder::new(&lowered);
    let blocks = BTreeMap::from_iter(sample.recordings.iter_mut().map(|(&number, recording)| {
        let block = builder.block(recording);
        (recording.warps, recording.patterns) = Default::default();
        (number, block)
    }));
    let tables = &builder.tables;
    let reuse =
        Reuse::new((&sample, &blocks), tables, &grid, card.useful_l2_bytes, manner.is_l2_cold);

    let [fair, followed] = [&sample.fair, &sample.followed]
        .map(|numbers| Vec::from_iter(numbers.iter().map(|number| &blocks[number])));
    let [heavy_first, heavy_last] = sample.outliers.map(|number| blocks.get(&number?));
    let resident = grid.resident.min(grid.blocks_each());
    let whole = Whole {
        setting: Setting {
            card,
            grid: &grid,
            tables,
            reuse: &reuse,
            contention: &Contention::new(&fair, tables, &grid, card),
            shared_bytes: (resident * launch.shared_bytes) as f64,
            local_lines: (resident * grid.warps) as f64
                * f64::from(launch.registers.local_bytes / 4),
            source_lines: lowered.lines.len(),
        },
        heavy_first,
        heavy_last,
        followed,
        correction: sample.correction(&grid),
    };
    let explained = whole.explain(&Vec::from_iter(lowered.lines.iter().copied()));

    let (steps, error) = sample.work(&grid);
    let spills = launch.registers.spilled_bytes > 0;
    let doubts = [(error > NOTABLE_ERROR, Doubt::UnequalBlocks), (spills, Doubt::Spills)];
    let range = card.range() * if spills { SPILLING_RANGE } else { 1.0 } * (1.0 + error);
    let us = explained.cycles / card.mhz;
    let mut counters = sample.counters(&grid);
    let distinct =
        |is_write| reuse.distinct_bytes.iter().filter(move |(side, _)| side.1 == is_write);
    [counters.distinct_bytes_read, counters.distinct_bytes_written] =
        [false, true].map(|is_write| distinct(is_write).map(|(_, bytes)| bytes).sum());
    let buffers = reuse.most_written_bytes.iter().filter_map(|(array, &bytes)| {
        Some((array.checked_sub(launch.first_buffer)?.into(), bytes))
    });
    let has_wgmma = u64::from(launch.code.uses("wgmma"));
    let left_out =
        |counters: &Counters| has_wgmma * counters.total().flops_tensor / WGMMA_FLOPS_FOR_A_STEP;
    let block_steps = sample.recordings.values().map(|it| it.full_steps + left_out(&it.counters));
    let extent = Extent {
        steps: steps + left_out(&counters) as f64,
        block_steps: block_steps.max().unwrap_or(0),
        has_atomics: counters.total().atomics > 0,
        most_written_bytes: buffers.collect(),
    };
    Ok(Estimate {
        prediction: Prediction {
            card: card.name.clone(),
            is_checked: card.is_checked,
            is_measured: card.generation.measured_on.as_ref() == Some(&card.name),
            us: rounded(us),
            low_us: rounded(us / range),
            high_us: rounded(us * range),
            limit: explained.limit,
            causes: explained.causes,
            parts: explained.parts,
            doubts: doubts
                .into_iter()
                .filter_map(|(holds, doubt)| holds.then_some(doubt))
                .collect(),
            resident_warps: resident * grid.warps,
        },
        counters,
        extent,
    })
}

/// To four figures, so that machines whose maths libraries differ in the last bit agree.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}
