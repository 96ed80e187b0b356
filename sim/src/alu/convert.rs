//! `cvt`.

use super::integer::field;
use super::rounding::{self, F16, Format, Rounding, flushed, saturated, to_odd};
use super::usual_conversions::{self, Modifiers};
use super::{Form, Kernel, Lane, Spread, of1, of2, of3};
use super::{Opcode, Type};

pub fn kernel(opcode: &mut Opcode, operands: usize) -> Option<Kernel> {
    let (to, from) = (opcode.take_type()?, opcode.take_type()?);
    let usual = Modifiers::peek(opcode).and_then(|it| usual_conversions::kernel(to, from, it));
    // The general form says which modifiers and operands are allowed.
    let general = general(to, from, opcode, operands)?;
    let (forms, spread) = (general.forms, general.spread);
    Some(usual.map_or(general, |usual| Kernel { forms, spread, ..usual }))
}

fn general(to: Type, from: Type, opcode: &mut Opcode, operands: usize) -> Option<Kernel> {
    let (packs, sat) = (opcode.take("pack"), opcode.take("sat"));
    match (to.integer(), from.integer()) {
        (Some(to), Some(_)) if packs => pack(opcode, to),
        (Some(to), Some(from)) => Some(between_integers(to, from, sat)),
        (_, Some(from)) => from_integer(to, from, Rounding::take(opcode), sat, opcode),
        (Some(to), None) => to_integer(to, from, opcode),
        (None, None) => between_floats(to, from, sat, operands, opcode),
    }
}

fn limits((signed, bits): (bool, u32)) -> (i128, i128) {
    if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

/// Gives `f` the operand widths that it needs.
fn sized(
    to_bytes: usize,
    from_bytes: usize,
    f: impl Fn(u64) -> u64 + Send + Sync + 'static,
) -> Kernel {
    match (to_bytes == 8, from_bytes == 8) {
        (true, true) => of1(f),
        (true, false) => of1(move |a: u32| f(a.into())),
        (false, true) => of1(move |a| f(a) as u32),
        (false, false) => of1(move |a: u32| f(a.into()) as u32),
    }
}

fn value(bits: u64, (signed, width): (bool, u32)) -> i128 {
    let extended = field(bits, width, signed);
    if signed { extended.into() } else { extended.cast_unsigned().into() }
}

fn between_integers(to: (bool, u32), from: (bool, u32), sat: bool) -> Kernel {
    let (to_bytes, from_bytes, (least, most)) =
        (to.1 as usize / 8, from.1 as usize / 8, limits(to));
    let (least, most, read, write) = (least as i64, most as u64, extender(from), extender(to));
    match (to.1, from) {
        _ if sat => sized(to_bytes, from_bytes, move |a| {
            let a = read(a);
            let (negative, positive) = (a.cast_signed().max(least).cast_unsigned(), a.min(most));
            if from.0 & (a.cast_signed() < 0) { negative } else { positive }
        }),
        (64, (true, 32)) => of1(|a: i32| i64::from(a)),
        (64, (false, 32)) => of1(|a: u32| u64::from(a)),
        (32, (_, 64)) => of1(|a: u64| a as u32),
        _ => sized(to_bytes, from_bytes, move |a| write(read(a))),
    }
}

/// Extends an integer of this type to 64 bits.
fn extender((signed, bits): (bool, u32)) -> impl Fn(u64) -> u64 {
    let (mask, sign) = (u64::MAX >> (64 - bits), u64::from(signed) << (bits - 1));
    move |a| (a & mask ^ sign).wrapping_sub(sign)
}

fn pack(opcode: &mut Opcode, to: (bool, u32)) -> Option<Kernel> {
    let (least, most) = limits(to);
    let narrow = move |x: i32| i128::from(x).clamp(least, most) as u32 & ((1 << to.1) - 1);
    match to.1 {
        16 => Some(of2(move |a, b| narrow(a) << 16 | narrow(b))),
        8 => opcode
            .take("b32")
            .then(|| of3(move |a, b, c: u32| c << 16 | narrow(a) << 8 | narrow(b))),
        _ => None,
    }
}

/// The format of one value of this type, or `None` for f64.
fn format_of(ty: Type) -> Option<Format> {
    match ty {
        Type::F32 => Some(rounding::F32),
        Type::Tf32 => Some(rounding::TF32),
        Type::Narrow { format, .. } | Type::Fp8 { format, .. } => Some(format),
        _ => None,
    }
}

fn reader(ty: Type, ftz: bool) -> impl Fn(u64) -> f64 + Copy {
    let format = format_of(ty);
    move |bits| match format {
        _ if ty == Type::F32 => flushed(f32::from_bits(bits as u32), ftz).into(),
        Some(format) => format.decode(bits as u32),
        None => f64::from_bits(bits),
    }
}

fn from_integer(
    to: Type,
    from: (bool, u32),
    rounding: Rounding,
    sat: bool,
    opcode: &mut Opcode,
) -> Option<Kernel> {
    // No integer is subnormal.
    opcode.take("ftz");
    let format = format_of(to);
    Some(sized(to.bytes(), from.1 as usize / 8, move |bits| {
        let exact = if sat { value(bits, from).clamp(0, 1) } else { value(bits, from) };
        let nearest = exact as f64;
        let error = (exact - nearest as i128) as f64;
        format.map_or(rounding.adjust(nearest, error).to_bits(), |format| {
            format.encode(to_odd(nearest, error), rounding).into()
        })
    }))
}

fn whole_rounding(opcode: &mut Opcode) -> Option<Rounding> {
    Rounding::TO_WHOLE.into_iter().find_map(|(name, whole)| opcode.take(name).then_some(whole))
}

fn with_literals_of(from: Type, mut kernel: Kernel) -> Kernel {
    if from == Type::F32 {
        kernel.forms[1..]
            .iter_mut()
            .filter(|form| **form != Form::Absent)
            .for_each(|form| *form = Form::F32);
    }
    kernel
}

fn to_integer(to: (bool, u32), from: Type, opcode: &mut Opcode) -> Option<Kernel> {
    let (rounding, read, (least, most)) =
        (whole_rounding(opcode)?, reader(from, opcode.take("ftz")), limits(to));
    let for_nan =
        if from == Type::F64 || to.1 == 64 { field(1 << (to.1 - 1), to.1, to.0) as u64 } else { 0 };
    let kernel =
        sized(to.1 as usize / 8, from.bytes(), move |bits| match rounding.to_whole(read(bits)) {
            x if x.is_nan() => for_nan,
            x if to.0 => (x as i64).clamp(least as i64, most as i64) as u64,
            x => (x as u64).min(most as u64),
        });
    Some(with_literals_of(from, kernel))
}

fn between_floats(
    to: Type,
    from: Type,
    sat: bool,
    operands: usize,
    opcode: &mut Opcode,
) -> Option<Kernel> {
    let (whole, rounding) = (whole_rounding(opcode), Rounding::take(opcode));
    let (ftz, relu, finite) = (opcode.take("ftz"), opcode.take("relu"), opcode.take("satfinite"));
    if to == Type::F32
        && from == (Type::Narrow { format: rounding::BF16, pair: false })
        && !ftz
        && !sat
    {
        // Only a shift, so even a NaN keeps its bits.
        return Some(of1(|a: u32| a << 16));
    }
    let (read, format) = (reader(from, ftz), format_of(to));
    let one = move |bits: u64| {
        let x = whole.map_or(read(bits), |whole| whole.to_whole(read(bits)));
        let x = if sat {
            saturated(x)
        } else if relu && x <= 0.0 {
            0.0
        } else {
            x
        };
        let Some(format) = format else { return x.bits() };
        let mut encoded = format.encode(if finite { format.clamp(x) } else { x }, rounding);
        if x.is_nan() && (from == Type::F64 || rounding == Rounding::NearestAway) {
            encoded = format.quiet_nan(x);
        }
        u64::from(match to {
            Type::Tf32 => encoded << 13,
            Type::F32 if ftz => format.flush(encoded),
            _ => encoded,
        })
    };
    let (to_half, from_half) = (4 * to.bytes(), 4 * from.bytes());
    let kernel = match (to.is_pair(), from.is_pair(), operands) {
        (false, false, 2) => sized(to.bytes(), from.bytes(), one),
        (true, false, 3) => {
            of2(move |a: u32, b: u32| (one(a.into()) << to_half | one(b.into())) as u32)
                .spreading(Spread::Both)
        }
        (true, true, 2) if [to, from].iter().any(|ty| format_of(*ty) == Some(F16)) => {
            of1(move |a: u32| (one((a >> from_half).into()) << to_half | one(a.into())) as u32)
        }
        _ => return None,
    };
    Some(with_literals_of(from, kernel))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::samples;

    #[test]
    fn each_usual_form_gives_what_the_general_one_gives() {
        let types = "u8 s8 u16 s16 u32 s32 u64 s64 f16 bf16 f16x2 bf16x2 tf32 f32 f64".split(' ');
        let modifiers = ["", ".rn", ".rna", ".rni", ".rzi", ".rmi", ".rpi"]
            .map(|rounding| ["", ".ftz", ".sat", ".ftz.sat"].map(|it| format!("{rounding}{it}")));
        let (samples, mut compared) = (samples::rows(128), 0);
        for (to, from) in types.clone().flat_map(|to| types.clone().map(move |from| (to, from))) {
            for modifiers in modifiers.as_flattened() {
                let text = format!("cvt{modifiers}.{to}.{from}");
                let opcode = &mut Opcode::new(&text);
                let [to, from] = [(); 2].map(|()| opcode.take_type().unwrap());
                let usual = usual_conversions::kernel(to, from, Modifiers::peek(opcode).unwrap());
                let general = general(to, from, opcode, 2 + usize::from(to.is_pair()));
                if let (Some(usual), Some(general)) = (usual, general) {
                    samples::assert_agree(&text, [&usual, &general], &samples);
                    compared += 1;
                }
            }
        }
        assert!(compared > 200);
    }
}
