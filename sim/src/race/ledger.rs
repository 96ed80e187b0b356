//! The accesses to global memory of the blocks that have run so far.
//!
//! A block that ends without releasing anything is in no order with any other. Its accesses are
//! *sealed*: one write and one read then stand for all those of a word, in 16 bytes. A page that
//! any other block has touched stays *open*, with its whole [`Shadow`], unless sealing loses nothing.
//! The blocks of a cluster count as one here.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Flags, Kind, Record, Shadow};

/// Linux refuses one allocation that is larger than its memory, even if little of that is used.
const SLAB_WORDS: usize = 1 << 26;

pub struct Ledger {
    /// Those of the whole device.
    pub flags: Flags,
    /// For each word of each region: a read, and a write. They are numbers rather than structs, so
    /// that the pages which stay zero take no memory. They are in slabs of [`SLAB_WORDS`].
    sealed: Vec<Vec<[Vec<u64>; 2]>>,
    /// For each page of each region: whether any of those is set.
    has_sealed: Vec<Vec<bool>>,
    open: FxHashMap<PageId, Open>,
    /// By block that has not ended: the pages that it was the first to leave open.
    opened: FxHashMap<u32, Vec<PageId>>,
    /// The blocks that have handed pages in, and will go on.
    unended: FxHashSet<u32>,
    block_threads: u32,
    page_words: usize,
}

/// Its region, and the offset where it starts.
type PageId = (usize, usize);

struct Open {
    shadow: Shadow,
    /// The block that opened it, while no other has touched it.
    only_user: Option<u32>,
}

/// From the lowest bit: the bytes of the word in 4, the kind in 5, the line in 23, and the thread's
/// number in the grid.
#[derive(Clone, Copy)]
struct Entry(u64);

impl Entry {
    fn new(record: Record, bytes: u32, block_threads: u32) -> Self {
        let thread = u64::from(record.block) * u64::from(block_threads) + record.thread() as u64;
        Self(thread << 32 | u64::from(bytes | record.kind().0 << 4 | record.line() << 9))
    }

    fn bytes(self) -> u32 {
        self.0 as u32 & 0xF
    }

    fn kind(self) -> Kind {
        Kind(self.0 as u32 >> 4 & 0x1F)
    }

    /// Either that was its time, or no clock has its block and any time will do.
    fn record(self, block_threads: u32) -> Record {
        let (thread, line) = ((self.0 >> 32) as u32, self.0 as u32 >> 9);
        Record::new(1, thread / block_threads, (thread % block_threads) as usize, self.kind(), line)
    }
}

/// The bytes of one word that a cell covers, a bit for each.
fn bytes_of(offset: u32, size: u32) -> u32 {
    ((1 << size) - 1) << (offset % 4)
}

impl Ledger {
    /// `words` has the size of each region, or 0 where it is only read.
    pub fn new(words: &[usize], page_words: usize, block_threads: u32) -> Self {
        let slab = |words: usize| [(); 2].map(|()| vec![0; words.next_multiple_of(page_words)]);
        let slots = |&words: &usize| {
            (0..words)
                .step_by(SLAB_WORDS)
                .map(|start| slab(SLAB_WORDS.min(words - start)))
                .collect()
        };
        Self {
            flags: Flags::default(),
            sealed: words.iter().map(slots).collect(),
            has_sealed: words.iter().map(|words| vec![false; words.div_ceil(page_words)]).collect(),
            open: FxHashMap::default(),
            opened: FxHashMap::default(),
            unended: FxHashSet::default(),
            block_threads,
            page_words,
        }
    }

    /// A page's accesses so far, for a block to add to and then [`Self::keep`].
    pub fn lend(&mut self, page @ (region, start): PageId) -> Shadow {
        if let Some(open) = self.open.get_mut(&page) {
            return std::mem::take(&mut open.shadow);
        }
        let mut shadow = Shadow::new(self.page_words, true);
        if !std::mem::take(&mut self.has_sealed[region][start / 4 / self.page_words]) {
            return shadow;
        }
        for slots in self.sealed[region][start / 4 / SLAB_WORDS].iter_mut().rev() {
            let slots = slots[start / 4 % SLAB_WORDS..][..self.page_words].iter_mut();
            for (slot, offset) in slots.zip((0..).step_by(4)).filter(|(slot, _)| **slot != 0) {
                let entry = Entry(std::mem::take(slot));
                let record = entry.record(self.block_threads);
                match entry.bytes() {
                    0xF => shadow.restore(offset, 4, record),
                    bytes => (0..4)
                        .filter(|byte| bytes >> byte & 1 == 1)
                        .for_each(|byte| shadow.restore(offset + byte, 1, record)),
                }
            }
        }
        shadow
    }

    /// Whether accesses that a block made with no [`Self::lend`] would have met nothing of note.
    pub fn admits(&self, page @ (region, start): PageId, shadow: &Shadow) -> bool {
        if !self.has_sealed[region][start / 4 / self.page_words] {
            return !self.open.contains_key(&page);
        }
        let ([reads, writes], mut is_clear) = (&self.sealed[region][start / 4 / SLAB_WORDS], true);
        shadow.for_each(|offset, size, record| {
            let (word, kind) = ((start + offset as usize) / 4 % SLAB_WORDS, record.kind());
            let meets = |entry: Entry| entry.bytes() & bytes_of(offset, size) != 0;
            let (read, write) = (Entry(reads[word]), Entry(writes[word]));
            let are_atomics = kind == Kind::ATOMIC && write.kind() == Kind::ATOMIC;
            is_clear &= !(kind.writes() && meets(read)) && (are_atomics || !meets(write));
        });
        is_clear
    }

    /// `may_release` says that the block has released something, or has yet to end.
    pub fn keep(&mut self, page: PageId, shadow: Shadow, block: u32, may_release: bool) {
        if may_release {
            self.unended.insert(block);
        }
        if let Some(open) = self.open.get_mut(&page) {
            *open = Open { shadow, only_user: open.only_user.filter(|&user| user == block) };
        } else if (may_release || self.is_contested(&shadow, block)) && !shadow.is_simple() {
            self.open.insert(page, Open { shadow, only_user: Some(block) });
            self.opened.entry(block).or_default().push(page);
        } else {
            self.seal(page, &shadow);
        }
    }

    /// The one access that sealing keeps may be that of a block which goes on, and to which it is
    /// in order.
    fn is_contested(&self, shadow: &Shadow, block: u32) -> bool {
        self.unended.iter().any(|&other| other != block) && shadow.has_several_blocks()
    }

    /// Comes after the block's last [`Self::keep`].
    pub fn end(&mut self, block: u32, has_released: bool) {
        self.unended.remove(&block);
        for page in self.opened.remove(&block).filter(|_| !has_released).unwrap_or_default() {
            if self.open[&page].only_user.is_some()
                && !self.is_contested(&self.open[&page].shadow, block)
                && let Some(open) = self.open.remove(&page)
            {
                self.seal(page, &open.shadow);
            }
        }
    }

    fn seal(&mut self, (region, start): PageId, shadow: &Shadow) {
        self.has_sealed[region][start / 4 / self.page_words] = true;
        let slots = &mut self.sealed[region][start / 4 / SLAB_WORDS];
        shadow.for_each(|offset, size, record| {
            let (kind, bytes) = (record.kind(), bytes_of(offset, size));
            let slot =
                &mut slots[usize::from(kind.writes())][(start + offset as usize) / 4 % SLAB_WORDS];
            let old = Entry(*slot);
            // The narrower its scope, the more an access conflicts with.
            if old.bytes() == 0 || kind.scope() <= old.kind().scope() {
                let more = if kind.scope() == old.kind().scope() { old.bytes() } else { 0 };
                *slot = Entry::new(record, bytes | more, self.block_threads).0;
            }
        });
    }
}
