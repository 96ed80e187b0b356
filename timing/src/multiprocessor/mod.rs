//! Follows one multiprocessor through its blocks, cycle by cycle where anything happens.
//!
//! Each warp issues in order, and keeps its scheduler for as long as it has operands ready.

mod caches;
mod memory;
mod phases;
mod tally;
mod warp;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use memory::MemorySystem;
use phases::Phase;
pub use tally::Cycles;
use tally::{PIPES, Queue, Tally, Unit};
use warp::{Pause, Running};

use crate::card::{Card, SCHEDULERS};
use crate::contention::Contention;
use crate::prediction::Cause;
use crate::reuse::Reuse;
use crate::sample::Grid;
use crate::stream::{Block, Tables};

/// What stays the same from one run to another.
pub struct Setting<'a> {
    pub card: &'a Card,
    pub grid: &'a Grid,
    pub tables: &'a Tables,
    pub reuse: &'a Reuse,
    pub contention: &'a Contention,
    /// Of all the blocks that are resident at once: their shared memory, and their local memory.
    pub shared_bytes: f64,
    pub local_lines: f64,
    pub source_lines: usize,
}

/// All of these count the turns of loops that were skipped.
pub struct Run {
    pub cycles: f64,
    /// What the blocks would take between them if the multiprocessor were always full.
    pub cycles_if_full: f64,
    /// For which its share of DRAM, or of a unit for atomics, was busy.
    pub shared_cycles: f64,
    /// How `cycles` divides.
    pub owed: Cycles,
}

#[derive(Clone, Copy, Default)]
struct Scheduler {
    issue: Queue,
    pipes: [Queue; PIPES],
}

/// A place for one block.
#[derive(Default)]
struct Seat {
    start: f64,
    warps_left: usize,
    /// The latest end of its warps, as run and with the skipped turns.
    ends: [f64; 2],
    /// By opening: how many warps have yet to come, those that wait, and the latest arrival.
    barriers: FxHashMap<u32, (usize, Vec<usize>, f64)>,
}

struct Multiprocessor<'a> {
    setting: &'a Setting<'a>,
    memory: MemorySystem<'a>,
    tally: Tally,
    schedulers: [Scheduler; SCHEDULERS],
    starter: Queue,
    /// Of the block in each seat.
    phases: Vec<Vec<Phase>>,
    /// Each warp that can go on, by the bits of the time at which it does.
    agenda: BinaryHeap<Reverse<(u64, usize)>>,
    issued: u64,
}

pub fn run(setting: &Setting, blocks: &[&Block], lifted: Option<Cause>) -> Run {
    let (size, grid) = (setting.grid.warps as usize, setting.grid);
    let mut machine = Multiprocessor {
        setting,
        memory: MemorySystem::new(setting),
        tally: Tally::new(setting.source_lines, lifted),
        schedulers: Default::default(),
        starter: Queue::default(),
        phases: vec![Vec::new(); grid.resident as usize],
        agenda: BinaryHeap::new(),
        issued: 0,
    };
    let mut seats =
        Vec::from_iter(blocks.iter().take(grid.resident as usize).map(|_| Seat::default()));
    let mut warps = Vec::from_iter((0..seats.len() * size).map(|at| Running::new(setting, at)));
    let mut unstarted = blocks.iter();
    let is_whole_share = blocks.len() as u64 == grid.blocks_each();
    for ((seat, warps), block) in seats.iter_mut().zip(warps.chunks_mut(size)).zip(&mut unstarted) {
        machine.start(block, seat, warps, 0.0, is_whole_share);
    }
    // The blocks' lives in all, and the last end, each as run and with the skipped turns.
    let (mut lives, mut ends, mut last_full) = ([0.0; 2], [0.0f64; 2], None);
    while let Some(Reverse((_, at))) = machine.agenda.pop() {
        let seat = &mut seats[at / size];
        match machine.advance(&mut warps[at]) {
            Pause::Until(time) => machine.wake(at, time),
            Pause::AtBarrier(opening) => machine.arrive(seat, opening, &mut warps, at),
            Pause::AtPhase => {}
            Pause::Ended => {
                let warp = &warps[at];
                seat.ends = [seat.ends[0].max(warp.now), seat.ends[1].max(warp.now + warp.skipped)];
                seat.warps_left -= 1;
                if seat.warps_left > 0 {
                    continue;
                }
                lives = [0, 1].map(|side| lives[side] + seat.ends[side] - seat.start);
                ends = [0, 1].map(|side| ends[side].max(seat.ends[side]));
                match unstarted.next() {
                    Some(block) => {
                        let free = seat.ends[0] + machine.turnover(size);
                        machine.start(
                            block,
                            seat,
                            &mut warps[at / size * size..][..size],
                            free,
                            false,
                        );
                    }
                    None => _ = last_full.get_or_insert((seat.ends[0], machine.issued)),
                }
            }
        }
    }
    let stretch = lives[1] / lives[0].max(1.0);
    let (busy, occupants) = machine.tally.busiest(warps.len().min(SCHEDULERS));
    let cycles = (stretch * ends[0].max(machine.memory.drained())).max(ends[1]).max(busy);
    let (full_until, issued_by_then) = last_full.unwrap_or_default();
    let if_full = stretch * full_until * machine.issued as f64 / issued_by_then.max(1) as f64;
    // While the busiest unit is idle, the warps are all waiting for something else.
    let mut owed = Cycles::new(setting.source_lines);
    owed.add_like(occupants, busy);
    owed.add_like(&machine.tally.stalled, cycles - busy);
    Run {
        cycles,
        cycles_if_full: if_full.max(busy).min(cycles),
        shared_cycles: machine
            .tally
            .busy_cycles(Unit::Dram)
            .max(machine.tally.busy_cycles(Unit::Atomics)),
        owed,
    }
}

impl<'a> Multiprocessor<'a> {
    fn wake(&mut self, warp: usize, time: f64) {
        self.agenda.push(Reverse((time.to_bits(), warp)));
    }

    fn turnover(&mut self, warps: usize) -> f64 {
        let cycles = self.setting.card.generation.latency.block_turnover;
        self.tally.stalled.add(0, Cause::BlockStarts, warps as f64 * cycles);
        self.tally.unless_lifted(Cause::BlockStarts, cycles)
    }

    fn start(
        &mut self,
        block: &'a Block,
        seat: &mut Seat,
        warps: &mut [Running<'a>],
        free: f64,
        is_early: bool,
    ) {
        let Setting { card, grid, .. } = self.setting;
        (self.tally.line, self.tally.weight) = (0, 1.0);
        let cycles = card.cycles(card.generation.block_start_ns) * grid.at_work();
        let cycles = self.tally.occupy(Unit::BlockStarter, Cause::BlockStarts, cycles);
        let start = self.starter.serve(free, cycles);
        *seat = Seat { start, warps_left: warps.len(), ..Seat::default() };
        self.phases[warps[0].seat] = block.arrivals.iter().map(|&it| Phase::new(it)).collect();
        for (running, stream) in warps.iter_mut().zip(&block.warps) {
            for opening in stream.visits.iter().filter_map(|visit| visit.barrier) {
                seat.barriers.entry(opening).or_default().0 += 1;
            }
            running.start(stream, start, is_early);
            self.wake(running.number, start);
        }
    }

    fn arrive(&mut self, seat: &mut Seat, opening: u32, warps: &mut [Running], at: usize) {
        let (expected, waiting, latest) = seat.barriers.entry(opening).or_default();
        waiting.push(at);
        *latest = latest.max(warps[at].now);
        if waiting.len() < *expected {
            return;
        }
        let latency = self.setting.card.generation.latency.barrier;
        let open = *latest + self.tally.unless_lifted(Cause::Barriers, latency);
        for at in std::mem::take(waiting) {
            warps[at].leave_barrier(open, &mut self.tally);
            self.wake(at, open);
        }
    }
}
