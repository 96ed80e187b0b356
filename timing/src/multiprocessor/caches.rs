//! Which sectors the L1 has, and which the L2 has on this multiprocessor's account.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpbook_sim::Pattern;

use super::Setting;
use crate::code::{Access, Action};
use crate::reuse::PIECE_BYTES;
use crate::shape::Line;

/// An array, and a line of it.
pub type Key = (u16, u32);

/// Counts what a cache has taken in: as it was run, and with the turns that loops skipped.
#[derive(Clone, Copy, Default)]
struct Clock {
    run: f64,
    whole: f64,
}

#[derive(Default)]
struct Cached {
    /// A bit for each sector in the L1, and for each half that the L2 has as read, and as written.
    sectors: u8,
    halves: [u8; 2],
    /// Each cache's clock, and the warp's epoch, when the line was last touched.
    clocks: [Clock; 2],
    epoch: u32,
    /// Of the sectors that were last fetched.
    arrival: f64,
}

/// What one line of a request finds.
#[derive(Default)]
pub struct Found {
    /// The sectors that go to or come from the L2.
    pub sectors: u32,
    /// When those that the L1 has were, or will be, there.
    pub arrival: f64,
    /// This multiprocessor has not read them lately.
    pub is_new: bool,
    /// The pieces that are read from DRAM, and those written to it.
    pub pieces: [u32; 2],
    /// The L2 had the line, and lost it.
    pub was_evicted: bool,
}

pub struct Caches<'a> {
    setting: &'a Setting<'a>,
    lines: FxHashMap<Key, Cached>,
    /// In lines for the L1, and in pieces for the L2.
    clocks: [Clock; 2],
    pub room: [f64; 2],
}

impl Clock {
    fn advance(&mut self, count: u32, weight: f64) {
        self.run += f64::from(count);
        self.whole += f64::from(count) * weight;
    }
}

impl<'a> Caches<'a> {
    pub fn new(setting: &'a Setting<'a>) -> Self {
        let l1_bytes = setting.card.l1_bytes - setting.shared_bytes;
        let room = [
            l1_bytes / f64::from(Pattern::LINE_BYTES),
            setting.card.useful_l2_bytes / PIECE_BYTES / setting.grid.at_work(),
        ];
        Self { setting, lines: FxHashMap::default(), clocks: Default::default(), room }
    }

    /// See [`crate::stream::Visit`] for `epoch` and `weight`.
    pub fn touch(
        &mut self,
        key: Key,
        line: &Line,
        access: &Access,
        epoch: u32,
        weight: f64,
    ) -> Found {
        let cached = self.lines.entry(key).or_default();
        // A line leaves a cache once that has taken in its own size since the line was touched.
        // Within one sampled run of a loop's turns, none were skipped between two touches.
        let [left_l1, left_l2] =
            [0, 1].map(|level| match (self.clocks[level], cached.clocks[level]) {
                (now, then) if cached.epoch == epoch => now.run - then.run > self.room[level],
                (now, then) => now.whole - then.whole > self.room[level],
            });
        // Other multiprocessors keep the popular lines of a table in the L2.
        let is_random =
            || self.setting.reuse.traffic.get(&(key.0, false)).is_some_and(|it| it.is_random);
        let was_evicted = left_l2 && !is_random() && std::mem::take(&mut cached.halves) != [0; 2];
        cached.sectors = if left_l1 { 0 } else { cached.sectors };
        (cached.clocks, cached.epoch) = (self.clocks, epoch);

        let (reads, writes) = match access.action {
            Action::Load | Action::Copy => (true, false),
            Action::Store => (false, true),
            Action::Atomic(_) => (true, true),
        };
        let had = if writes || access.skips_l1 { 0 } else { line.sectors & cached.sectors };
        if !(access.skips_l1 || reads && writes) {
            self.clocks[0].advance((cached.sectors == 0).into(), weight);
            cached.sectors |= line.sectors;
        }
        let mut found = Found {
            sectors: (line.sectors & !had).count_ones(),
            arrival: if had == 0 { 0.0 } else { cached.arrival },
            was_evicted,
            ..Found::default()
        };
        let halves = u8::from(line.bytes[0] != 0) | u8::from(line.bytes[1] != 0) << 1;
        for (side, is_used) in [reads, writes].into_iter().enumerate() {
            let new = (halves & !cached.halves[side]).count_ones();
            if is_used && found.sectors > 0 && new > 0 {
                cached.halves[side] |= halves;
                found.is_new |= side == 0;
                let traffic = self.setting.reuse.traffic[&(key.0, side == 1)];
                found.pieces[side] = if chance(key) < traffic.missed_share { new } else { 0 };
                self.clocks[1].advance(found.pieces[side], weight);
            }
        }
        found
    }

    pub fn expect(&mut self, key: Key, arrival: f64) {
        self.lines.entry(key).or_default().arrival = arrival;
    }
}

/// A number from 0 up to 1 that looks random, and is the same on every run.
pub fn chance(key: impl std::hash::Hash) -> f64 {
    fastrand::Rng::with_seed(FxBuildHasher.hash_one(key)).f64()
}
