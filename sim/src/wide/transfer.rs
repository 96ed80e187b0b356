//! Loads and stores in global and shared memory, and what is unset there.

use super::bytes::Bytes;
use super::compile::{Access, Register, Step};
use super::reach::Reach;
use super::shared::Shared;
use super::threads::Threads;
use super::value::Value;
use super::{Array, Doubt, Flow, Job, Worker, moves};
use crate::alu::Stream;
use crate::lanes::{Row, blend, lanes, mask_where};
use crate::memory::MAX_ACCESS_WORDS;
use crate::{Access as Kind, Checks};

#[inline(always)]
pub fn bytes_of<'m>(array: Array, job: &Job<'m>, shared: &'m mut [Shared]) -> Bytes<'m> {
    match array {
        Array::Global(region) => job.memory[region as usize],
        Array::Shared(index) => Bytes::writable(shared[index as usize].bytes()),
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn holds(rows: &[Row], from: Stream, warps: u32, wanted: u32) -> bool {
    let mut found = 0;
    for warp in lanes(warps) {
        let row = &rows[from.row(warp)];
        found |= mask_where(|lane| row[lane] == wanted);
    }
    found != 0
}

impl Worker<'_> {
    #[inline(always)]
    pub fn load(&mut self, at: usize, access: &Access, step: &Step) -> Flow {
        let base = [step.sources[0], step.sources[1]];
        if self.is_local(access, base) {
            return self.load_local(access, base, &step.results);
        }
        let reach = self.reach(at, access, base, Kind::Read)?;
        self.read(reach, &step.results)
    }

    /// The threads with nothing to read get zeros, which are unset if it `masks_off`.
    pub fn load_if_present(
        &mut self,
        at: usize,
        access: &Access,
        masks_off: bool,
        step: &Step,
    ) -> Flow {
        self.require_all_set(&step.sources)?;
        let (all, present) = (self.groups.active, step.sources[2]);
        if matches!(self.registers.get(present), Value { bits, shape: 0 } if bits >= access.bytes) {
            return self.load(at, access, step);
        }
        let (from, reading) =
            (self.registers.source(present, all.warps), self.registers.truths(present, &all));
        let rows = self.registers.rows();
        let is_partial = |(warp, mask)| {
            mask & mask_where(|lane| (1..access.bytes).contains(&rows[from.row(warp)][lane])) != 0
        };
        if all.by_warp().any(is_partial) {
            return Err(Doubt::Unsure);
        }
        if reading.is_empty() {
            let value = if masks_off { Value::UNSET } else { Value::uniform(0) };
            step.results.iter().for_each(|&result| self.registers.set(result, value));
            return Ok(());
        }
        self.with_only(reading, |worker| worker.load(at, access, step))?;
        let others = all.threads - reading;
        for &result in &step.results {
            let to = self.registers.spell_out(result);
            for warp in lanes(all.warps) {
                blend(&mut self.registers.rows()[to.row(warp)], &[0; 32], others.0[warp]);
            }
            if masks_off {
                self.registers.mark_unset(result, self.registers.unset(result) | others);
            }
        }
        Ok(())
    }

    pub fn with_only<T>(&mut self, threads: Threads, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = (self.groups.active, self.groups.stamp);
        self.groups.activate(threads);
        let result = act(self);
        (self.groups.active, self.groups.stamp) = before;
        result
    }

    #[inline(always)]
    fn read(&mut self, reach: Reach, results: &[Register]) -> Flow {
        let memory = bytes_of(reach.array, self.job, &mut self.shared).skip(reach.origin);
        let pattern = self.patterns.get(reach.pattern);
        if pattern.span == pattern.bytes {
            for (&result, offset) in results.iter().zip((0..).step_by(4)) {
                self.registers
                    .set(result, Value::uniform(memory.get(offset, pattern.bytes.min(4)) as u32));
            }
        } else {
            let mut words = [Stream::default(); MAX_ACCESS_WORDS];
            for (word, &result) in words.iter_mut().zip(results) {
                *word = self.registers.result(result);
            }
            moves::load(memory, pattern, self.registers.rows(), &words);
        }
        if self.job.is_checking() && self.may_have_read_unset(reach, results) {
            return self.mark_unset_reads(reach, results);
        }
        Ok(())
    }

    #[inline(always)]
    fn may_have_read_unset(&mut self, reach: Reach, results: &[Register]) -> bool {
        let pattern = self.patterns.get(reach.pattern);
        let region = match reach.array {
            Array::Shared(index) => {
                return !self.shared[index as usize].is_set(pattern, reach.origin);
            }
            Array::Global(region) => &self.job.global.regions[region as usize],
        };
        let Some(poison) = region.poison else { return false };
        let (bits, warps) = (8 * pattern.bytes.min(4), pattern.active.warps);
        let repeats_after =
            (bits..64).step_by(bits as usize).find(|&by| poison.rotate_right(by) == poison);
        (0..repeats_after.unwrap_or(64)).step_by(bits as usize).any(|shift| {
            let part = (poison >> shift) as u32 & u32::MAX >> (32 - bits);
            results.iter().any(|&result| match self.registers.get(result) {
                Value { bits, shape: 0 } => bits == part,
                _ => {
                    let from = self.registers.source(result, warps);
                    holds(self.registers.rows(), from, warps, part)
                }
            })
        })
    }

    #[cold]
    fn mark_unset_reads(&mut self, reach: Reach, results: &[Register]) -> Flow {
        let pattern = self.patterns.get(reach.pattern);
        let bytes = pattern.bytes.min(4);
        for (word, &result) in results.iter().enumerate() {
            let mut unset = Threads::NONE;
            pattern.active.for_each(|warp, lane| {
                let offset = reach.origin + pattern.offsets[warp][lane] as usize + 4 * word;
                let is_unset = match reach.array {
                    Array::Shared(index) => !self.shared[index as usize].has_any_set(offset, bytes),
                    Array::Global(region) => self.job.is_unset(region as usize, offset, bytes),
                };
                unset.0[warp] |= u32::from(is_unset) << lane;
            });
            // Only what it masked off may be unset there. See `pick`.
            let is_global = matches!(reach.array, Array::Global(_));
            if is_global && self.job.checks == Checks::Triton && !unset.is_empty() {
                return Err(Doubt::Unsure);
            }
            self.registers.mark_unset(result, unset);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, at: usize, access: &Access, step: &Step) -> Flow {
        let (base, words) = ([step.sources[0], step.sources[1]], &step.sources[2..]);
        if self.is_local(access, base) {
            return self.store_local(access, base, words);
        }
        let reach = self.reach(at, access, base, Kind::Write)?;
        self.write(reach, words)
    }

    #[inline(always)]
    fn write(&mut self, reach: Reach, words: &[Register]) -> Flow {
        let memory = bytes_of(reach.array, self.job, &mut self.shared).skip(reach.origin);
        let pattern = self.patterns.get(reach.pattern);
        if pattern.active.is_single {
            for (&word, offset) in words.iter().zip((0..).step_by(4)) {
                let bits = self.registers.of_thread(word, pattern.active.first);
                memory.put(offset, pattern.bytes.min(4), bits.into());
            }
        } else {
            let mut streams = [Stream::default(); MAX_ACCESS_WORDS];
            for (stream, &word) in streams.iter_mut().zip(words) {
                *stream = self.registers.source(word, pattern.active.warps);
            }
            moves::store(memory, pattern, self.registers.rows(), &streams);
        }
        if !self.job.is_checking() {
            return Ok(());
        }
        if let Array::Shared(index) = reach.array {
            self.shared[index as usize].mark_set(pattern, reach.origin);
        }
        self.note_busy();
        if words.iter().any(|&word| self.registers.get(word).is_tainted()) {
            return self.mark_unset_writes(reach, words);
        }
        Ok(())
    }

    #[cold]
    fn mark_unset_writes(&mut self, reach: Reach, words: &[Register]) -> Flow {
        let Array::Shared(index) = reach.array else {
            return self.require_all_set(words);
        };
        let pattern = self.patterns.get(reach.pattern);
        for (word, &register) in words.iter().enumerate() {
            let unset = self.registers.unset(register);
            for (warp, mask) in pattern.active.by_warp() {
                for lane in lanes(mask & unset.0[warp]) {
                    let offset = reach.origin + pattern.offsets[warp][lane] as usize + 4 * word;
                    self.shared[index as usize].mark_unset(offset, pattern.bytes.min(4));
                }
            }
        }
        Ok(())
    }
}
