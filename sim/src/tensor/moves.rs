//! Moves matrices between registers and plain bytes. The caller has checked their bounds, and a
//! slice that is too short is a panic.

use super::factor::Side;
use super::vectors::{Vectors, with_vectors};
use crate::lanes::{Row, each};
use crate::program::Fragment;

/// How a `wmma` matrix lies in memory, from its first element.
#[derive(Clone, Copy)]
pub struct Layout {
    pub inner_is_contiguous: bool,
    pub stride_bytes: usize,
}

impl Layout {
    #[inline(always)]
    fn offset(self, [outer, inner]: [usize; 2], size: usize) -> usize {
        let (line, along) = if self.inner_is_contiguous { (outer, inner) } else { (inner, outer) };
        line * self.stride_bytes + along * size
    }

    /// Where a tile's eight lines start. Lane 0 holds its first element.
    #[inline(always)]
    fn lines(self, runs: &[[u8; 2]; 32], size: usize) -> impl Fn(usize) -> usize {
        let first = self.offset(runs[0].map(usize::from), size);
        move |line| first + line * self.stride_bytes
    }

    /// Gives `visit` the offset of each element, its lane, and its first byte among that lane's.
    #[inline(always)]
    fn each_element(self, fragment: &Fragment, mut visit: impl FnMut(usize, usize, usize)) {
        let size = fragment.element.bytes();
        let (outer_step, inner_step) = (self.offset([1, 0], size), self.offset([0, 1], size));
        for (tile, runs) in fragment.runs.iter().enumerate() {
            for at in 0..fragment.run {
                for (lane, &[outer, inner]) in runs.iter().enumerate() {
                    let offset =
                        usize::from(outer) * outer_step + (usize::from(inner) + at) * inner_step;
                    visit(offset, lane, (tile * fragment.run + at) * size);
                }
            }
        }
    }
}

/// How each tile of a fragment lies in memory.
enum Tiles {
    /// Eight lines of 16 bytes, for one register.
    Lines { is_transposed: bool },
    /// Eight lines of eight words: the even ones for one register, and the odd for the next.
    Pairs,
    /// A word here and there.
    Words,
    /// Elements of another size, here and there.
    Scattered,
}

impl Tiles {
    #[inline(always)]
    fn of(fragment: &Fragment, layout: Layout) -> Self {
        let size = fragment.element.bytes();
        match (layout.inner_is_contiguous, fragment.run * size) {
            (true, 4) => Self::Lines { is_transposed: false },
            (false, 4) if size == 2 => Self::Lines { is_transposed: true },
            (true, 8) => Self::Pairs,
            _ if size == 4 => Self::Words,
            _ => Self::Scattered,
        }
    }
}

/// `wmma.load`, into the rows of the fragment's first [`Fragment::distinct_words`].
pub fn load_fragment(fragment: &Fragment, layout: Layout, bytes: &[u8], rows: &mut [Row]) {
    let size = fragment.element.bytes();
    match Tiles::of(fragment, layout) {
        Tiles::Lines { is_transposed } => with_vectors!(vectors => {
            for (row, runs) in rows.iter_mut().zip(&fragment.runs) {
                *row = read_tile(vectors, bytes, layout.lines(runs, size), is_transposed);
            }
        }),
        Tiles::Pairs => with_vectors!(vectors => {
            for (pair, runs) in rows.as_chunks_mut().0.iter_mut().zip(&fragment.runs) {
                let start = layout.lines(runs, size);
                let upper = read_tile(vectors, bytes, |at| start(at / 2) + at % 2 * 16, false);
                let lower = read_tile(vectors, bytes, |at| start(4 + at / 2) + at % 2 * 16, false);
                let words = [upper, lower];
                let words = words.as_flattened();
                *pair = [each(|lane| words[2 * lane]), each(|lane| words[2 * lane + 1])];
            }
        }),
        Tiles::Words => layout.each_element(fragment, |offset, lane, byte| {
            rows[byte / 4][lane] = u32::from_le_bytes(bytes[offset..][..4].as_chunks().0[0]);
        }),
        Tiles::Scattered => {
            rows[..fragment.distinct_words()].fill([0; 32]);
            layout.each_element(fragment, |offset, lane, first| {
                for (byte, &value) in (first..).zip(&bytes[offset..][..size]) {
                    rows[byte / 4][lane] |= u32::from(value) << (8 * (byte % 4));
                }
            });
        }
    }
}

/// `wmma.store`. `row` gives the fragment's registers by their number in it.
pub fn store_fragment<'r>(
    fragment: &Fragment,
    layout: Layout,
    row: impl Fn(usize) -> &'r Row,
    bytes: &mut [u8],
) {
    let size = fragment.element.bytes();
    match Tiles::of(fragment, layout) {
        Tiles::Lines { is_transposed } => {
            for (word, runs) in fragment.runs.iter().enumerate() {
                store_tile(row(word), layout.lines(runs, size), is_transposed, bytes);
            }
        }
        Tiles::Pairs => {
            for (tile, runs) in fragment.runs.iter().enumerate() {
                let (even, odd, start) =
                    (row(2 * tile), row(2 * tile + 1), layout.lines(runs, size));
                let pairs = each(|lane| [even[lane], odd[lane]]);
                for (line, words) in pairs.as_flattened().as_chunks::<8>().0.iter().enumerate() {
                    write_words(words, &mut bytes[start(line)..]);
                }
            }
        }
        Tiles::Words => layout.each_element(fragment, |offset, lane, byte| {
            write_words(&[row(byte / 4)[lane]], &mut bytes[offset..]);
        }),
        Tiles::Scattered => layout.each_element(fragment, |offset, lane, first| {
            for (byte, value) in (first..).zip(&mut bytes[offset..][..size]) {
                *value = (row(byte / 4)[lane] >> (8 * (byte % 4))) as u8;
            }
        }),
    }
}

/// One register of an `ldmatrix`. `start` gives the offset of each of its eight lines.
pub fn load_tile(bytes: &[u8], start: impl Fn(usize) -> usize, is_transposed: bool) -> Row {
    with_vectors!(vectors => read_tile(vectors, bytes, &start, is_transposed))
}

/// One register of an `stmatrix`.
pub fn store_tile(
    tile: &Row,
    start: impl Fn(usize) -> usize,
    is_transposed: bool,
    bytes: &mut [u8],
) {
    let tile = if is_transposed { &transpose(tile) } else { tile };
    for (line, words) in tile.as_chunks::<4>().0.iter().enumerate() {
        write_words(words, &mut bytes[start(line)..]);
    }
}

const TRANSPOSED: [u16; 64] = Side::Rows.order(false);

/// Of an 8 by 8 tile of 16-bit values, of which each lane holds two.
pub fn transpose(tile: &Row) -> Row {
    with_vectors!(vectors => vectors.permute_halves(tile, &TRANSPOSED))
}

#[inline(always)]
fn read_tile(
    vectors: impl Vectors,
    bytes: &[u8],
    start: impl Fn(usize) -> usize,
    is_transposed: bool,
) -> Row {
    let mut lines = [[0; 4]; 8];
    for (at, line) in lines.iter_mut().enumerate() {
        for (word, &bytes) in line.iter_mut().zip(bytes[start(at)..][..16].as_chunks().0) {
            *word = u32::from_le_bytes(bytes);
        }
    }
    let tile = vectors.join(lines);
    if is_transposed { vectors.permute_halves(&tile, &TRANSPOSED) } else { tile }
}

#[inline(always)]
fn write_words<const N: usize>(words: &[u32; N], bytes: &mut [u8]) {
    for (bytes, word) in bytes[..4 * N].as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
}
