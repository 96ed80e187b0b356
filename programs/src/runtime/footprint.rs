//! The bytes that a kernel, a copy or the host touches.

use std::ops::Range;
use std::rc::Rc;

use warpbook_gpu::sim::{self, Access, ByteSet, Stretch};

pub const TILE_BYTES: u64 = 4096;
const WORDS: usize = TILE_BYTES as usize / 64;

/// A bit for each byte of a tile of memory.
#[derive(Clone, PartialEq)]
pub struct Bytes([u64; WORDS]);

thread_local! {
    /// Most tiles are touched all over, and share this.
    static WHOLE: Rc<Bytes> = Rc::new(Bytes([!0; WORDS]));
}

impl Bytes {
    pub fn first_shared(&self, other: &Self) -> Option<u64> {
        let shared = self.0.iter().zip(&other.0).map(|(own, other)| own & other);
        let (at, bits) = (0..).zip(shared).find(|&(_, bits)| bits != 0)?;
        Some(64 * at + u64::from(bits.trailing_zeros()))
    }

    pub fn remove(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= !other);
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    fn insert(&mut self, range: Range<u64>) {
        for word in range.start / 64..range.end.div_ceil(64) {
            let (start, end) = (range.start.max(64 * word), range.end.min(64 * word + 64));
            self.0[word as usize] |= !0 >> (64 - (end - start)) << (start % 64);
        }
    }
}

#[derive(Clone)]
pub struct Touch {
    /// Its address.
    pub tile: u64,
    pub access: Access,
    pub bytes: Rc<Bytes>,
}

#[derive(Default)]
pub struct Footprint(pub Vec<Touch>);

impl Footprint {
    pub fn of(range: Range<u64>, access: Access) -> Self {
        let mut footprint = Self::default();
        footprint.add(range, access);
        footprint
    }

    pub fn add(&mut self, Range { mut start, end }: Range<u64>, access: Access) {
        while start < end {
            let tile = start / TILE_BYTES * TILE_BYTES;
            let within = start - tile..TILE_BYTES.min(end - tile);
            start = tile + TILE_BYTES;
            match self.0.last_mut() {
                _ if within == (0..TILE_BYTES) => {
                    self.0.push(Touch { tile, access, bytes: WHOLE.with(Rc::clone) });
                }
                Some(last) if (last.tile, last.access) == (tile, access) => {
                    Rc::make_mut(&mut last.bytes).insert(within)
                }
                _ => {
                    let mut bytes = Bytes([0; WORDS]);
                    bytes.insert(within);
                    self.push(tile, access, bytes);
                }
            }
        }
    }

    /// From what a kernel did to the allocation at each address.
    pub fn of_simulated(touched: &[(u64, sim::Footprint)]) -> Self {
        let mut footprint = Self::default();
        touched.iter().for_each(|(address, own)| footprint.add_simulated(*address, own));
        footprint
    }

    fn add_simulated(&mut self, address: u64, simulated: &sim::Footprint) {
        let ([read, written, atomic], first) = (simulated, self.0.len());
        for (bytes, access) in [(read, Access::Read), (written, Access::Write)] {
            let mut plain = bytes.clone();
            plain.remove(atomic);
            self.add_set(address, &plain, access);
        }
        self.add_set(address, atomic, Access::Atomic);
        self.0[first..].sort_by_key(|touch| touch.tile);
    }

    fn add_set(&mut self, address: u64, set: &ByteSet, access: Access) {
        for stretch in set.stretches() {
            match stretch {
                Stretch::Full(run) => {
                    self.add(address + run.start as u64..address + run.end as u64, access);
                }
                Stretch::Bits { start, words } => {
                    let tiles = (address + start as u64..).step_by(TILE_BYTES as usize);
                    for (tile, words) in tiles.zip(words.as_chunks().0) {
                        self.push(tile, access, Bytes(*words));
                    }
                }
            }
        }
    }

    fn push(&mut self, tile: u64, access: Access, bytes: Bytes) {
        if !bytes.is_empty() {
            let bytes = if bytes.0 == [!0; WORDS] { WHOLE.with(Rc::clone) } else { bytes.into() };
            self.0.push(Touch { tile, access, bytes });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_of_atomics_are_not_plain_reads_and_writes_as_well() {
        let accesses = |atomic| {
            let mut footprint = Footprint::default();
            footprint
                .add_simulated(0, &[0..8, 4..12, atomic].map(|run| std::iter::once(run).collect()));
            Vec::from_iter(footprint.0.iter().map(|touch| (touch.access, touch.bytes.0[0])))
        };
        assert_eq!(accesses(0..0), [(Access::Read, 0x0FF), (Access::Write, 0xFF0)]);
        assert_eq!(
            accesses(4..6),
            [(Access::Read, 0x0CF), (Access::Write, 0xFC0), (Access::Atomic, 0x030)]
        );
    }
}
