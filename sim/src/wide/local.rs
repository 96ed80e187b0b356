//! Local memory that is reached through a pointer. It is rows, as registers are.

use super::compile::{Access, Register, local_byte};
use super::threads::Threads;
use super::value::Value;
use super::{Doubt, Flow, Worker};

/// The bits of a word that an access covers, once shifted down.
fn covered(bytes: u32) -> u32 {
    u32::MAX >> (32 - 8 * bytes.min(4))
}

impl Worker<'_> {
    pub fn local_byte(&self, scope: usize, address: u64, bytes: u32) -> Flow<usize> {
        local_byte(self.job.program, &self.job.routine.scopes[scope], address, bytes)
            .ok_or(Doubt::Unsure)
    }

    fn byte_for(&mut self, thread: usize, access: &Access, base: [Register; 2]) -> Flow<usize> {
        let base = self.registers.wide_of_thread(base, thread);
        self.local_byte(access.scope.unwrap_or(0), access.address(base), access.bytes)
    }

    /// The first row, if every thread's access is to the same whole rows.
    #[inline(always)]
    fn common_row(&mut self, access: &Access, base: [Register; 2]) -> Flow<Option<Register>> {
        if access.bytes >= 4
            && self.registers.get(base[0]).shape | self.registers.get(base[1]).shape == 0
        {
            return Ok(Some(self.byte_for(0, access, base)? as Register / 4));
        }
        self.require_all_set(&base)?;
        Ok(None)
    }

    /// Each active thread, and its byte.
    fn bytes_by_thread(
        &mut self,
        access: &Access,
        base: [Register; 2],
    ) -> Flow<Vec<(usize, usize)>> {
        let mut threads = Vec::new();
        self.groups.active.for_each(|warp, lane| threads.push(32 * warp + lane));
        threads
            .into_iter()
            .map(|thread| Ok((thread, self.byte_for(thread, access, base)?)))
            .collect()
    }

    pub fn load_local(
        &mut self,
        access: &Access,
        base: [Register; 2],
        results: &[Register],
    ) -> Flow {
        if let Some(first) = self.common_row(access, base)? {
            for (&result, row) in results.iter().zip(first..) {
                self.registers.replace(result, row, &self.groups.active, false);
            }
            return Ok(());
        }
        let bytes = self.bytes_by_thread(access, base)?;
        for (word, &result) in results.iter().enumerate() {
            let (to, mut unset) = (self.registers.result(result), Threads::NONE);
            for &(thread, byte) in &bytes {
                let (row, warp, lane) = ((byte / 4 + word) as Register, thread / 32, thread % 32);
                let bits = self.registers.of_thread(row, thread) >> (8 * (byte % 4));
                self.registers.rows()[to.row(warp)][lane] = bits & covered(access.bytes);
                unset.0[warp] |= u32::from(self.registers.is_unset(row, thread)) << lane;
            }
            self.registers.mark_unset(result, unset);
        }
        Ok(())
    }

    pub fn store_local(
        &mut self,
        access: &Access,
        base: [Register; 2],
        words: &[Register],
    ) -> Flow {
        if let Some(first) = self.common_row(access, base)? {
            // A word may be one of the very rows that are written.
            let rows = first..first + words.len() as Register;
            if words.len() > 1 && words.iter().any(|word| rows.contains(word)) {
                return Err(Doubt::Unsure);
            }
            for (row, &word) in rows.zip(words).filter(|(row, word)| row != *word) {
                self.write_row(row, word, false);
            }
            return Ok(());
        }
        let mut values = [(0, false); 8];
        for (thread, byte) in self.bytes_by_thread(access, base)? {
            for (value, &word) in values.iter_mut().zip(words) {
                *value =
                    (self.registers.of_thread(word, thread), self.registers.is_unset(word, thread));
            }
            let (shift, warp, lane) = (8 * (byte % 4), thread / 32, thread % 32);
            let place = covered(access.bytes) << shift;
            for (row, &(bits, is_unset)) in (byte as Register / 4..).zip(&values[..words.len()]) {
                let to = self.registers.spell_out(row);
                let old = &mut self.registers.rows()[to.row(warp)][lane];
                *old = (*old & !place) | (bits << shift & place);
                // Part of a word can make it set, but not unset.
                let was_unset = self.registers.get(row) == Value::PARTLY_UNSET;
                if if is_unset { place == !0 } else { was_unset } {
                    self.registers.mark_thread(row, thread, is_unset);
                }
            }
        }
        Ok(())
    }
}
