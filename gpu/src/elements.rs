//! A set of an array's elements, by their flat indices.

use std::ops::{Deref, DerefMut, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use warpbook_sim::{ByteSet, ElementSet, Stretch};

/// A bitmap with more runs than this is sent as it is.
const FEW_RUNS: u32 = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "Packed", try_from = "Packed")]
pub struct Elements {
    /// Of the array.
    length: usize,
    set: ElementSet,
}

/// The set is all that is in a run or in a bitmap.
#[derive(Serialize, Deserialize)]
struct Packed {
    length: usize,
    /// Each one's start and end.
    runs: Vec<[usize; 2]>,
    /// Each one's start, which is a multiple of 64, and its bits in Base64. Those are as NumPy's
    /// `packbits` gives them with `bitorder="little"`.
    bitmaps: Vec<(usize, String)>,
}

impl Elements {
    pub fn none(length: usize) -> Self {
        Self { length, set: ElementSet::default() }
    }

    pub fn all(length: usize) -> Self {
        Self { length, set: std::iter::once(0..length).collect() }
    }

    /// Those that have any of these bytes.
    pub fn with_bytes(bytes: &ByteSet, length: usize, element_bytes: usize) -> Self {
        Self { length, set: bytes.in_elements(element_bytes) }
    }

    #[must_use]
    pub fn complement(&self) -> Self {
        let mut others = Self::all(self.length);
        others.remove(self);
        others
    }
}

impl Deref for Elements {
    type Target = ElementSet;

    fn deref(&self) -> &ElementSet {
        &self.set
    }
}

impl DerefMut for Elements {
    fn deref_mut(&mut self) -> &mut ElementSet {
        &mut self.set
    }
}

fn has_few_runs(words: &[u64]) -> bool {
    let before = std::iter::once(&0).chain(words);
    let starts = words.iter().zip(before).map(|(word, before)| word & !(word << 1 | before >> 63));
    starts.map(u64::count_ones).sum::<u32>() <= FEW_RUNS
}

impl Packed {
    fn add_run(&mut self, Range { start, end }: Range<usize>) {
        match self.runs.last_mut() {
            Some([_, last]) if *last == start => *last = end,
            _ => self.runs.push([start, end]),
        }
    }
}

impl From<Elements> for Packed {
    fn from(elements: Elements) -> Self {
        let mut packed = Self { length: elements.length, runs: Vec::new(), bitmaps: Vec::new() };
        for stretch in elements.stretches() {
            match stretch {
                Stretch::Full(run) => packed.add_run(run),
                Stretch::Bits { start, words } if has_few_runs(words) => {
                    let mut own = ElementSet::default();
                    own.insert_bits(0, words);
                    own.runs().for_each(|run| packed.add_run(start + run.start..start + run.end));
                }
                Stretch::Bits { start, words } => {
                    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
                    packed.bitmaps.push((start, BASE64_STANDARD.encode(bytes)));
                }
            }
        }
        packed
    }
}

impl TryFrom<Packed> for Elements {
    type Error = String;

    fn try_from(Packed { length, runs, bitmaps }: Packed) -> Result<Self, String> {
        let mut set =
            ElementSet::from_iter(runs.iter().map(|&[start, end]| start..end.min(length)));
        for (start, bits) in bitmaps {
            if start % 64 != 0 || start > length {
                return Err(format!("a bitmap can't start at {start}"));
            }
            let mut bytes = BASE64_STANDARD.decode(bits).map_err(|error| error.to_string())?;
            bytes.resize(bytes.len().next_multiple_of(8), 0);
            let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
            set.insert_bits(start, &Vec::from_iter(words));
        }
        Ok(Self { length, set })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(elements: &Elements) -> Vec<usize> {
        elements.runs().flatten().collect()
    }

    #[test]
    fn one_byte_stands_for_its_whole_element() {
        let elements = Elements::with_bytes(&ByteSet::from_iter([5..6, 56..60, 64..72]), 18, 4);
        assert_eq!(members(&elements), [1, 14, 16, 17]);
    }

    #[test]
    fn it_reads_what_numpy_packs() {
        let text = r#"{"length": 10, "runs": [[4, 6]], "bitmaps": [[0, "BQI="]]}"#;
        assert_eq!(members(&serde_json::from_str(text).unwrap()), [0, 2, 4, 5, 9]);
    }

    #[test]
    fn a_long_run_is_sent_as_its_two_ends() {
        assert_eq!(
            serde_json::to_string(&Elements::all(1_000_000_000)).unwrap(),
            r#"{"length":1000000000,"runs":[[0,1000000000]],"bitmaps":[]}"#
        );
    }

    #[test]
    fn every_other_element_is_sent_in_under_two_bits_for_each() {
        let length = 1 << 20;
        let mut elements = Elements::none(length);
        (0..length).step_by(2).for_each(|at| elements.insert(at..at + 1));
        let text = serde_json::to_string(&elements).unwrap();
        assert!(8 * text.len() < 2 * length);
        assert!(serde_json::from_str::<Elements>(&text).unwrap() == elements);
    }
}
