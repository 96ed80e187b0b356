//! One warp's 16 rows of a `wgmma`.

use super::factor::{Side, Steps};
use super::sums::Types;
use super::vectors::{Vectors, with_vectors};
use crate::alu::Type;
use crate::descriptor::Descriptor;
use crate::lanes::Row;
use crate::program::{Product, Slot};
use crate::swizzle::CHUNK;

pub const WARP_ROWS: usize = 16;

/// Where one factor's 16-byte chunks lie.
#[derive(Clone, Copy)]
pub struct Chunks<'a> {
    pub memory: &'a [u32],
    /// In bytes, as from [`chunk_offsets`]. A chunk that is outside the memory reads as zeros.
    pub offsets: &'a [u32],
    pub is_transposed: bool,
}

/// Of the chunks from line `first` on, two for each, in an array whose packed address is `base`.
pub fn chunk_offsets(
    descriptor: Descriptor,
    is_transposed: bool,
    (base, first): (u32, usize),
    offsets: &mut [u32],
) {
    with_vectors!(_vectors => {
        for (at, offset) in offsets.iter_mut().enumerate() {
            *offset = descriptor.chunk((2 * first + at) as u32, is_transposed).wrapping_sub(base);
        }
    })
}

/// Of an A that is in registers. `memory` is the four rows, one after another.
pub fn chunks_of_registers(memory: &[u32]) -> Chunks<'_> {
    static OFFSETS: [u32; 2 * WARP_ROWS] = {
        let (mut offsets, mut number) = ([0; 2 * WARP_ROWS], 0);
        while number < offsets.len() {
            offsets[number] = CHUNK * (number % 2 * WARP_ROWS + number / 2) as u32;
            number += 1;
        }
        offsets
    };
    Chunks { memory, offsets: &OFFSETS, is_transposed: false }
}

impl Chunks<'_> {
    /// Of lines `8 * group` and the next seven.
    #[inline(always)]
    fn fill(self, vectors: impl Vectors, steps: &mut Steps, group: usize, of: (Type, Side)) {
        let (stored, offsets) =
            (self.memory.as_chunks().0, &self.offsets.as_chunks::<16>().0[group]);
        let (next_line, next_tile) = if self.is_transposed { (1, 8) } else { (2, 1) };
        for along in 0..2 {
            let mut lines = [[0; 4]; 8];
            for (at, line) in lines.iter_mut().enumerate() {
                let number = (at * next_line + along * next_tile) % 16;
                *line = *stored.get((offsets[number] / CHUNK) as usize).unwrap_or(&[0; 4]);
            }
            steps.fill(vectors, (along, &vectors.join(lines)), of.0, of.1, self.is_transposed);
        }
    }
}

/// Works in place on `product.sums`, each of which is `rows[place(slot)]`. Unless `adds`, they
/// start from zero.
pub fn accumulate(
    product: &Product,
    factors: [Chunks; 2],
    adds: bool,
    rows: &mut [Row],
    place: impl Fn(Slot) -> usize,
) {
    if !adds {
        product.sums.iter().for_each(|&slot| rows[place(slot)] = [0; 32]);
    }
    with_vectors!(vectors => accumulate_with(vectors, product, factors, rows, &place))
}

#[inline(always)]
pub(super) fn accumulate_with(
    vectors: impl Vectors,
    product: &Product,
    factors: [Chunks; 2],
    rows: &mut [Row],
    place: &impl Fn(Slot) -> usize,
) {
    match (Types { factors: product.factors.map(|(_, element)| element), sums: [product.sum; 2] }) {
        types if types == Types::HALVES_TO_F32 => {
            accumulate_as(vectors, Types::HALVES_TO_F32, product, factors, rows, place)
        }
        types => accumulate_as(vectors, types, product, factors, rows, place),
    }
}

#[inline(always)]
fn accumulate_as(
    vectors: impl Vectors,
    types: Types,
    product: &Product,
    [a, b]: [Chunks; 2],
    rows: &mut [Row],
    place: &impl Fn(Slot) -> usize,
) {
    let Types { factors: [a_type, b_type], sums: [sum, _] } = types;
    let depth = 32 / a_type.bytes();
    let (mut own, mut columns) = ([Steps::ZERO; 2], [Steps::ZERO; 2]);
    for (group, steps) in own.iter_mut().enumerate() {
        a.fill(vectors, steps, group, (a_type, Side::Rows));
        if product.negates {
            steps.0.as_flattened_mut().iter_mut().for_each(|value| *value = -*value);
        }
    }
    b.fill(vectors, &mut columns[0], 0, (b_type, Side::Columns));
    for (group, slots) in product.sums.chunks_exact(sum.bytes()).enumerate() {
        // The next columns are read first, so that the processor has them ready in time.
        if 8 * (group + 1) < product.columns {
            b.fill(vectors, &mut columns[(group + 1) % 2], group + 1, (b_type, Side::Columns));
        }
        let factors = ([&own[0].0[..depth], &own[1].0[..depth]], &columns[group % 2].0[..depth]);
        let new = types.add(vectors, factors, |word| rows[place(slots[word])], product.saturates);
        for (word, new) in new.iter().enumerate() {
            if let Some(&slot) = slots.get(word) {
                rows[place(slot)] = *new;
            }
        }
    }
}
