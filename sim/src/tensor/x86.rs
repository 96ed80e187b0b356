//! [`Vectors`] in AVX-512 and in AVX2. A value of either type is proof that the processor has its
//! instructions, since only `detect` makes one.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::sync::LazyLock;

use super::vectors::{Step, Sums, Vectors};
use crate::alu::canonical;
use crate::lanes::Row;

macro_rules! proof {
    ($name:ident, $($feature:tt),*) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            #[inline(always)]
            pub fn detect() -> Option<Self> {
                static IS_PRESENT: LazyLock<bool> =
                    LazyLock::new(|| $(is_x86_feature_detected!($feature))&&*);
                IS_PRESENT.then_some(Self(()))
            }

            #[inline(always)]
            pub fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                $(#[target_feature(enable = $feature)])*
                fn call<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `detect` found each of those features.
                unsafe { call(work) }
            }
        }
    };
}

proof!(Avx512, "avx512f", "avx512bw", "avx512vl", "avx512dq");
proof!(Avx2, "avx2", "fma", "f16c");

impl Vectors for Avx512 {
    #[inline(always)]
    fn join(self, lines: [[u32; 4]; 8]) -> Row {
        // SAFETY: `self` proves the features, and any bits are valid in an array or a vector.
        unsafe {
            let lines = transmute::<[[u32; 4]; 8], [[__m128i; 4]; 2]>(lines);
            let mut halves = [_mm512_setzero_si512(); 2];
            for (half, [a, b, c, d]) in halves.iter_mut().zip(lines) {
                let low = _mm512_castsi256_si512(_mm256_set_m128i(b, a));
                *half = _mm512_inserti64x4::<1>(low, _mm256_set_m128i(d, c));
            }
            transmute::<[__m512i; 2], Row>(halves)
        }
    }

    #[inline(always)]
    fn permute_halves(self, tile: &Row, order: &[u16; 64]) -> Row {
        // SAFETY: as for `join`.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(*tile);
            let [first, second] = transmute::<[u16; 64], [__m512i; 2]>(*order);
            transmute::<[__m512i; 2], Row>([
                _mm512_permutex2var_epi16(low, first, high),
                _mm512_permutex2var_epi16(low, second, high),
            ])
        }
    }

    #[inline(always)]
    fn widen_f16(self, tile: &Row, values: &mut [Step; 8]) {
        // SAFETY: as for `join`.
        unsafe {
            let quarters = transmute::<Row, [__m256i; 4]>(*tile);
            for (steps, quarter) in values.as_chunks_mut().0.iter_mut().zip(quarters) {
                *steps = transmute::<__m512, [Step; 2]>(_mm512_cvtph_ps(quarter));
            }
        }
    }

    #[inline(always)]
    fn add_products<const IS_EXACT: bool>(self, a: [&[Step]; 2], b: &[Step], sums: Sums) -> Sums {
        // SAFETY: as for `join`.
        unsafe {
            // A vector is four rows of four lanes.
            let top = _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
            let places = [top, _mm512_add_epi32(top, _mm512_set1_epi32(4))];
            let mut totals = transmute::<Sums, [[[__m512; 2]; 2]; 2]>(sums);
            for ((upper, lower), b) in a[0].iter().zip(a[1]).zip(b) {
                let [even, odd] = transmute::<Step, [__m128; 2]>(*b);
                let columns = [_mm512_broadcast_f32x4(even), _mm512_broadcast_f32x4(odd)];
                for (totals, rows) in totals.iter_mut().zip([upper, lower]) {
                    let rows = _mm512_castps256_ps512(transmute::<Step, __m256>(*rows));
                    for (totals, b) in totals.iter_mut().zip(columns) {
                        for (total, places) in totals.iter_mut().zip(places) {
                            let a = _mm512_permutexvar_ps(places, rows);
                            *total = match IS_EXACT {
                                true => _mm512_fmadd_ps(a, b, *total),
                                false => _mm512_add_ps(*total, _mm512_mul_ps(a, b)),
                            };
                        }
                    }
                }
            }
            let nan = _mm512_set1_ps(canonical(f32::NAN));
            for total in totals.as_flattened_mut().as_flattened_mut() {
                let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(*total, *total);
                *total = _mm512_mask_blend_ps(is_nan, *total, nan);
            }
            transmute::<[[[__m512; 2]; 2]; 2], Sums>(totals)
        }
    }
}

impl Vectors for Avx2 {
    #[inline(always)]
    fn widen_f16(self, tile: &Row, values: &mut [Step; 8]) {
        // SAFETY: `self` proves the features, and any bits are valid in an array or a vector.
        unsafe {
            for (step, line) in values.iter_mut().zip(transmute::<Row, [__m128i; 8]>(*tile)) {
                *step = transmute::<__m256, Step>(_mm256_cvtph_ps(line));
            }
        }
    }

    #[inline(always)]
    fn add_products<const IS_EXACT: bool>(
        self,
        a: [&[Step]; 2],
        b: &[Step],
        mut sums: Sums,
    ) -> Sums {
        // SAFETY: as for `widen_f16`.
        unsafe {
            // A vector is two rows of four lanes. There are registers for eight rows at a time.
            let top = _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1);
            for (a, sums) in a.into_iter().zip(sums.as_chunks_mut().0) {
                let mut totals = transmute::<[Row; 2], [[__m256; 4]; 2]>(*sums);
                for (rows, b) in a.iter().zip(b) {
                    let rows = transmute::<Step, __m256>(*rows);
                    for (totals, b) in totals.iter_mut().zip(transmute::<Step, [__m128; 2]>(*b)) {
                        for (total, row) in totals.iter_mut().zip([0, 2, 4, 6]) {
                            let places = _mm256_add_epi32(top, _mm256_set1_epi32(row));
                            let a = _mm256_permutevar8x32_ps(rows, places);
                            let b = _mm256_set_m128(b, b);
                            *total = match IS_EXACT {
                                true => _mm256_fmadd_ps(a, b, *total),
                                false => _mm256_add_ps(*total, _mm256_mul_ps(a, b)),
                            };
                        }
                    }
                }
                let nan = _mm256_set1_ps(canonical(f32::NAN));
                for total in totals.as_flattened_mut() {
                    let is_nan = _mm256_cmp_ps::<_CMP_UNORD_Q>(*total, *total);
                    *total = _mm256_blendv_ps(*total, nan, is_nan);
                }
                *sums = transmute::<[[__m256; 4]; 2], [Row; 2]>(totals);
            }
        }
        sums
    }
}
