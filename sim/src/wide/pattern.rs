//! Where the threads of one access go, counted from the lowest of their addresses.
//!
//! A pattern that comes again is *kept*, with its runs and the quickest way to move its bytes. An
//! access is then within bounds if its first and last byte are, whatever the number of threads.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::threads::{Active, Threads};
use super::value::joined;
use crate::alu::Stream;
use crate::lanes::{Mask, Row, each, has, lanes};

const MAX_KEPT_ROWS: usize = 1 << 15;
const MAX_HELD_ROWS: usize = 1 << 17;
const FIRST_PASSING: u32 = 1 << 31;

#[derive(Clone, Default)]
pub struct Pattern {
    pub active: Active,
    /// Of each thread's access.
    pub bytes: u32,
    /// For each warp. A thread that is not active has that of one that is.
    pub offsets: Vec<Row>,
    /// To the end of the last access.
    pub span: u32,
    /// A bit is set if it is in any offset.
    pub offset_bits: u32,
    pub halves: Halves,
    /// These two are only for one that is kept.
    runs: Vec<Range<u32>>,
    pub shortest_run: u32,
}

/// The halves of warps that have active threads, by how their accesses lie. Each is a number, with
/// any offset that it starts at.
#[derive(Clone, Default)]
pub struct Halves {
    /// Each lane's bytes follow the last one's.
    pub in_runs: Vec<(u32, u32)>,
    pub at_one_place: Vec<(u32, u32)>,
    pub apart: Vec<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PatternId(pub u32);

impl PatternId {
    #[inline(always)]
    pub fn is_kept(self) -> bool {
        self.0 < FIRST_PASSING
    }
}

#[derive(Default)]
pub struct Patterns {
    kept: Vec<Pattern>,
    by_digest: FxHashMap<u64, PatternId>,
    /// By an address's shape, the bytes, and the threads. With the lowest of their differences.
    pub by_shape: FxHashMap<(u32, u32, Threads), (PatternId, i32)>,
    /// The others. Those before `held` are needed until the next barrier.
    passing: Vec<Pattern>,
    held: usize,
}

/// Fills in the offsets, and returns the lowest address. `None` if they are gigabytes apart.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn measure(pattern: &mut Pattern, rows: &[Row], low: Stream, high: Stream) -> Option<u64> {
    let (warp, lane) = (pattern.active.first / 32, pattern.active.first % 32);
    let first = [low, high].map(|half| rows[half.row(warp)][lane]);
    let (mut least, mut most, mut bits, mut excess) = ([0; 32], [0; 32], [0; 32], [0; 32]);
    for (warp, mask) in pattern.active.by_warp() {
        let (low, high) = (&rows[low.row(warp)], &rows[high.row(warp)]);
        let [low, high]: [Row; 2] = [
            each(|lane| if has(mask, lane) { low[lane] } else { first[0] }),
            each(|lane| if has(mask, lane) { high[lane] } else { first[1] }),
        ];
        let differences = each(|lane| low[lane].wrapping_sub(first[0]).cast_signed());
        for lane in 0..32 {
            let upper =
                high[lane].wrapping_sub(first[1]).wrapping_sub((low[lane] < first[0]).into());
            excess[lane] |= upper.cast_signed() ^ (differences[lane] >> 31);
            least[lane] = differences[lane].min(least[lane]);
            most[lane] = differences[lane].max(most[lane]);
            bits[lane] |= differences[lane];
        }
        pattern.offsets[warp] = each(|lane| differences[lane].cast_unsigned());
    }
    let least = least.iter().fold(0, |least: i32, &it| least.min(it));
    let most = most.iter().fold(0, |most: i32, &it| most.max(it));
    for warp in lanes(pattern.active.warps) {
        let offsets = &mut pattern.offsets[warp];
        *offsets = each(|lane| offsets[lane].wrapping_sub(least.cast_unsigned()));
    }
    pattern.span = most.abs_diff(least).checked_add(pattern.bytes)?;
    pattern.offset_bits = bits.iter().fold(0, |all, it| all | it).cast_unsigned();
    (excess.iter().fold(0, |all, it| all | it) == 0)
        .then(|| joined(first).wrapping_add_signed(least.into()))
}

impl Pattern {
    /// The bytes that it covers, in no order unless it is kept.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Range<u32>)) {
        for run in &self.runs {
            visit(run.clone());
        }
        for warp in lanes(if self.runs.is_empty() { self.active.warps } else { 0 }) {
            for lane in lanes(self.active.threads.0[warp]) {
                let offset = self.offsets[warp][lane];
                visit(offset..offset + self.bytes);
            }
        }
    }

    fn active_rows(&self) -> impl Iterator<Item = &Row> {
        lanes(self.active.warps).map(|warp| &self.offsets[warp])
    }

    fn digest(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (self.bytes, self.active.threads).hash(&mut hasher);
        self.active_rows().for_each(|row| u32::hash_slice(row, &mut hasher));
        hasher.finish()
    }

    fn is_same(&self, other: &Self) -> bool {
        (self.bytes, self.active.threads) == (other.bytes, other.active.threads)
            && self.active_rows().eq(other.active_rows())
    }

    fn studied(&self) -> Self {
        let mut runs = Vec::new();
        self.for_each_run(|run| runs.push(run));
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let joins = next.start <= run.end;
            run.end = if joins { run.end.max(next.end) } else { run.end };
            joins
        });
        let mut halves = Halves::default();
        self.halves.apart.iter().for_each(|&number| self.sort_into(&mut halves, number));
        let shortest_run = runs.iter().map(|run| run.end - run.start).min().unwrap_or(0);
        Self { halves, shortest_run, runs, ..self.clone() }
    }

    #[inline(always)]
    pub fn lanes_of_half(&self, number: u32) -> Mask {
        self.active.threads.0[number as usize / 2 % 32] >> (16 * (number % 2)) & 0xFFFF
    }

    #[inline(always)]
    pub fn offsets_of_half(&self, number: u32) -> &[u32; 16] {
        &self.offsets.as_flattened().as_chunks().0[number as usize]
    }

    fn sort_into(&self, halves: &mut Halves, number: u32) {
        let (mask, offsets) = (self.lanes_of_half(number), self.offsets_of_half(number));
        let Some(first) = lanes(mask).next() else { return };
        let is_run = |start: &u32| {
            u64::from(*start) + 16 * u64::from(self.bytes) <= self.span.into()
                && lanes(mask).all(|lane| offsets[lane] == start + lane as u32 * self.bytes)
        };
        if let Some(start) = offsets[first].checked_sub(first as u32 * self.bytes).filter(is_run) {
            halves.in_runs.push((number, start));
        } else if lanes(mask).all(|lane| offsets[lane] == offsets[first]) {
            halves.at_one_place.push((number, offsets[first]));
        } else {
            halves.apart.push(number);
        }
    }
}

impl Patterns {
    #[inline(always)]
    pub fn get(&self, id: PatternId) -> &Pattern {
        match id.0.checked_sub(FIRST_PASSING) {
            None => &self.kept[id.0 as usize],
            Some(passing) => &self.passing[passing as usize],
        }
    }

    /// Of the addresses whose halves these are, with the lowest of them. It lasts until the next
    /// is measured, unless it is kept or held.
    pub fn measure(
        &mut self,
        rows: &[Row],
        [low, high]: [Stream; 2],
        active: &Active,
        bytes: u32,
    ) -> Option<(PatternId, u64)> {
        if self.held == self.passing.len() {
            self.passing.push(Pattern::default());
        }
        let pattern = &mut self.passing[self.held];
        (pattern.active, pattern.bytes) = (*active, bytes);
        pattern.halves.apart.clear();
        for warp in lanes(active.warps) {
            pattern.halves.apart.extend([2 * warp as u32, 2 * warp as u32 + 1]);
        }
        pattern
            .offsets
            .resize(pattern.offsets.len().max(active.warps.ilog2() as usize + 1), [0; 32]);
        Some((PatternId(FIRST_PASSING + self.held as u32), measure(pattern, rows, low, high)?))
    }

    /// The kept one that is like the latest to be measured, and whether it was known before.
    pub fn keep_latest(&mut self) -> Option<(PatternId, bool)> {
        let latest = &self.passing[self.held];
        let digest = latest.digest();
        if let Some(&id) = self.by_digest.get(&digest) {
            return self.get(id).is_same(latest).then_some((id, true));
        }
        (self.kept.len() * (latest.offsets.len() + 4) < MAX_KEPT_ROWS).then_some(())?;
        let id = PatternId(self.kept.len() as u32);
        self.kept.push(latest.studied());
        self.by_digest.insert(digest, id);
        Some((id, false))
    }

    /// Makes the latest to be measured last until [`Self::release`]. Returns false if it can't.
    pub fn hold_latest(&mut self) -> bool {
        let has_room = self.held * (self.passing[self.held].offsets.len() + 2) < MAX_HELD_ROWS;
        self.held += usize::from(has_room);
        has_room
    }

    #[inline(always)]
    pub fn release(&mut self) {
        self.held = 0;
    }
}
