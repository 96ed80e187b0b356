//! Between f32 and the 16-bit formats, with no branch. They agree with [`super::Format`].

pub trait Half: 'static {
    /// Of the low 16 bits.
    fn widen(bits: u32) -> f32;
    /// To nearest. A NaN becomes the GPU's own.
    fn round(x: f32) -> u32;
}

pub struct Ieee;
pub struct Brain;

const NAN: u32 = 0x7FFF;
/// The difference between the biases of f32 and f16, in an f32's exponent.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL: f32 = 1.0 / 16384.0;

/// Drops so many low bits, with ties to even.
#[inline(always)]
fn shortened(bits: u32, dropped: u32) -> u32 {
    bits.wrapping_add((1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped
}

impl Half for Ieee {
    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        let size = bits & 0x7FFF;
        let normal = (size << 13) + if size >= 0x7C00 { 2 * REBIAS } else { REBIAS };
        let subnormal = (size.cast_signed() as f32 * (LEAST_NORMAL / 1024.0)).to_bits();
        f32::from_bits((bits & 0x8000) << 16 | if size < 0x400 { subnormal } else { normal })
    }

    #[inline(always)]
    fn round(x: f32) -> u32 {
        let size = x.abs();
        let normal = shortened(size.to_bits().wrapping_sub(REBIAS), 13).min(0x7C00);
        // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
        let subnormal = (size + 0.5).to_bits() & 0x7FF;
        let bits = x.to_bits() >> 31 << 15 | if size < LEAST_NORMAL { subnormal } else { normal };
        if x.is_nan() { NAN } else { bits }
    }
}

impl Half for Brain {
    #[inline(always)]
    fn widen(bits: u32) -> f32 {
        f32::from_bits(bits << 16)
    }

    #[inline(always)]
    fn round(x: f32) -> u32 {
        if x.is_nan() { NAN } else { shortened(x.to_bits(), 16) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::{BF16, F16, Format, Rounding, canonical};

    fn agrees<H: Half>(format: Format) {
        for bits in 0..0xFFFF {
            let x = H::widen(bits);
            assert_eq!(canonical(x).to_bits(), canonical(format.decode(bits) as f32).to_bits());
            let tie = x.midpoint(H::widen(bits + 1));
            for y in [x, tie, tie.next_down(), tie.next_up(), 65520.0, f32::MAX] {
                assert_eq!(H::round(y), format.encode(y.into(), Rounding::Nearest), "{y:e}");
            }
        }
    }

    #[test]
    fn every_value_and_each_tie_between_two_convert_as_in_the_general_format() {
        agrees::<Ieee>(F16);
        agrees::<Brain>(BF16);
    }
}
