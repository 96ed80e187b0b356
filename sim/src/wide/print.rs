//! `printf`, whose lines come out in the interpreter's order.

use super::compile::{Register, Step};
use super::{Doubt, Flow, Worker};
use crate::address::{self, FIRST_VARIABLE, Target};
use crate::printf;

/// For one worker. The interpreter knows where to cut a longer text.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Printed {
    /// By warp, since the last barrier.
    lines: Vec<(usize, Vec<u8>)>,
    pub by_block: Vec<(u64, Vec<u8>)>,
    bytes: usize,
    /// The regions that texts came from, which no block may write.
    pub regions: Vec<usize>,
}

impl Printed {
    pub fn end_phase(&mut self, block: u64) {
        self.lines.sort_by_key(|&(warp, _)| warp);
        self.by_block.extend(self.lines.drain(..).map(|(_, line)| (block, line)));
    }
}

impl Worker<'_> {
    pub fn print(&mut self, scope: usize, step: &Step) -> Flow {
        self.block.minds_order = true;
        self.require_all_set(&step.sources)?;
        let (counts, mut threads) = (self.registers.result(step.results[0]), Vec::new());
        self.groups.active.for_each(|warp, lane| threads.push((warp, lane)));
        for (warp, lane) in threads {
            let (thread, mut line) = (32 * warp + lane, Vec::new());
            let [format, arguments] = [0, 2].map(|at| {
                self.registers.wide_of_thread([step.sources[at], step.sources[at + 1]], thread)
            });
            let read = &mut |address, bytes| self.read_for(thread, scope, address, bytes);
            let format = printf::read_text(format, read)?;
            let count = printf::print(&mut line, &format, arguments, read)?;
            self.registers.rows()[counts.row(warp)][lane] = count;
            self.printed.bytes += line.len() + 1;
            self.printed.lines.push((warp, line));
        }
        if self.printed.bytes > MAX_BYTES { Err(Doubt::Unsure) } else { Ok(()) }
    }

    fn read_for(&mut self, thread: usize, scope: usize, address: u64, bytes: u32) -> Flow<u64> {
        let (target, bits) = self.job.global.resolve(address);
        if let Target::Global(index @ FIRST_VARIABLE..) = target
            && let Some(region) = self.job.global.regions.get(index)
            && region.element_bytes.is_none()
            && let Ok(offset) = usize::try_from(address::offset(address, bits))
            && let (1, Some(&byte)) = (bytes, region.bytes.get(offset))
            && !self.job.is_unset(index, offset, 1)
        {
            if !self.printed.regions.contains(&index) {
                self.printed.regions.push(index);
            }
            return Ok(byte.into());
        }
        let byte = self.local_byte(scope, address, bytes)?;
        let rows = (byte / 4..(byte + bytes as usize).div_ceil(4)).rev();
        let whole = rows.map(|row| row as Register).try_fold(0, |high: u64, row| {
            let low = u64::from(self.registers.of_thread(row, thread));
            if self.registers.is_unset(row, thread) {
                Err(Doubt::Unsure)
            } else {
                Ok(high << 32 | low)
            }
        })?;
        Ok(whole >> (8 * (byte % 4)) & u64::MAX >> (64 - 8 * bytes))
    }
}
