//! Issues one warp's instructions.

use std::collections::VecDeque;

use super::memory::{Origin, Reply};
use super::tally::{Tally, Unit};
use super::{Multiprocessor, Setting};
use crate::card::SCHEDULERS;
use crate::code::{Action, Arithmetic, Instruction, Kind, Pipe, Series};
use crate::prediction::Cause;
use crate::stream::{Goal, Issued, Visit, Warp};

pub enum Pause {
    Until(f64),
    AtBarrier(u32),
    /// It is woken when the last of those that an `mbarrier` waits for has been issued.
    AtPhase,
    Ended,
}

/// A register's value, on its way.
#[derive(Clone, Copy)]
pub struct Pending {
    ready: f64,
    /// See [`Reply`].
    latency: f32,
    cause: Cause,
    line: u16,
}

impl Pending {
    pub const AT_HAND: Self =
        Self { ready: 0.0, latency: 0.0, cause: Cause::Dependencies, line: 0 };

    pub fn or_later(self, other: Self) -> Self {
        if other.ready > self.ready { other } else { self }
    }
}

/// The last to finish of what a warp has started: in each group, and since the last group.
#[derive(Clone)]
struct Started {
    groups: VecDeque<Pending>,
    since: Pending,
}

impl Default for Started {
    fn default() -> Self {
        Self { groups: VecDeque::new(), since: Pending::AT_HAND }
    }
}

pub struct Running<'a> {
    pub number: usize,
    pub seat: usize,
    scheduler: usize,
    /// When it can next issue, and how much later that would be had no turns been skipped.
    pub now: f64,
    pub skipped: f64,
    visits: &'a [Visit],
    requests: &'a [Issued],
    /// The next instruction of the first visit, and the next request.
    place: usize,
    request: usize,
    /// That instruction has had its turn at the scheduler, and is on its way to memory.
    is_issued: bool,
    is_early: bool,
    /// Of the instruction that it last came to.
    line: u16,
    weight: f64,
    registers: Vec<Pending>,
    /// For each [`Series`].
    started: [Started; 3],
}

impl<'a> Running<'a> {
    pub fn new(setting: &Setting, number: usize) -> Self {
        let registers = setting.tables.plans.iter().map(|plan| plan.registers).max().unwrap_or(0);
        // Each block's first warp goes to another scheduler, which evens out unequal warps.
        let turned = number / (setting.grid.warps as usize).next_multiple_of(SCHEDULERS);
        Self {
            number,
            seat: number / setting.grid.warps as usize,
            scheduler: (number + turned) % SCHEDULERS,
            now: 0.0,
            skipped: 0.0,
            visits: &[],
            requests: &[],
            place: 0,
            request: 0,
            is_issued: false,
            is_early: false,
            line: 0,
            weight: 1.0,
            registers: vec![Pending::AT_HAND; registers as usize],
            started: Default::default(),
        }
    }

    pub fn start(&mut self, stream: &'a Warp, now: f64, is_early: bool) {
        (self.visits, self.requests, self.request) = (&stream.visits, &stream.requests, 0);
        (self.now, self.skipped, self.is_early) = (now, 0.0, is_early);
        self.started = Default::default();
    }

    pub fn leave_barrier(&mut self, open: f64, tally: &mut Tally) {
        tally.stalled.add(self.line, Cause::Barriers, self.weight * (open - self.now));
        self.go_to(open);
    }

    fn go_to(&mut self, time: f64) {
        if time > self.now {
            self.skipped += (self.weight - 1.0) * (time - self.now);
            self.now = time;
        }
    }

    /// Returns whether it had to.
    fn wait_for(&mut self, pending: Pending, tally: &mut Tally) -> bool {
        let wait = pending.ready - self.now;
        if wait > 0.0 {
            tally.stalled.add(
                pending.line,
                pending.cause,
                self.weight * wait.min(pending.latency.into()),
            );
            self.go_to(pending.ready);
        }
        wait > 0.0
    }

    fn pending(&self, ready: f64, latency: f64, cause: Cause) -> Pending {
        Pending { ready, latency: latency as f32, cause, line: self.line }
    }

    fn set(&mut self, instruction: &Instruction, pending: Pending) {
        instruction.results.iter().for_each(|&result| self.registers[result as usize] = pending);
    }

    fn add_to(&mut self, series: Series, pending: Pending) {
        let since = &mut self.started[series as usize].since;
        *since = since.or_later(pending);
    }

    /// Those of the instruction in hand.
    fn own_requests(&self, visit: &Visit) -> &'a [Issued] {
        let rest = &self.requests[self.request..visit.requests_end as usize];
        &rest[..rest.iter().take_while(|request| request.place as usize == self.place).count()]
    }
}

impl Multiprocessor<'_> {
    /// Runs a warp until it must let others have their turn.
    pub(super) fn advance(&mut self, warp: &mut Running) -> Pause {
        while let Some(visit) = warp.visits.first() {
            let plan = &self.setting.tables.plans[visit.plan as usize];
            (warp.weight, self.tally.weight) = (visit.weight, visit.weight);
            while let Some(instruction) = plan.instructions.get(warp.place) {
                if instruction.kind == Kind::Poll && !self.wait_for_phases(warp, visit) {
                    return Pause::AtPhase;
                }
                if !self.step(warp, instruction, visit) {
                    return Pause::Until(warp.now);
                }
            }
            (warp.visits, warp.place) = (&warp.visits[1..], 0);
            if let Some(opening) = visit.barrier {
                return Pause::AtBarrier(opening);
            }
        }
        Pause::Ended
    }

    /// Returns false if the end of one is not yet known.
    fn wait_for_phases(&mut self, warp: &mut Running, visit: &Visit) -> bool {
        warp.own_requests(visit).iter().all(|request| {
            let Goal::Phase(phase) = request.goal else { return true };
            let end = self.end_of(warp.seat, phase, warp.number);
            end.map(|end| warp.wait_for(end, &mut self.tally)).is_some()
        })
    }

    /// Returns whether the warp keeps its turn.
    fn step(&mut self, warp: &mut Running, instruction: &Instruction, visit: &Visit) -> bool {
        let sources = instruction.sources.iter().map(|&source| warp.registers[source as usize]);
        let operands = sources.fold(Pending::AT_HAND, Pending::or_later);
        if instruction.kind == Kind::Folded {
            warp.set(instruction, operands);
            warp.place += 1;
            return true;
        }
        (warp.line, self.tally.line) = (instruction.line, instruction.line);
        // A wait for a phase may have taken the warp ahead of the others.
        if !warp.is_issued && warp.wait_for(operands, &mut self.tally)
            || instruction.kind == Kind::Poll && self.is_overtaken(warp)
        {
            return false;
        }
        let latencies = self.setting.card.generation.latency;
        let keeps_turn = match instruction.kind {
            Kind::Arithmetic(arithmetic) => self.compute(warp, instruction, arithmetic, visit),
            Kind::Memory(_) | Kind::Spill | Kind::Shuffle | Kind::Arrive { .. } | Kind::Poll => {
                if !std::mem::replace(&mut warp.is_issued, true) {
                    self.issue(warp, self.cause_of(instruction.kind), 1.0, visit);
                    // The schedulers share the L1, so requests must reach it in the order of time.
                    if self.is_overtaken(warp) {
                        return false;
                    }
                }
                warp.is_issued = false;
                self.access(warp, instruction, visit)
            }
            Kind::Idle { count, is_access } => {
                self.issue(warp, Cause::Divergence, count, visit);
                if is_access {
                    let cycles = self.tally.occupy(Unit::L1, Cause::Divergence, 1.0);
                    self.memory.pass(warp.now, cycles, Cause::Divergence, &self.tally);
                }
                true
            }
            Kind::Product { cycles, passes } => self.multiply(warp, cycles, passes, visit),
            Kind::Bypass(cause) => {
                self.issue(warp, cause, 2.0, visit);
                self.stall(warp, cause, latencies.branch - 1.0, visit)
            }
            Kind::Branch { gathers } => {
                self.issue(warp, Cause::Integer, if gathers { 2.0 } else { 0.0 }, visit);
                self.stall(warp, Cause::Dependencies, latencies.branch - 1.0, visit)
            }
            Kind::Fence { whole_device } => {
                let cycles = if whole_device { latencies.dram } else { latencies.l1 };
                self.stall(warp, Cause::MemoryLatency, cycles, visit)
            }
            Kind::Barrier | Kind::Folded => self.stall(warp, Cause::Barriers, 0.0, visit),
            Kind::Commit(series) => {
                let Started { groups, since } = &mut warp.started[series as usize];
                groups.push_back(std::mem::replace(since, Pending::AT_HAND));
                true
            }
            Kind::Wait(series, allowed) => {
                let groups = &mut warp.started[series as usize].groups;
                let due = groups.len().saturating_sub(allowed);
                let last = groups.drain(..due).fold(Pending::AT_HAND, Pending::or_later);
                !warp.wait_for(last, &mut self.tally)
            }
        };
        (warp.place, self.issued) = (warp.place + 1, self.issued + 1);
        keeps_turn
    }

    /// Whether another warp has something to do at an earlier time.
    fn is_overtaken(&self, warp: &Running) -> bool {
        self.agenda.peek().is_some_and(|next| next.0.0 < warp.now.to_bits())
    }

    fn cause_of(&self, kind: Kind) -> Cause {
        match kind {
            Kind::Memory(access) if matches!(access.action, Action::Atomic(_)) => Cause::Atomics,
            Kind::Memory(access) if !access.is_shared => Cause::L1,
            Kind::Spill => Cause::LocalMemory,
            Kind::Arrive { .. } | Kind::Poll => Cause::Barriers,
            _ => Cause::SharedMemory,
        }
    }

    /// Takes the warp's scheduler for `count` instructions. Returns when the first is issued.
    fn issue(&mut self, warp: &mut Running, cause: Cause, count: f64, visit: &Visit) -> f64 {
        let causes = [cause, Cause::Divergence];
        let cycles =
            self.tally.occupy_partly(Unit::Scheduler, causes, count, visit.idle_share.into());
        let start = self.schedulers[warp.scheduler].issue.serve(warp.now, cycles);
        warp.go_to(start + cycles);
        start
    }

    /// Issues an instruction after which the warp can do nothing for a while.
    fn stall(&mut self, warp: &mut Running, cause: Cause, cycles: f64, visit: &Visit) -> bool {
        self.issue(warp, Cause::Integer, 1.0, visit);
        let cycles = self.tally.unless_lifted(cause, cycles);
        !warp.wait_for(warp.pending(warp.now + cycles, cycles, cause), &mut self.tally)
    }

    fn compute(
        &mut self,
        warp: &mut Running,
        instruction: &Instruction,
        Arithmetic { pipe, cause, count, cycles, latency }: Arithmetic,
        visit: &Visit,
    ) -> bool {
        let issued = self.issue(warp, cause, count, visit);
        let causes = [cause, Cause::Divergence];
        let cycles =
            self.tally.occupy_partly(Unit::Pipe(pipe), causes, cycles, visit.idle_share.into());
        let pipe = &mut self.schedulers[warp.scheduler].pipes[pipe as usize];
        let start = pipe.serve(issued, cycles);
        let latency = self.tally.unless_lifted(cause, latency);
        let latency = self.tally.unless_lifted(Cause::Dependencies, latency);
        warp.set(instruction, warp.pending(start + latency, latency, Cause::Dependencies));
        let is_held_up = start > warp.now;
        warp.go_to(start);
        !is_held_up
    }

    /// The warp goes on once its `wgmma` has started.
    fn multiply(&mut self, warp: &mut Running, cycles: f64, passes: f64, visit: &Visit) -> bool {
        let issued = self.issue(warp, Cause::TensorCores, 1.0, visit);
        let passes = self.tally.occupy(Unit::L1, Cause::SharedMemory, passes);
        let read = self.memory.pass(issued, passes, Cause::SharedMemory, &self.tally);
        let cycles = self.tally.occupy(Unit::Pipe(Pipe::Tensor), Cause::TensorCores, cycles);
        let pipe = &mut self.schedulers[warp.scheduler].pipes[Pipe::Tensor as usize];
        let start = pipe.serve(issued, cycles);
        let latency = self.setting.card.generation.latency.wgmma.unwrap_or_default();
        let latency = self.tally.unless_lifted(Cause::Dependencies, latency);
        let ready = (start + cycles).max(read.ready - read.latency) + latency;
        warp.add_to(Series::Products, warp.pending(ready, latency, Cause::Dependencies));
        warp.go_to(start.max(read.accepted));
        !self.is_overtaken(warp)
    }

    fn access(&mut self, warp: &mut Running, instruction: &Instruction, visit: &Visit) -> bool {
        let (mut result, mut accepted) = (Pending::AT_HAND, warp.now);
        let mut take = |warp: &Running, reply: Reply| {
            result = result.or_later(warp.pending(reply.ready, reply.latency, reply.cause));
            accepted = accepted.max(reply.accepted);
        };
        let own = warp.own_requests(visit);
        warp.request += own.len();
        if let Kind::Memory(access) = &instruction.kind {
            let origin =
                Origin { warp: warp.number as u32, epoch: visit.epoch, is_early: warp.is_early };
            for request in own {
                if let Goal::Memory(reach) = &request.goal {
                    let (now, tally) = (warp.now, &mut self.tally);
                    take(warp, self.memory.request(now, (reach, access), origin, tally));
                }
            }
        } else {
            let cause = self.cause_of(instruction.kind);
            let cycles = self.tally.occupy(Unit::L1, cause, 1.0);
            take(warp, self.memory.pass(warp.now, cycles, cause, &self.tally));
        }
        warp.set(instruction, result);
        match instruction.kind {
            Kind::Memory(access) if access.is_bulk => warp.add_to(Series::BulkCopies, result),
            Kind::Memory(access) if access.action == Action::Copy => {
                warp.add_to(Series::Copies, result)
            }
            Kind::Arrive { after_copies: true } => {
                let Started { groups, since } = &warp.started[Series::Copies as usize];
                result = groups.iter().copied().fold(result.or_later(*since), Pending::or_later);
            }
            _ => {}
        }
        for request in own.iter().filter(|_| instruction.kind != Kind::Poll) {
            if let Goal::Phase(phase) = request.goal {
                self.count_toward(warp.seat, phase, result, warp.now);
            }
        }
        let is_held_up = accepted > warp.now;
        warp.go_to(accepted);
        !is_held_up
    }
}
