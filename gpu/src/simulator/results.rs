//! Moves what a run changed from its working copy into the array.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use warpbook_worker::Change;

/// Arrays are compared and copied in pieces of this size.
const PIECE_BYTES: usize = 256 << 10;

/// A working copy is given up in slices of this size.
const SLICE_BYTES: usize = 64 << 20;

/// `old` is the array in `file`, and `commit` hears of each change first. The kernel process then
/// copies what is to change, so `new` shrinks as that copy grows.
pub fn write_back(
    mut new: Vec<u8>,
    (old, file): (&mut [u8], &Path),
    mut commit: impl FnMut(Change),
) {
    for (number, old) in old.chunks_mut(SLICE_BYTES).enumerate().rev() {
        let start = number * SLICE_BYTES;
        let differences = Differences::between(old, &new[start..]);
        if !differences.is_empty() {
            let ranges =
                differences.ranges().into_iter().map(|own| start + own.start..start + own.end);
            let filler = differences.filler_of(old);
            commit(Change { file: file.into(), ranges: ranges.collect(), filler });
            differences.apply_to(old);
        }
        new.truncate(start);
        new.shrink_to_fit();
    }
}

/// The pieces in which two versions of an array differ.
pub struct Differences<'a> {
    new: &'a [u8],
    pieces: Vec<bool>,
}

impl<'a> Differences<'a> {
    pub fn between(old: &[u8], new: &'a [u8]) -> Self {
        let pairs = old.par_chunks(PIECE_BYTES).zip(new.par_chunks(PIECE_BYTES));
        Self { new, pieces: pairs.map(|(old, new)| old != new).collect() }
    }

    pub fn is_empty(&self) -> bool {
        !self.pieces.contains(&true)
    }

    /// In order, and each as long as it can be.
    fn ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut end) = (Vec::new(), 0);
        for alike in self.pieces.chunk_by(PartialEq::eq) {
            let start = end;
            end = self.new.len().min(start + alike.len() * PIECE_BYTES);
            ranges.extend(alike[0].then_some(start..end));
        }
        ranges
    }

    /// The 8 bytes that fill all those pieces of `old`, as they do an array that is unset or zeroed.
    fn filler_of(&self, old: &[u8]) -> Option<[u8; 8]> {
        let first = self.pieces.iter().position(|&differs| differs)?;
        let filler: [u8; 8] = *old[first * PIECE_BYTES..].first_chunk()?;
        let filled = filler.repeat(512);
        let is_filled =
            |piece: &[u8]| piece.chunks(filled.len()).all(|own| filled.starts_with(own));
        let pieces = old.par_chunks(PIECE_BYTES).zip(&self.pieces);
        pieces.all(|(piece, &differs)| !differs || is_filled(piece)).then_some(filler)
    }

    pub fn apply_to(&self, old: &mut [u8]) {
        let pairs = old.par_chunks_mut(PIECE_BYTES).zip(self.new.par_chunks(PIECE_BYTES));
        let differing = pairs.zip(&self.pieces).filter(|(_, differs)| **differs);
        differing.for_each(|((old, new), _)| old.copy_from_slice(new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: usize = 3 * PIECE_BYTES + 5;

    fn with_ones_at(places: &[usize]) -> Vec<u8> {
        let mut bytes = vec![7; LENGTH];
        places.iter().for_each(|&at| bytes[at] = 1);
        bytes
    }

    #[test]
    fn only_the_pieces_that_differ_are_listed_and_copying_them_is_enough() {
        let (mut old, new) = (with_ones_at(&[]), with_ones_at(&[0, PIECE_BYTES, LENGTH - 1]));
        let differences = Differences::between(&old, &new);
        assert_eq!(differences.ranges(), [0..2 * PIECE_BYTES, 3 * PIECE_BYTES..LENGTH]);
        differences.apply_to(&mut old);
        assert!(old == new);
    }

    #[test]
    fn each_slice_announces_its_changes_by_their_place_in_the_whole_array() {
        let (mut old, mut changes) = (vec![0; SLICE_BYTES + 9], Vec::new());
        let mut new = vec![0; old.len()];
        (new[1], new[SLICE_BYTES + 1]) = (5, 6);
        write_back(new, (&mut old, Path::new("x")), |change| changes.extend(change.ranges));
        assert_eq!(changes, [SLICE_BYTES..SLICE_BYTES + 9, 0..PIECE_BYTES]);
        assert_eq!([old[1], old[SLICE_BYTES + 1]], [5, 6]);
    }

    #[test]
    fn a_filler_must_fill_every_piece_that_differs_and_no_other() {
        let filler = |old: &[usize], new| {
            let (old, new) = (with_ones_at(old), with_ones_at(new));
            Differences::between(&old, &new).filler_of(&old)
        };
        assert_eq!(filler(&[9], &[9, PIECE_BYTES, LENGTH - 1]), Some([7; 8]));
        assert_eq!(filler(&[LENGTH - 1], &[0]), None);
    }
}
