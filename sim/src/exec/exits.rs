//! Where a block's threads left the kernel. That often explains a value that the others lack.

use super::Machine;
use crate::lanes::{Mask, first, has};
use crate::{Absence, Place};

#[derive(Default)]
pub struct Exits {
    in_order: Vec<Exit>,
    /// How many of them came before the block's latest barrier opened.
    before_barrier: usize,
}

struct Exit {
    warp: usize,
    lanes: Mask,
    line: u32,
}

impl Exits {
    pub fn open_barrier(&mut self) {
        self.before_barrier = self.in_order.len();
    }
}

impl Exit {
    fn has(&self, thread: usize) -> bool {
        self.warp == thread / 32 && has(self.lanes, thread % 32)
    }
}

impl Machine<'_, '_> {
    pub fn note_exit(&mut self, lanes: Mask) {
        if self.context.checks_cuda() {
            let exit = Exit { warp: self.warp.index, lanes, line: self.line };
            self.block.exits.in_order.push(exit);
        }
    }

    /// A thread that left before a barrier: `likeliest` if that one did, or else the first.
    pub fn absentee(&self, likeliest: usize) -> Option<Place> {
        let Exits { in_order, before_barrier } = &self.block.exits;
        let early = &in_order[..*before_barrier];
        let (exit, thread) = match early.iter().find(|exit| exit.has(likeliest)) {
            Some(exit) => (exit, likeliest),
            None => early.first().map(|exit| (exit, 32 * exit.warp + first(exit.lanes)))?,
        };
        Some(self.context.place(exit.line, self.block.number, thread))
    }

    /// Of a lane of this warp, from the shuffle in hand.
    pub fn absence(&self, lane: usize) -> Absence {
        let thread = 32 * self.warp.index + lane;
        match self.block.exits.in_order.iter().find(|exit| exit.has(thread)) {
            Some(exit) => Absence::Left(self.context.place(exit.line, self.block.number, thread)),
            None if thread as u64 >= self.context.block_threads => Absence::BeyondBlock,
            None => Absence::OutsideMask,
        }
    }
}
