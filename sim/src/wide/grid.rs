//! Runs a launch's blocks on every core, straight on working copies of the arrays that it writes.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::bytes::Bytes;
use super::compile::{Fixed, Op, Register, Routine};
use super::queue::Queue;
use super::solo::Solo;
use super::threads::{Active, Threads};
use super::touches::Sets;
use super::{Doubt, Doubted, Flow, Job, Worker, atomics};
use crate::address::{FIRST_VARIABLE, Target};
use crate::memory::{Global, working_copy};
use crate::program::Special;
use crate::{
    Checks, Engine, Footprint, Launch, Options, Outcome, Program, Progress, Region, sample,
};

const MAX_REGISTER_ROWS: usize = 1 << 19;
/// The cores share the count of blocks, so each adds to it only after this much work.
const REPORTED_WORK: u64 = 1 << 16;

/// The outcome of a launch that has no fault, or else the first block that might have one.
pub fn run(
    program: &Program,
    launch: &Launch,
    options: &Options,
    progress: &Progress,
) -> Result<Outcome, Doubted> {
    let unsure = Doubted { block: 0, doubt: Doubt::Unsure };
    let mut global = Global::new(program, launch, &[], options).map_err(|_| unsure)?;
    let mut constants = program.constants.clone();
    for (constant, offset) in
        constants.iter_mut().zip((0..global.regions[0].bytes.len()).step_by(4))
    {
        *constant = Bytes::read_only(&global.regions[0].bytes).word_at(offset);
    }
    let block = Active::new(Threads::first(launch.block.iter().product::<u32>() as usize));
    let routine = Routine::new(program, launch, &constants, options.checks)
        .filter(|it| it.registers * (block.warp_count as usize) < MAX_REGISTER_ROWS)
        .ok_or(unsure)?;
    let has_atomics = routine.steps.iter().any(|step| matches!(step.op, Op::Atomic(..)));
    if has_atomics && options.compares_orders {
        return Err(unsure);
    }
    for &address in &routine.stored_to {
        if let Target::Global(index @ FIRST_VARIABLE..) = global.resolve(address).0
            && let Some(region) = global.regions.get_mut(index)
        {
            region.is_tracked |= region.kind != Region::Constant;
        }
    }
    let atomics_commute = atomics::commute(&routine);
    let is_by_block = |fixed: &Fixed| {
        matches!(fixed, Fixed::Special(Special::Block(_) | Special::Multiprocessor))
    };
    let fixed = || (routine.rows as Register..).zip(&routine.fixed);
    loop {
        let mut copies = Vec::from_iter(
            global.regions.iter().map(|it| it.is_tracked.then(|| working_copy(&it.bytes))),
        );
        let memory = global.regions.iter().zip(&mut copies).map(|(region, copy)| match copy {
            Some(copy) => Bytes::writable(copy),
            None => Bytes::read_only(&region.bytes),
        });
        let blocks = launch.grid.iter().map(|&it| u64::from(it)).product::<u64>();
        let workers = rayon::current_num_threads().min(blocks.try_into().unwrap_or(usize::MAX));
        let job = Job {
            program,
            launch,
            checks: options.checks,
            progress,
            routine: &routine,
            solos: if block.is_single {
                routine.steps.iter().map(Solo::of).collect()
            } else {
                Vec::new()
            },
            global: &global,
            memory: memory.collect(),
            block,
            blocks,
            by_block: fixed()
                .filter(|(_, it)| is_by_block(it))
                .map(|(register, _)| register)
                .collect(),
            has_atomics,
            atomics_commute,
            // A plain access would miss the shared atomics that are put off.
            watches_shared: options.checks == Checks::Cuda
                || (options.checks == Checks::Basic && !atomics_commute),
            queue: Queue::new(workers),
        };
        match job.run(workers, options.may_sample) {
            Ok((touched, some)) => return Ok(complete(some, program, &global, copies, touched)),
            Err(Doubted { doubt: Doubt::Untracked(region), .. }) => {
                global.regions[region].is_tracked = true
            }
            Err(doubted) => return Err(doubted),
        }
    }
}

impl Job<'_> {
    /// Returns what was touched of each region, and the part of the outcome that has no bytes.
    fn run(&self, workers: usize, may_sample: bool) -> Result<(Vec<Sets>, Outcome), Doubted> {
        let mut workers = Vec::from_iter((0..workers).map(|_| None));
        self.progress.blocks_done.store(0, Relaxed);
        let mut checked_blocks = None;
        match sample::blocks(self.launch.grid, None).filter(|_| may_sample) {
            Some(sample) => checked_blocks = self.run_enough(sample, &mut workers)?,
            None => self.run_blocks(0..self.blocks, &mut workers)?,
        }
        let at_end = |doubt| Doubted { block: self.blocks - 1, doubt };
        let mut touched = vec![Sets::default(); self.memory.len()];
        let (mut lines, mut texts) = (Vec::new(), Vec::new());
        for Worker { touches, patterns, printed, .. } in workers.into_iter().flatten() {
            touches.hand_in(&mut touched, &patterns).map_err(at_end)?;
            lines.extend(printed.by_block);
            texts.extend(printed.regions);
        }
        if texts.into_iter().any(|region| is_written(&touched[region])) {
            return Err(at_end(Doubt::Unsure));
        }
        lines.sort_by_key(|&(block, _)| block);
        let printed = lines.into_iter().flat_map(|(_, line)| line).collect();
        Ok((
            touched,
            Outcome { engine: Engine::Wide, printed, checked_blocks, ..Outcome::default() },
        ))
    }

    /// Runs the blocks in order until that has taken long, and then only the rest of the sample. It
    /// counts work rather than time, so as to stop at the same block in every run. Returns how many
    /// it ran, unless that is all.
    fn run_enough<'a>(
        &'a self,
        sample: Vec<Range<u64>>,
        workers: &mut [Option<Worker<'a>>],
    ) -> Result<Option<u64>, Doubted> {
        let (mut done, mut work) = (0, 0);
        while done < self.blocks && work <= sample::most_work() {
            // As many as would use up half of what is left, at the rate so far.
            let affordable = (sample::most_work() - work) / (2 * work / done.max(1)).max(1);
            let end =
                self.blocks.min(done + affordable.min(16 * done).max(4 * workers.len() as u64));
            self.run_blocks(done..end, workers)?;
            (done, work) = (end, workers.iter().flatten().map(|worker| worker.work).sum());
        }
        let rest =
            Vec::from_iter(sample.into_iter().map(|run| run.start.max(done)..run.end.max(done)));
        rest.iter().try_for_each(|run| self.run_blocks(run.clone(), workers))?;
        self.progress.blocks_done.store(self.blocks, Relaxed);
        Ok(Some(done + sample::count(&rest)).filter(|&checked| checked < self.blocks))
    }

    fn run_blocks<'a>(
        &'a self,
        blocks: Range<u64>,
        workers: &mut [Option<Worker<'a>>],
    ) -> Result<(), Doubted> {
        self.queue.fill(blocks);
        let work = |worker: &mut Option<Worker<'a>>| {
            while let Some(batch) = self.queue.take() {
                let worker = worker.get_or_insert_with(|| Worker::new(self));
                let _ending = Ending(&self.queue, batch.start);
                if let Err(doubt) = worker.run_batch(batch) {
                    self.queue.doubted.fetch_min(worker.block.number, Relaxed);
                    return Some(Doubted { block: worker.block.number, doubt });
                }
            }
            None
        };
        workers.par_iter_mut().filter_map(work).min_by_key(|it| it.block).map_or(Ok(()), Err)
    }
}

/// Ends a batch even in a panic, or the later ones would wait for ever.
struct Ending<'q>(&'q Queue, u64);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.end(self.1);
    }
}

impl Worker<'_> {
    fn run_batch(&mut self, batch: Range<u64>) -> Flow {
        self.batch_start = batch.start;
        let mut reported = (batch.start, self.work);
        for block in batch.clone() {
            self.run_block(block)?;
            self.job.goes_on(block)?;
            if block + 1 == batch.end || self.work - reported.1 > REPORTED_WORK {
                self.job.progress.blocks_done.fetch_add(block + 1 - reported.0, Relaxed);
                reported = (block + 1, self.work);
            }
        }
        self.apply_updates()
    }
}

fn is_written([_, writes, atomics]: &Sets) -> bool {
    !writes.is_empty() || !atomics.is_empty()
}

fn complete(
    mut outcome: Outcome,
    program: &Program,
    global: &Global,
    copies: Vec<Option<Vec<u8>>>,
    touched: Vec<Sets>,
) -> Outcome {
    for (region, (copy, sets)) in copies.into_iter().zip(touched).enumerate().skip(FIRST_VARIABLE) {
        let new = copy.filter(|_| is_written(&sets));
        let mut footprint: Footprint =
            if global.regions[region].keeps_footprint { sets } else { Sets::default() };
        let [reads, writes, atomics] = &mut footprint;
        reads.add(atomics);
        writes.add(atomics);
        if let Some(variable) = program.variables.get(region - FIRST_VARIABLE) {
            outcome.variables.extend(new.map(|bytes| (variable.symbol.clone(), bytes)));
            outcome.variable_footprints.insert(variable.symbol.clone(), footprint);
        } else {
            outcome.buffers.push(new);
            outcome.footprints.push(footprint);
        }
    }
    outcome.counters.f64_detours.clone_from(&program.f64_detours);
    outcome
}
