//! The reads and strong writes of one place, when no single one of them stands for the rest.

use super::{Kind, Order, Record, Scope};
use crate::lanes::{Mask, first};

/// A block has 32 warps, so only a place that several blocks share can need more. The oldest reads
/// are then forgotten.
const KEPT_GROUPS: usize = 64;

/// What an access has to do with earlier ones, the gravest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    /// It is in order after a strong write, but perhaps only by the luck of who ran first.
    Observed,
    /// Of it and this one, one is a strong read and the other a strong write, in no fixed order.
    /// That is no race, and is right if the reader waits.
    Unordered(Record),
    Race(Record),
}

/// One instruction's accesses.
#[derive(Clone, Copy)]
struct Group {
    /// That of lane 0.
    record: Record,
    lanes: Mask,
}

#[derive(Clone, Default)]
pub struct Crowd {
    /// The oldest first.
    groups: Vec<Group>,
    has_writes: bool,
}

impl Finding {
    pub(super) fn or_graver(self, other: Option<Self>) -> Self {
        match (other, self) {
            (Some(race @ Self::Race(_)), _) => race,
            (Some(other), Self::Observed) => other,
            _ => self,
        }
    }
}

impl Crowd {
    /// One for each group.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.groups.iter().map(|group| group.record.by_lane(first(group.lanes)))
    }

    /// Forgets them all if a barrier of the block has followed the last.
    #[inline(always)]
    pub fn expire(&mut self, order: &Order) {
        if self.groups.last().is_some_and(|last| !order.is_recent(last.record)) {
            self.clear();
        }
    }

    pub fn clear(&mut self) {
        self.groups.clear();
        self.has_writes = false;
    }

    #[inline(always)]
    pub fn access(&mut self, record: Record, order: &Order) -> Option<Finding> {
        let kind = record.kind();
        let is_worth_a_look = !self.groups.is_empty() && (kind.writes() || self.has_writes);
        let finding = if is_worth_a_look { self.compare(record, order) } else { None };
        if kind.is_plain_write() {
            self.clear();
        } else {
            self.add(record);
        }
        finding
    }

    /// Also forgets the accesses that `record` comes after and stands for.
    fn compare(&mut self, record: Record, order: &Order) -> Option<Finding> {
        let (kind, mut finding) = (record.kind(), None);
        // The strong reads so far that come before this access. So do the writes that they saw.
        let mut observers = [None, kind.observes().then_some(record)];
        // Where scopes differ, no one of them stands for the rest.
        let mut others = Vec::new();
        for group in self.groups.iter_mut().rev() {
            let (earlier, its_kind) = (group.record, group.record.kind());
            let before = group.lanes & order.lanes_before(earlier, record);
            let is_observed = its_kind.writes()
                && observers
                    .iter()
                    .flatten()
                    .chain(&others)
                    .any(|observer| observer.is_strong_with(earlier, &order.clusters));
            let apart = group.lanes & !before;
            let rival = || earlier.by_lane(first(apart));
            // Volatile code within a warp counts on its lanes keeping step, as they do here.
            let is_poll = kind.writes() != its_kind.writes() && !earlier.is_in_warp_of(record);
            let found = match (earlier.conflicts_with(record, &order.clusters), apart) {
                (true, 1..) if is_observed => Some(Finding::Observed),
                (true, 1..) => Some(Finding::Race(rival())),
                (false, 1..) if is_poll => Some(Finding::Unordered(rival())),
                // An atomic stands for all those whose outcome it happened to see.
                _ => (its_kind.is_atomic() && !kind.is_atomic()).then_some(Finding::Observed),
            };
            finding = found.map(|found| found.or_graver(finding)).or(finding);
            if before != 0 && its_kind.observes() {
                match observers[0] {
                    None => observers[0] = Some(earlier),
                    Some(_) if order.least_scope < Scope::Device => others.push(earlier),
                    Some(_) => {}
                }
            }
            // Some later access may come after this read, and so after the writes, by no other way.
            let is_witness = its_kind.observes() && !its_kind.writes() && self.has_writes;
            if !is_witness && order.stands_for(record, earlier) {
                group.lanes = if is_observed { 0 } else { apart };
            }
        }
        self.groups.retain(|group| group.lanes != 0);
        self.has_writes = self.groups.iter().any(|group| group.record.kind().writes());
        finding
    }

    #[inline(always)]
    pub fn add(&mut self, record: Record) {
        let group = Group { record: record.by_lane(0), lanes: 1 << record.lane() };
        self.has_writes |= record.kind().writes();
        match self.groups.last_mut() {
            Some(last) if last.record == group.record => last.lanes |= group.lanes,
            _ => self.groups.push(group),
        }
        if self.groups.len() == 2 * KEPT_GROUPS {
            self.thin_out();
        }
    }

    /// Keeps each thread's latest access of a kind, and forgets old reads before old writes.
    #[cold]
    fn thin_out(&mut self) {
        let (mut later, mut kept) = ([(0, Kind::READ, 0); 32], 0);
        for group in self.groups.iter_mut().rev() {
            let (record, seen) = (group.record, &mut later[group.record.warp()]);
            if (seen.0, seen.1) != (record.block, record.kind()) {
                *seen = (record.block, record.kind(), 0);
            }
            group.lanes &= !seen.2;
            seen.2 |= group.lanes;
            if kept >= KEPT_GROUPS + if record.kind().writes() { KEPT_GROUPS / 2 } else { 0 } {
                group.lanes = 0;
            }
            kept += usize::from(group.lanes != 0);
        }
        self.groups.retain(|group| group.lanes != 0);
    }
}
