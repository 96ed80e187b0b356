//! The memory that a kernel's `malloc` hands out, which lasts from one launch to the next.
//!
//! Its bytes are one region of global memory, and are used again once they are freed. A pointer
//! holds its allocation's number instead of its place there, so a stale one still shows.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Place, address};

/// What every word holds until it is written.
pub const POISON: u32 = 0x7FF7_DEA1;
/// The widest access, so that none spans two pages.
pub const GRAIN: u32 = 32;
/// Of a heap with a higher limit, only this much can be used.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Debug)]
pub struct Heap {
    /// `cudaLimitMallocHeapSize`
    pub limit: u64,
    /// As far as any have been written.
    pub(crate) bytes: Vec<u8>,
    pub(crate) table: Arc<Table>,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    /// By number.
    live: FxHashMap<u32, Span>,
    made: u64,
    /// The bytes of each free stretch below `top`, by its start.
    gaps: BTreeMap<u32, u32>,
    top: u32,
    /// By start, the bytes of the last allocation there, though it may have been freed.
    sizes: BTreeMap<u32, u32>,
    /// By number, for those that this launch freed.
    pub freed_at: FxHashMap<u32, Place>,
    pub changes: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub bytes: u32,
}

impl Default for Heap {
    fn default() -> Self {
        Self { limit: Self::USUAL_LIMIT, bytes: Vec::new(), table: Arc::default() }
    }
}

impl Heap {
    pub const USUAL_LIMIT: u64 = 8 << 20;

    pub fn has_been_used(&self) -> bool {
        self.table.made > 0
    }

    /// Whether the address came from it, though that allocation may have been freed since.
    pub fn gave(&self, address: u64) -> bool {
        address::allocation(address).is_some_and(|(number, _)| self.table.was_made(number))
    }

    pub(crate) fn capacity(&self) -> u32 {
        self.limit.min(MOST_BYTES) as u32
    }
}

impl Span {
    pub fn end(self) -> u32 {
        self.start + self.bytes.max(1).next_multiple_of(GRAIN)
    }
}

impl Table {
    /// As many as an address has room for.
    const NUMBERS: u64 = 1 << 27;

    pub fn get(&self, number: u32) -> Option<Span> {
        self.live.get(&number).copied()
    }

    pub fn was_made(&self, number: u32) -> bool {
        u64::from(number) < self.made
    }

    /// The last allocation to have held this byte of the heap.
    pub fn around(&self, offset: u32) -> Option<Span> {
        self.sizes.range(..=offset).next_back().map(|(&start, &bytes)| Span { start, bytes })
    }

    /// Takes the first stretch that fits. Returns the allocation's number.
    pub fn allocate(&mut self, bytes: u64, capacity: u32) -> Option<u32> {
        let bytes = u32::try_from(bytes).ok().filter(|&bytes| bytes <= capacity)?;
        let needed = Span { start: 0, bytes }.end();
        let start = match self.gaps.iter().find(|&(_, &free)| free >= needed) {
            Some((&start, &free)) => {
                self.gaps.remove(&start);
                self.gaps.extend((free > needed).then_some((start + needed, free - needed)));
                start
            }
            None if needed <= capacity - self.top => {
                self.top += needed;
                self.top - needed
            }
            None => return None,
        };
        self.sizes.extract_if(start..start + needed, |_, _| true).for_each(drop);
        self.sizes.insert(start, bytes);
        while self.live.contains_key(&((self.made % Self::NUMBERS) as u32)) {
            self.made += 1;
        }
        let number = (self.made % Self::NUMBERS) as u32;
        self.live.insert(number, Span { start, bytes });
        (self.made, self.changes) = (self.made + 1, self.changes + 1);
        Some(number)
    }

    pub fn free(&mut self, number: u32, place: Place) -> Option<Span> {
        let span = self.live.remove(&number)?;
        let before = self.gaps.range(..span.start).next_back();
        let before = before.filter(|&(start, bytes)| start + bytes == span.start);
        let start = before.map_or(span.start, |(&start, _)| start);
        let end = span.end() + self.gaps.remove(&span.end()).unwrap_or(0);
        if end == self.top {
            self.gaps.remove(&start);
            self.top = start;
        } else {
            self.gaps.insert(start, end - start);
        }
        self.freed_at.insert(number, place);
        self.changes += 1;
        Some(span)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_that_are_freed_in_any_order_make_room_for_one_as_large_as_all() {
        let place = Place { line: 0, block: [0; 3], thread: [0; 3], outer_line: 0 };
        for order in [[0, 1, 2], [2, 1, 0], [0, 2, 1], [1, 0, 2]] {
            let mut table = Table::default();
            let numbers = [(); 4].map(|()| table.allocate(20, 128).unwrap());
            for at in order {
                assert_eq!(table.allocate(96, 128), None);
                table.free(numbers[at], place);
            }
            let number = table.allocate(96, 128).unwrap();
            assert!(!numbers.contains(&number) && table.allocate(1, 128).is_none());
        }
    }
}
