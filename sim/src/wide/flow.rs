//! The loop that runs one block's steps, with its branches and barriers.

use std::sync::atomic::Ordering::Relaxed;

use super::compile::{Fixed, Op, Register, Step};
use super::groups::Group;
use super::threads::Threads;
use super::value::{TAINTED, Value};
use super::{Array, Doubt, Flow, Worker};
use crate::clusters::coordinates;
use crate::program::{Special, Vote};
use crate::schedule::SLICE_TURNS;
use crate::{Checks, Place};

pub const SIGHTING_TURNS: u64 = 1 << 12;
/// A loop lets other threads run this often, in case it waits for them.
const PATIENCE_TURNS: u64 = 1 << 20;

/// What is known of the block in hand.
#[derive(Default)]
pub struct Block {
    pub number: u64,
    pub turns: u64,
    /// The threads that have stored something, or gone round a loop that has a barrier, since
    /// they last passed one. If one exits, it may have skipped a barrier.
    pub busy: Threads,
    /// That of the groups when `busy` last gained the active threads.
    busy_stamp: Option<u64>,
    pub left_busy: Threads,
    pub exited: Threads,
    /// It did something whose outcome depends on the order of its warps.
    pub minds_order: bool,
    pub has_strong_access: bool,
    /// The phase and the array of each atomic whose result it read.
    pub drawn_from: Vec<(u64, Array)>,
    ayes: u32,
}

/// Which of the active threads a predicate picks.
enum Picked {
    All,
    None,
    Some(Threads),
}

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi1+bmi2+popcnt",
    "x86_64+avx2+bmi1+bmi2+popcnt"
))]
fn run_steps(worker: &mut Worker) -> Flow {
    worker.run_steps()
}

impl Worker<'_> {
    pub fn run_block(&mut self, number: u64) -> Flow {
        self.start(number);
        run_steps(self)
    }

    #[inline(always)]
    fn run_steps(&mut self) -> Flow {
        let (steps, solos) = (&self.job.routine.steps[..], &self.job.solos[..]);
        let mut next = 0;
        loop {
            if next == self.groups.next_step {
                self.groups.join();
            }
            if !solos.is_empty() {
                next = self.run_solo(solos, next)?;
            }
            let (at, step) = (next as usize, &steps[next as usize]);
            (next, self.work) = (next + 1, self.work + u64::from(self.groups.active.warp_count));
            match &step.op {
                &Op::Copy { is_last_use } => {
                    self.write_row(step.results[0], step.sources[0], is_last_use)
                }
                Op::Add(kernel) => self.add(at, kernel, step),
                Op::AddLong(kernel) => self.add_long(at, kernel, step),
                &Op::Index { kernel, is_signed } => self.index(at, kernel, is_signed, step),
                Op::Compute(kernel) => self.compute::<4>(at, kernel, step),
                Op::ComputeLong(kernel) => self.compute::<8>(at, kernel, step),
                Op::Load(access) => self.load(at, access, step)?,
                Op::Store(access) => self.store(at, access, step)?,
                _ => match self.control(step, next)? {
                    Some(step) => next = step,
                    None => return self.finish(),
                },
            }
        }
    }

    /// Returns the step to go on from, or `None` once every thread has exited.
    #[inline(always)]
    fn control(&mut self, step: &Step, next: u32) -> Flow<Option<u32>> {
        let at = next as usize - 1;
        match step.op {
            Op::Jump(target) => return self.jump(target),
            Op::JumpIf { wanted, target } => match self.pick(step.sources[0], wanted, true)? {
                Picked::All => return self.jump(target),
                Picked::None => {}
                Picked::Some(threads) => {
                    self.groups.set_aside(target, threads);
                    self.groups.activate(self.groups.active.threads - threads);
                }
            },
            Op::Loop { start, has_barrier } => return self.end_turn(at, start, has_barrier),
            Op::Switch(ref targets) => return self.switch(step.sources[0], targets),
            Op::Exit => return self.exit_all(),
            Op::ExitIf { wanted } => match self.pick(step.sources[0], wanted, true)? {
                Picked::All => return self.exit_all(),
                Picked::None => {}
                Picked::Some(threads) => {
                    self.exit(threads);
                    self.groups.activate(self.groups.active.threads - threads);
                }
            },
            Op::Narrow { wanted, end } => match self.pick(step.sources[0], wanted, false)? {
                Picked::All => {}
                Picked::None => return Ok(Some(end + 1)),
                Picked::Some(threads) => self.groups.narrow(threads),
            },
            Op::Widen => self.groups.widen(),
            Op::Barrier(_) => return self.arrive(step, next),
            Op::Atomic(ref access, combine) => self.atomic(at, access, combine, step)?,
            Op::Exchange(kind) => self.exchange(kind, step)?,
            Op::LoadIfPresent { ref access, masks_off } => {
                self.load_if_present(at, access, masks_off, step)?
            }
            Op::Tensor(ref tensor) => self.tensor(at, tensor, step)?,
            Op::ActiveMask => self.active_mask(step.results[0]),
            Op::Print { scope } => self.print(scope, step)?,
            _ => return Err(Doubt::Unsure),
        }
        Ok(Some(next))
    }

    fn start(&mut self, number: u64) {
        let (job, launch) = (self.job, self.job.launch);
        self.block = Block { number, ..Block::default() };
        self.groups.start();
        self.shared.iter_mut().for_each(|array| array.clear());
        for &register in &job.by_block {
            let bits = match job.routine.fixed[register as usize - job.routine.rows] {
                Fixed::Special(Special::Block(axis)) => coordinates(number, launch.grid)[axis],
                _ => (number % u64::from(launch.hardware.multiprocessors)) as u32,
            };
            self.registers.set(register, Value::uniform(bits));
        }
    }

    fn finish(&mut self) -> Flow {
        self.end_phase()?;
        // The interpreter's warps then take turns in another order.
        let warp_turns = self.block.turns * self.registers.warps as u64;
        let is_reordered = warp_turns >= SLICE_TURNS || self.job.program.has_wgmma;
        if self.block.minds_order && is_reordered && !self.job.block.is_single {
            return Err(Doubt::Unsure);
        }
        self.touches.end_block(&self.patterns)
    }

    /// Spares the value of any other thread that is still to read it.
    #[inline(always)]
    pub fn write_row(&mut self, row: Register, from: Register, is_spent: bool) {
        let (groups, routine) = (&self.groups, self.job.routine);
        let is_needed = groups.stamp != 0
            && (groups.narrowed_from.is_some()
                || groups.waiting().any(|other| routine.is_live(row, other.step)));
        if is_needed {
            self.registers.copy(row, from, &groups.active);
        } else {
            self.registers.replace(row, from, &groups.active, is_spent);
        }
    }

    #[inline(always)]
    pub fn require_set(&self, register: Register) -> Flow {
        let is_unset = self.registers.get(register).is_tainted()
            && !(self.registers.unset(register) & self.groups.active.threads).is_empty();
        if is_unset { Err(Doubt::Unsure) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn require_all_set(&self, registers: &[Register]) -> Flow {
        let shapes = registers.iter().fold(0, |shapes, &it| shapes | self.registers.get(it).shape);
        if shapes & TAINTED == 0 {
            Ok(())
        } else {
            registers.iter().try_for_each(|&it| self.require_set(it))
        }
    }

    #[inline(always)]
    fn pick(&mut self, predicate: Register, wanted: bool, is_branch: bool) -> Flow<Picked> {
        let value = self.registers.get(predicate);
        if value.shape == 0 {
            return Ok(if (value.bits != 0) == wanted { Picked::All } else { Picked::None });
        }
        // All that is unset in Triton was masked off, and its maths library may branch on that.
        if !(is_branch && self.job.checks == Checks::Triton) {
            self.require_set(predicate)?;
        }
        let active = &self.groups.active;
        let truths = self.registers.truths(predicate, active);
        let picked = if wanted { truths } else { active.threads - truths };
        Ok(if picked.is_empty() {
            Picked::None
        } else if (active.threads - picked).is_empty() {
            Picked::All
        } else {
            Picked::Some(picked)
        })
    }

    #[inline(always)]
    fn jump(&mut self, target: u32) -> Flow<Option<u32>> {
        if target <= self.groups.next_step {
            return Ok(Some(target));
        }
        self.groups.set_aside(target, self.groups.active.threads);
        self.run_another()
    }

    fn switch(&mut self, index: Register, targets: &[u32]) -> Flow<Option<u32>> {
        self.require_set(index)?;
        let (active, mut chosen) = (self.groups.active, vec![Threads::NONE; targets.len() + 1]);
        active.for_each(|warp, lane| {
            let index = self.registers.of_thread(index, 32 * warp + lane) as usize;
            chosen[index.min(targets.len())].0[warp] |= 1 << lane;
        });
        for (at, threads) in chosen.into_iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            self.groups.set_aside(*targets.get(at).ok_or(Doubt::Unsure)?, threads);
        }
        self.run_another()
    }

    /// The running group has gone elsewhere.
    fn run_another(&mut self) -> Flow<Option<u32>> {
        if let Some(step) = self.groups.run_earliest() {
            return Ok(Some(step));
        }
        let Some(Group { step, threads }) = self.groups.at_barrier.take() else { return Ok(None) };
        self.groups.activate(threads);
        self.open_barrier(step)
    }

    #[inline(always)]
    pub fn note_busy(&mut self) {
        if self.block.busy_stamp != Some(self.groups.stamp) {
            self.block.busy = self.block.busy | self.groups.active.threads;
            self.block.busy_stamp = Some(self.groups.stamp);
        }
    }

    fn exit(&mut self, threads: Threads) {
        self.block.exited = self.block.exited | threads;
        if self.job.checks == Checks::Cuda {
            self.block.left_busy = self.block.left_busy | (self.block.busy & threads);
        }
    }

    fn exit_all(&mut self) -> Flow<Option<u32>> {
        if self.groups.is_alone() {
            return Ok(None);
        }
        self.exit(self.groups.active.threads);
        self.run_another()
    }

    #[inline(always)]
    fn end_turn(&mut self, at: usize, start: u32, has_barrier: bool) -> Flow<Option<u32>> {
        if has_barrier {
            self.note_busy();
        }
        self.block.turns += 1;
        if self.block.turns.is_multiple_of(SIGHTING_TURNS) {
            return self.look_up(at, start);
        }
        Ok(Some(start))
    }

    /// From a long loop.
    #[cold]
    fn look_up(&mut self, at: usize, start: u32) -> Flow<Option<u32>> {
        let (job, turns) = (self.job, self.block.turns);
        if let Ok(mut place) = job.progress.looping_at.lock() {
            *place = Some(Place {
                line: job.routine.lines[at],
                block: coordinates(self.block.number, job.launch.grid),
                thread: coordinates(self.groups.active.first as u64, job.launch.block),
                outer_line: 0,
            });
        }
        job.progress.turns.fetch_add(SIGHTING_TURNS, Relaxed);
        job.goes_on(self.block.number)?;
        if !turns.is_multiple_of(PATIENCE_TURNS) {
            return Ok(Some(start));
        }
        if self.block.has_strong_access {
            return Err(Doubt::Unsure);
        }
        // A race may be why it doesn't end.
        if turns.is_power_of_two() {
            self.races.check(&self.patterns)?;
            self.touches.check(&self.patterns)?;
        }
        self.groups.asleep.push(Group { step: start, threads: self.groups.active.threads });
        self.run_another()
    }

    fn arrive(&mut self, step: &Step, next: u32) -> Flow<Option<u32>> {
        if let [predicate] = step.sources[..] {
            self.require_set(predicate)?;
            self.block.ayes += self.registers.truths(predicate, &self.groups.active).count();
        }
        if self.groups.is_alone() {
            return self.open_barrier(next);
        }
        let group =
            self.groups.at_barrier.get_or_insert(Group { step: next, threads: Threads::NONE });
        if group.step != next {
            return Err(Doubt::Unsure);
        }
        group.threads = group.threads | self.groups.active.threads;
        self.run_another()
    }

    /// Every thread that is left is active, and is to go on from `next`.
    fn open_barrier(&mut self, next: u32) -> Flow<Option<u32>> {
        if self.groups.stamp != 0 && !self.block.left_busy.is_empty() {
            return Err(Doubt::Unsure);
        }
        if self.block.busy_stamp.take().is_some() {
            self.block.busy = Threads::NONE;
        }
        let barrier = &self.job.routine.steps[next as usize - 1];
        if let Op::Barrier(Some(vote)) = barrier.op {
            let ayes = std::mem::take(&mut self.block.ayes);
            let outcome = match vote {
                Vote::Count => ayes,
                Vote::All => (ayes == self.groups.active.threads.count()).into(),
                _ => (ayes > 0).into(),
            };
            self.registers.set(barrier.results[0], Value::uniform(outcome));
        }
        self.end_phase()?;
        self.shared.iter_mut().for_each(|array| array.review());
        Ok(Some(next))
    }

    /// At a barrier, or the block's end.
    #[inline(always)]
    fn end_phase(&mut self) -> Flow {
        self.phase += 1;
        self.races.check(&self.patterns)?;
        self.races.clear();
        self.patterns.release();
        if self.block.minds_order {
            self.put_updates_in_order()?;
            self.printed.end_phase(self.block.number);
        }
        Ok(())
    }
}
