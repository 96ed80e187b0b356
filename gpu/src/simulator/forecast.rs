//! A predicted time for a launch, with counts from a sample of it unless it is small.

use serde::{Deserialize, Serialize};
use warpbook_sim::{self as sim, Unrecorded};
use warpbook_timing::{self as timing, Estimate, Extent, Failure, Manner, Prediction, Unknown};

use super::has_failed;
use super::job::Job;
use crate::cubin::Usage;
use crate::{Card, Resources};

/// A launch of up to this many steps runs whole, with every check, in about a second.
const WHOLE_STEPS: f64 = 1.5e6;
/// A launch of up to this many blocks that faults is run whole, for a full account of the fault.
const FEW_BLOCKS: u64 = 256;
/// In a larger one, the first and last block are checked for this many turns of their loops.
const CHECKED_TURNS: u64 = 20_000;
/// A turn with `wgmma`s in it is far more work. Unoptimised code has many light turns besides.
const CHECKED_WGMMA_TURNS: [u64; 2] = [4_000, 500];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forecast {
    pub prediction: Result<Prediction, Unknown>,
    /// `None` where no sample could be taken.
    pub extent: Option<Extent>,
    /// A block of the sample that faulted.
    pub faulted_block: Option<u64>,
    /// The counters are from that sample, and only two blocks were checked.
    pub is_sampled: bool,
}

pub fn estimate(
    (program, usage): (&sim::Program, Option<Usage>),
    launch: &sim::Launch,
    card: &Card,
    manner: Manner,
    progress: &sim::Progress,
) -> Result<Estimate, Failure> {
    let undescribed = || Failure::Unknown(Unknown::Card(card.name.clone()));
    let described = card.for_timing().ok_or_else(undescribed)?;
    if let Some(name) = program.driver_call() {
        return Err(Failure::Unknown(Unknown::Instruction(name.into())));
    }
    let usage = usage.ok_or(Failure::Unknown(Unknown::Registers))?;
    let threads = launch.block.into_iter().map(u64::from).product();
    let Resources { needs, spilled_bytes, .. } =
        Resources::new(usage, program, threads, launch.shared_bytes.into());
    let Usage { local_bytes, .. } = usage;
    let timed = timing::Launch {
        code: program.described(),
        registers: timing::Registers { count: needs.registers, local_bytes, spilled_bytes },
        grid: launch.grid.map(u64::from),
        block_threads: threads,
        shared_bytes: needs.shared_bytes,
        resident_blocks: card.occupancy(threads, 0, needs).blocks,
        first_buffer: program.first_buffer(),
    };
    timing::predict(&timed, &described, manner, &|blocks, allowance| {
        sim::record(program, launch, blocks, allowance, progress)
    })
}

impl From<Result<Estimate, Failure>> for Forecast {
    fn from(estimate: Result<Estimate, Failure>) -> Self {
        let faulted_block = match estimate {
            Err(Failure::Unrecorded(Unrecorded::Faulted(block))) => Some(block),
            _ => None,
        };
        let (prediction, extent) = match estimate {
            Ok(estimate) => (Ok(estimate.prediction), Some(estimate.extent)),
            Err(failure) => (Err(failure.into()), None),
        };
        Self { prediction, extent, faulted_block, is_sampled: false }
    }
}

impl Job<'_> {
    pub fn estimate(&self, manner: Manner) -> Result<Estimate, Failure> {
        let kernel = (&*self.optimised, self.usage);
        estimate(kernel, &self.launch(), &self.request.card, manner, &self.progress[0])
    }

    pub fn forecast(
        &self,
        is_l2_cold: bool,
        whole: bool,
    ) -> Result<(sim::Outcome, Forecast), sim::Error> {
        let blocks = self.request.launch.grid.count() as u64;
        let estimate = self.estimate(Manner { is_l2_cold, is_audited: false });
        let sampled = match &estimate {
            _ if whole => None,
            Ok(estimate) if estimate.extent.steps > WHOLE_STEPS => {
                let ends = [0, blocks - 1];
                let has_wgmma = self.optimised.described().uses("wgmma");
                let turns = if has_wgmma { CHECKED_WGMMA_TURNS } else { [CHECKED_TURNS; 2] };
                let mut outcome = self.check_blocks(&ends[..blocks.min(2) as usize], turns)?;
                outcome.counters = estimate.counters.clone();
                Some(outcome)
            }
            &Err(Failure::Unrecorded(Unrecorded::Faulted(block))) if blocks > FEW_BLOCKS => {
                Some(self.check_blocks(&[block], [u64::MAX; 2])?)
                    .filter(|it| has_failed(&it.faults))
            }
            _ => None,
        };
        let forecast = Forecast { is_sampled: sampled.is_some(), ..estimate.into() };
        Ok((sampled.map_or_else(|| self.run_whole(), Ok)?, forecast))
    }

    /// Only the optimised code has vector accesses to misalign, so both kinds are run. `turns` is
    /// for the unoptimised code, and for the optimised.
    fn check_blocks(&self, blocks: &[u64], turns: [u64; 2]) -> Result<sim::Outcome, sim::Error> {
        let (launch, mut outcome) = (self.launch(), sim::Outcome::default());
        let check = |program, checks, turns| {
            sim::check(program, &launch, blocks, checks, turns, &self.progress[0])
        };
        outcome.faults = match &self.debug {
            Some(debug) => check(debug, sim::Checks::Cuda, turns[0])?,
            None => check(&self.optimised, sim::Checks::Triton, turns[1])?,
        };
        if self.debug.is_some() && !has_failed(&outcome.faults) {
            outcome.faults.splice(..0, check(&self.optimised, sim::Checks::Basic, turns[1])?);
        }
        Ok(outcome)
    }
}
