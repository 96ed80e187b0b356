//! Arithmetic: once for the block where it can be, and otherwise in vectors.

use super::Worker;
use super::compile::{Register, Step};
use super::derive::{Derived, Operands, of_first_thread};
use super::threads::Threads;
use super::value::{TAINTED, VARYING, Value, joined};
use crate::alu::{Kernel, Streams};
use crate::lanes::Mask;

impl Worker<'_> {
    #[inline(always)]
    pub fn add(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let [a, b] = [0, 1].map(|source| self.registers.get(step.sources[source]));
        let shape = a.shape | b.shape;
        if shape & VARYING == 0 && (a.shape == 0 || b.shape == 0) {
            return self.registers.set(step.results[0], Value { bits: a.bits.wrapping_add(b.bits), shape });
        }
        self.compute::<1>(at, kernel, step);
    }

    #[inline(always)]
    pub fn add_long(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let [a, a_high, b, b_high] = [0, 1, 2, 3].map(|source| self.registers.get(step.sources[source]));
        let sum = joined([a.bits, a_high.bits]).wrapping_add(joined([b.bits, b_high.bits]));
        let low = Value { bits: sum as u32, shape: a.shape | b.shape };
        let has_no_carry = |value| self.registers.shapes.range(value, false).is_some();
        let is_simple = low.shape == 0
            || (low.shape & VARYING == 0
                && (a.shape == 0 || b.shape == 0)
                && has_no_carry(if a.shape == 0 { b } else { a })
                && has_no_carry(low));
        if is_simple && a_high.shape | b_high.shape == 0 {
            return self.give(step, [low, Value::uniform((sum >> 32) as u32)]);
        }
        self.compute::<2>(at, kernel, step);
    }

    #[inline(always)]
    fn give(&mut self, step: &Step, [low, high]: [Value; 2]) {
        self.registers.set(step.results[0], low);
        if let Some(&to) = step.results.get(1) {
            self.registers.set(to, high);
        }
    }

    /// The step has so many sources for each operand.
    #[inline(always)]
    pub fn compute<const HALVES: usize>(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let sources = &step.sources[..4 * HALVES];
        let (mut operands, mut shapes) = (Operands::default(), 0);
        for (number, &source) in sources.iter().enumerate() {
            let value = self.registers.get(source);
            (operands[number / HALVES][number % HALVES], shapes) = (value, shapes | value.shape);
        }
        if shapes == 0 {
            self.give(step, of_first_thread(kernel, &operands));
        } else if shapes & VARYING == 0 {
            self.compute_shaped::<HALVES>(at, kernel, step, &operands);
        } else {
            self.compute_lanes::<HALVES>(kernel, step, self.groups.active.warps);
            if shapes & TAINTED != 0 {
                self.spread_taint(kernel, step, HALVES);
            }
        }
    }

    #[inline(never)]
    fn compute_shaped<const HALVES: usize>(&mut self, at: usize, kernel: &Kernel, step: &Step, operands: &Operands) {
        match self.derivations.derive(at, kernel, operands, &self.registers.shapes) {
            Derived::Known(result) => self.give(step, result),
            Derived::Varying => self.compute_lanes::<HALVES>(kernel, step, self.groups.active.warps),
            Derived::New => {
                self.compute_lanes::<HALVES>(kernel, step, self.job.block.warps);
                let mut describe = |half: usize| {
                    step.results.get(half).map_or(Some(Value::default()), |&it| self.registers.describe(it))
                };
                let result = describe(0).zip(describe(1)).map(<[Value; 2]>::from);
                self.derivations.learn(at, kernel, operands, &self.registers.shapes, result);
            }
        }
    }

    #[inline(always)]
    fn compute_lanes<const HALVES: usize>(&mut self, kernel: &Kernel, step: &Step, warps: Mask) {
        let mut streams = Streams::default();
        for (number, &source) in step.sources[..4 * HALVES].iter().enumerate() {
            let (operand, half) = (1 + number / HALVES, number % HALVES);
            if half < kernel.forms[operand].rows() as usize {
                streams[operand][half] = self.registers.source(source, warps);
            }
        }
        for (stream, &result) in streams[0].iter_mut().zip(&step.results) {
            *stream = self.registers.result(result);
        }
        kernel.function.of_warps(self.registers.rows(), &streams, warps);
    }

    /// Unlike the interpreter, it takes a 64-bit source to be unset if either half is.
    #[cold]
    fn spread_taint(&mut self, kernel: &Kernel, step: &Step, halves: usize) {
        let operand = |at: usize| -> &[Register] { &step.sources[at * halves..][..halves] };
        let sources = [0, 1, 2, 3].map(|at| {
            operand(at).iter().fold(Threads::NONE, |unset, &half| unset | self.registers.unset(half))
        });
        let mut unset = Threads::NONE;
        for (warp, mask) in self.groups.active.by_warp() {
            let lanes = sources.each_ref().map(|threads| threads.0[warp] & mask);
            if lanes != [0; 4] {
                let truths = |at: usize| self.registers.truths_in(operand(at)[0], warp);
                unset.0[warp] = kernel.spread.lanes(lanes, truths);
            }
        }
        step.results.iter().for_each(|&result| self.registers.mark_unset(result, unset));
    }
}
