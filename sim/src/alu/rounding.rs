//! Floating-point formats up to 32 bits, and rounding to them.

use super::Opcode;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const TO_WHOLE: [(&str, Self); 4] =
        [("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    pub fn take(opcode: &mut Opcode) -> Self {
        match opcode.take_any(&["rn", "rna", "rz", "rm", "rp"]) {
            Some("rna") => Self::NearestAway,
            Some("rz") => Self::Zero,
            Some("rm") => Self::Down,
            Some("rp") => Self::Up,
            _ => Self::Nearest,
        }
    }

    /// Whether a directed rounding moves a value of this sign away from zero.
    #[inline(always)]
    fn grows(self, is_negative: bool) -> bool {
        (is_negative & (self == Self::Down)) | (!is_negative & (self == Self::Up))
    }

    /// It chooses among results and doesn't branch, so that it becomes vector code.
    #[inline(always)]
    pub fn to_whole(self, x: f64) -> f64 {
        let size = x.abs();
        let (below, above, nearest) = (size.floor(), size.ceil(), size.round_ties_even());
        let is_half_up = (self == Self::NearestAway) & (size - below >= 0.5);
        let directed = if self.grows(x < 0.0) | is_half_up { above } else { below };
        if self == Self::Nearest { nearest } else { directed }.copysign(x)
    }

    /// For `Zero`, `Down` and `Up`.
    #[inline(always)]
    pub fn to_f32(self, x: f64) -> f32 {
        let nearest = x as f32;
        let (size, grows) = (f64::from(nearest.abs()), self.grows(nearest.is_sign_negative()));
        let (up, down) = (grows & (size < x.abs()), !grows & (size > x.abs()));
        f32::from_bits(nearest.to_bits() + u32::from(up) - u32::from(down))
    }

    /// `nearest` is the closest f64 to a value that lies on the side of it given by `error`.
    pub fn adjust(self, nearest: f64, error: f64) -> f64 {
        match self {
            Self::Down | Self::Zero if error < 0.0 && (self == Self::Down || nearest > 0.0) => {
                nearest.next_down()
            }
            Self::Up | Self::Zero if error > 0.0 && (self == Self::Up || nearest < 0.0) => {
                nearest.next_up()
            }
            _ => nearest,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// The bits of the greatest finite value.
    largest: u32,
}

pub const F32: Format = Format { exponent_bits: 8, fraction_bits: 23, largest: 0x7F7F_FFFF };
pub const TF32: Format = Format { exponent_bits: 8, fraction_bits: 10, largest: 0x3FBFF };
pub const F16: Format = Format { exponent_bits: 5, fraction_bits: 10, largest: 0x7BFF };
pub const BF16: Format = Format { exponent_bits: 8, fraction_bits: 7, largest: 0x7F7F };
pub const E5M2: Format = Format { exponent_bits: 5, fraction_bits: 2, largest: 0x7B };
/// It has no infinity, and one NaN of each sign.
pub const E4M3: Format = Format { exponent_bits: 4, fraction_bits: 3, largest: 0x7E };

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    fn sign(self) -> u32 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    #[inline(always)]
    pub fn decode(self, bits: u32) -> f64 {
        let size = bits & (self.sign() - 1);
        let steps = (size >> self.fraction_bits).saturating_sub(1);
        let magnitude = match size.saturating_sub(self.largest) {
            0 => {
                f64::from(size - (steps << self.fraction_bits))
                    * power_of_two(self.least_exponent() + steps as i32 - self.fraction_bits as i32)
            }
            1 if self != E4M3 => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// A NaN becomes the GPU's own: positive, with every other bit set.
    #[inline(always)]
    pub fn encode(self, x: f64, rounding: Rounding) -> u32 {
        if x.is_nan() {
            return self.sign() - 1;
        }
        let sign = if x.is_sign_negative() { self.sign() } else { 0 };
        let exponent =
            ((x.to_bits() >> 52 & 0x7FF) as i32 - 1023).clamp(self.least_exponent(), 200);
        let units = rounding
            .to_whole(x * power_of_two(self.fraction_bits as i32 - exponent))
            .abs()
            .min(1e12) as u64;
        let size = (((exponent - self.least_exponent()) as u64) << self.fraction_bits) + units;
        let may_overflow = match rounding {
            Rounding::Zero => false,
            Rounding::Down => sign != 0,
            Rounding::Up => sign == 0,
            _ => true,
        };
        sign | size.min(u64::from(self.largest) + u64::from(may_overflow || x.is_infinite())) as u32
    }

    /// With the sign and the leading bits of `nan`.
    pub fn quiet_nan(self, nan: f64) -> u32 {
        let fraction = (nan.to_bits() | 1 << 51) << 12 >> (64 - self.fraction_bits);
        self.encode(f64::INFINITY.copysign(nan), Rounding::Nearest) | fraction as u32
    }

    /// `.satfinite`
    pub fn clamp(self, x: f64) -> f64 {
        let largest = self.decode(self.largest);
        x.clamp(-largest, largest)
    }

    /// `.ftz`: a subnormal becomes a zero of the same sign.
    pub fn flush(self, bits: u32) -> u32 {
        if (bits & (self.sign() - 1)) >> self.fraction_bits == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }
}

/// Rounds `nearest + error` to an odd last bit, so that a second, coarser rounding is still right.
#[inline(always)]
pub fn to_odd(nearest: f64, error: f64) -> f64 {
    let bits = nearest.to_bits();
    let moves = nearest.is_finite() & (bits & 1 == 0) & (error.abs() > 0.0);
    let shrinks = (error < 0.0) != (nearest < 0.0);
    f64::from_bits((bits - u64::from(moves & shrinks)) | u64::from(moves))
}

/// As [`to_odd`], from f64 to f32.
#[inline(always)]
pub fn to_odd_f32(x: f64) -> f32 {
    let cut = Rounding::Zero.to_f32(x);
    f32::from_bits(cut.to_bits() | u32::from(f64::from(cut) != x))
}

/// A whole number of up to 50 bits, in two's complement in the low 51. Unlike `as`, which
/// saturates, this becomes vector code.
#[inline(always)]
pub fn low_bits(whole: f64) -> u64 {
    (whole + (3u64 << 51) as f64).to_bits()
}

/// `a + b`, ready for rounding to a narrower format.
#[inline(always)]
pub fn sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let nearest = a + b;
    let b_part = nearest - a;
    let odd = to_odd(nearest, (a - (nearest - b_part)) + (b - b_part));
    if (nearest == 0.0) & (rounding == Rounding::Down) { -(-a - b) } else { odd }
}

#[inline(always)]
pub fn canonical(x: f32) -> f32 {
    if x.is_nan() { f32::from_bits(0x7FFF_FFFF) } else { x }
}

#[inline(always)]
pub fn flushed(x: f32, ftz: bool) -> f32 {
    if ftz & (x.abs() < f32::MIN_POSITIVE) { 0f32.copysign(x) } else { x }
}

/// `.sat`: to [0, 1], with NaN as 0.
#[inline(always)]
pub fn saturated(x: f64) -> f64 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::samples;

    #[test]
    fn directed_rounding_to_f32_agrees_with_the_general_format() {
        let values = samples::rows(512).concat().into_iter().map(f32::from_bits).map(f64::from);
        for &[a, b] in Vec::from_iter(values).as_chunks().0 {
            for rounding in [Rounding::Zero, Rounding::Down, Rounding::Up] {
                for x in [a * b, a / b, sum(a, b, rounding)] {
                    assert_eq!(canonical(rounding.to_f32(x)).to_bits(), F32.encode(x, rounding));
                }
            }
        }
    }

    #[test]
    fn every_half_and_each_tie_between_two_round_as_the_half_crate_does() {
        for bits in 0..0x7C00u16 {
            let (x, next) =
                (half::f16::from_bits(bits).to_f32(), half::f16::from_bits(bits + 1).to_f32());
            assert_eq!(F16.decode(bits.into()), f64::from(x));
            let tie = -(x + next.min(65536.0)) / 2.0;
            assert_eq!(
                F16.encode(tie.into(), Rounding::Nearest),
                u32::from(half::f16::from_f32(tie).to_bits())
            );
        }
    }
}
