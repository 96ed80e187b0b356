//! The few operations in which the routines spend their time. Each has a portable form here, which
//! a processor's own may replace.

use crate::alu::{Half, Ieee, canonical};
use crate::lanes::{Row, each};

/// One step along K, for eight rows of A or eight columns of B.
pub type Step = [f32; 8];

/// 16 rows by 8 columns of f32 as the lanes hold them: an even and an odd column, in an upper row and then
/// in a lower one.
pub type Sums = [Row; 4];

pub trait Vectors: Copy {
    #[inline(always)]
    fn join(self, lines: [[u32; 4]; 8]) -> Row {
        let mut tile = [0; 32];
        tile.copy_from_slice(lines.as_flattened());
        tile
    }

    /// Each of the 64 halves comes from the place that `order` gives.
    #[inline(always)]
    fn permute_halves(self, tile: &Row, order: &[u16; 64]) -> Row {
        let (mut halves, mut permuted) = ([[0; 2]; 32], [0; 32]);
        for (pair, &word) in halves.iter_mut().zip(tile) {
            *pair = [word as u16, (word >> 16) as u16];
        }
        let half = |at: u16| u32::from(halves.as_flattened()[usize::from(at) % 64]);
        for (word, &[low, high]) in permuted.iter_mut().zip(order.as_chunks().0) {
            *word = half(low) | half(high) << 16;
        }
        permuted
    }

    #[inline(always)]
    fn widen_f16(self, tile: &Row, values: &mut [Step; 8]) {
        widen::<Ieee>(tile, values);
    }

    /// A step of `b` has its even columns first. `IS_EXACT` promises that no product is rounded, so
    /// that a fused multiply-add gives the same bits. A NaN becomes the GPU's own.
    #[inline(always)]
    fn add_products<const IS_EXACT: bool>(self, a: [&[Step]; 2], b: &[Step], sums: Sums) -> Sums {
        let [upper_even, upper_odd, lower_even, lower_odd] = &sums;
        [
            add_to_register(a[0], b, 0, upper_even),
            add_to_register(a[0], b, 4, upper_odd),
            add_to_register(a[1], b, 0, lower_even),
            add_to_register(a[1], b, 4, lower_odd),
        ]
    }
}

/// With the four columns from `first` on in each step of `b`.
#[inline(always)]
fn add_to_register(a: &[Step], b: &[Step], first: usize, register: &Row) -> Row {
    let mut sums = each(|lane| f32::from_bits(register[lane]));
    for (a, b) in a.iter().zip(b) {
        for lane in 0..32 {
            sums[lane] += a[lane / 4] * b[first + lane % 4];
        }
    }
    each(|lane| canonical(sums[lane]).to_bits())
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Vectors for Portable {}

#[inline(always)]
pub fn widen<H: Half>(tile: &Row, values: &mut [Step; 8]) {
    for (pair, &word) in values.as_flattened_mut().as_chunks_mut().0.iter_mut().zip(tile) {
        *pair = [H::widen(word), H::widen(word >> 16)];
    }
}

/// Evaluates `$body` with the processor's best [`Vectors`]. What it inlines is compiled for those too.
macro_rules! with_vectors {
    ($vectors:ident => $body:expr) => {{
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_labels))]
        let result = 'done: {
            #[cfg(target_arch = "x86_64")]
            if let Some($vectors) = super::x86::Avx512::detect() {
                break 'done $vectors.enter(
                    #[inline(always)]
                    move || $body,
                );
            }
            #[cfg(target_arch = "x86_64")]
            if let Some($vectors) = super::x86::Avx2::detect() {
                break 'done $vectors.enter(
                    #[inline(always)]
                    move || $body,
                );
            }
            let $vectors = super::vectors::Portable;
            $body
        };
        result
    }};
}
pub(super) use with_vectors;
