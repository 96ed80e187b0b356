//! Moves a pattern's bytes between memory and rows, half a warp at a time.

use super::bytes::Bytes;
use super::pattern::{Layout, Pattern, Piece};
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
fn half(stream: Stream, number: usize) -> usize {
    2 * stream.row(number / 2) + number % 2
}

#[inline(always)]
fn spread<const N: usize>(halves: &mut [Half], words: &[Stream], number: usize, value: impl Fn(usize) -> [u8; N]) {
    let mut results = [[0; 16]; 8];
    for lane in 0..16 {
        for (result, bytes) in results.iter_mut().zip(value(lane).chunks(4)) {
            let mut word = [0; 4];
            word[..bytes.len()].copy_from_slice(bytes);
            result[lane] = u32::from_le_bytes(word);
        }
    }
    for word in 0..N.div_ceil(4) {
        halves[half(words[word], number)] = results[word];
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn load_sized<const N: usize>(memory: Bytes, pattern: &Pattern, rows: &mut [Row], words: &[Stream]) {
    let (halves, words) = (rows.as_flattened_mut().as_chunks_mut().0, &words[..N.div_ceil(4)]);
    let offsets: &[Half] = pattern.offsets.as_flattened().as_chunks().0;
    for &Piece { number, layout, offset } in &pattern.pieces {
        let number = usize::from(number);
        match layout {
            Layout::Run => {
                let values = memory.read::<N, 16>(offset);
                spread(halves, words, number, #[inline(always)] |lane| values[lane]);
            }
            Layout::Same => {
                let [value] = memory.read::<N, 1>(offset);
                spread(halves, words, number, #[inline(always)] |_| value);
            }
            Layout::Apart => gather::<N>(memory, &offsets[number], halves, words, number),
        }
    }
    for warp in lanes(if pattern.pieces.is_empty() { pattern.active.warps } else { 0 }) {
        for number in [2 * warp, 2 * warp + 1] {
            gather::<N>(memory, &offsets[number], halves, words, number);
        }
    }
}

#[inline(always)]
fn gather<const N: usize>(memory: Bytes, offsets: &Half, halves: &mut [Half], words: &[Stream], number: usize) {
    spread(halves, words, number, #[inline(always)] |lane| memory.read::<N, 1>(offsets[lane])[0]);
}

#[inline(always)]
fn packed<const N: usize>(halves: &[Half], words: &[Stream], number: usize) -> [[u8; N]; 16] {
    let mut values = [[0; N]; 16];
    for word in 0..N.div_ceil(4) {
        let own = &halves[half(words[word], number)];
        for lane in 0..16 {
            values[lane][4 * word..][..N.min(4)].copy_from_slice(&own[lane].to_le_bytes()[..N.min(4)]);
        }
    }
    values
}

#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn store_sized<const N: usize>(memory: Bytes, pattern: &Pattern, rows: &mut [Row], words: &[Stream]) {
    let (halves, words) = (rows.as_flattened().as_chunks().0, &words[..N.div_ceil(4)]);
    for piece in &pattern.pieces {
        let number = usize::from(piece.number);
        if piece.layout == Layout::Run && mask_of(pattern, number) == 0xFFFF {
            memory.write(piece.offset, packed::<N>(halves, words, number));
        } else {
            scatter::<N>(memory, pattern, halves, words, number);
        }
    }
    for warp in lanes(if pattern.pieces.is_empty() { pattern.active.warps } else { 0 }) {
        for number in [2 * warp, 2 * warp + 1] {
            scatter::<N>(memory, pattern, halves, words, number);
        }
    }
}

#[inline(always)]
fn mask_of(pattern: &Pattern, number: usize) -> u32 {
    pattern.active.threads.0[number / 2 % 32] >> (16 * (number % 2)) & 0xFFFF
}

#[inline(always)]
fn scatter<const N: usize>(memory: Bytes, pattern: &Pattern, halves: &[Half], words: &[Stream], number: usize) {
    let offsets: &Half = &pattern.offsets.as_flattened().as_chunks().0[number];
    let values = packed::<N>(halves, words, number);
    for lane in lanes(mask_of(pattern, number)) {
        memory.write(offsets[lane % 16], [values[lane % 16]]);
    }
}
