//! A block's registers. Each has rows of its own, which are filled only when they are needed.

use super::compile::Register;
use super::threads::{Active, Threads};
use super::value::{Shapes, TAINTED, Value, joined};
use crate::alu::Stream;
use crate::lanes::{ALL, Mask, Row, blend, each, has, lanes, mask_where, truths};

const CACHE_LINE: usize = 64;

pub struct Registers {
    values: Vec<Value>,
    /// The first row of each.
    homes: Vec<u32>,
    words: Vec<u32>,
    /// For each that is partly unset: the threads for which it is.
    unset: Vec<Threads>,
    pub warps: usize,
    pub shapes: Shapes,
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn add_to_each(rows: &mut [Row], differences: &[Row], bits: u32, warps: Mask) {
    for warp in lanes(warps) {
        let differences = &differences[warp];
        rows[warp] = each(|lane| differences[lane].wrapping_add(bits));
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn copy_lanes(rows: &mut [Row], to: Stream, from: Stream, active: &Active) {
    for (warp, mask) in active.by_warp() {
        let new = rows[from.row(warp)];
        blend(&mut rows[to.row(warp)], &new, mask);
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn nonzero(rows: &[Row], from: Stream, active: &Active) -> Threads {
    let mut found = Threads::NONE;
    for (warp, mask) in active.by_warp() {
        let row = &rows[from.row(warp)];
        found.0[warp] = mask & mask_where(|lane| row[lane] != 0);
    }
    found
}

#[inline(always)]
fn aligned(words: &mut [u32]) -> &mut [Row] {
    let skipped = words.as_ptr().addr().wrapping_neg() % CACHE_LINE / 4;
    words[skipped..].as_chunks_mut().0
}

impl Registers {
    pub fn new(count: usize, block: &Active) -> Self {
        let warps = block.warp_count as usize;
        Self {
            values: vec![Value::default(); count],
            homes: (0..count).map(|register| (register * warps) as u32).collect(),
            words: vec![0; 32 * (count * warps + 1)],
            unset: Vec::new(),
            warps,
            shapes: Shapes::new(block.threads, warps),
        }
    }

    #[inline(always)]
    pub fn get(&self, register: Register) -> Value {
        self.values[register as usize]
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, value: Value) {
        self.values[register as usize] = value;
    }

    #[inline(always)]
    pub fn values(&mut self) -> &mut [Value] {
        &mut self.values
    }

    #[inline(always)]
    pub fn rows(&mut self) -> &mut [Row] {
        aligned(&mut self.words)
    }

    /// Where its values for these warps are among [`Self::rows`].
    #[inline(always)]
    pub fn source(&mut self, register: Register, warps: Mask) -> Stream {
        let (value, first) = (self.get(register), self.homes[register as usize]);
        if value.has_rows() {
            return Stream { first, step: 1 };
        }
        let rows = &mut aligned(&mut self.words)[first as usize..];
        if value.shape == 0 || value == Value::UNSET {
            rows[0] = [value.bits; 32];
            return Stream { first, step: 0 };
        }
        add_to_each(rows, self.shapes.differences(value.shape), value.bits, warps);
        Stream { first, step: 1 }
    }

    /// Where its new values are to go.
    #[inline(always)]
    pub fn result(&mut self, register: Register) -> Stream {
        self.set(register, Value::VARYING);
        Stream { first: self.homes[register as usize], step: 1 }
    }

    /// Gives it rows for every warp, with no change to any thread's value.
    pub fn spell_out(&mut self, register: Register) -> Stream {
        let (value, first) = (self.get(register), self.homes[register as usize]);
        if !value.has_rows() {
            let shape = if value == Value::UNSET { 0 } else { value.shape };
            let rows = &mut aligned(&mut self.words)[first as usize..];
            add_to_each(rows, self.shapes.differences(shape), value.bits, ALL >> (32 - self.warps));
            let unset = self.unset(register);
            self.set(register, Value::VARYING);
            self.mark_unset(register, unset);
        }
        Stream { first, step: 1 }
    }

    /// For one whose rows are filled for every warp. Returns `None` if it stays varying.
    pub fn describe(&mut self, register: Register) -> Option<Value> {
        let first = self.homes[register as usize] as usize;
        let value = self.shapes.describe(&aligned(&mut self.words)[first..][..self.warps])?;
        self.set(register, value);
        Some(value)
    }

    /// Makes these the registers' values in one warp.
    #[inline(always)]
    pub fn put_rows(&mut self, registers: &[Register], warp: usize, rows: &[Row]) {
        for (&register, row) in registers.iter().zip(rows) {
            let to = self.result(register);
            self.rows()[to.row(warp)] = *row;
        }
    }

    pub fn row(&mut self, register: Register, warp: usize) -> Row {
        let from = self.source(register, 1 << warp);
        self.rows()[from.row(warp)]
    }

    #[inline(always)]
    pub fn of_thread(&mut self, register: Register, thread: usize) -> u32 {
        let (value, warp, lane) = (self.get(register), thread / 32, thread % 32);
        if value.shape == 0 || value == Value::UNSET {
            value.bits
        } else if value.has_rows() {
            let first = self.homes[register as usize] as usize;
            self.rows()[first + warp][lane]
        } else {
            self.shapes.differences(value.shape)[warp][lane].wrapping_add(value.bits)
        }
    }

    #[inline(always)]
    pub fn wide_of_thread(&mut self, [low, high]: [Register; 2], thread: usize) -> u64 {
        joined([self.of_thread(low, thread), self.of_thread(high, thread)])
    }

    /// Those of the active threads for which a predicate holds.
    #[inline(always)]
    pub fn truths(&mut self, register: Register, active: &Active) -> Threads {
        let value = self.get(register);
        if !value.is_tainted()
            && !value.has_rows()
            && let Some([0, 1]) = self.shapes.range(value, false)
        {
            let differing = self.shapes.get(value.shape).differing;
            return if value.bits == 0 {
                active.threads & differing
            } else {
                active.threads - differing
            };
        }
        let from = self.source(register, active.warps);
        nonzero(self.rows(), from, active)
    }

    pub fn truths_in(&mut self, register: Register, warp: usize) -> Mask {
        truths(&self.row(register, warp))
    }

    pub fn unset(&self, register: Register) -> Threads {
        match self.get(register) {
            Value::UNSET => self.shapes.block,
            Value::PARTLY_UNSET => self.unset[register as usize],
            _ => Threads::NONE,
        }
    }

    #[inline(always)]
    pub fn is_unset(&self, register: Register, thread: usize) -> bool {
        match self.get(register) {
            Value::PARTLY_UNSET => has(self.unset[register as usize].0[thread / 32], thread % 32),
            value => value == Value::UNSET,
        }
    }

    pub fn mark_thread(&mut self, register: Register, thread: usize, is_unset: bool) {
        let (mut unset, bit) = (self.unset(register), 1 << (thread % 32));
        unset.0[thread / 32] = (unset.0[thread / 32] & !bit) | if is_unset { bit } else { 0 };
        self.mark_unset(register, unset);
    }

    /// These are now all the threads for which it is unset.
    pub fn mark_unset(&mut self, register: Register, threads: Threads) {
        if threads.is_empty() {
            self.values[register as usize].shape &= !TAINTED;
            return;
        }
        if !self.get(register).has_rows() {
            self.spell_out(register);
        }
        self.unset.resize(self.unset.len().max(register as usize + 1), Threads::NONE);
        self.unset[register as usize] = threads;
        self.set(register, Value::PARTLY_UNSET);
    }

    /// The values of the threads that are not active are lost, and so is `from` if it is `spent`.
    #[inline(always)]
    pub fn replace(&mut self, to: Register, from: Register, active: &Active, is_spent: bool) {
        let value = self.get(from);
        self.set(to, value);
        if !value.has_rows() {
            return;
        }
        if is_spent {
            self.homes.swap(to as usize, from as usize);
        } else {
            let home =
                |register: Register| Stream { first: self.homes[register as usize], step: 1 };
            let (to, from) = (home(to), home(from));
            copy_lanes(self.rows(), to, from, active);
        }
        if value.is_tainted() {
            self.mark_unset(to, self.unset(from));
        }
    }

    /// Only for the active threads.
    pub fn copy(&mut self, to: Register, from: Register, active: &Active) {
        let (old, new) = (self.get(to), self.get(from));
        if old == new && !old.has_rows() {
            return;
        }
        let (into, source) = (self.spell_out(to), self.source(from, active.warps));
        copy_lanes(self.rows(), into, source, active);
        if old.is_tainted() || new.is_tainted() {
            let unset = (self.unset(to) - active.threads) | (self.unset(from) & active.threads);
            self.mark_unset(to, unset);
        }
    }
}
