//! The wide engine. Each step serves a whole block, as the interpreter's serve a warp.
//!
//! It only ever shows that a launch is clean. At anything that may be a fault, or whose outcome
//! could depend on who runs first, it gives up with a [`Doubt`], and the interpreter takes over. So
//! it has no diagnoses of its own, and may be stricter than the interpreter, but never laxer.

mod atomics;
mod bytes;
mod compile;
mod compute;
mod derive;
mod exchange;
mod flow;
mod grid;
mod groups;
mod local;
mod moves;
mod pattern;
mod print;
mod queue;
mod races;
mod reach;
mod registers;
mod shared;
mod solo;
mod tensor;
#[cfg(test)]
mod tests;
mod threads;
mod touches;
mod transfer;
mod value;

use std::sync::atomic::Ordering::Relaxed;

pub use grid::run;

use self::compile::{Fixed, Register, Routine};
use self::value::Value;
use crate::clusters::coordinates;
use crate::lanes::{each, lane_mask};
use crate::memory::Global;
use crate::program::Special;
use crate::{Checks, Launch, Program, Progress};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// A block may have a fault, or does what only the interpreter can.
    Unsure,
    /// A block touched bytes that another wrote.
    BlocksMeet,
    /// A block stores to a region that was taken to be only read.
    Untracked(usize),
    Cancelled,
}

#[derive(Debug, Clone, Copy)]
pub struct Doubted {
    pub block: u64,
    pub doubt: Doubt,
}

type Flow<T = ()> = Result<T, Doubt>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Array {
    Global(u32),
    Shared(u32),
}

impl Default for Array {
    fn default() -> Self {
        Self::Global(0)
    }
}

/// What stays the same for a whole run.
struct Job<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    checks: Checks,
    progress: &'a Progress,
    routine: &'a Routine<'a>,
    /// Empty, unless a block is one thread.
    solos: Vec<solo::Solo<'a>>,
    global: &'a Global<'a>,
    /// For each region.
    memory: Vec<bytes::Bytes<'a>>,
    /// All of a block's threads.
    block: threads::Active,
    blocks: u64,
    /// The fixed registers that differ from one block to the next.
    by_block: Vec<Register>,
    has_atomics: bool,
    atomics_commute: bool,
    watches_shared: bool,
    queue: queue::Queue,
}

/// One core's state. What it learns in one block serves the later ones.
struct Worker<'a> {
    job: &'a Job<'a>,
    batch_start: u64,
    /// No more than the interpreter's would be. See [`crate::sample::most_work`].
    work: u64,
    block: flow::Block,
    /// Goes up at each barrier, and at each block's end.
    phase: u64,
    groups: groups::Groups,
    registers: registers::Registers,
    shared: Vec<shared::Shared>,
    derivations: derive::Derivations,
    patterns: pattern::Patterns,
    /// For each step.
    sites: Vec<reach::Site>,
    races: races::Races,
    touches: touches::Touches,
    /// The atomics of this phase, and the global ones that are in order and have yet to be applied.
    updates: atomics::Updates,
    ready_updates: atomics::Updates,
    printed: print::Printed,
    fragment: tensor::FragmentRows,
}

impl Job<'_> {
    #[inline(always)]
    fn is_checking(&self) -> bool {
        self.checks != Checks::Basic
    }

    fn is_unset(&self, region: usize, offset: usize, bytes: u32) -> bool {
        self.global.regions[region].is_unset(
            self.memory[region].word_at(offset),
            offset as _,
            bytes,
        )
    }

    #[inline(always)]
    fn goes_on(&self, block: u64) -> Flow {
        if self.progress.cancel.load(Relaxed) {
            Err(Doubt::Cancelled)
        } else if self.queue.doubted.load(Relaxed) < block {
            Err(Doubt::Unsure)
        } else {
            Ok(())
        }
    }
}

impl<'a> Worker<'a> {
    fn new(job: &'a Job<'a>) -> Self {
        let (routine, dynamic_bytes) = (job.routine, job.launch.shared_bytes as usize);
        let shared = job.program.shared.iter().map(|variable| {
            let starts_unset = job.checks == Checks::Cuda && !variable.is_reserved;
            shared::Shared::new(variable.bytes.unwrap_or(dynamic_bytes), starts_unset)
        });
        let are_contested = job.global.regions.iter().map(|it| it.is_tracked && job.blocks > 1);
        let mut worker = Self {
            job,
            batch_start: 0,
            work: 0,
            block: flow::Block::default(),
            phase: 1,
            groups: groups::Groups::new(job.block),
            registers: registers::Registers::new(routine.registers, &job.block),
            shared: shared.collect(),
            derivations: derive::Derivations::new(routine.steps.len()),
            patterns: pattern::Patterns::default(),
            sites: vec![reach::Site::default(); routine.steps.len()],
            races: races::Races::default(),
            touches: touches::Touches::new(are_contested),
            updates: atomics::Updates::default(),
            ready_updates: atomics::Updates::default(),
            printed: print::Printed::default(),
            fragment: tensor::FragmentRows::default(),
        };
        (routine.rows as Register..).zip(&routine.fixed).for_each(|(to, &it)| worker.fix(to, it));
        worker
    }

    fn fix(&mut self, register: Register, fixed: Fixed) {
        let which = match fixed {
            Fixed::Bits(bits) => return self.registers.set(register, Value::uniform(bits)),
            Fixed::Unset => return self.registers.set(register, Value::UNSET),
            Fixed::Special(which) => which,
        };
        let (to, block) = (self.registers.result(register), self.job.launch.block);
        for warp in 0..self.registers.warps {
            self.registers.rows()[to.row(warp)] = each(|lane| match which {
                Special::Thread(axis) => coordinates((32 * warp + lane) as u64, block)[axis],
                Special::Lane => lane as u32,
                Special::Warp => warp as u32,
                Special::LaneMask(sides) => lane_mask(sides, lane),
                _ => 0,
            });
        }
        self.registers.describe(register);
    }
}
