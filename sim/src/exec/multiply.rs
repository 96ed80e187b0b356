//! A tensor core's multiplication. Products are exact, and are added in order, rounding to nearest.

use std::ops::{Add, Mul};

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::Machine;
use super::unset::Taint;
use crate::alu::Type;
use crate::alu::{F16, Rounding, canonical};
use crate::lanes::{each, lanes, mask_where};
use crate::program::Fragment;

/// Of the largest fragment.
const MAX_ELEMENTS: usize = 512;

impl Machine<'_, '_> {
    pub fn multiply(
        &mut self,
        sources @ [a, ..]: [&Fragment; 3],
        d: &Fragment,
        saturates: bool,
        is_wmma: bool,
    ) {
        let (n, k) = (d.inner, a.inner);
        let unset = if self.is_checking { self.unset_sums(sources) } else { None };
        if is_wmma && let Some((origin, _)) = unset {
            self.mark_as_fragment(origin);
        }
        let mut results = [[0; 32]; 8];
        if matches!(d.element, Type::F32 | Type::Narrow { .. }) {
            let mut matrices = [[0.0; MAX_ELEMENTS]; 3];
            matrices
                .iter_mut()
                .zip(sources)
                .for_each(|(matrix, fragment)| self.gather_floats(fragment, matrix));
            let [a, b, sums] = &mut matrices;
            accumulate(a, b, &mut sums[..d.positions.len()], n, k);
            for (index, &position) in d.positions.iter().enumerate() {
                let sum = sums[usize::from(position)];
                match d.element {
                    Type::F32 => results[index / 32][index % 32] = canonical(sum).to_bits(),
                    _ => {
                        results[index / 64][index / 2 % 32] |=
                            F16.encode(sum.into(), Rounding::Nearest) << (16 * (index % 2))
                    }
                }
            }
        } else {
            let [a, b, mut sums] = sources.map(|fragment| self.gather_wide(fragment));
            accumulate(&a, &b, &mut sums, n, k);
            for (index, sum) in
                d.positions.iter().map(|&position| sums[usize::from(position)]).enumerate()
            {
                match d.element {
                    Type::F64 => (0..2).for_each(|half| {
                        results[2 * (index / 32) + half][index % 32] =
                            (sum.to_bits() >> (32 * half)) as u32
                    }),
                    _ => {
                        results[index / 32][index % 32] =
                            if saturates { sum as i32 as u32 } else { sum as i64 as u32 }
                    }
                }
            }
        }
        for (word, (&to, values)) in d.words.iter().zip(&results).enumerate() {
            let taint = unset.as_ref().map(|(origin, is_unset)| Taint {
                lanes: mask_where(|lane| {
                    positions_in(d, word, lane).iter().all(|&at| is_unset[usize::from(at)])
                }),
                origin: *origin,
            });
            self.set_tainted(to, values, taint.unwrap_or_default());
        }
        if self.context.options.count {
            self.counts().flops_tensor += 2 * (d.positions.len() * k) as u64;
        }
    }

    fn gather_floats(&self, fragment: &Fragment, matrix: &mut [f32]) {
        let per_word = 4 / fragment.element.bytes();
        for (positions, &slot) in fragment.positions.chunks(32 * per_word).zip(&fragment.words) {
            let (row, mut values) = (self.row(slot), [0.0; 128]);
            let part = |index: usize| row[index / per_word] >> (32 / per_word * (index % per_word));
            match fragment.element {
                Type::Narrow { format: F16, .. } => {
                    let halves: [[u16; 2]; 32] =
                        each(|lane| [row[lane] as u16, (row[lane] >> 16) as u16]);
                    halves
                        .as_flattened()
                        .reinterpret_cast::<half::f16>()
                        .convert_to_f32_slice(&mut values[..64]);
                }
                Type::Narrow { .. } => values[..64].copy_from_slice(
                    each(|lane| [row[lane] << 16, row[lane] & 0xFFFF_0000].map(f32::from_bits))
                        .as_flattened(),
                ),
                Type::Fp8 { format, .. } => {
                    (0..128).for_each(|index| values[index] = format.decode(part(index)) as f32)
                }
                // The low bits of a tf32 operand are ignored.
                Type::Tf32 => {
                    values[..32].copy_from_slice(&row.map(|bits| f32::from_bits(bits & !0x1FFF)))
                }
                _ => values[..32].copy_from_slice(&row.map(f32::from_bits)),
            }
            positions.iter().zip(values).for_each(|(&position, value)| {
                matrix[usize::from(position) % MAX_ELEMENTS] = value
            });
        }
    }

    /// For f64, and for integers, whose sums are exact in it.
    fn gather_wide(&self, fragment: &Fragment) -> Vec<f64> {
        let mut matrix = vec![0.0; fragment.positions.len()];
        for (index, &position) in fragment.positions.iter().enumerate() {
            let word = |word: usize, lane: usize| self.row(fragment.words[word])[lane % 32];
            let byte = || (word(index / 128, index / 4) >> (8 * (index % 4))) as u8;
            matrix[usize::from(position)] = match fragment.element {
                Type::F64 => f64::from_bits(
                    u64::from(word(2 * (index / 32), index))
                        | u64::from(word(2 * (index / 32) + 1, index)) << 32,
                ),
                Type::Signed(8) => byte().cast_signed().into(),
                Type::Unsigned(8) => byte().into(),
                _ => word(index / 32, index).cast_signed().into(),
            };
        }
        matrix
    }

    /// An unset element spoils only its own row or column of the result, which may be padding.
    fn unset_sums(&mut self, sources @ [a, b, c]: [&Fragment; 3]) -> Option<(u32, Vec<bool>)> {
        let (n, mut found) = (c.inner, None);
        for (role, fragment) in sources.into_iter().enumerate() {
            for (word, slot) in fragment
                .words
                .iter()
                .enumerate()
                .take(fragment.positions.len() * fragment.element.bytes() / 128)
            {
                let taint = self.taint_at(slot.row(self.frame.base));
                for at in lanes(taint.lanes)
                    .flat_map(|lane| positions_in(fragment, word, lane))
                    .map(|&at| usize::from(at))
                {
                    let (origin, is_unset) =
                        found.get_or_insert_with(|| (taint.origin, vec![false; c.positions.len()]));
                    if *origin != taint.origin && self.cluster.origins.is_masked_off(*origin) {
                        *origin = taint.origin;
                    }
                    match role {
                        0 => is_unset[at / a.inner * n..][..n].fill(true),
                        1 => is_unset
                            .iter_mut()
                            .skip(at % b.outer)
                            .step_by(n)
                            .for_each(|sum| *sum = true),
                        _ => is_unset[at] = true,
                    }
                }
            }
        }
        found
    }
}

/// The elements that one lane holds in one word of a fragment.
fn positions_in(fragment: &Fragment, word: usize, lane: usize) -> &[u16] {
    let per_word = (4 / fragment.element.bytes()).max(1);
    let first = (word / fragment.element.bytes().div_ceil(4) * 32 + lane) * per_word;
    fragment.positions.get(first..first + per_word).unwrap_or_default()
}

/// `sums += a × b`, all row-major. `n` is a multiple of 8.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn accumulate<T: Copy + Add<Output = T> + Mul<Output = T>>(
    a: &[T],
    b: &[T],
    sums: &mut [T],
    n: usize,
    k: usize,
) {
    let (b, across) = (b.as_chunks::<8>().0, n / 8);
    // Four rows at once, so that no add waits for the one before it.
    for (a, sums) in
        a.chunks_exact(4 * k).zip(sums.as_chunks_mut::<8>().0.chunks_exact_mut(4 * across))
    {
        for column in 0..across {
            let mut totals = [
                sums[column],
                sums[across + column],
                sums[2 * across + column],
                sums[3 * across + column],
            ];
            for step in 0..k {
                let factors = &b[step * across + column];
                for (row, total) in totals.iter_mut().enumerate() {
                    let factor = a[row * k + step];
                    for at in 0..8 {
                        total[at] = total[at] + factor * factors[at];
                    }
                }
            }
            totals
                .into_iter()
                .enumerate()
                .for_each(|(row, total)| sums[row * across + column] = total);
        }
    }
}
