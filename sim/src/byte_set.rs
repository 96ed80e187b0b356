//! A set of an array's bytes. Kernels mostly touch long runs, and those take almost no room here.

use std::ops::Range;

const CHUNK_WORDS: usize = 512;
const CHUNK_BYTES: usize = 64 * CHUNK_WORDS;

#[derive(Debug, Clone, Default)]
pub struct ByteSet {
    /// The last is never empty.
    chunks: Vec<Chunk>,
}

/// The same, where each member is the index of an element.
pub type ElementSet = ByteSet;

/// Some of a [`ByteSet`]. It starts and ends at multiples of 32,768.
pub enum Stretch<'a> {
    Full(Range<usize>),
    Bits { start: usize, words: &'a [u64] },
}

#[derive(Debug, Clone, Default)]
enum Chunk {
    #[default]
    Empty,
    Full,
    Part {
        bits: Box<[u64; CHUNK_WORDS]>,
        count: usize,
    },
}

/// Cuts a range at each multiple of `size`. Gives each piece's number, and its range within that.
#[inline(always)]
fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let numbers = range.start / size..if range.is_empty() { 0 } else { range.end.div_ceil(size) };
    numbers.map(move |at| {
        (at, range.start.saturating_sub(at * size)..(range.end - at * size).min(size))
    })
}

/// Each word that has some of these bits, and those bits of it.
#[inline(always)]
pub(crate) fn words(bits: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    pieces(bits, 64).map(|(at, own)| (at, (u64::MAX << own.start) & (u64::MAX >> (64 - own.end))))
}

impl Chunk {
    #[inline(always)]
    fn add(&mut self, words: impl Iterator<Item = (usize, u64)>) {
        if let Self::Empty = self {
            *self = Self::Part { bits: Box::new([0; CHUNK_WORDS]), count: 0 };
        }
        let Self::Part { bits, count } = self else { return };
        for (at, word) in words {
            *count += (word & !bits[at]).count_ones() as usize;
            bits[at] |= word;
        }
        if *count == CHUNK_BYTES {
            *self = Self::Full;
        }
    }

    /// Keeps only the bits that `kept` gives for each word.
    fn retain(&mut self, kept: impl Fn(usize) -> u64) {
        let old = std::mem::take(self);
        if old.count() > 0 {
            self.add((0..CHUNK_WORDS).map(|at| (at, old.word(at) & kept(at))));
        }
        if self.count() == 0 {
            *self = Self::Empty;
        }
    }

    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        match self {
            Self::Empty => 0,
            Self::Full => u64::MAX,
            Self::Part { bits, .. } => bits[at],
        }
    }

    fn count(&self) -> usize {
        match *self {
            Self::Empty => 0,
            Self::Full => CHUNK_BYTES,
            Self::Part { count, .. } => count,
        }
    }
}

impl ByteSet {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub fn count(&self) -> usize {
        self.chunks.iter().map(Chunk::count).sum()
    }

    #[inline(always)]
    pub fn insert(&mut self, range: Range<usize>) {
        for (at, own) in pieces(range, CHUNK_BYTES) {
            if at >= self.chunks.len() {
                self.chunks.resize_with(at + 1, Chunk::default);
            }
            if own.len() == CHUNK_BYTES {
                self.chunks[at] = Chunk::Full;
            } else {
                self.chunks[at].add(words(own));
            }
        }
    }

    /// The 64 bytes from `64 * at` on, a bit for each.
    #[inline(always)]
    pub(crate) fn word(&self, at: usize) -> u64 {
        self.chunks.get(at / CHUNK_WORDS).map_or(0, |chunk| chunk.word(at % CHUNK_WORDS))
    }

    /// `bits` is not zero.
    #[inline(always)]
    pub(crate) fn insert_word(&mut self, at: usize, bits: u64) {
        if at / CHUNK_WORDS >= self.chunks.len() {
            self.chunks.resize_with(at / CHUNK_WORDS + 1, Chunk::default);
        }
        self.chunks[at / CHUNK_WORDS].add([(at % CHUNK_WORDS, bits)].into_iter());
    }

    #[inline(always)]
    pub fn has_any(&self, range: Range<usize>) -> bool {
        pieces(range, CHUNK_BYTES).any(|(at, own)| match self.chunks.get(at) {
            None | Some(Chunk::Empty) => false,
            Some(Chunk::Full) => true,
            Some(Chunk::Part { bits, .. }) => words(own).any(|(at, word)| bits[at] & word != 0),
        })
    }

    /// As [`Self::has_all`], but quick, and so it may say no though they are all there.
    #[inline(always)]
    pub(crate) fn surely_has(&self, range: Range<usize>) -> bool {
        let chunks = self.chunks.get(range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES));
        chunks.is_some_and(|all| all.len() <= 64 && all.iter().all(|it| matches!(it, Chunk::Full)))
    }

    pub fn has_all(&self, range: Range<usize>) -> bool {
        pieces(range, CHUNK_BYTES).all(|(at, own)| match self.chunks.get(at) {
            None | Some(Chunk::Empty) => false,
            Some(Chunk::Full) => true,
            Some(Chunk::Part { bits, .. }) => words(own).all(|(at, word)| !bits[at] & word == 0),
        })
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.chunks.iter().zip(&other.chunks).any(|(own, other)| {
            own.count().min(other.count()) > 0
                && (0..CHUNK_WORDS).any(|at| own.word(at) & other.word(at) != 0)
        })
    }

    pub fn add(&mut self, other: &Self) {
        self.chunks.resize_with(self.chunks.len().max(other.chunks.len()), Chunk::default);
        for (own, other) in self.chunks.iter_mut().zip(&other.chunks) {
            match other {
                Chunk::Empty => {}
                Chunk::Full => *own = Chunk::Full,
                Chunk::Part { bits, .. } => own.add(bits.iter().copied().enumerate()),
            }
        }
    }

    /// In order, and each as long as it can be.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = self.next_from(end, true)?;
            end = self.next_from(start, false).unwrap_or(self.chunks.len() * CHUNK_BYTES);
            Some(start..end)
        })
    }

    /// The first byte from `start` on that is in the set, or that is not.
    fn next_from(&self, start: usize, is_member: bool) -> Option<usize> {
        let (flip, count_with_none) = if is_member { (0, 0) } else { (u64::MAX, CHUNK_BYTES) };
        pieces(start..self.chunks.len() * CHUNK_BYTES, CHUNK_BYTES).find_map(|(number, own)| {
            let chunk = Some(&self.chunks[number]).filter(|it| it.count() != count_with_none)?;
            words(own).find_map(|(at, bits)| {
                let found = (chunk.word(at) ^ flip) & bits;
                (found != 0)
                    .then(|| number * CHUNK_BYTES + 64 * at + found.trailing_zeros() as usize)
            })
        })
    }
}

/// What is done to whole sets between launches.
impl ByteSet {
    #[inline(always)]
    pub fn contains(&self, at: usize) -> bool {
        let word = |chunk: &Chunk| chunk.word(at % CHUNK_BYTES / 64);
        self.chunks.get(at / CHUNK_BYTES).map_or(0, word) >> (at % 64) & 1 == 1
    }

    /// `words` has a bit for each byte from `start`, which is a multiple of 64.
    pub fn insert_bits(&mut self, start: usize, words: &[u64]) {
        for (number, own) in pieces(start / 64..start / 64 + words.len(), CHUNK_WORDS) {
            let words = &words[number * CHUNK_WORDS + own.start - start / 64..][..own.len()];
            if words.iter().any(|&word| word != 0) {
                self.chunks.resize_with(self.chunks.len().max(number + 1), Chunk::default);
                self.chunks[number].add(own.zip(words.iter().copied()));
            }
        }
    }

    pub fn remove(&mut self, other: &Self) {
        for (own, other) in self.chunks.iter_mut().zip(&other.chunks) {
            match other {
                Chunk::Empty => {}
                Chunk::Full => *own = Chunk::Empty,
                Chunk::Part { bits, .. } => own.retain(|at| !bits[at]),
            }
        }
        while self.chunks.pop_if(|last| last.count() == 0).is_some() {}
    }

    /// Drops all that `other` lacks.
    pub fn keep(&mut self, other: &Self) {
        let mut lacking = self.clone();
        lacking.remove(other);
        self.remove(&lacking);
    }

    /// In order.
    pub fn stretches(&self) -> impl Iterator<Item = Stretch<'_>> {
        let (mut end, alike) =
            (0, self.chunks.chunk_by(|a, b| matches!([a, b], [Chunk::Full, Chunk::Full])));
        alike.filter_map(move |chunks| {
            let start = end;
            end += chunks.len() * CHUNK_BYTES;
            match &chunks[0] {
                Chunk::Empty => None,
                Chunk::Full => Some(Stretch::Full(start..end)),
                Chunk::Part { bits, .. } => Some(Stretch::Bits { start, words: &bits[..] }),
            }
        })
    }

    /// The elements that have any of these bytes. Each has 1, 2, 4 or 8.
    pub fn in_elements(&self, element_bytes: usize) -> ElementSet {
        let mut elements = Self::default();
        for stretch in self.stretches() {
            match stretch {
                Stretch::Full(run) => {
                    elements.insert(run.start / element_bytes..run.end / element_bytes);
                }
                Stretch::Bits { start, words } => {
                    let mut words = words.to_vec();
                    for _ in 0..element_bytes.ilog2() {
                        let pairs = words.as_chunks().0.iter();
                        words =
                            pairs.map(|&[low, high]| halved(low) | halved(high) << 32).collect();
                    }
                    elements.insert_bits(start / element_bytes, &words);
                }
            }
        }
        elements
    }

    /// The memory that it takes.
    pub fn room_bytes(&self) -> usize {
        let parts = self.chunks.iter().filter(|chunk| matches!(chunk, Chunk::Part { .. }));
        size_of_val(&self.chunks[..]) + 8 * CHUNK_WORDS * parts.count()
    }
}

/// A bit for each pair of bits, which is set if either is.
fn halved(word: u64) -> u64 {
    let mut bits = (word | word >> 1) & 0x5555_5555_5555_5555;
    bits = (bits | bits >> 1) & 0x3333_3333_3333_3333;
    bits = (bits | bits >> 2) & 0x0F0F_0F0F_0F0F_0F0F;
    bits = (bits | bits >> 4) & 0x00FF_00FF_00FF_00FF;
    bits = (bits | bits >> 8) & 0x0000_FFFF_0000_FFFF;
    (bits | bits >> 16) & 0xFFFF_FFFF
}

impl Eq for ByteSet {}

impl PartialEq for ByteSet {
    fn eq(&self, other: &Self) -> bool {
        self.runs().eq(other.runs())
    }
}

impl FromIterator<Range<usize>> for ByteSet {
    fn from_iter<T: IntoIterator<Item = Range<usize>>>(runs: T) -> Self {
        let mut set = Self::default();
        runs.into_iter().for_each(|run| set.insert(run));
        set
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn range() -> impl Strategy<Value = Range<usize>> {
        let length = prop_oneof![0..130usize, 0..2 * CHUNK_BYTES];
        (0..3 * CHUNK_BYTES, length).prop_map(|(start, length)| start..start + length)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn it_answers_as_a_flag_for_each_byte_would(runs in prop::collection::vec(range(), 0..6), asked in range()) {
            let mut flags = vec![false; 5 * CHUNK_BYTES];
            runs.iter().for_each(|run| flags[run.clone()].fill(true));
            let mut set = ByteSet::from_iter(runs.iter().cloned().step_by(2));
            set.add(&ByteSet::from_iter(runs.iter().skip(1).cloned().step_by(2)));
            let members = Vec::from_iter((0..flags.len()).filter(|&at| flags[at]));
            prop_assert_eq!(set.count(), members.len());
            prop_assert_eq!(Vec::from_iter(set.runs().flatten()), members);
            prop_assert!(set.runs().all(|run| flags.get(run.end) != Some(&true)));
            let has_any = flags[asked.clone()].contains(&true);
            prop_assert_eq!(set.has_any(asked.clone()), has_any);
            prop_assert_eq!(set.meets(&ByteSet::from_iter([asked.clone()])), has_any);
            prop_assert_eq!(set.has_all(asked.clone()), !flags[asked].contains(&false));
        }

        #[test]
        fn whole_sets_combine_as_their_members_do(runs in prop::collection::vec(range(), 0..6), log in 0..4u32) {
            let [own, other] = [0, 1].map(|skip| ByteSet::from_iter(runs.iter().skip(skip).cloned().step_by(2)));
            let members = |set: &ByteSet| Vec::from_iter(set.runs().flatten());
            let (mut without, mut within) = (own.clone(), own.clone());
            without.remove(&other);
            within.keep(&other);
            let (shared, apart) = own.runs().flatten().partition(|&at| other.contains(at));
            prop_assert_eq!(without.is_empty(), Vec::is_empty(&apart));
            prop_assert_eq!([members(&within), members(&without)], [shared, apart]);
            let mut elements = Vec::from_iter(own.runs().flatten().map(|at| at >> log));
            elements.dedup();
            prop_assert_eq!(members(&own.in_elements(1 << log)), elements);
        }
    }
}
