//! Instructions that compute each lane's result from that lane's registers.

mod algebra;
mod bits;
mod combine;
mod compare;
mod convert;
mod elementary;
mod float;
mod halves;
mod hazard;
mod integer;
mod narrow;
mod opcode;
mod rounding;
#[cfg(test)]
pub mod samples;
mod usual_conversions;
mod video;

pub use algebra::Algebra;
pub use combine::{Combine, Operation};
pub use compare::comparison;
pub use halves::{Brain, Half, Ieee};
pub use hazard::Hazard;
pub use integer::carry_chain;
pub use opcode::{Opcode, Type};
pub use rounding::{BF16, E4M3, E5M2, F16, Format, Rounding, canonical, flushed, low_bits, sum};
pub use video::Video;

use std::marker::PhantomData;

use crate::lanes::{ALL, Mask, Row, blend, each, lanes};

/// The rows of the result and of up to four sources.
pub type Places = [usize; 5];

/// Where 32 bits of an operand are, for each warp.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stream {
    pub first: u32,
    /// 1, or 0 if the warps share a row.
    pub step: u32,
}

impl Stream {
    #[inline(always)]
    pub fn row(self, warp: usize) -> usize {
        self.first as usize + self.step as usize * warp
    }
}

/// The low and high halves of the result, and of up to four sources.
pub type Streams = [[Stream; 2]; 5];

pub trait Function: Send + Sync {
    /// For every lane of these warps.
    fn of_warps(&self, rows: &mut [Row], at: &Streams, warps: Mask);
    fn of_lane(&self, a: u64, b: u64, c: u64, d: u64) -> u64;
}

pub struct Kernel {
    pub function: Box<dyn Function>,
    /// Of the result, then of each source.
    pub forms: [Form; 5],
    pub spread: Spread,
    pub hazard: Hazard,
    pub algebra: Algebra,
    /// For each lane, in f32, in f64, and in 16 bits.
    pub flops: [u8; 3],
}

/// How an operand is held, and so what a literal means in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    Absent,
    Predicate,
    Bits32,
    Bits64,
    F32,
    F64,
}

impl Form {
    pub fn rows(self) -> u32 {
        match self {
            Self::Absent => 0,
            Self::Bits64 | Self::F64 => 2,
            _ => 1,
        }
    }
}

/// Which unset sources make the result unset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    Any,
    /// For an instruction that packs its first two sources, of which only one may matter.
    Both,
    /// The one that the third source selects.
    Selected,
    /// Any, unless a source that is set has this value, which decides the result.
    Unless(bool),
}

impl Spread {
    /// The lanes whose result is unset, given those of each source. `truths` has a source's.
    pub fn lanes(
        self,
        unset @ [a, b, c, d]: [Mask; 4],
        mut truths: impl FnMut(usize) -> Mask,
    ) -> Mask {
        match self {
            Self::Any => a | b | c | d,
            Self::Both => (a & b) | c | d,
            Self::Selected => c | (a & truths(2)) | (b & !truths(2)),
            Self::Unless(value) => {
                let mut decides =
                    |at: usize| !unset[at] & if value { truths(at) } else { !truths(at) };
                (a | b) & !decides(0) & !decides(1)
            }
        }
    }
}

impl Kernel {
    /// For some lanes of one warp, whose halves of a value are neighbouring rows.
    #[inline(always)]
    pub fn run(&self, rows: &mut [Row], places: &Places, mask: Mask) {
        // `map` would build it by way of the stack, which takes longer than most instructions.
        let mut at = Streams::default();
        for ([low, high], &row) in at.iter_mut().zip(places) {
            (low.first, high.first) = (row as u32, row as u32 + 1);
        }
        if mask == ALL {
            return self.function.of_warps(rows, &at, 1);
        }
        let results = places[0]..places[0] + self.forms[0].rows() as usize;
        let before = [rows[results.start], rows[results.end - 1]];
        self.function.of_warps(rows, &at, 1);
        rows[results].iter_mut().zip(&before).for_each(|(row, before)| blend(row, before, !mask));
    }

    pub fn with(self, algebra: Algebra) -> Self {
        Self { algebra, ..self }
    }

    pub fn spreading(self, spread: Spread) -> Self {
        Self { spread, ..self }
    }
}

pub trait Lane: Copy + Default + 'static {
    const FORM: Form;
    fn from_words(low: u32, high: u32) -> Self;
    /// Narrow integers are extended.
    fn bits(self) -> u64;
}

macro_rules! lane {
    ($($type:ty, $form:ident, $from:expr, $to:expr;)*) => {$(
        impl Lane for $type {
            const FORM: Form = Form::$form;
            #[inline(always)]
            fn from_words(low: u32, high: u32) -> Self {
                $from(u64::from(low) | u64::from(high) << 32)
            }
            #[inline(always)]
            fn bits(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

lane! {
    (), Absent, |_| (), |_| 0;
    bool, Predicate, |x| x as u32 != 0, u64::from;
    u8, Bits32, |x| x as u8, u64::from;
    i8, Bits32, |x| x as i8, |x| x as u64;
    u16, Bits32, |x| x as u16, u64::from;
    i16, Bits32, |x| x as i16, |x| x as u64;
    u32, Bits32, |x| x as u32, u64::from;
    i32, Bits32, |x| x as i32, |x| x as u64;
    u64, Bits64, |x| x, |x| x;
    i64, Bits64, |x| x as i64, |x| x as u64;
    f32, F32, |x| f32::from_bits(x as u32), |x: f32| u64::from(x.to_bits());
    f64, F64, f64::from_bits, f64::to_bits;
}

#[inline(always)]
fn read<T: Lane>(rows: &[Row], [low, high]: [Stream; 2], warp: usize) -> [T; 32] {
    match T::FORM.rows() {
        0 => [T::default(); 32],
        1 => {
            let low = &rows[low.row(warp)];
            each(|lane| T::from_words(low[lane], 0))
        }
        _ => {
            let (low, high) = (&rows[low.row(warp)], &rows[high.row(warp)]);
            each(|lane| T::from_words(low[lane], high[lane]))
        }
    }
}

/// Computes all 32 lanes, so `f` must not panic on any input.
#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+bmi1+bmi2+lzcnt+popcnt",
    "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"
))]
fn apply<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane, F: Fn(A, B, C, D) -> R>(
    f: &F,
    rows: &mut [Row],
    at: &Streams,
    warps: Mask,
) {
    for warp in lanes(warps) {
        let (a, b, c, d) = (
            read::<A>(rows, at[1], warp),
            read::<B>(rows, at[2], warp),
            read::<C>(rows, at[3], warp),
            read::<D>(rows, at[4], warp),
        );
        let mut results = [R::default(); 32];
        for lane in 0..32 {
            results[lane] = f(a[lane], b[lane], c[lane], d[lane]);
        }
        rows[at[0][0].row(warp)] = each(|lane| results[lane].bits() as u32);
        if R::FORM.rows() == 2 {
            rows[at[0][1].row(warp)] = each(|lane| (results[lane].bits() >> 32) as u32);
        }
    }
}

struct Closure<F, Sources>(F, PhantomData<fn(Sources)>);

impl<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane, F: Fn(A, B, C, D) -> R + Send + Sync> Function
    for Closure<F, (A, B, C, D)>
{
    fn of_warps(&self, rows: &mut [Row], at: &Streams, warps: Mask) {
        apply(&self.0, rows, at, warps);
    }

    fn of_lane(&self, a: u64, b: u64, c: u64, d: u64) -> u64 {
        fn from<T: Lane>(bits: u64) -> T {
            T::from_words(bits as u32, (bits >> 32) as u32)
        }
        self.0(from(a), from(b), from(c), from(d)).bits()
    }
}

pub fn of4<A: Lane, B: Lane, C: Lane, D: Lane, R: Lane>(
    f: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Kernel {
    Kernel {
        function: Box::new(Closure(f, PhantomData)),
        forms: [R::FORM, A::FORM, B::FORM, C::FORM, D::FORM],
        spread: Spread::Any,
        hazard: Hazard::None,
        algebra: Algebra::Unknown,
        flops: [0; 3],
    }
}

pub fn of3<A: Lane, B: Lane, C: Lane, R: Lane>(
    f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Kernel {
    of4(
        #[inline(always)]
        move |a, b, c, ()| f(a, b, c),
    )
}

pub fn of2<A: Lane, B: Lane, R: Lane>(f: impl Fn(A, B) -> R + Send + Sync + 'static) -> Kernel {
    of4(
        #[inline(always)]
        move |a, b, (), ()| f(a, b),
    )
}

pub fn of1<A: Lane, R: Lane>(f: impl Fn(A) -> R + Send + Sync + 'static) -> Kernel {
    of4(
        #[inline(always)]
        move |a, (), (), ()| f(a),
    )
}

/// Evaluates `$body` with `$T` as the Rust integer of a PTX type, and `$W` as one twice as wide.
macro_rules! with_integer {
    ($type:expr, $T:ident, $W:ident => $body:expr) => {
        with_integer!(@arms $type, $T, $W, $body, (false, 16, u16, u32), (true, 16, i16, i32), (false, 32, u32, u64),
            (true, 32, i32, i64), (false, 64, u64, u128), (true, 64, i64, i128))
    };
    (@arms $type:expr, $T:ident, $W:ident, $body:expr, $(($signed:literal, $bits:literal, $narrow:ty, $wide:ty)),*) => {
        match $type.integer()? {
            $(($signed, $bits) => {
                type $T = $narrow;
                #[allow(dead_code)]
                type $W = $wide;
                $body
            })*
            _ => return None,
        }
    };
}
use with_integer;

/// `None` if this is no such instruction. `operands` counts the result too.
pub fn kernel(opcode: &mut Opcode, operands: &[crate::ptx::Operand]) -> Option<Kernel> {
    if opcode.name == "cvt" {
        return convert::kernel(opcode, operands.len());
    }
    if opcode.name == "lop3" {
        return bits::truth_table(opcode, operands.last()?);
    }
    let ty = opcode.take_type()?;
    match (opcode.name, ty) {
        ("selp" | "slct", _) => compare::selection(opcode, ty),
        (_, Type::F32) => float::single(opcode),
        (_, Type::F64) => float::double(opcode),
        (_, Type::Narrow { format, pair }) => narrow::kernel(opcode, format, pair),
        _ => bits::kernel(opcode, ty).or_else(|| integer::kernel(opcode, ty)),
    }
}
