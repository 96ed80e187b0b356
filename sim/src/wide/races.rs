//! Shows that the threads of a block don't race between one barrier and the next.
//!
//! Accesses are only listed as they are made. Those that overlap, if any is a write, are then
//! compared thread by thread. What is shown for one list holds for any other with the same patterns
//! at the same distances, so most blocks need only a look-up.

use rustc_hash::FxHashSet;

use super::pattern::{PatternId, Patterns};
use super::{Array, Doubt, Flow};
use crate::Access as Kind;
use crate::lanes::{Mask, has};

const MAX_ENTRIES: usize = 1 << 20;
const MAX_SPANS: usize = 1 << 21;
const MAX_PROOF_WORDS: usize = 1 << 19;
/// A list that is no longer is looked up whole.
const SHORT_LIST: usize = 64;
/// How many of the latest entries a new one may extend.
const LOOK_BACK: usize = 4;
const COMPARISONS_PER_SPAN: usize = 256;

#[derive(Clone, Copy)]
pub struct Entry {
    pub array: Array,
    pub origin: usize,
    /// Each thread went on to cover this many more bytes.
    pub stretch: usize,
    pub kind: Kind,
    pub is_strong: bool,
    /// `None` stands for any thread at any byte of the stretch.
    pub pattern: Option<PatternId>,
    /// How many came before it.
    pub meetings: u32,
}

/// One thread's part in an entry.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    thread: u16,
    is_write: bool,
    is_strong: bool,
    /// Of its own warp.
    meetings: u32,
}

#[derive(Default)]
pub struct Races {
    entries: Vec<Entry>,
    has_changes: bool,
    /// For each, the warps all of whose threads met.
    meetings: Vec<Mask>,
    proofs: Proofs,
}

#[derive(Default)]
struct Proofs {
    known: FxHashSet<Vec<u64>>,
    words: usize,
    /// Of the list in hand.
    key: Vec<u64>,
}

impl Entry {
    fn end(&self, patterns: &Patterns) -> usize {
        self.origin + self.stretch + self.pattern.map_or(0, |id| patterns.get(id).span as usize)
    }
}

impl Races {
    #[inline(always)]
    pub fn note(&mut self, mut entry: Entry, patterns: &mut Patterns) -> Flow {
        let Some(id) = entry.pattern else { return Ok(()) };
        let mut reach = patterns.get(id).bytes as usize;
        if entry.kind == Kind::Atomic || !(id.is_kept() || patterns.hold_latest()) {
            (entry.pattern, entry.stretch, reach) = (None, patterns.get(id).span as usize, 0);
        }
        entry.meetings = self.meetings.len() as u32;
        self.has_changes |= entry.kind != Kind::Read;
        for earlier in self.entries.iter_mut().rev().take(LOOK_BACK) {
            let distance = entry.origin.wrapping_sub(earlier.origin);
            if distance <= earlier.stretch + reach
                && (earlier.pattern, earlier.array, earlier.kind)
                    == (entry.pattern, entry.array, entry.kind)
                && (earlier.meetings, earlier.is_strong) == (entry.meetings, entry.is_strong)
            {
                earlier.stretch = earlier.stretch.max(distance + entry.stretch);
                return Ok(());
            }
        }
        self.entries.push(entry);
        if self.entries.len() > MAX_ENTRIES { Err(Doubt::Unsure) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn meet(&mut self, warps: Mask) {
        let Some(latest) = self.entries.last() else { return };
        let has_followed = latest.meetings as usize == self.meetings.len();
        match self.meetings.last_mut() {
            Some(meeting) if !has_followed => *meeting |= warps,
            _ => self.meetings.push(warps),
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.entries.clear();
        self.meetings.clear();
        self.has_changes = false;
    }

    #[inline(always)]
    pub fn check(&mut self, patterns: &Patterns) -> Flow {
        if !self.has_changes || self.is_clean(patterns) { Ok(()) } else { Err(Doubt::Unsure) }
    }

    fn is_clean(&mut self, patterns: &Patterns) -> bool {
        let Self { entries, meetings, proofs, .. } = self;
        let is_short = entries.len() <= SHORT_LIST;
        if is_short && proofs.has(entries, meetings) {
            return true;
        }
        let whole = if is_short { proofs.key.clone() } else { Vec::new() };
        let mut sorted = entries.clone();
        sorted.sort_by_key(|entry| (entry.array, entry.origin));
        let mut rest = &sorted[..];
        while let [first, ..] = rest {
            let mut end = first.origin + 1;
            let count = rest.iter().take_while(|entry| {
                let overlaps = entry.array == first.array && entry.origin < end;
                end = end.max(entry.end(patterns));
                overlaps
            });
            let overlapping;
            (overlapping, rest) = rest.split_at(count.count());
            let is_harmless =
                first.kind != Kind::Write && overlapping.iter().all(|it| it.kind == first.kind);
            if !is_harmless && !proofs.has(overlapping, meetings) {
                if !are_ordered(overlapping, meetings, patterns) {
                    return false;
                }
                proofs.add(proofs.key.clone());
            }
        }
        proofs.add(whole);
        true
    }
}

fn meetings_among<'m>(entries: &[Entry], meetings: &'m [Mask]) -> (u32, &'m [Mask]) {
    let (first, last) = entries.iter().fold((u32::MAX, 0), |(first, last), entry| {
        (first.min(entry.meetings), last.max(entry.meetings))
    });
    (first, &meetings[first as usize..last as usize])
}

impl Proofs {
    /// Leaves the list's key, which is empty if no other list could have it.
    fn has(&mut self, entries: &[Entry], meetings: &[Mask]) -> bool {
        self.key.clear();
        if entries.iter().any(|entry| entry.pattern.is_some_and(|id| !id.is_kept())) {
            return false;
        }
        let (earlier, meetings) = meetings_among(entries, meetings);
        self.key.push(entries.len() as u64);
        for entry in entries {
            // Each array is known by the first entry for it.
            let at = entries.iter().position(|first| first.array == entry.array).unwrap_or(0);
            let facts = (at as u64) << 3 | (entry.kind as u64) << 1 | u64::from(entry.is_strong);
            self.key.extend([
                entry.origin.wrapping_sub(entries[at].origin) as u64,
                (entry.stretch as u64) << 16 | facts,
                u64::from(entry.pattern.map_or(u32::MAX, |id| id.0)) << 32
                    | u64::from(entry.meetings - earlier),
            ]);
        }
        self.key.extend(meetings.iter().map(|&warps| u64::from(warps)));
        self.known.contains(&self.key)
    }

    fn add(&mut self, key: Vec<u64>) {
        if !key.is_empty() && self.words + key.len() < MAX_PROOF_WORDS {
            self.words += key.len() + 8;
            self.known.insert(key);
        }
    }
}

/// Whether every two accesses to a byte, of which one is a write, are surely in order.
fn are_ordered(entries: &[Entry], meetings: &[Mask], patterns: &Patterns) -> bool {
    let Some(mut spans) = spans(entries, meetings, patterns) else { return false };
    if keep_apart(&spans) {
        return true;
    }
    spans.sort_by_key(|span| span.start);
    let mut comparisons = COMPARISONS_PER_SPAN * spans.len();
    // The reads and the writes that may still overlap a later span.
    let mut open: [Vec<Span>; 2] = Default::default();
    for span in spans {
        for others in &mut open[usize::from(!span.is_write)..] {
            others.retain(|other| other.end > span.start);
            let is_ordered = |other: &Span| {
                // Volatile code within a warp counts on its lanes keeping step, as they do here.
                let is_in_step =
                    other.meetings != span.meetings || (other.is_strong && span.is_strong);
                other.thread == span.thread || (other.thread / 32 == span.thread / 32 && is_in_step)
            };
            comparisons = comparisons.saturating_sub(others.len());
            if comparisons == 0 || !others.iter().all(is_ordered) {
                return false;
            }
        }
        open[usize::from(span.is_write)].push(span);
    }
    true
}

/// Whether all that each thread touches comes after all that the earlier threads do.
fn keep_apart(spans: &[Span]) -> bool {
    let threads = spans.iter().map(|span| usize::from(span.thread) + 1).max().unwrap_or(0);
    let mut extents = vec![(usize::MAX, 0); threads];
    for span in spans {
        let (start, end) = &mut extents[usize::from(span.thread)];
        (*start, *end) = (span.start.min(*start), span.end.max(*end));
    }
    extents
        .into_iter()
        .try_fold(0, |last, (start, end)| (last <= start).then_some(end.max(last)))
        .is_some()
}

fn spans(entries: &[Entry], meetings: &[Mask], patterns: &Patterns) -> Option<Vec<Span>> {
    let (earlier, meetings) = meetings_among(entries, meetings);
    let mut clocks = vec![[0; 32]];
    for (at, &warps) in meetings.iter().enumerate() {
        clocks.push(std::array::from_fn(|warp| clocks[at][warp] + u32::from(has(warps, warp))));
    }
    let mut spans = Vec::new();
    for entry in entries {
        let pattern = patterns.get(entry.pattern.filter(|_| spans.len() < MAX_SPANS)?);
        pattern.active.for_each(|warp, lane| {
            let start = entry.origin + pattern.offsets[warp][lane] as usize;
            spans.push(Span {
                start,
                end: start + pattern.bytes as usize + entry.stretch,
                thread: (32 * warp + lane) as u16,
                is_write: entry.kind == Kind::Write,
                is_strong: entry.is_strong,
                meetings: clocks[(entry.meetings - earlier) as usize][warp],
            });
        });
    }
    Some(spans)
}
