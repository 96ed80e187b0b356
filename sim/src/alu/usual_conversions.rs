//! The forms of `cvt` that kernels use most, written so that they become vector code.

use super::halves::{Brain, Half, Ieee};
use super::rounding::{BF16, F16, Rounding, canonical, flushed, low_bits};
use super::{Kernel, Opcode, Type, of1, of2};

/// The modifiers of a usual form.
#[derive(Clone, Copy)]
pub struct Modifiers {
    whole: Option<Rounding>,
    is_away: bool,
    ftz: bool,
    sat: bool,
}

impl Modifiers {
    /// Leaves them in the opcode. `None` if it has a rarer one.
    pub fn peek(opcode: &Opcode) -> Option<Self> {
        let whole = Rounding::TO_WHOLE.into_iter().find(|(name, _)| opcode.has(name));
        let [is_away, ftz, sat] = ["rna", "ftz", "sat"].map(|name| opcode.has(name));
        let is_rare =
            ["rz", "rm", "rp", "relu", "satfinite", "pack"].iter().any(|it| opcode.has(it));
        (!is_rare).then_some(Self { whole: whole.map(|(_, whole)| whole), is_away, ftz, sat })
    }
}

pub fn kernel(to: Type, from: Type, modifiers: Modifiers) -> Option<Kernel> {
    let Modifiers { whole, is_away, ftz, sat } = modifiers;
    let is_plain = whole.is_none() && !ftz && !sat;
    Some(match (to, from) {
        (Type::Tf32, Type::F32) if is_away && is_plain => of1(|a: f32| {
            let bits = a.to_bits();
            !0x1FFF & if a.is_nan() { bits | 1 << 22 } else { bits + 0x1000 }
        }),
        _ if is_away => return None,
        (Type::F32, Type::F32) => within_f32(modifiers),
        (Type::Signed(..=32) | Type::Unsigned(..=32), _) => to_word(to, from, whole?, ftz)?,
        _ if sat => return None,
        (Type::F64, Type::F64) => whole.map(|whole| of1(move |a: f64| whole.to_whole(a)))?,
        _ if whole.is_some() => return None,
        (Type::F64, Type::F32) => of1(move |a| f64::from(flushed(a, ftz))),
        (Type::F32, Type::F64) => of1(move |a: f64| flushed(a as f32, ftz)),
        (Type::F32 | Type::F64, Type::Signed(_) | Type::Unsigned(_)) => from_integer(to, from)?,
        _ if ftz => return None,
        (Type::F32, Type::Narrow { format: F16, pair: false }) => {
            of1(|a| canonical(Ieee::widen(a)))
        }
        (Type::Narrow { format: F16, pair }, Type::F32) => to_halves::<Ieee>(pair),
        (Type::Narrow { format: BF16, pair }, Type::F32) => to_halves::<Brain>(pair),
        _ => return None,
    })
}

fn within_f32(Modifiers { whole, ftz, sat, .. }: Modifiers) -> Kernel {
    let (is_whole, whole) = (whole.is_some(), whole.unwrap_or(Rounding::Nearest));
    of1(
        #[inline(always)]
        move |a| {
            let x = flushed(a, ftz);
            let x = if is_whole { whole.to_whole(x.into()) as f32 } else { x };
            let limited = if x > 0.0 { x.min(1.0) } else { 0.0 };
            canonical(if sat { limited } else { x })
        },
    )
}

fn to_word(to: Type, from: Type, whole: Rounding, ftz: bool) -> Option<Kernel> {
    let (signed, bits) = to.integer()?;
    let least = if signed { -((1u64 << (bits - 1)) as f64) } else { 0.0 };
    let most = least + ((1u64 << bits) - 1) as f64;
    let for_nan = match (from, signed) {
        (Type::F64, true) => !0 << (bits - 1),
        (Type::F64, false) => 1 << (bits - 1),
        _ => 0,
    };
    let convert = move |x: f64| {
        let word = low_bits(whole.to_whole(x).max(least).min(most)) as u32;
        if x.is_nan() { for_nan } else { word }
    };
    match from {
        Type::F32 => Some(of1(move |a| convert(flushed(a, ftz).into()))),
        Type::F64 => Some(of1(convert)),
        _ => None,
    }
}

fn from_integer(to: Type, from: Type) -> Option<Kernel> {
    Some(match (to, from.integer()?) {
        (Type::F32, (false, 8)) => of1(|a: u8| f32::from(a)),
        (Type::F32, (true, 8)) => of1(|a: i8| f32::from(a)),
        (Type::F32, (false, 16)) => of1(|a: u16| f32::from(a)),
        (Type::F32, (true, 16)) => of1(|a: i16| f32::from(a)),
        (Type::F32, (false, 32)) => of1(|a: u32| a as f32),
        (Type::F32, (true, 32)) => of1(|a: i32| a as f32),
        (Type::F32, (false, 64)) => of1(|a: u64| a as f32),
        (Type::F32, (true, 64)) => of1(|a: i64| a as f32),
        (Type::F64, (false, 32)) => of1(|a: u32| f64::from(a)),
        (Type::F64, (true, 32)) => of1(|a: i32| f64::from(a)),
        (Type::F64, (false, 64)) => of1(|a: u64| a as f64),
        (Type::F64, (true, 64)) => of1(|a: i64| a as f64),
        _ => return None,
    })
}

fn to_halves<H: Half>(pair: bool) -> Kernel {
    if pair { of2(|a, b| H::round(a) << 16 | H::round(b)) } else { of1(H::round) }
}
