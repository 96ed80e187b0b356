//! f32 and f64 arithmetic. An approximate instruction gives the nearest value to the true one.

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round, Status};

use super::rounding::{Rounding, canonical, flushed, sum};
use super::{Kernel, Opcode, elementary, of1, of2, of3};

/// What `.ftz` and `.sat` do to sources and results.
#[derive(Clone, Copy)]
struct Finish {
    ftz: bool,
    sat: bool,
}

impl Finish {
    #[inline(always)]
    fn result(self, x: f32) -> f32 {
        let limited = if x > 0.0 { x.min(1.0) } else { 0.0 };
        canonical(flushed(if self.sat { limited } else { x }, self.ftz))
    }

    fn of1(self, f: impl Fn(f32) -> f32 + Send + Sync + 'static) -> Kernel {
        of1(
            #[inline(always)]
            move |a| self.result(f(flushed(a, self.ftz))),
        )
    }

    fn of2(self, f: impl Fn(f32, f32) -> f32 + Send + Sync + 'static) -> Kernel {
        of2(
            #[inline(always)]
            move |a, b| self.result(f(flushed(a, self.ftz), flushed(b, self.ftz))),
        )
    }

    fn of3(self, f: impl Fn(f32, f32, f32) -> f32 + Send + Sync + 'static) -> Kernel {
        let source = move |x| flushed(x, self.ftz);
        of3(
            #[inline(always)]
            move |a, b, c| self.result(f(source(a), source(b), source(c))),
        )
    }

    fn is_plain(self) -> bool {
        !self.ftz && !self.sat
    }

    /// For an instruction so common that its plain form is worth code of its own.
    fn of2_or_plain(self, f: impl Fn(f32, f32) -> f32 + Send + Sync + 'static) -> Kernel {
        if self.is_plain() { of2(move |a, b| canonical(f(a, b))) } else { self.of2(f) }
    }
}

/// 2¹²⁶, whose reciprocal is the least normal value.
const LARGEST_DIVISOR: f32 = 1.0 / f32::MIN_POSITIVE;

pub(super) fn flops(name: &str) -> u8 {
    match name {
        "add" | "sub" | "mul" => 1,
        "fma" | "mad" => 2,
        _ => 0,
    }
}

pub fn single(opcode: &mut Opcode) -> Option<Kernel> {
    let finish = Finish { ftz: opcode.take("ftz"), sat: opcode.take("sat") };
    let rounding = Rounding::take(opcode);
    let approximate = opcode.take_any(&["approx", "full"]) == Some("approx");
    let (round, wide) = (move |x: f64| rounding.to_f32(x), f64::from);
    // A long function becomes vector code only if it is inlined, which needs a closure to say so.
    macro_rules! inlined {
        ($function:path) => {
            finish.of1(
                #[inline(always)]
                |a| $function(a),
            )
        };
    }
    let kernel = match (opcode.name, rounding) {
        (_, Rounding::NearestAway) => return None,
        ("add", Rounding::Nearest) => finish.of2_or_plain(|a, b| a + b),
        ("sub", Rounding::Nearest) => finish.of2_or_plain(|a, b| a - b),
        ("mul", Rounding::Nearest) => finish.of2_or_plain(|a, b| a * b),
        ("fma" | "mad", Rounding::Nearest) if finish.is_plain() => {
            of3(|a: f32, b, c| canonical(a.mul_add(b, c)))
        }
        ("fma" | "mad", Rounding::Nearest) => finish.of3(f32::mul_add),
        // The approximate form multiplies by a reciprocal, which is zero for the largest divisors.
        ("div", _) if approximate => finish.of2(|a, b| {
            let (vanished, quotient) = (a * 0f32.copysign(b), a / b);
            if b.abs() > LARGEST_DIVISOR { vanished } else { quotient }
        }),
        ("div", Rounding::Nearest) => finish.of2_or_plain(|a, b| a / b),
        ("rcp", Rounding::Nearest) => finish.of1(f32::recip),
        // Given a plain `sqrt`, LLVM drops the step that makes its NaN the GPU's.
        ("sqrt", Rounding::Nearest) => {
            finish.of1(|a| if a < 0.0 { f32::NAN } else { a.abs().sqrt().copysign(a) })
        }
        ("add" | "sub", _) => {
            let sign = if opcode.name == "sub" { -1.0 } else { 1.0 };
            finish.of2(
                #[inline(always)]
                move |a, b| round(sum(wide(a), sign * wide(b), rounding)),
            )
        }
        ("mul", _) => finish.of2(move |a, b| round(wide(a) * wide(b))),
        ("fma" | "mad", _) => finish.of3(
            #[inline(always)]
            move |a, b, c| round(sum(wide(a) * wide(b), wide(c), rounding)),
        ),
        // A subnormal quotient is flushed before it could round up.
        ("div", _) => finish.of2(move |a, b| match wide(a) / wide(b) {
            tiny if finish.ftz && tiny.abs() < f32::MIN_POSITIVE.into() => {
                0f64.copysign(tiny) as f32
            }
            quotient => round(quotient),
        }),
        ("rcp", _) => finish.of1(move |a| round(1.0 / wide(a))),
        ("sqrt", _) => finish.of1(move |a| round(wide(a).sqrt())),
        ("rsqrt", _) => finish.of1(move |a| (1.0 / wide(a).sqrt()) as f32),
        ("sin", _) => inlined!(elementary::sin),
        ("cos", _) => inlined!(elementary::cos),
        ("tanh", _) => inlined!(elementary::tanh),
        ("ex2", _) => inlined!(elementary::exp2),
        ("lg2", _) => inlined!(elementary::log2),
        ("abs", _) => finish.of1(f32::abs),
        ("neg", _) => finish.of1(|a| -a),
        ("copysign", _) => of2(|sign: f32, size: f32| size.copysign(sign)),
        ("min" | "max", _) => match Extreme::take(opcode) {
            Extreme { is_max: false, keeps_nan: false, by_size: false } => finish.of2(lesser),
            Extreme { keeps_nan: false, by_size: false, .. } => finish.of2(|a, b| -lesser(-a, -b)),
            extreme => finish.of2(move |a, b| extreme.of(wide(a), wide(b)) as f32),
        },
        ("testp", _) => {
            let test = class_test(opcode, f32::MIN_POSITIVE.into())?;
            of1(move |a: f32| test(a.into()))
        }
        _ => return None,
    };
    Some(Kernel { flops: [flops(opcode.name), 0, 0], ..kernel })
}

pub fn double(opcode: &mut Opcode) -> Option<Kernel> {
    let rounding = Rounding::take(opcode);
    let round = match rounding {
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
        _ => Round::NearestTiesToEven,
    };
    let soft = |x: f64| Double::from_bits(x.to_bits().into());
    // The NaN that an invalid operation makes is negative.
    let hard = |x: rustc_apfloat::StatusAnd<Double>| {
        let sign = u64::from(x.status.contains(Status::INVALID_OP)) << 63;
        f64::from_bits(x.value.to_bits() as u64 | sign)
    };
    // With `.ftz` an approximation reads and writes only the upper word.
    let is_coarse = opcode.take("approx") && opcode.take("ftz");
    let coarse = move |x: f64| match is_coarse {
        true if x.is_subnormal() => 0f64.copysign(x),
        true if !x.is_nan() => f64::from_bits(x.to_bits() >> 32 << 32),
        _ => x,
    };
    let kernel = match (opcode.name, rounding) {
        ("add", Rounding::Nearest) => of2(|a: f64, b: f64| a + b),
        ("sub", Rounding::Nearest) => of2(|a: f64, b: f64| a - b),
        ("mul", Rounding::Nearest) => of2(|a: f64, b: f64| a * b),
        ("div", Rounding::Nearest) => of2(|a: f64, b: f64| a / b),
        ("fma" | "mad", Rounding::Nearest) => of3(f64::mul_add),
        ("rcp", Rounding::Nearest) => of1(move |a| coarse(1.0 / coarse(a))),
        ("sqrt", Rounding::Nearest) => of1(f64::sqrt),
        ("add", _) => of2(move |a, b| hard(soft(a).add_r(soft(b), round))),
        ("sub", _) => of2(move |a, b| hard(soft(a).sub_r(soft(b), round))),
        ("mul", _) => of2(move |a, b| hard(soft(a).mul_r(soft(b), round))),
        ("div", _) => of2(move |a, b| hard(soft(a).div_r(soft(b), round))),
        ("fma" | "mad", _) => {
            of3(
                move |a, b, c: f64| {
                    if c.is_nan() { c } else { hard(soft(a).mul_add_r(soft(b), soft(c), round)) }
                },
            )
        }
        ("rcp", _) => of1(move |a| hard(soft(1.0).div_r(soft(a), round))),
        ("sqrt", _) => of1(move |a: f64| {
            // Scaled up, so that the remainder of a tiny root doesn't underflow.
            let (root, scale) = (a.sqrt(), if a < 1.0 { 2f64.powi(200) } else { 1.0 });
            rounding.adjust(root, (root * scale).mul_add(-root * scale, a * scale * scale))
        }),
        ("rsqrt", _) => of1(move |a| coarse(1.0 / coarse(a).sqrt())),
        ("abs", _) => of1(f64::abs),
        ("neg", _) => of1(|a: f64| if a.is_nan() { a } else { -a }),
        ("copysign", _) => of2(|sign: f64, size: f64| size.copysign(sign)),
        ("min" | "max", _) => {
            let extreme = Extreme::take(opcode);
            of2(move |a, b| extreme.of(a, b))
        }
        ("testp", _) => of1(class_test(opcode, f64::MIN_POSITIVE)?),
        _ => return None,
    };
    Some(Kernel { flops: [0, flops(opcode.name), 0], ..kernel })
}

/// The plain `min`. Of two equal values it takes the sign of either, as -0 is less than 0.
#[inline(always)]
fn lesser(a: f32, b: f32) -> f32 {
    let least = if (a < b) | b.is_nan() { a } else { b };
    f32::from_bits(least.to_bits() | if a == b { a.to_bits() } else { 0 })
}

/// `min` or `max`, with its modifiers. -0 is less than 0.
#[derive(Clone, Copy)]
pub(super) struct Extreme {
    is_max: bool,
    keeps_nan: bool,
    by_size: bool,
}

impl Extreme {
    pub fn take(opcode: &mut Opcode) -> Self {
        Self {
            is_max: opcode.name == "max",
            keeps_nan: opcode.take("NaN"),
            by_size: opcode.take("xorsign") && opcode.take("abs"),
        }
    }

    #[inline(always)]
    pub fn of(self, a: f64, b: f64) -> f64 {
        let sign =
            if self.by_size && a.is_sign_negative() != b.is_sign_negative() { -1.0 } else { 1.0 };
        let (a, b) = if self.by_size { (a.abs(), b.abs()) } else { (a, b) };
        let takes_a = match (a.is_nan(), b.is_nan()) {
            (false, false) => a.total_cmp(&b).is_gt() == self.is_max,
            (a_is_nan, _) => a_is_nan == self.keeps_nan,
        };
        sign * if takes_a { a } else { b }
    }
}

fn class_test(opcode: &mut Opcode, least_normal: f64) -> Option<impl Fn(f64) -> bool + use<>> {
    let class =
        opcode.take_any(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    Some(move |x: f64| {
        let is_subnormal = x != 0.0 && x.abs() < least_normal;
        match class {
            "finite" => x.is_finite(),
            "infinite" => x.is_infinite(),
            "number" => !x.is_nan(),
            "notanumber" => x.is_nan(),
            // PTX counts zero as normal.
            "normal" => x.is_finite() && !is_subnormal,
            _ => is_subnormal,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::rounding::F32;
    use crate::alu::samples;

    #[test]
    fn roots_reciprocals_and_extremes_are_those_of_f64_rounded_in_the_general_way() {
        let samples = samples::rows(1024);
        for text in ["min", "max", "rcp.rn", "sqrt.rn", "sqrt.rz", "rsqrt.approx"] {
            let extreme = Extreme::take(&mut Opcode::new(text));
            let rounding = Rounding::take(&mut Opcode::new(text));
            let general = of2(move |a: f32, b: f32| {
                let exact = match text {
                    "rcp.rn" => 1.0 / f64::from(a),
                    "sqrt.rn" | "sqrt.rz" => f64::from(a).sqrt(),
                    "rsqrt.approx" => 1.0 / f64::from(a).sqrt(),
                    _ => extreme.of(a.into(), b.into()),
                };
                F32.encode(exact, rounding)
            });
            let usual = single(&mut Opcode::new(text)).unwrap();
            samples::assert_agree(text, [&usual, &general], &samples);
        }
    }
}
