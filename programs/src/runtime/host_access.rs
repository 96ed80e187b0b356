//! What the host's own code may touch. A page that the device could still be writing is hidden from
//! the program, and one that it could be reading is made read-only. So a missing wait faults, and can
//! be explained.
//!
//! The program may use other bytes of such a page. The page is then opened for one instruction.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use warpbook_gpu::sim::Access;
use warpbook_worker::page_bytes;

use super::Runtime;
use super::errors::Outcome;
use super::footprint::Footprint;
use super::memory::Kind;
use super::work::Origin;
use crate::protocol::{CRASH, FREEZE, GO_ON, HIDE, REVEAL, STEP};
use crate::{Actor, Report};

/// While any page is guarded, each system call on shared memory asks us first. After this many in
/// a row the pages are opened, so that a loop of small reads stays quick.
const MOST_LOANS: u32 = 1000;
/// A step takes two signals. After this many, a page that is opened stays so until the next wait.
const MOST_STEPS: u32 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Guard {
    Open,
    ReadOnly,
    Hidden,
}

#[derive(Default)]
pub struct HostAccess {
    /// The pages that work in flight touches, each with the guard that it has now.
    guards: BTreeMap<u64, Guard>,
    /// The pages that are open for one instruction.
    stepping: Vec<u64>,
    /// Each thread and address that has faulted and then been allowed to read. A second fault
    /// there is a write.
    may_read: HashSet<(u64, u64)>,
    loans: u32,
    steps: u32,
}

fn page_of(address: u64) -> u64 {
    address / page_bytes() * page_bytes()
}

/// Joins the pages that follow each other and have one guard. They come in order.
fn joined(pages: impl IntoIterator<Item = (u64, Guard)>) -> Vec<(Range<u64>, Guard)> {
    let (mut ranges, size) = (Vec::<(Range<u64>, Guard)>::new(), page_bytes());
    for (page, guard) in pages {
        match ranges.last_mut() {
            Some((range, own)) if (range.end, *own) == (page, guard) => range.end += size,
            _ => ranges.push((page..page + size, guard)),
        }
    }
    ranges
}

impl Runtime {
    /// Keeps the host from what new work touches.
    pub(super) fn guard(&mut self, footprint: &Footprint) -> Outcome {
        if !self.memory.live.values().any(|allocation| allocation.kind.is_shared()) {
            return Ok(());
        }
        let tiles = footprint.0.iter().map(|touch| touch.tile);
        let mut pages =
            Vec::from_iter(tiles.filter(|&tile| self.memory.is_shared(tile)).map(page_of));
        pages.sort_unstable();
        pages.dedup();
        self.host_access.loans = 0;
        self.give_needed_guards(pages)
    }

    /// The host has waited for some of the work.
    pub(super) fn review_guards(&mut self) -> Outcome {
        if self.order.seen.covers(&self.order.all) {
            return self.open_all();
        }
        self.give_needed_guards(Vec::from_iter(self.host_access.guards.keys().copied()))
    }

    /// The instruction for which pages were opened has run.
    pub(super) fn end_step(&mut self) -> Outcome {
        let mut pages = std::mem::take(&mut self.host_access.stepping);
        pages.retain(|&page| self.memory.is_shared(page));
        self.give_needed_guards(pages)
    }

    fn needed_guard(&self, page: u64) -> Guard {
        let accesses = self.in_flight.accesses(page..page + page_bytes(), &self.order.seen);
        let against = |access| if access == Access::Read { Guard::ReadOnly } else { Guard::Hidden };
        accesses.map(against).max().unwrap_or(Guard::Open)
    }

    fn give_needed_guards(&mut self, pages: Vec<u64>) -> Outcome {
        let mut changes = Vec::new();
        for page in pages {
            let needed = self.needed_guard(page);
            let guards = &mut self.host_access.guards;
            let old = match needed {
                Guard::Open => guards.remove(&page),
                _ => guards.insert(page, needed),
            };
            changes.extend((old.unwrap_or(Guard::Open) != needed).then_some((page, needed)));
        }
        if changes.iter().any(|&(_, guard)| guard == Guard::Hidden) {
            self.host_access.may_read.clear();
        }
        self.protect(changes)
    }

    fn protect(&mut self, pages: Vec<(u64, Guard)>) -> Outcome {
        let ranges = joined(pages);
        for (pages, guard) in &ranges {
            let order = match guard {
                Guard::Open => REVEAL,
                Guard::ReadOnly => FREEZE,
                Guard::Hidden => HIDE,
            };
            // Linux limits how many pieces a mapping can be in. Opening every page joins them up.
            if self.host.order([order, pages.start, pages.end - pages.start], &[])? != 0 {
                let shared = self.memory.live.iter().filter(|(_, own)| own.kind.is_shared());
                for (&address, allocation) in shared {
                    self.host.order([REVEAL, address, allocation.bytes.len() as u64], &[])?;
                }
                self.host_access.guards.clear();
                break;
            }
        }
        if !ranges.is_empty() && self.host_access.guards.is_empty() {
            self.host.order([REVEAL, 0, 0], &[])?;
        }
        Ok(())
    }

    fn open_all(&mut self) -> Outcome {
        self.host_access.may_read.clear();
        let pages = std::mem::take(&mut self.host_access.guards).into_keys();
        self.protect(pages.map(|page| (page, Guard::Open)).collect())
    }

    /// The program is about to pass this range to Linux, which would refuse a guarded page. The
    /// range is empty if its length is unknown.
    pub(super) fn lend_to_system(&mut self, range: Range<u64>, access: Access) -> Outcome {
        self.host_access.loans += 1;
        if range.is_empty() || self.host_access.loans > MOST_LOANS {
            return self.open_all();
        }
        let Some((allocation, offset @ 0..)) =
            self.memory.find(range.start).filter(|(own, _)| own.kind.is_shared())
        else {
            return Ok(());
        };
        let rest = (allocation.bytes.len() as u64).saturating_sub(offset as u64);
        self.check_host_use(range.start..range.end.min(range.start + rest), access)?;
        let pages = self.host_access.guards.range_mut(page_of(range.start)..range.end);
        let opened = pages.filter_map(|(&page, guard)| {
            (std::mem::replace(guard, Guard::Open) != Guard::Open).then_some((page, Guard::Open))
        });
        let opened = opened.collect();
        self.protect(opened)
    }

    /// Linux has refused a buffer as a bad address, and the program may never notice.
    pub(super) fn explain_refusal(&mut self, address: u64) -> Outcome {
        if self.memory.is_shared(address) { Ok(()) } else { self.bad_access(address).map(drop) }
    }

    /// The host uses pinned or managed memory. Returns whether that is a mistake, after which no
    /// page is guarded.
    pub(super) fn check_host_use(&mut self, range: Range<u64>, access: Access) -> Outcome<bool> {
        let footprint = Footprint::of(range, access);
        let Some(collision) = self.in_flight.collisions(&footprint, &self.order.seen).next() else {
            return Ok(false);
        };
        let origin = Origin { actor: Actor::Host, stream: None, frames: self.host.frames()? };
        self.report_collision(collision, &origin, None)?;
        self.open_all().map(|()| true)
    }

    /// The program has faulted on pinned or managed memory. Linux doesn't say if it was a write.
    fn guard_met(&mut self, address: u64) -> Outcome<u64> {
        let (page, byte) = (page_of(address), address..address + 1);
        let attempt = (self.caller.thread, address);
        let is_write = self.host_access.may_read.remove(&attempt);
        let access = if is_write { Access::Write } else { Access::Read };
        if self.check_host_use(byte.clone(), access)? {
            return self.protect(vec![(page, Guard::Open)]).map(|()| GO_ON);
        }
        let as_write = Footprint::of(byte, Access::Write);
        let is_being_read = self.in_flight.collisions(&as_write, &self.order.seen).next().is_some();
        let guard = if is_being_read { Guard::ReadOnly } else { Guard::Open };
        let must_close = guard < self.needed_guard(page) && self.host_access.steps < MOST_STEPS;
        let state = &mut self.host_access;
        state.may_read.extend(is_being_read.then_some(attempt));
        state.stepping.extend(must_close.then_some(page));
        state.steps += u32::from(must_close);
        if is_being_read || state.guards.contains_key(&page) {
            state.guards.insert(page, guard);
        }
        // Whatever we believe of the page, the access must not fault for ever.
        self.protect(vec![(page, guard)])?;
        Ok(if must_close { STEP } else { GO_ON })
    }

    /// The program has had a segmentation fault. Returns how it goes on.
    pub(super) fn bad_access(&mut self, address: u64) -> Outcome<u64> {
        let (message, advice) = match self.memory.find(address) {
            Some((allocation, _)) if allocation.kind == Kind::Device => (
                format!(
                    "the host dereferenced a pointer to {}, which is in the GPU's memory",
                    allocation.label()
                ),
                "Move data with cudaMemcpy, or allocate it with cudaMallocManaged.",
            ),
            Some((allocation, _)) if !allocation.kind.is_shared() => (
                format!("the host dereferenced the device's pointer to {}", allocation.label()),
                "On the host, use the pointer that cudaHostRegister was given.",
            ),
            Some((allocation, offset)) if (0..allocation.bytes.len() as i64).contains(&offset) => {
                return self.guard_met(address);
            }
            Some((allocation, offset)) => (
                format!(
                    "the host used byte {offset} of {}, which has {} bytes",
                    allocation.label(),
                    allocation.bytes.len()
                ),
                "Sizes are in bytes. Is a sizeof missing?",
            ),
            None if let Some(name) = self.memory.freed_name(address) => {
                (format!("the host used {name} after it was freed"), "Free it after its last use.")
            }
            None => (
                format!(
                    "the program crashed: it used the address {address:#x}, which is not its own"
                ),
                if address < 1 << 16 {
                    "Is a pointer null?"
                } else {
                    "Is an index out of range, or a pointer unset?"
                },
            ),
        };
        let site = self.host.site(&self.modules.listing)?;
        self.report(Report::Host { message, advice: advice.into(), site });
        self.open_all().map(|()| CRASH)
    }
}
