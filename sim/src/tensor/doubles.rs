//! `mma` and `wmma.mma` in f64, which are rare enough to go a value at a time.

use super::MAX_SUM_WORDS;
use crate::lanes::Row;
use crate::program::{Fragment, Slot};

pub fn multiply<'r>(
    [a, b, c, _]: [&Fragment; 4],
    row: &dyn Fn(Slot) -> &'r Row,
    results: &mut [Row; MAX_SUM_WORDS],
) {
    let value = |fragment: &Fragment, held: usize, lane: usize| {
        let [low, high] = [0, 1].map(|half| u64::from(row(fragment.words[2 * held + half])[lane]));
        f64::from_bits(low | high << 32)
    };
    for (index, &position) in c.positions.iter().enumerate() {
        let (held, lane) = (index / 32, index % 32);
        let (m, n) = (usize::from(position) / c.inner, usize::from(position) % c.inner);
        let sum = (0..a.inner).fold(value(c, held, lane), |sum, k| {
            sum + value(a, k / 4 * (a.outer / 8) + m / 8, m % 8 * 4 + k % 4)
                * value(b, n / 8 * (b.inner / 4) + k / 4, n % 8 * 4 + k % 4)
        });
        results[2 * held][lane] = sum.to_bits() as u32;
        results[2 * held + 1][lane] = (sum.to_bits() >> 32) as u32;
    }
}
