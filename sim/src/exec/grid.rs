//! Runs the blocks on every core, with the outcome of running them in order.
//!
//! A wave of blocks runs at once, each on its own copies of the pages that it touches. They are
//! then committed in order, and one that read what an earlier one wrote is run again. The blocks of
//! a cluster do all of that as one, so the numbers here are those of clusters.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::block;
use super::cluster::{Cluster, Status};
use super::evidence::Evidence;
use super::trials::{Judge, Run, Trial};
use super::{Context, Flow, Stop};
use crate::address::FIRST_VARIABLE;
use crate::clusters::Clusters;
use crate::fault::Faults;
use crate::memory::{Global, PAGE_BYTES};
use crate::printf::MAX_PRINTED_BYTES;
use crate::race::Ledger;
use crate::trace::MAX_STEPS;
use crate::{Checks, Error, Launch, Options, Outcome, Program, Progress, Schedule};

const MAX_THREADS: u128 = 1 << 32;
const MAX_FAULTY_BLOCKS: u32 = 64;
/// A wave's blocks together hold about this many pages, of a kilobyte each.
const WAVE_PAGES: usize = 16_384;
/// A page takes about as long as this many instructions.
const PAGE_WORK: u64 = 256;
const MAX_WAVE: usize = 256;
/// The wait of a `cuda::barrier` reads the clock, so its registers never repeat. Such a wait is
/// endless once this many rounds have changed no memory.
const MAX_IDLE_ROUNDS: u32 = 256;

struct Grid<'a> {
    context: &'a Context<'a>,
    global: Global<'a>,
    ledger: Option<Box<Ledger>>,
    evidence: Evidence,
    /// The most of any block.
    turns: u64,
    faults: Faults,
    faulty_blocks: u32,
    outcome: Outcome,
    wave: u32,
    /// Clusters that wait for later ones.
    stalled: Vec<Cluster>,
    idle_rounds: u32,
}

pub fn refuse_too_large(program: &Program, launch: &Launch) -> Result<Clusters, Error> {
    let (clusters, block_threads) = super::refuse_impossible(program, launch)?;
    let blocks = clusters.blocks();
    if u128::from(blocks) * u128::from(block_threads) > MAX_THREADS {
        return Err(Error::Refused(format!(
            "the simulator runs up to {MAX_THREADS} threads, and this launch has {blocks} blocks of {block_threads}"
        )));
    }
    Ok(clusters)
}

pub fn run(
    program: &Program,
    launch: &Launch,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome, Error> {
    let clusters = refuse_too_large(program, launch)?;
    let block_threads: u32 = launch.block.iter().product();
    let tracked = RefCell::new(Vec::new());
    let run = |trial: Trial| loop {
        let global = Global::new(program, launch, &tracked.borrow(), options)?;
        let context = Context::new(program, launch, options, progress, trial, &global, clusters);
        let ledger = (options.checks != Checks::Basic).then(|| {
            let words = Vec::from_iter(global.regions.iter().map(|region| region.tracked_words()));
            Box::new(Ledger::new(&words, PAGE_BYTES as usize / 4, block_threads))
        });
        let mut grid = Grid {
            context: &context,
            global,
            ledger,
            evidence: Evidence::default(),
            turns: 0,
            faults: Faults::default(),
            faulty_blocks: 0,
            outcome: Outcome::default(),
            wave: 0,
            stalled: Vec::new(),
            idle_rounds: 0,
        };
        progress.blocks_done.store(0, Relaxed);
        let ending = match &options.blocks {
            Some(blocks) => clusters.holding(blocks).into_iter().try_for_each(|run| grid.run(run)),
            None => grid.run(0..clusters.count()),
        };
        match ending {
            Err(Stop::Untracked(region)) => tracked.borrow_mut().push(region),
            Err(Stop::Failed(error)) => return Err(error),
            ending => return Ok(grid.finish(ending.is_err())),
        }
    };
    Judge { program, launch, options, run }.verdict()
}

impl Grid<'_> {
    fn run(&mut self, clusters: Range<u64>) -> Flow {
        match self.context.trial.schedule {
            Schedule::Usual => self.run_in_order(clusters)?,
            schedule => self.run_reordered(schedule, clusters)?,
        }
        while !self.stalled.is_empty() {
            self.resume_stalled(0)?;
        }
        Ok(())
    }

    /// A card starts no more clusters while it is full of ones that wait.
    fn make_room(&mut self, unstarted: u64) -> Flow {
        let multiprocessors = u64::from(self.context.launch.hardware.multiprocessors);
        let resident = multiprocessors * (2048 / self.context.block_threads).min(32);
        while (self.stalled.len() * self.context.clusters.size) as u64 >= resident {
            self.resume_stalled(unstarted * self.context.clusters.size as u64)?;
        }
        Ok(())
    }

    fn run_reordered(&mut self, schedule: Schedule, clusters: Range<u64>) -> Flow {
        let mut unstarted = clusters.end.saturating_sub(clusters.start);
        for window in schedule.windows(clusters) {
            self.make_room(unstarted)?;
            unstarted -= window.len() as u64;
            let earlier = self.stalled.len();
            for number in window {
                self.run_alone(Cluster::new(self.context, number, false))?;
            }
            // The latest to stop goes first, for as long as that lets any of them end.
            let mut before = usize::MAX;
            while (earlier + 1..before).contains(&self.stalled.len()) {
                before = self.stalled.len();
                for cluster in self.stalled.split_off(earlier).into_iter().rev() {
                    self.run_alone(cluster)?;
                }
            }
        }
        Ok(())
    }

    fn run_in_order(&mut self, mut clusters: Range<u64>) -> Flow {
        let cores = rayon::current_num_threads();
        let mut wave_size = if self.context.options.trace.is_some() { 1 } else { cores };
        while !clusters.is_empty() {
            self.make_room(clusters.end - clusters.start)?;
            if wave_size == 1 || clusters.end - clusters.start == 1 || !self.stalled.is_empty() {
                self.run_alone(Cluster::new(self.context, clusters.start, false))?;
                clusters.start += 1;
            } else {
                let wave = clusters.start..clusters.end.min(clusters.start + wave_size as u64);
                let (committed, repeated, pages) = self.run_wave(wave)?;
                clusters.start += committed as u64;
                wave_size = if 4 * repeated > 3 * committed {
                    1
                } else {
                    (WAVE_PAGES / pages.max(1)).min(16 * wave_size).min(MAX_WAVE).max(cores)
                };
            }
        }
        Ok(())
    }

    /// Returns how many clusters it dealt with, how many of them ran twice, and the most pages of any.
    fn run_wave(&mut self, numbers: Range<u64>) -> Flow<(usize, usize, usize)> {
        self.wave += 1;
        let heap_changes = self.global.heap().changes;
        let (context, global) = (self.context, &self.global);
        let attempt = |number| {
            let mut cluster = Cluster::new(context, number, true);
            let status = cluster.run(context, global).ok()?;
            context.progress.blocks_done.fetch_add(context.clusters.size as u64, Relaxed);
            Some((cluster, status))
        };
        let attempts: Vec<_> = numbers.clone().into_par_iter().map(attempt).collect();
        let (mut committed, mut repeated, mut pages) = (0, 0, 0);
        for (number, attempt) in numbers.zip(attempts) {
            committed += 1;
            // An earlier one may have freed what this one used.
            let is_heap_same = self.global.heap().changes == heap_changes;
            match attempt.filter(|(cluster, _)| is_heap_same && self.is_unaffected(cluster)) {
                Some((cluster, status)) => {
                    pages = pages.max(cluster.state.pages.size());
                    self.retire(cluster, status)?;
                }
                None => {
                    repeated += 1;
                    self.run_alone(Cluster::new(context, number, false))?;
                }
            }
            if !self.stalled.is_empty() {
                break;
            }
        }
        Ok((committed, repeated, pages))
    }

    /// Whether a cluster that ran in a wave would have done and found the same after the others.
    fn is_unaffected(&self, cluster: &Cluster) -> bool {
        let pages = &cluster.state.pages;
        self.global.is_unaffected(pages, self.wave)
            && self.ledger.as_ref().is_none_or(|ledger| {
                pages
                    .iter()
                    .all(|page| ledger.admits((page.region, page.start), &page.storage.shadow))
            })
    }

    fn run_alone(&mut self, mut cluster: Cluster) -> Flow {
        loop {
            cluster.state.pages.ledger = self.ledger.take();
            match cluster.run(self.context, &self.global)? {
                Status::Full => self.commit(&mut cluster, false),
                Status::Stalled | Status::GaveWay => {
                    self.commit(&mut cluster, false);
                    self.stalled.push(cluster);
                    return Ok(());
                }
                status => {
                    let done = (cluster.state.number + 1) * self.context.clusters.size as u64;
                    self.context.progress.blocks_done.fetch_max(done, Relaxed);
                    return self.retire(cluster, status);
                }
            }
        }
    }

    /// Gives each stalled cluster another turn. If that changes nothing, none ever will. A loop that
    /// counts its turns might yet end, and is left to the interrupt.
    fn resume_stalled(&mut self, unstarted: u64) -> Flow {
        let states = |clusters: &[Cluster]| -> (Vec<u64>, Vec<u64>) {
            clusters.iter().map(|cluster| (cluster.state.stores, cluster.digest())).unzip()
        };
        let before = states(&self.stalled);
        for cluster in std::mem::take(&mut self.stalled) {
            self.run_alone(cluster)?;
        }
        let after = states(&self.stalled);
        let is_idle =
            before.0 == after.0 && self.stalled.iter().all(Cluster::waits_only_on_mbarriers);
        self.idle_rounds = if is_idle { self.idle_rounds + 1 } else { 0 };
        if before != after && self.idle_rounds < MAX_IDLE_ROUNDS {
            return Ok(());
        }
        let (context, global) = (self.context, &self.global);
        // The blocks that were left out might have ended the wait.
        if context.options.blocks.is_some() {
            return Err(Stop::Halted);
        }
        let report = |cluster: &mut Cluster| cluster.report_hang(context, global, unstarted);
        if self.stalled.iter_mut().any(report) { Err(Stop::Halted) } else { Ok(()) }
    }

    fn commit(&mut self, cluster: &mut Cluster, is_finished: bool) {
        let state = &mut cluster.state;
        let mut pages = std::mem::take(&mut state.pages);
        state.work += PAGE_WORK * pages.size() as u64;
        self.global.commit(&pages, self.wave);
        self.ledger = self.ledger.take().or(pages.ledger.take());
        if let Some(ledger) = &mut self.ledger {
            let (number, may_release) = (state.number as u32, !is_finished || state.has_released);
            for page in pages.into_list() {
                ledger.keep((page.region, page.start), page.storage.shadow, number, may_release);
            }
            if is_finished {
                ledger.end(number, state.has_released);
            }
        }
        if self.outcome.printed.len() < MAX_PRINTED_BYTES {
            self.outcome.printed.extend(&state.printed);
        }
        state.printed.clear();
    }

    fn retire(&mut self, mut cluster: Cluster, status: Status) -> Flow {
        self.commit(&mut cluster, true);
        self.outcome.work.extend(self.context.options.blocks.as_ref().map(|_| cluster.state.work));
        self.outcome.stopped_early |= status == Status::Halted;
        self.outcome.children.append(&mut cluster.state.children);
        let first = cluster.blocks[0].state.number;
        cluster.blocks.into_iter().for_each(|one| self.gather(one.state));
        let is_still_to_trace =
            self.context.options.trace.as_ref().is_some_and(|traced| first < traced.end);
        // A stalled block may be waiting for what a faulty one never did.
        let is_hopeless = self.faulty_blocks >= MAX_FAULTY_BLOCKS
            || (status == Status::Halted && !self.stalled.is_empty());
        if is_hopeless && !is_still_to_trace { Err(Stop::Halted) } else { Ok(()) }
    }

    fn gather(&mut self, state: block::State) {
        let outcome = &mut self.outcome;
        outcome.read_clock |= state.read_clock;
        outcome.has_seen_error |= state.runtime.has_seen_error;
        outcome.counters.merge(state.counters);
        outcome
            .writers
            .extend((!state.writers.is_empty()).then_some((state.number, state.writers)));
        if let Some(trace) = state.trace {
            let first_request = outcome.trace.steps.last().map_or(0, |step| step.request);
            outcome.trace.steps.extend(
                trace
                    .steps
                    .into_iter()
                    .map(|step| crate::Step { request: first_request + step.request, ..step }),
            );
            outcome.trace.is_cut |= trace.is_cut || outcome.trace.steps.len() > MAX_STEPS;
            outcome.trace.steps.truncate(MAX_STEPS);
        }
        self.faulty_blocks += u32::from(state.faults.is_grave);
        self.faults.merge(state.faults);
        self.evidence.merge(state.evidence);
        self.turns = self.turns.max(state.turns);
    }

    fn finish(mut self, stopped_early: bool) -> Run {
        let mut outcome = self.outcome;
        for block::Block { state, .. } in self.stalled.into_iter().flat_map(|it| it.blocks) {
            self.faulty_blocks += u32::from(state.faults.is_grave);
            self.faults.merge(state.faults);
            self.evidence.merge(state.evidence);
        }
        outcome.faults = self.faults.finish();
        outcome.trace.raced = self.evidence.raced.drain(..).collect();
        outcome.stopped_early |= stopped_early;
        outcome.read_clock &= !self.context.program.described.times_only_its_waits();
        outcome.counters.f64_detours = self.context.program.f64_detours.clone();
        [outcome.counters.distinct_bytes_read, outcome.counters.distinct_bytes_written] =
            self.global.distinct_bytes();
        outcome.heap = self.global.take_heap(self.context.launch.heap);
        let mut footprints = self
            .global
            .regions
            .iter_mut()
            .skip(FIRST_VARIABLE)
            .map(|region| region.take_footprint());
        let symbols = self.context.program.variables.iter().map(|variable| variable.symbol.clone());
        outcome.variable_footprints = symbols.zip(footprints.by_ref()).collect();
        outcome.footprints = footprints.collect();
        let mut written = self
            .global
            .regions
            .into_iter()
            .skip(FIRST_VARIABLE)
            .map(|region| region.is_written.then(|| region.bytes.into_owned()));
        let variables = self.context.program.variables.iter().zip(written.by_ref());
        outcome.variables = variables
            .filter_map(|(variable, bytes)| Some((variable.symbol.clone(), bytes?)))
            .collect();
        outcome.buffers = written.collect();
        Run {
            outcome,
            evidence: self.evidence,
            turns: self.turns,
            has_failed: self.faulty_blocks > 0,
        }
    }
}
