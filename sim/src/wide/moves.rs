//! Moves a pattern's bytes between memory and rows, half a warp at a time.

use super::bytes::Bytes;
use super::pattern::{Halves, Pattern};
use crate::alu::Stream;
use crate::lanes::{Row, lanes};

type Half = [u32; 16];

/// Evaluates `$body` with `$N` as a constant for the bytes of an access.
macro_rules! with_size {
    ($bytes:expr, $N:ident => $body:expr) => {
        with_size!(@arms $bytes, $N, $body, 1 2 4 8 16 32)
    };
    (@arms $bytes:expr, $N:ident, $body:expr, $($size:literal)*) => {
        match $bytes {
            $($size => {
                const $N: usize = $size;
                $body
            })*
            _ => unreachable!("no access has such a size"),
        }
    };
}

/// `memory` starts at the pattern's lowest address. A lane that is not active gets any value.
#[inline(always)]
pub fn load(memory: Bytes, pattern: &Pattern, rows: &mut [Row], words: &[Stream]) {
    with_size!(pattern.bytes, N => load_sized::<N>(memory, pattern, rows, words))
}

#[inline(always)]
pub fn store(memory: Bytes, pattern: &Pattern, rows: &mut [Row], words: &[Stream]) {
    with_size!(pattern.bytes, N => store_sized::<N>(memory, pattern, rows, words))
}

#[inline(always)]
fn half(stream: Stream, number: u32) -> usize {
    2 * stream.row(number as usize / 2) + number as usize % 2
}

/// The rows of a result follow each other, from warp to warp.
#[inline(always)]
fn spread<const N: usize>(
    halves: &mut [Half],
    words: &[Stream],
    number: u32,
    values: &[[u8; N]; 16],
) {
    for word in 0..N.div_ceil(4) {
        let mut result = [0; 16];
        for lane in 0..16 {
            let mut bytes = [0; 4];
            bytes[..N.min(4)].copy_from_slice(&values[lane][4 * word..][..N.min(4)]);
            result[lane] = u32::from_le_bytes(bytes);
        }
        halves[2 * words[word].first as usize + number as usize] = result;
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn load_sized<const N: usize>(
    memory: Bytes,
    pattern: &Pattern,
    rows: &mut [Row],
    words: &[Stream],
) {
    let (halves, words) = (rows.as_flattened_mut().as_chunks_mut().0, &words[..N.div_ceil(4)]);
    for &(number, offset) in &pattern.halves.in_runs {
        spread(halves, words, number, &memory.read::<N, 16>(offset));
    }
    for &(number, offset) in &pattern.halves.at_one_place {
        let [value] = memory.read::<N, 1>(offset);
        for word in 0..N.div_ceil(4) {
            let mut bytes = [0; 4];
            bytes[..N.min(4)].copy_from_slice(&value[4 * word..][..N.min(4)]);
            halves[2 * words[word].first as usize + number as usize] =
                [u32::from_le_bytes(bytes); 16];
        }
    }
    for &number in &pattern.halves.apart {
        for word in 0..N.div_ceil(4) {
            let values = memory.skip(4 * word).gather::<N>(pattern.offsets_of_half(number));
            halves[2 * words[word].first as usize + number as usize] = values;
        }
    }
}

#[inline(always)]
fn packed<const N: usize>(halves: &[Half], words: &[Stream], number: u32) -> [[u8; N]; 16] {
    let mut values = [[0; N]; 16];
    for word in 0..N.div_ceil(4) {
        let own = &halves[half(words[word], number)];
        for lane in 0..16 {
            values[lane][4 * word..][..N.min(4)]
                .copy_from_slice(&own[lane].to_le_bytes()[..N.min(4)]);
        }
    }
    values
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn store_sized<const N: usize>(
    memory: Bytes,
    pattern: &Pattern,
    rows: &mut [Row],
    words: &[Stream],
) {
    let (halves, words) = (rows.as_flattened().as_chunks().0, &words[..N.div_ceil(4)]);
    let Halves { in_runs, at_one_place, apart } = &pattern.halves;
    for &(number, offset) in in_runs {
        if pattern.lanes_of_half(number) == 0xFFFF {
            memory.write(offset, packed::<N>(halves, words, number));
        } else {
            scatter::<N>(memory, pattern, halves, words, number);
        }
    }
    for number in at_one_place.iter().map(|(number, _)| number).chain(apart) {
        scatter::<N>(memory, pattern, halves, words, *number);
    }
}

#[inline(always)]
fn scatter<const N: usize>(
    memory: Bytes,
    pattern: &Pattern,
    halves: &[Half],
    words: &[Stream],
    number: u32,
) {
    let (offsets, values) = (pattern.offsets_of_half(number), packed::<N>(halves, words, number));
    for lane in lanes(pattern.lanes_of_half(number)) {
        memory.write(offsets[lane % 16], [values[lane % 16]]);
    }
}
