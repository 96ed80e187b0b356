//! The accesses to a piece of memory that a later one could still race with.

use super::crowd::{Crowd, Finding};
use super::{Order, Record};
use crate::lanes::{Mask, Row, blend, first, lanes};

/// About a megabyte of them.
const MAX_POSTPONED: usize = 1 << 13;

/// Those of one instruction.
pub struct Accesses {
    /// That of any lane.
    pub record: Record,
    pub mask: Mask,
    pub bytes: u32,
    pub offsets: Row,
}

/// A bit for each of 64 equal parts of the memory.
type Zones = u64;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The last plain write.
    write: Record,
    /// The access of another kind that stands for all since, unless they need a crowd.
    other: Record,
    /// Counts from 1 in [`Shadow::crowds`].
    crowd: u32,
}

#[derive(Default)]
pub struct Shadow {
    words: usize,
    /// Other blocks can reach it, so its accesses still matter after a barrier.
    is_global: bool,
    /// A cell stands for a word, until a narrower access splits them all.
    cell_shift: u32,
    /// Empty until the first access.
    cells: Vec<Cell>,
    crowds: Vec<Crowd>,
    latest_write: Record,
    /// Those of the writes since the last barrier, if `latest_write` is one of them.
    written: Zones,
    postponed: Vec<Accesses>,
    postponed_zones: Zones,
}

impl Shadow {
    pub fn new(words: usize, is_global: bool) -> Self {
        Self { words, is_global, cell_shift: 2, ..Self::default() }
    }

    /// Comes before any access to shared memory. A read can't race while its part of the memory has
    /// not been written since the last barrier, and most are followed by the next barrier before
    /// any write there. So they are only listed. Returns false if these must be recorded now.
    pub fn postpone(&mut self, accesses: Accesses, order: &Order) -> bool {
        if self.is_global {
            return false;
        }
        if !order.is_recent(self.latest_write) {
            self.written = 0;
        }
        let writes = accesses.record.kind().writes();
        let zones = if writes || self.written != 0 { self.zones(&accesses) } else { !0 };
        if writes {
            (self.latest_write, self.written) = (accesses.record, self.written | zones);
        }
        let is_postponed = zones & self.written == 0;
        if self.postponed.len() == MAX_POSTPONED
            || self.postponed.first().is_some_and(|first| !order.is_recent(first.record))
            || (!is_postponed && zones & self.postponed_zones != 0)
        {
            self.settle(order);
        }
        if is_postponed {
            self.postponed.push(accesses);
            self.postponed_zones |= zones;
        }
        is_postponed
    }

    /// From the lowest that they reach to the highest.
    fn zones(&self, Accesses { mask, offsets, .. }: &Accesses) -> Zones {
        // No access is wider than 32 bytes, so none spans two zones.
        let shift = self.words.div_ceil(16).next_power_of_two().max(32).ilog2();
        let mut active = [offsets[first(*mask)]; 32];
        blend(&mut active, offsets, *mask);
        let (low, high) =
            active.iter().fold((!0, 0), |(low, high), &at| (at.min(low), at.max(high)));
        (Zones::MAX << (low >> shift)) & (Zones::MAX >> (63 - (high >> shift)))
    }

    /// Records the postponed reads that still matter.
    pub fn settle(&mut self, order: &Order) {
        let mut postponed = std::mem::take(&mut self.postponed);
        for reads in postponed.iter().filter(|reads| order.is_recent(reads.record)) {
            for lane in lanes(reads.mask) {
                self.access(reads.offsets[lane], reads.bytes, reads.record.by_lane(lane), order);
            }
        }
        postponed.clear();
        (self.postponed, self.postponed_zones) = (postponed, 0);
    }

    /// As [`Self::postpone`], for an access that is made at once, and may be anywhere.
    pub fn announce(&mut self, record: Record, order: &Order) {
        self.settle(order);
        if record.kind().writes() {
            (self.latest_write, self.written) = (record, !0);
        }
    }

    #[inline(always)]
    fn span(&mut self, offset: u32, bytes: u32) -> std::ops::Range<usize> {
        if self.cells.is_empty() || bytes >> self.cell_shift == 0 {
            self.prepare(bytes);
        }
        (offset >> self.cell_shift) as usize..((offset + bytes) >> self.cell_shift) as usize
    }

    #[cold]
    fn prepare(&mut self, bytes: u32) {
        if self.cells.is_empty() {
            self.cell_shift = bytes.ilog2().min(2);
            self.cells = vec![Cell::default(); self.words << (2 - self.cell_shift)];
        }
        while bytes >> self.cell_shift == 0 {
            let count = self.crowds.len() as u32;
            let twin = |cell: Cell| Cell { crowd: cell.crowd + count * cell.crowd.min(1), ..cell };
            self.cells = self.cells.iter().flat_map(|&cell| [cell, twin(cell)]).collect();
            self.crowds.extend_from_within(..);
            self.cell_shift -= 1;
        }
    }

    /// Records an aligned access.
    #[inline(always)]
    pub fn access(
        &mut self,
        offset: u32,
        bytes: u32,
        record: Record,
        order: &Order,
    ) -> Option<Finding> {
        let (kind, span, mut finding) = (record.kind(), self.span(offset, bytes), None);
        for cell in &mut self.cells[span] {
            let (write, other) = (cell.write, cell.other);
            if write.time | other.time | cell.crowd == 0 {
                *(if kind.is_plain_write() { &mut cell.write } else { &mut cell.other }) = record;
                continue;
            }
            let is_replaced = || {
                let is_observed = kind.is_atomic() && other.kind().writes();
                order.stands_for(record, other)
                    && if is_observed {
                        other.is_strong_with(record, &order.clusters)
                    } else {
                        !other.kind().is_atomic() && order.is_before(other, record)
                    }
            };
            let is_gone = if self.is_global { other.time == 0 } else { !order.is_recent(other) };
            if cell.crowd == 0 && (is_gone || is_replaced()) {
                cell.other = if kind.is_plain_write() { Record::default() } else { record };
            } else {
                let crowd = cell.crowd_in(&mut self.crowds);
                if !self.is_global {
                    crowd.expire(order);
                }
                let found = crowd.access(record, order);
                finding = found.map(|found| found.or_graver(finding)).or(finding);
            }
            if !order.is_before(write, record) {
                finding = Some(Finding::Race(write).or_graver(finding));
            }
            if kind.is_plain_write() {
                cell.write = record;
            }
        }
        finding
    }

    /// Puts an access in, with no look at the others.
    pub fn restore(&mut self, offset: u32, bytes: u32, record: Record) {
        let span = self.span(offset, bytes);
        for cell in &mut self.cells[span] {
            if record.kind().is_plain_write() {
                cell.write = record;
            } else if cell.other.time == 0 && cell.crowd == 0 {
                cell.other = record;
            } else {
                cell.crowd_in(&mut self.crowds).add(record);
            }
        }
    }

    /// Makes a write that no thread makes stand for all earlier accesses to the word.
    pub fn overwrite(&mut self, offset: u32, write: Record) {
        let span = self.span(offset, 4);
        for cell in &mut self.cells[span] {
            (cell.write, cell.other) = (write, Record::default());
            if cell.crowd != 0 {
                cell.crowd_in(&mut self.crowds).clear();
            }
        }
    }

    /// The last plain write to each part of these bytes, for a read that is not recorded here.
    pub fn writes(&self, offset: u32, bytes: u32) -> impl Iterator<Item = Record> {
        let span =
            (offset >> self.cell_shift) as usize..((offset + bytes) >> self.cell_shift) as usize;
        self.cells.get(span).unwrap_or_default().iter().map(|cell| cell.write)
    }

    fn others(&self, cell: &Cell) -> impl Iterator<Item = Record> {
        let crowd = self.crowds.get((cell.crowd as usize).wrapping_sub(1));
        let single = Some(cell.other).filter(|other| other.time != 0);
        single.into_iter().chain(crowd.into_iter().flat_map(Crowd::records))
    }

    /// Gives the offset, size and record of each access that a block with no order to them could
    /// race with. A plain write conflicts with all that the others would.
    #[inline(always)]
    pub(super) fn for_each(&self, mut visit: impl FnMut(u32, u32, Record)) {
        for (cell, at) in self.cells.iter().zip(0..) {
            let mut visit = |record| visit(at << self.cell_shift, 1 << self.cell_shift, record);
            if cell.write.time != 0 {
                visit(cell.write);
            } else {
                self.others(cell).for_each(visit);
            }
        }
    }

    /// Each word has at most a write and one other access, made before their block first synchronised.
    pub(super) fn is_simple(&self) -> bool {
        let is_early = |cell: &Cell| cell.write.time.max(cell.other.time) <= 1;
        self.cell_shift == 2 && self.crowds.is_empty() && self.cells.iter().all(is_early)
    }

    pub(super) fn has_several_blocks(&self) -> bool {
        let (mut first, mut has_others) = (None, false);
        self.for_each(|_, _, record| {
            has_others |= *first.get_or_insert(record.block) != record.block
        });
        has_others
    }

    /// The line of a recent read of this place by the warp that makes `update`.
    pub fn peeked_by(&self, offset: u32, update: Record, order: &Order) -> Option<u32> {
        let is_peek = |read: &Record| {
            !read.kind().writes() && order.is_recent(*read) && read.is_in_warp_of(update)
        };
        let cell = self.cells.get((offset >> self.cell_shift) as usize)?;
        self.others(cell).filter(is_peek).last().map(Record::line)
    }
}

impl Cell {
    #[inline(always)]
    fn crowd_in<'c>(&mut self, crowds: &'c mut Vec<Crowd>) -> &'c mut Crowd {
        if self.crowd == 0 {
            let mut crowd = Crowd::default();
            crowd.add(std::mem::take(&mut self.other));
            crowds.push(crowd);
            self.crowd = crowds.len() as u32;
        }
        &mut crowds[self.crowd as usize - 1]
    }
}
