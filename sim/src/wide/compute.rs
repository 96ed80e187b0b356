//! Arithmetic: once for the block where it can be, and otherwise in vectors.

use super::Worker;
use super::compile::{Register, Step};
use super::derive::{Derived, Operands};
use super::threads::Threads;
use super::value::{TAINTED, VARYING, Value, joined};
use crate::alu::{Kernel, Streams};
use crate::lanes::Mask;

impl Worker<'_> {
    /// The first `N` sources.
    #[inline(always)]
    fn values<const N: usize>(&self, step: &Step) -> [Value; N] {
        let (sources, mut values) = (&step.sources[..N], [Value::default(); N]);
        for at in 0..N {
            values[at] = self.registers.get(sources[at]);
        }
        values
    }

    #[inline(always)]
    fn give(&mut self, step: &Step, [low, high]: [Value; 2]) {
        self.registers.set(step.results[0], low);
        if let Some(&to) = step.results.get(1) {
            self.registers.set(to, high);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let [a, b] = self.values(step);
        let sum = Value { bits: a.bits.wrapping_add(b.bits), shape: a.shape | b.shape };
        if sum.shape & VARYING == 0 && (a.shape == 0 || b.shape == 0) {
            return self.registers.set(step.results[0], sum);
        }
        self.compute::<4>(at, kernel, step);
    }

    #[inline(always)]
    pub fn add_long(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let [a, a_high, b, b_high] = self.values(step);
        if b.shape | b_high.shape != 0
            || !self.advance(step, [a, a_high], joined([b.bits, b_high.bits]))
        {
            self.compute::<8>(at, kernel, step);
        }
    }

    #[inline(always)]
    pub fn index(&mut self, at: usize, kernel: &Kernel, is_signed: bool, step: &Step) {
        let [index, _, scale, _, low, high] = self.values(step);
        let wide =
            |it: Value| if is_signed { it.bits.cast_signed() as u64 } else { it.bits.into() };
        if index.shape | scale.shape != 0
            || !self.advance(step, [low, high], wide(index).wrapping_mul(wide(scale)))
        {
            self.compute::<8>(at, kernel, step);
        }
    }

    /// Adds the same to every thread's 64-bit value. Returns false if that might change its shape.
    #[inline(always)]
    fn advance(&mut self, step: &Step, [low, high]: [Value; 2], distance: u64) -> bool {
        let sum = joined([low.bits, high.bits]).wrapping_add(distance);
        let moved = Value { bits: sum as u32, ..low };
        let has_no_carry = |value| self.registers.shapes.range(value, false).is_some();
        let keeps_shape = high.shape == 0
            && (low.shape == 0
                || (low.shape & VARYING == 0 && has_no_carry(low) && has_no_carry(moved)));
        if keeps_shape {
            self.give(step, [moved, Value::uniform((sum >> 32) as u32)]);
        }
        keeps_shape
    }

    /// `N` is the step's sources: one for each of four operands, or two.
    #[inline(always)]
    pub fn compute<const N: usize>(&mut self, at: usize, kernel: &Kernel, step: &Step) {
        let values = self.values::<N>(step);
        let shapes = values.iter().fold(0, |shapes, value| shapes | value.shape);
        if shapes & VARYING != 0 {
            self.compute_lanes::<N>(kernel, step, self.groups.active.warps);
            if shapes & TAINTED != 0 {
                self.spread_taint(kernel, step);
            }
            return;
        }
        let bits = |at: usize| match N {
            4 => values[at].bits.into(),
            _ => joined([values[2 * at % N].bits, values[(2 * at + 1) % N].bits]),
        };
        let first = kernel.function.of_lane(bits(0), bits(1), bits(2), bits(3));
        let found = if shapes == 0 {
            Some([0; 2])
        } else {
            self.derivations.expected(at, &values, first as u32)
        };
        match found {
            Some([low, high]) => self.give(
                step,
                [
                    Value { bits: first as u32, shape: low },
                    Value { bits: (first >> 32) as u32, shape: high },
                ],
            ),
            None => self.derive::<N>(at, kernel, step, first),
        }
    }

    #[inline(never)]
    fn derive<const N: usize>(&mut self, at: usize, kernel: &Kernel, step: &Step, first: u64) {
        let mut values = [[Value::default(); 2]; 4];
        for (number, value) in self.values::<N>(step).into_iter().enumerate() {
            values[number / (N / 4)][number % (N / 4)] = value;
        }
        let operands = Operands { kernel, values, shapes: &self.registers.shapes };
        match self.derivations.derive(at, &operands, first) {
            Derived::Known(result) => self.give(step, result),
            Derived::Varying => self.compute_lanes::<N>(kernel, step, self.groups.active.warps),
            Derived::New => {
                self.compute_lanes::<N>(kernel, step, self.job.block.warps);
                let mut describe = |half: usize| {
                    step.results
                        .get(half)
                        .map_or(Some(Value::default()), |&it| self.registers.describe(it))
                };
                let result = describe(0).zip(describe(1)).map(<[Value; 2]>::from);
                let operands = Operands { kernel, values, shapes: &self.registers.shapes };
                self.derivations.learn(at, &operands, result);
            }
        }
    }

    #[inline(always)]
    fn compute_lanes<const N: usize>(&mut self, kernel: &Kernel, step: &Step, warps: Mask) {
        let (sources, mut streams) = (&step.sources[..N], Streams::default());
        for (number, &source) in sources.iter().enumerate() {
            let (operand, half) = (1 + number / (N / 4), number % (N / 4));
            if half < kernel.forms[operand].rows() as usize {
                streams[operand][half] = self.registers.source(source, warps);
            }
        }
        streams[0][0] = self.registers.result(step.results[0]);
        if let Some(&high) = step.results.get(1) {
            streams[0][1] = self.registers.result(high);
        }
        kernel.function.of_warps(self.registers.rows(), &streams, warps);
    }

    /// Unlike the interpreter, it takes a 64-bit source to be unset if either half is.
    #[cold]
    fn spread_taint(&mut self, kernel: &Kernel, step: &Step) {
        let halves = step.sources.len() / 4;
        let operand = |at: usize| -> &[Register] { &step.sources[at * halves..][..halves] };
        let sources = [0, 1, 2, 3].map(|at| {
            operand(at)
                .iter()
                .fold(Threads::NONE, |unset, &half| unset | self.registers.unset(half))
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
