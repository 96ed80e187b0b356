//! Memory that a block has to itself: a shared array, or its copy of a page of global memory.

use crate::race::Shadow;

pub struct Storage {
    pub words: Vec<u32>,
    /// For each word, a bit for each byte that the block has given a value.
    pub written: Vec<u8>,
    pub shadow: Shadow,
    /// The words before this one are all written.
    written_until: usize,
}

/// The bytes of one word that an access covers, a bit for each.
#[inline(always)]
fn nibble(offset: u32, bytes: u32) -> u8 {
    if bytes >= 4 { 0xF } else { ((1 << bytes) - 1) << (offset % 4) }
}

impl Storage {
    pub fn new(words: Vec<u32>, shadow: Shadow) -> Self {
        Self { written: vec![0; words.len()], shadow, written_until: 0, words }
    }

    /// A word, or `bytes` of one.
    #[inline(always)]
    pub fn get(&self, offset: u32, bytes: u32) -> u32 {
        let word = self.words[offset as usize / 4];
        if bytes >= 4 { word } else { (word >> (8 * (offset % 4))) & ((1 << (8 * bytes)) - 1) }
    }

    /// Returns whether that changed it.
    #[inline(always)]
    pub fn put(&mut self, offset: u32, bytes: u32, value: u32) -> bool {
        let (at, shift) = (offset as usize / 4, 8 * (offset % 4));
        let place = if bytes >= 4 { !0 } else { ((1 << (8 * bytes)) - 1) << shift };
        let (old, new) = (self.words[at], (self.words[at] & !place) | (value << shift & place));
        self.words[at] = new;
        self.written[at] |= nibble(offset, bytes);
        old != new
    }

    /// As [`Self::put`], for 16 bytes.
    #[inline(always)]
    pub fn put_vector(&mut self, offset: u32, vector: [u32; 4]) -> bool {
        let at = offset as usize / 16;
        self.written.as_chunks_mut().0[at] = [0xF; 4];
        std::mem::replace(&mut self.words.as_chunks_mut().0[at], vector) != vector
    }

    /// A value counts as set if any part of it is.
    #[inline(always)]
    pub fn is_written(&self, offset: u32, bytes: u32) -> bool {
        self.written[offset as usize / 4] & nibble(offset, bytes) != 0
    }

    pub fn is_all_written(&mut self) -> bool {
        self.written_until +=
            self.written[self.written_until..].iter().take_while(|&&bytes| bytes == 0xF).count();
        self.written_until == self.written.len()
    }

    /// Whether all 16 bytes at each of these offsets have been written.
    pub fn are_chunks_written(&mut self, offsets: &[u32]) -> bool {
        self.is_all_written() || {
            let chunks = self.written.as_chunks::<4>().0;
            offsets.iter().all(|offset| chunks[*offset as usize / 16] == [0xF; 4])
        }
    }

    pub fn unset(&mut self, offset: u32, bytes: u32) {
        self.written[offset as usize / 4] &= !nibble(offset, bytes);
        self.written_until = self.written_until.min(offset as usize / 4);
    }

    pub fn get_wide(&self, offset: u32, bytes: u32) -> u64 {
        u64::from(self.get(offset, bytes))
            | if bytes == 8 { u64::from(self.get(offset + 4, 4)) << 32 } else { 0 }
    }

    pub fn put_wide(&mut self, offset: u32, bytes: u32, value: u64) -> bool {
        self.put(offset, bytes, value as u32)
            | (bytes == 8 && self.put(offset + 4, 4, (value >> 32) as u32))
    }
}
