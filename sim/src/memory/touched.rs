//! The bytes of a region that blocks on several cores have touched.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ByteSet;
use crate::lanes::{Mask, Row, lanes};

const CHUNK_WORDS: usize = 512;

/// A bit for each byte. A chunk takes room only once some of it is touched.
pub struct Touched(Vec<OnceLock<Box<[AtomicU64; CHUNK_WORDS]>>>);

impl Touched {
    pub fn new(bytes: usize) -> Self {
        Self((0..bytes.div_ceil(64 * CHUNK_WORDS)).map(|_| OnceLock::new()).collect())
    }

    /// Each access is aligned, and has fewer than 64 `bytes`.
    pub fn add(&self, base: usize, offsets: &Row, mask: Mask, bytes: u32) {
        // Neighbouring lanes mostly share a word of bits, and one atomic then serves them all.
        let mut gathered = (0, 0);
        for offset in lanes(mask).map(|lane| base + offsets[lane] as usize) {
            if gathered.0 != offset / 64 {
                self.add_word(std::mem::replace(&mut gathered, (offset / 64, 0)));
            }
            gathered.1 |= ((1 << bytes) - 1) << (offset % 64);
        }
        self.add_word(gathered);
    }

    #[inline(always)]
    fn add_word(&self, (at, wanted): (usize, u64)) {
        if wanted == 0 {
            return;
        }
        let unmarked = || Box::new([const { AtomicU64::new(0) }; CHUNK_WORDS]);
        let bits = &self.0[at / CHUNK_WORDS].get_or_init(unmarked)[at % CHUNK_WORDS];
        if bits.load(Relaxed) & wanted != wanted {
            bits.fetch_or(wanted, Relaxed);
        }
    }

    pub fn count(&self) -> u64 {
        let words = self.0.iter().filter_map(OnceLock::get).flat_map(|chunk| chunk.iter());
        words.map(|bits| u64::from(bits.load(Relaxed).count_ones())).sum()
    }
}

impl From<Touched> for ByteSet {
    fn from(touched: Touched) -> Self {
        let mut set = Self::default();
        for (number, chunk) in touched.0.into_iter().enumerate() {
            if let Some(words) = chunk.into_inner() {
                set.insert_bits(number * 64 * CHUNK_WORDS, &words.map(AtomicU64::into_inner));
            }
        }
        set
    }
}
