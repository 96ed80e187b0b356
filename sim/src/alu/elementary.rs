//! The functions behind `ex2`, `lg2`, `sin`, `cos` and `tanh`.
//!
//! Each sums a series in f64, with no branch and no library call. So it becomes vector code, and
//! gives the same bits on every machine.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

use super::rounding::low_bits;

/// 1/2π in pieces of 29 bits, so that an f32 times a piece is exact.
const TURNS_IN_A_RADIAN: [f64; 7] = {
    let digits = [0xA2F9836, 0x1C9C882A, 0xA7F09D5, 0x1E8FA9A6, 0x1DC0DB62, 0x12B32788, 0xE4107F9];
    let (mut pieces, mut unit, mut at) = ([0.0; 7], 0.5, 0);
    while at < 7 {
        unit /= (1 << 29) as f64;
        pieces[at] = digits[at] as f64 * unit;
        at += 1;
    }
    pieces
};

/// 1/1!, then 1/(1 + step)!, and so on.
const fn inverse_factorials<const N: usize>(step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 0);
    while n < N * step {
        factorial *= (n + 1) as f64;
        if n % step == 0 {
            terms[n / step] = 1.0 / factorial;
        }
        n += 1;
    }
    terms
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for at in 2..N + 1 {
        sum = sum.mul_add(x, coefficients[N - at]);
    }
    sum
}

/// 2ˣ as `power * (1 + excess)`. The excess keeps its precision when `x` is tiny.
#[inline(always)]
fn power_and_excess(x: f64) -> (f64, f64) {
    let x = x.clamp(-200.0, 200.0);
    let whole = x.round_ties_even();
    let rest = (x - whole) * LN_2;
    let power = f64::from_bits(low_bits(whole + 1023.0) << 52);
    (power, rest * polynomial(rest, const { inverse_factorials::<11>(1) }))
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let (power, excess) = power_and_excess(x.into());
    power.mul_add(excess, power) as f32
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let (power, excess) = power_and_excess(f64::from(x.abs()) * (2.0 * LOG2_E));
    let less_one = power.mul_add(excess, power - 1.0);
    ((less_one / (less_one + 2.0)) as f32).copysign(x)
}

#[inline(always)]
pub fn log2(x: f32) -> f32 {
    // x is 2^exponent times a value between √½ and √2.
    let bits = f64::from(x).to_bits();
    let exponent = (bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 32) as i32 >> 20;
    let near_one = f64::from_bits(bits.wrapping_sub((exponent as u64) << 52));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let terms = [1.0, 1.0 / 3.0, 0.2, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0, 1.0 / 13.0, 1.0 / 15.0];
    let artanh = ratio * polynomial(ratio * ratio, terms);
    let finite = artanh.mul_add(2.0 * LOG2_E, exponent.into()) as f32;
    let at_edge = if x == 0.0 { f32::NEG_INFINITY } else { x };
    let result = if (x > 0.0) & (x < f32::INFINITY) { finite } else { at_edge };
    if x < 0.0 { f32::NAN } else { result }
}

/// sin(x + 2π · turns)
#[inline(always)]
fn sine(x: f32, turns: f64) -> f32 {
    let part_of_a_turn = |piece: f64| {
        let turns = f64::from(x) * piece;
        turns - turns.round_ties_even()
    };
    let (head, mut tail) = (part_of_a_turn(TURNS_IN_A_RADIAN[0]), -0.0);
    for &piece in TURNS_IN_A_RADIAN[1..].iter().rev() {
        tail += part_of_a_turn(piece);
    }
    let halves = (2.0 * (head + turns + tail)).round_ties_even();
    // Near a zero the head cancels exactly, so the tail's low bits still count.
    let rest = head + halves.mul_add(-0.5, turns) + tail;
    let angle = f64::from_bits((rest * TAU).to_bits() ^ low_bits(halves) << 63);
    (angle * polynomial(-angle * angle, const { inverse_factorials::<9>(2) })) as f32
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    let sine = sine(x, 0.0);
    if x == 0.0 { x } else { sine }
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    sine(x, 0.25)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::canonical;

    type Pair = (fn(f32) -> f32, fn(f64) -> f64);
    const FUNCTIONS: [Pair; 5] =
        [(exp2, f64::exp2), (log2, f64::log2), (tanh, f64::tanh), (sin, f64::sin), (cos, f64::cos)];

    #[test]
    fn each_function_is_its_f64_form_rounded_across_all_of_f32() {
        let edges =
            [0.0, 1.0, 128.0, 149.0, 150.0, 1e-45, TAU as f32 / 2.0, f32::MAX, f32::INFINITY];
        let spread = (0..u32::MAX).step_by(40_009).map(f32::from_bits);
        for x in spread.chain(edges).chain(edges.map(|x| -x)) {
            for (number, (ours, reference)) in FUNCTIONS.into_iter().enumerate() {
                let [got, want] = [ours(x), reference(x.into()) as f32].map(canonical);
                assert_eq!(got.to_bits(), want.to_bits(), "function {number} of {x:e}");
            }
        }
    }
}
