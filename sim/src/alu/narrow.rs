//! f16 and bf16 arithmetic, on one value or a packed pair.

use super::Opcode;
use super::float::{Extreme, flops};
use super::halves::{Brain, Half, Ieee};
use super::rounding::{F16, Format, Rounding, saturated, sum, to_odd_f32};
use super::{Form, Kernel, of2, of3};

type Exact = fn(Extreme, [f64; 3]) -> f64;

const NEAREST: Rounding = Rounding::Nearest;

pub fn kernel(opcode: &mut Opcode, format: Format, pair: bool) -> Option<Kernel> {
    opcode.take_any(&["rn", "approx"]);
    let usual = match format {
        _ if !opcode.is_understood() => None,
        F16 => usual::<Ieee>(opcode.name, pair),
        _ => usual::<Brain>(opcode.name, pair),
    };
    let kernel = usual.or_else(|| general(opcode, format, pair))?;
    Some(Kernel { flops: [0, 0, flops(opcode.name) << u8::from(pair)], ..kernel })
}

/// Arithmetic with no modifiers, as vector code. An f32 has over twice the bits of either format,
/// so a sum or a product may be rounded to f32 first.
fn usual<H: Half>(name: &str, pair: bool) -> Option<Kernel> {
    let kept = if pair { !0 } else { 0xFFFF };
    let sign = if name == "sub" { -1.0 } else { 1.0 };
    Some(match name {
        "add" | "sub" => of_both::<H>(kept, move |a, b| a + sign * b),
        "mul" => of_both::<H>(kept, |a, b| a * b),
        "fma" => of3(
            #[inline(always)]
            move |a: u32, b: u32, c: u32| {
                (fused::<H>(a, b, c) | fused::<H>(a >> 16, b >> 16, c >> 16) << 16) & kept
            },
        ),
        _ => return None,
    })
}

fn of_both<H: Half>(kept: u32, f: impl Fn(f32, f32) -> f32 + Send + Sync + 'static) -> Kernel {
    of2(
        #[inline(always)]
        move |a: u32, b: u32| {
            let low = H::round(f(H::widen(a), H::widen(b)));
            (low | H::round(f(H::widen(a >> 16), H::widen(b >> 16))) << 16) & kept
        },
    )
}

#[inline(always)]
fn fused<H: Half>(a: u32, b: u32, c: u32) -> u32 {
    let product = f64::from(H::widen(a)) * f64::from(H::widen(b));
    H::round(to_odd_f32(sum(product, H::widen(c).into(), NEAREST)))
}

fn general(opcode: &mut Opcode, format: Format, pair: bool) -> Option<Kernel> {
    let (ftz, sat, relu) = (opcode.take("ftz"), opcode.take("sat"), opcode.take("relu"));
    let extreme = Extreme::take(opcode);
    let (sources, f): (usize, Exact) = match opcode.name {
        "add" => (2, |_, [a, b, _]| sum(a, b, NEAREST)),
        "sub" => (2, |_, [a, b, _]| sum(a, -b, NEAREST)),
        "mul" => (2, |_, [a, b, _]| a * b),
        "fma" => (3, |_, [a, b, c]| sum(a * b, c, NEAREST)),
        "min" | "max" => (2, |extreme, [a, b, _]| extreme.of(a, b)),
        "neg" => (1, |_, [a, ..]| -a),
        "abs" => (1, |_, [a, ..]| a.abs()),
        "tanh" => (1, |_, [a, ..]| a.tanh()),
        "ex2" => (1, |_, [a, ..]| a.exp2()),
        _ => return None,
    };
    let flush = move |bits| if ftz { format.flush(bits) } else { bits };
    let one = move |bits: [u32; 3]| {
        let exact = f(extreme, bits.map(|bits| format.decode(flush(bits))));
        let limited = if sat {
            saturated(exact)
        } else if relu && exact <= 0.0 {
            0.0
        } else {
            exact
        };
        flush(format.encode(limited, NEAREST))
    };
    let mut kernel = of3(move |a: u32, b: u32, c: u32| {
        one([a, b, c]) | if pair { one([a >> 16, b >> 16, c >> 16]) << 16 } else { 0 }
    });
    kernel.forms[1 + sources..].fill(Form::Absent);
    Some(kernel)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alu::{BF16, samples};

    #[test]
    fn each_usual_form_gives_what_the_general_one_gives() {
        let samples = samples::rows(1024);
        for name in ["add", "sub", "mul", "fma"] {
            for (format, pair) in [(F16, false), (F16, true), (BF16, false), (BF16, true)] {
                let [usual, general] = [kernel, general]
                    .map(|form| form(&mut Opcode::new(name), format, pair).unwrap());
                samples::assert_agree(name, [&usual, &general], &samples);
            }
        }
    }
}
