//! The orders in which a launch can be run. A card is free to choose any of them.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

/// Cards start blocks in their order, and scans rely on that. So only this many neighbours, which
/// any card holds at once, change places.
const WINDOW: u64 = 8;
/// A loop lets its block's other threads run this often, in case it waits on something that is not
/// marked as a flag. The turns of all of the block's warps count.
pub const SLICE_TURNS: u64 = 1 << 16;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    /// Blocks, warps and the lanes of an atomic, each from the first to the last.
    #[default]
    Usual,
    Reversed,
    /// Seeded. Each block and each warp also gives way after its first atomic, so that one which
    /// draws a later ticket can overtake it.
    Shuffled,
}

impl Schedule {
    pub(crate) const OTHERS: [Self; 2] = [Self::Reversed, Self::Shuffled];

    pub(crate) fn arrange(self, numbers: Range<u64>, seed: u64) -> Vec<u64> {
        let mut numbers = Vec::from_iter(numbers);
        match self {
            Self::Usual => {}
            Self::Reversed => numbers.reverse(),
            Self::Shuffled => numbers.sort_by_key(|number| {
                FxBuildHasher.hash_one(FxBuildHasher.hash_one((seed + 1, number + 1)))
            }),
        }
        numbers
    }

    /// The two schedules cut at different places, and the last block has company when reversed.
    pub(crate) fn windows(self, blocks: Range<u64>) -> impl Iterator<Item = Vec<u64>> {
        let spare = (blocks.start.wrapping_sub(blocks.end)) % WINDOW;
        let lead = if self == Self::Reversed { spare } else { (spare + WINDOW / 2) % WINDOW };
        (blocks.start..blocks.end + lead).step_by(WINDOW as usize).map(move |start| {
            let end = (start + WINDOW - lead).min(blocks.end);
            self.arrange(start.saturating_sub(lead).max(blocks.start)..end, start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_runs_once_and_never_far_ahead_of_its_turn() {
        for (schedule, start) in Schedule::OTHERS.into_iter().zip([0, 5]) {
            for end in start + 1..40 {
                let mut order = Vec::from_iter(schedule.windows(start..end).flatten());
                assert!(order.iter().zip(start..).all(|(block, at)| block.abs_diff(at) < WINDOW));
                order.sort_unstable();
                assert_eq!(order, Vec::from_iter(start..end));
            }
        }
    }

    #[test]
    fn the_last_block_overtakes_others_however_many_there_are() {
        for blocks in 2..40 {
            assert_ne!(Schedule::Reversed.windows(0..blocks).flatten().last(), Some(blocks - 1));
        }
    }
}
