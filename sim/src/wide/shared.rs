//! A shared array, and which of its bytes have been given a value.

use super::pattern::Pattern;
use crate::byte_set::words;

pub struct Shared {
    pub words: Vec<u32>,
    pub length: usize,
    /// A bit for each byte.
    unset: Vec<u64>,
    starts_unset: bool,
    /// If not, `unset` is all zeros.
    may_have_unset: bool,
}

impl Shared {
    pub fn new(bytes: usize, starts_unset: bool) -> Self {
        Self {
            words: vec![0; bytes.div_ceil(4)],
            length: bytes,
            unset: vec![0; bytes.div_ceil(64)],
            starts_unset,
            may_have_unset: false,
        }
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }

    /// For a new block.
    pub fn clear(&mut self) {
        self.words.fill(0);
        if self.starts_unset {
            words(0..self.length).for_each(|(at, bits)| self.unset[at] = bits);
        } else if self.may_have_unset {
            self.unset.fill(0);
        }
        self.may_have_unset = self.starts_unset;
    }

    /// Saves looking at each access, once all of it is set.
    #[inline(always)]
    pub fn review(&mut self) {
        self.may_have_unset = self.may_have_unset && self.unset.iter().any(|&bits| bits != 0);
    }

    #[inline(always)]
    pub fn is_set(&self, pattern: &Pattern, origin: usize) -> bool {
        let mut unset = 0;
        if self.may_have_unset {
            pattern.for_each_run(|run| {
                for (at, bits) in words(origin + run.start as usize..origin + run.end as usize) {
                    unset |= self.unset[at] & bits;
                }
            });
        }
        unset == 0
    }

    pub fn are_set(&self, offsets: &[u32], bytes: u32) -> bool {
        let mut bits = offsets.iter().flat_map(|&at| words(at as usize..(at + bytes) as usize));
        !self.may_have_unset || bits.all(|(at, bits)| self.unset[at] & bits == 0)
    }

    /// A value counts as set if any part of it is.
    pub fn has_any_set(&self, offset: usize, bytes: u32) -> bool {
        words(offset..offset + bytes as usize).any(|(at, bits)| !self.unset[at] & bits != 0)
    }

    #[inline(always)]
    pub fn mark_set(&mut self, pattern: &Pattern, origin: usize) {
        if self.may_have_unset {
            pattern.for_each_run(|run| {
                for (at, bits) in words(origin + run.start as usize..origin + run.end as usize) {
                    self.unset[at] &= !bits;
                }
            });
        }
    }

    pub fn mark_unset(&mut self, offset: usize, bytes: u32) {
        self.may_have_unset = true;
        words(offset..offset + bytes as usize).for_each(|(at, bits)| self.unset[at] |= bits);
    }
}
