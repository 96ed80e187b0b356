//! Atomics. Those whose results nothing reads are listed, and applied later by one core at a time.
//!
//! Where their order can change the outcome, as with floats, it is the interpreter's: by block, by
//! barrier, by warp, and then as each warp made them.

use std::ops::Range;

use super::bytes::Bytes;
use super::compile::{Access, Op, Register, Routine, Step};
use super::reach::Reach;
use super::transfer::bytes_of;
use super::value::joined;
use super::{Array, Doubt, Flow, Worker};
use crate::Access as Kind;
use crate::alu::{Combine, Operation, Type};
use crate::lanes::{ALL, lanes};

/// A worker applies its updates once it has this many.
const BATCH: usize = 1 << 14;
const MAX_IN_A_PHASE: usize = 1 << 22;
/// A block that reads the results of more atomics may be waiting for a later block.
const MAX_DRAWS: usize = 1 << 8;

#[derive(Default)]
pub struct Updates {
    requests: Vec<Request>,
    /// Each thread's offset from its request's origin, and its operand.
    offsets: Vec<u32>,
    operands: Vec<u64>,
}

/// One warp's.
#[derive(Clone)]
struct Request {
    array: Array,
    origin: usize,
    combine: Combine,
    warp: usize,
    threads: Range<usize>,
}

/// Whether all of its atomics give the same in any order.
pub fn commute(routine: &Routine) -> bool {
    let mut combines = routine.steps.iter().filter_map(|step| match step.op {
        Op::Atomic(_, combine) => Some((combine, step.results.is_empty())),
        _ => None,
    });
    let Some((first, is_unread)) = combines.next() else { return true };
    let is_sequential = matches!(
        first.operation,
        Operation::Increment | Operation::Decrement | Operation::Exchange
    );
    first.ty.integer().is_some()
        && is_unread
        && !is_sequential
        && combines.all(|other| other == (first, true))
}

impl Updates {
    fn clear(&mut self) {
        self.requests.clear();
        self.offsets.clear();
        self.operands.clear();
    }

    fn add(&mut self, request: &Request, from: &Self) {
        let start = self.offsets.len();
        self.offsets.extend(&from.offsets[request.threads.clone()]);
        self.operands.extend(&from.operands[request.threads.clone()]);
        self.requests.push(Request { threads: start..self.offsets.len(), ..*request });
    }

    fn apply(&self, request: &Request, array: Bytes) {
        // The usual ones are spelled out, so that each gets a loop of its own.
        let add = |ty| Combine { operation: Operation::Add, ty };
        match (request.combine.operation, request.combine.ty) {
            (Operation::Add, Type::Signed(32) | Type::Unsigned(32)) => {
                self.apply_as(add(Type::Unsigned(32)), request, array)
            }
            (Operation::Add, Type::F32) => self.apply_as(add(Type::F32), request, array),
            _ => self.apply_as(request.combine, request, array),
        }
    }

    #[inline(always)]
    fn apply_as(&self, combine: Combine, request: &Request, array: Bytes) {
        let (memory, bytes) = (array.skip(request.origin), combine.ty.bytes() as u32);
        let (threads, is_global) =
            (request.threads.clone(), matches!(request.array, Array::Global(_)));
        for (&offset, &operand) in self.offsets[threads.clone()].iter().zip(&self.operands[threads])
        {
            memory.put(
                offset,
                bytes,
                combine.apply(memory.get(offset, bytes), [operand; 2], is_global),
            );
        }
    }
}

impl Worker<'_> {
    pub fn atomic(&mut self, at: usize, access: &Access, combine: Combine, step: &Step) -> Flow {
        let &[low, high, operand_low, operand_high] = &step.sources[..] else {
            return Err(Doubt::Unsure);
        };
        self.require_all_set(&[operand_low, operand_high])?;
        let reach = self.reach(at, access, [low, high], Kind::Atomic)?;
        self.note_busy();
        let pattern = self.patterns.get(reach.pattern);
        let is_sound = match reach.array {
            Array::Shared(index) => {
                (self.job.atomics_commute || self.job.watches_shared)
                    && self.shared[index as usize].is_set(pattern, reach.origin)
            }
            Array::Global(_) => !access.is_narrow,
        };
        if !is_sound || self.block.drawn_from.contains(&(self.phase, reach.array)) {
            return Err(Doubt::Unsure);
        }
        if !step.results.is_empty() {
            return self.draw(reach, combine, [operand_low, operand_high], &step.results);
        }
        let is_ready = self.job.atomics_commute && matches!(reach.array, Array::Global(_));
        let updates = if is_ready { &mut self.ready_updates } else { &mut self.updates };
        if updates.offsets.len() > MAX_IN_A_PHASE {
            return Err(Doubt::Unsure);
        }
        let halves = [operand_low, operand_high]
            .map(|half| self.registers.source(half, pattern.active.warps));
        let rows = self.registers.rows();
        for (warp, mask) in pattern.active.by_warp() {
            let (start, offsets) = (updates.offsets.len(), &pattern.offsets[warp]);
            let [low, high] = halves.map(|half| &rows[half.row(warp)]);
            if mask == ALL {
                updates.offsets.extend(offsets);
                updates
                    .operands
                    .extend(low.iter().zip(high).map(|(&low, &high)| joined([low, high])));
            } else {
                updates.offsets.extend(lanes(mask).map(|lane| offsets[lane]));
                updates.operands.extend(lanes(mask).map(|lane| joined([low[lane], high[lane]])));
            }
            let threads = start..updates.offsets.len();
            updates.requests.push(Request {
                array: reach.array,
                origin: reach.origin,
                combine,
                warp,
                threads,
            });
        }
        if !self.job.atomics_commute {
            self.block.minds_order = true;
            return Ok(());
        }
        self.put_updates_in_order()
    }

    /// For an atomic whose result is read, as when threads draw places in a list. If it is the only
    /// one on its array between two barriers, the order of the threads is the interpreter's.
    fn draw(
        &mut self,
        reach: Reach,
        combine: Combine,
        operand: [Register; 2],
        results: &[Register],
    ) -> Flow {
        let (job, bytes) = (self.job, combine.ty.bytes() as u32);
        if job.routine.has_fence
            || self.block.drawn_from.len() == MAX_DRAWS
            || self.updates.requests.iter().any(|it| it.array == reach.array)
        {
            return Err(Doubt::Unsure);
        }
        self.block.drawn_from.push((self.phase, reach.array));
        self.block.minds_order = true;
        let region =
            if let Array::Global(region) = reach.array { Some(region as usize) } else { None };
        if region.is_some() {
            self.apply_updates()?;
        }
        let _turn = region.map(|_| job.queue.wait_for_turn(self.batch_start, true)).transpose()?;
        let region_with_poison =
            region.filter(|&it| job.is_checking() && job.global.regions[it].poison.is_some());
        let memory = bytes_of(reach.array, job, &mut self.shared).skip(reach.origin);
        let pattern = self.patterns.get(reach.pattern);
        for (warp, mask) in pattern.active.by_warp() {
            let ([low, high], mut olds) =
                (operand.map(|half| self.registers.row(half, warp)), [[0; 32]; 2]);
            for lane in lanes(mask) {
                let offset = pattern.offsets[warp][lane];
                if region_with_poison
                    .is_some_and(|it| job.is_unset(it, reach.origin + offset as usize, bytes))
                {
                    return Err(Doubt::Unsure);
                }
                let (old, operand) = (memory.get(offset, bytes), joined([low[lane], high[lane]]));
                memory.put(offset, bytes, combine.apply(old, [operand; 2], region.is_some()));
                (olds[0][lane], olds[1][lane]) = (old as u32, (old >> 32) as u32);
            }
            self.registers.put_rows(results, warp, &olds);
        }
        Ok(())
    }

    /// Applies those in shared memory, and the others if there are many.
    pub fn put_updates_in_order(&mut self) -> Flow {
        self.updates.requests.sort_by_key(|request| request.warp);
        for request in &self.updates.requests {
            match request.array {
                Array::Shared(_) => {
                    self.updates.apply(request, bytes_of(request.array, self.job, &mut self.shared))
                }
                Array::Global(_) => self.ready_updates.add(request, &self.updates),
            }
        }
        self.updates.clear();
        if self.ready_updates.offsets.len() > BATCH { self.apply_updates() } else { Ok(()) }
    }

    pub fn apply_updates(&mut self) -> Flow {
        let (job, updates) = (self.job, &mut self.ready_updates);
        if updates.requests.is_empty() {
            return Ok(());
        }
        let _turn = job.queue.wait_for_turn(self.batch_start, !job.atomics_commute)?;
        for request in &updates.requests {
            let Array::Global(region) = request.array else { continue };
            let (region, bytes) = (region as usize, request.combine.ty.bytes() as u32);
            let is_unset =
                |&offset: &u32| job.is_unset(region, request.origin + offset as usize, bytes);
            if job.is_checking()
                && job.global.regions[region].poison.is_some()
                && updates.offsets[request.threads.clone()].iter().any(is_unset)
            {
                return Err(Doubt::Unsure);
            }
            updates.apply(request, job.memory[region]);
        }
        updates.clear();
        Ok(())
    }
}
