//! Keeps the events of a block that is being recorded.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::access::{Part, Request, Role};
use super::shorten::Watched;
use super::warp::Warp;
use super::{Flow, Machine, Stop};
use crate::address::{self, Target};
use crate::lanes::{ALL, Mask, Row, each, has, lanes};
use crate::program::Instruction;
use crate::swizzle::CHUNK;
use crate::{Allowance, Counters, Event, Memory, Pattern, Recording, Region};

/// What a block's warps share of its recording.
pub struct BlockRecorder {
    pub allowance: Allowance,
    patterns: IndexSet<Pattern, FxBuildHasher>,
    /// For each pattern, about how many cache lines it touches.
    spreads: Vec<u8>,
    pub steps: u64,
    full_steps: u64,
    openings: u32,
    /// By their addresses, and how many phases they have had between them.
    barriers: FxHashMap<u64, Phases>,
    phases: u32,
    /// The block's steps when a barrier last opened, which every warp sees alike.
    pub steps_at_barrier: u64,
}

/// The numbers of an `mbarrier`'s phase in hand, which has this parity, and of the one before it.
#[derive(Clone, Copy)]
struct Phases {
    parity: u32,
    current: u32,
    last: Option<u32>,
}

/// A test of an `mbarrier` that failed, and the warp's events and steps at that time.
struct Refusal {
    operation: u32,
    events: usize,
    steps: u64,
}

pub struct WarpRecorder {
    events: Vec<Event>,
    refusal: Option<Refusal>,
    pub steps: u64,
    pub weight: u64,
    /// Since the weight last changed.
    pub counters: Counters,
    /// The loops that the warp is in, outermost first.
    pub loops: Vec<Watched>,
    /// By instruction: the first operand of a loop's comparison, less the second, in each lane.
    pub gaps: FxHashMap<u32, [i64; 32]>,
}

impl Default for WarpRecorder {
    fn default() -> Self {
        let (events, counters, loops, gaps) = Default::default();
        Self { events, refusal: None, steps: 0, weight: 1, counters, loops, gaps }
    }
}

impl WarpRecorder {
    /// The lanes of one instruction may each bring the same event.
    fn add_once(&mut self, event: Event) {
        if self.events.last() != Some(&event) {
            self.events.push(event);
        }
    }

    /// Adds what was counted at the old weight to `total`.
    pub fn reweigh(&mut self, weight: u64, total: &mut Counters) {
        for (line, counts) in std::mem::take(&mut self.counters.by_line) {
            *total.by_line.entry(line).or_default() += counts.scaled(self.weight.into(), 1);
        }
        if std::mem::replace(&mut self.weight, weight) != weight {
            self.events.push(Event::Weight(weight));
        }
    }
}

impl BlockRecorder {
    pub fn new(allowance: Allowance) -> Self {
        let (patterns, spreads, barriers) = Default::default();
        Self {
            allowance,
            patterns,
            spreads,
            steps: 0,
            full_steps: 0,
            openings: 0,
            barriers,
            phases: 0,
            steps_at_barrier: 0,
        }
    }

    pub fn open_barrier(&mut self) {
        (self.openings, self.steps_at_barrier) = (self.openings + 1, self.steps);
    }

    pub fn finish(self, block: u64, warps: &mut [Warp], mut counters: Counters) -> Recording {
        let events = |mut recorder: Box<WarpRecorder>| {
            recorder.reweigh(1, &mut counters);
            recorder.events
        };
        Recording {
            block,
            warps: warps.iter_mut().filter_map(|warp| warp.recorder.take()).map(events).collect(),
            patterns: self.patterns.into_iter().collect(),
            counters,
            steps: self.steps,
            full_steps: self.full_steps,
        }
    }

    fn phases_of(&mut self, barrier: u64, parity: u32) -> Phases {
        let known = self.barriers.get(&barrier).copied();
        known.filter(|known| known.parity == parity).unwrap_or_else(|| {
            let new = Phases { parity, current: self.phases, last: known.map(|it| it.current) };
            self.barriers.insert(barrier, new);
            self.phases += 1;
            new
        })
    }

    fn spend(&mut self, warp: &mut WarpRecorder, steps: u64) {
        self.steps += steps;
        self.full_steps = self.full_steps.saturating_add(steps.saturating_mul(warp.weight));
        warp.steps += steps;
    }
}

impl Machine<'_, '_> {
    fn recorders(&mut self) -> Option<(&mut BlockRecorder, &mut WarpRecorder)> {
        self.block.recorder.as_deref_mut().zip(self.warp.recorder.as_deref_mut())
    }

    /// Comes before each instruction, whatever its guard.
    pub fn record_step(&mut self, instruction: &Instruction) -> Flow {
        if instruction.bounds_a_loop {
            self.note_gap(instruction);
        }
        let Some(segment) = instruction.enters else { return Ok(()) };
        self.leave_loops();
        let steps = self.context.program.described.segments[segment as usize].len() as u64;
        let [lanes, live] = [self.mask, self.warp.live].map(|mask| mask.count_ones() as u8);
        let Some((block, warp)) = self.recorders() else { return Ok(()) };
        warp.events.push(Event::Enter { segment, lanes, live });
        block.spend(warp, steps);
        if block.steps > block.allowance.for_a_block { Err(Stop::TooLong) } else { Ok(()) }
    }

    pub fn record_barrier(&mut self) {
        let Some((block, warp)) = self.recorders() else { return };
        warp.add_once(Event::Barrier(block.openings));
    }

    fn operation(&self) -> u32 {
        self.context.program.code[self.pc as usize].operation
    }

    pub fn record_set_up(&mut self, barrier: u64) {
        let Some((block, _)) = self.recorders() else { return };
        block.barriers.remove(&barrier);
        block.phases_of(barrier, 0);
    }

    /// `parity` is the barrier's, before the change.
    pub fn record_arrival(&mut self, barrier: u64, parity: u32) {
        let operation = self.operation();
        let Some((block, warp)) = self.recorders() else { return };
        warp.add_once(Event::Phase { operation, phase: block.phases_of(barrier, parity).current });
    }

    /// How often a warp tries depends on the order of this run, so only its last try is kept.
    pub fn record_test(&mut self, barrier: u64, parity: u32, has_passed: bool) {
        let operation = self.operation();
        let Some((block, warp)) = self.recorders() else { return };
        if let Some(earlier) = warp.refusal.take().filter(|it| it.operation == operation)
            && warp.events[earlier.events..].iter().all(|it| matches!(it, Event::Enter { .. }))
        {
            let spent = warp.steps - std::mem::replace(&mut warp.steps, earlier.steps);
            block.steps -= spent;
            block.full_steps = block.full_steps.saturating_sub(spent * warp.weight);
            warp.events.truncate(earlier.events);
        }
        if !has_passed {
            warp.refusal =
                Some(Refusal { operation, events: warp.events.len(), steps: warp.steps });
        } else if let Some(phase) = block.phases_of(barrier, parity).last {
            warp.add_once(Event::Phase { operation, phase });
        }
    }

    /// A bulk or tensor copy's runs of global memory, as requests for 32 chunks at a time.
    pub fn record_runs(&mut self, runs: &[(u64, u32)]) {
        let Some(&(start, _)) = runs.first().filter(|_| self.is_recording) else { return };
        let (target @ Target::Global(_), bits) = self.global.resolve(start) else { return };
        let chunks = runs.iter().flat_map(|&(start, bytes)| {
            let first = address::offset(start, bits) as u32;
            (first..first.saturating_add(bytes)).step_by(CHUNK as usize)
        });
        let offsets = Vec::from_iter(chunks);
        for offsets in offsets.chunks(32) {
            let row = each(|lane| offsets.get(lane).copied().unwrap_or(0));
            self.record_access(target, &row, ALL >> (32 - offsets.len()), CHUNK);
        }
    }

    pub fn record_request(&mut self, request: &Request, part: &Part) {
        // A `cp.async` is known by its source.
        let is_copied_to = request.role == Role::Copy && request.kind.writes();
        if matches!(request.role, Role::Plain | Role::Copy) && !is_copied_to {
            self.record_from((part.target, part.base), &part.offsets, part.mask, request.bytes);
        }
    }

    pub fn record_access(&mut self, target: Target, offsets: &Row, mask: Mask, bytes: u32) {
        self.record_from((target, 0), offsets, mask, bytes);
    }

    /// The offsets count from `base`, as a [`Part`]'s do.
    fn record_from(
        &mut self,
        (target, base): (Target, usize),
        offsets: &Row,
        mask: Mask,
        bytes: u32,
    ) {
        let memory = match target {
            Target::Global(at) if self.global.regions[at].kind == Region::Constant => {
                Memory::Constant
            }
            Target::Global(at) => Memory::Global(at as u16),
            Target::Shared(at) if self.context.rank_of(at) != self.block.rank => Memory::Peer,
            Target::Shared(_) => Memory::Shared,
            Target::Local(_) => Memory::Local,
            Target::Nowhere => return,
        };
        let operation = self.operation();
        let least = lanes(mask).map(|lane| offsets[lane]).min();
        let (Some((block, warp)), Some(least)) = (self.recorders(), least) else { return };
        let line = least / Pattern::LINE_BYTES;
        let offsets =
            each(
                |lane| if has(mask, lane) { offsets[lane] - line * Pattern::LINE_BYTES } else { 0 },
            );
        let (pattern, is_new) = block.patterns.insert_full(Pattern { offsets, mask, bytes });
        if is_new {
            let lines = offsets.map(|offset| offset / Pattern::LINE_BYTES);
            let changes = lines.windows(2).filter(|pair| pair[0] != pair[1]).count();
            block.spreads.push(1 + changes as u8);
        }
        let spread = if memory == Memory::Shared { 1 } else { block.spreads[pattern] };
        block.spend(warp, spread.into());
        let (pattern, line) = (pattern as u32, line + (base / Pattern::LINE_BYTES as usize) as u32);
        warp.events.push(Event::Request(crate::Request { operation, memory, line, pattern }));
    }
}
