//! `mma` and `wmma.mma`.

use super::doubles;
use super::factor::{Side, Steps};
use super::sums::Types;
use super::vectors::{Vectors, with_vectors};
use crate::alu::Type;
use crate::lanes::Row;
use crate::program::{Fragment, Slot};

/// The most registers that a fragment of sums fills.
pub const MAX_SUM_WORDS: usize = 8;

/// `d = a × b + c`. `row` reads a register, and `results` gets the rows of `d.words`, in order.
pub fn multiply<'r>(
    fragments: [&Fragment; 4],
    saturates: bool,
    row: impl Fn(Slot) -> &'r Row,
    results: &mut [Row; MAX_SUM_WORDS],
) {
    if fragments[3].element == Type::F64 {
        return doubles::multiply(fragments, &row, results);
    }
    with_vectors!(vectors => multiply_with(vectors, fragments, saturates, &row, results))
}

#[inline(always)]
pub(super) fn multiply_with<'r>(
    vectors: impl Vectors,
    fragments @ [a, b, c, d]: [&Fragment; 4],
    saturates: bool,
    row: &impl Fn(Slot) -> &'r Row,
    results: &mut [Row; MAX_SUM_WORDS],
) {
    const USUAL: Types = Types::HALVES_TO_F32;
    let types = Types { factors: [a.element, b.element], sums: [c.element, d.element] };
    match [a.outer, b.outer, a.inner] {
        [16, n, 16] if types == USUAL => {
            multiply_as(vectors, ([16, n, 16], USUAL), fragments, false, row, results)
        }
        shape => multiply_as(vectors, (shape, types), fragments, saturates, row, results),
    }
}

#[inline(always)]
fn multiply_as<'r>(
    vectors: impl Vectors,
    ([m, n, depth], types): ([usize; 3], Types),
    [a, b, c, _]: [&Fragment; 4],
    saturates: bool,
    row: &impl Fn(Slot) -> &'r Row,
    results: &mut [Row; MAX_SUM_WORDS],
) {
    let Types { factors: [a_type, b_type], sums: [c_type, d_type] } = types;
    let (down, a_tiles, b_tiles) =
        (m / 8, depth * a_type.bytes() / 16, depth * b_type.bytes() / 16);
    // The registers for each 8 by 8 sums.
    let (c_words, d_words) = (c_type.bytes() / 2, d_type.bytes() / 2);
    let (mut rows, mut columns) = ([Steps::ZERO; 2], Steps::ZERO);
    for top in (0..down).step_by(2) {
        // A matrix of only eight rows has no lower ones. Their sums are worked out, and dropped.
        let height = (down - top).min(2);
        for (at, rows) in rows[..height].iter_mut().enumerate() {
            for along in 0..a_tiles {
                let tile = row(a.words[along * down + top + at]);
                rows.fill(vectors, (along, tile), a_type, Side::Rows, false);
            }
        }
        for across in 0..n / 8 {
            for along in 0..b_tiles {
                let tile = row(b.words[across * b_tiles + along]);
                columns.fill(vectors, (along, tile), b_type, Side::Columns, false);
            }
            let first = across * down + top;
            let factors = ([&rows[0].0[..depth], &rows[1].0[..depth]], &columns.0[..depth]);
            let old = &c.words[first * c_words..][..height * c_words];
            let new =
                types.add(vectors, factors, |word| *row(old[word.min(old.len() - 1)]), saturates);
            for (word, new) in new.iter().enumerate() {
                if word < height * d_words {
                    results[first * d_words + word] = *new;
                }
            }
        }
    }
}
