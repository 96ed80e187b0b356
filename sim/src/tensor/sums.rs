//! Adds products to the registers that hold 16 rows by 8 columns of sums.

use super::vectors::{Step, Sums, Vectors};
use crate::alu::{F16, Half, Ieee, Type, low_bits};
use crate::lanes::{Row, each};

/// The types of an instruction's matrices.
#[derive(Clone, Copy, PartialEq)]
pub struct Types {
    pub factors: [Type; 2],
    /// Before the addition, and after it.
    pub sums: [Type; 2],
}

impl Types {
    /// The usual ones. A routine that is given this constant is compiled with no choices left in it.
    pub const HALVES_TO_F32: Self = Self { factors: [HALF; 2], sums: [Type::F32; 2] };

    /// `old` gives the four registers of [`Sums`] by number. Sums in f16 take only two, both there
    /// and in the result.
    #[inline(always)]
    pub fn add(
        self,
        vectors: impl Vectors,
        (a, b): ([&[Step]; 2], &[Step]),
        old: impl Fn(usize) -> Row,
        saturates: bool,
    ) -> Sums {
        let sums = match self.sums[0] {
            Type::F32 => [old(0), old(1), old(2), old(3)],
            Type::Signed(_) => [[0; 32]; 4],
            _ => {
                let (upper, lower) = (old(0), old(1));
                [widen(&upper, 0), widen(&upper, 16), widen(&lower, 0), widen(&lower, 16)]
            }
        };
        // A product of bf16 or tf32 values can overflow or underflow.
        let is_exact = |factor: Type| factor == HALF || factor.bytes() == 1;
        let sums = match is_exact(self.factors[0]) && is_exact(self.factors[1]) {
            true => vectors.add_products::<true>(a, b, sums),
            false => vectors.add_products::<false>(a, b, sums),
        };
        match self.sums[1] {
            Type::F32 => sums,
            Type::Signed(_) => {
                let mut totals = [old(0), old(1), old(2), old(3)];
                for (total, &more) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened())
                {
                    *total = add_whole(total.cast_signed(), more, saturates).cast_unsigned();
                }
                totals
            }
            _ => [pack(&sums[0], &sums[1]), pack(&sums[2], &sums[3]), [0; 32], [0; 32]],
        }
    }
}

const HALF: Type = Type::Narrow { format: F16, pair: false };

#[inline(always)]
fn widen(pairs: &Row, shift: u32) -> Row {
    each(|lane| Ieee::widen(pairs[lane] >> shift).to_bits())
}

#[inline(always)]
fn pack(even: &Row, odd: &Row) -> Row {
    let (mut pairs, round) = ([0; 32], |bits| Ieee::round(f32::from_bits(bits)));
    for lane in 0..32 {
        pairs[lane] = round(even[lane]) | round(odd[lane]) << 16;
    }
    pairs
}

/// `more` is the bits of an f32, in which the sum of 32 products of bytes is exact.
#[inline(always)]
fn add_whole(old: i32, more: u32, saturates: bool) -> i32 {
    let more = low_bits(f32::from_bits(more).into()) as i32;
    if saturates { old.saturating_add(more) } else { old.wrapping_add(more) }
}
