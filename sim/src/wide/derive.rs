//! The shape of a result, from the shapes of its sources.
//!
//! It is found once by computing every thread's value, and is then looked up. The key leaves out what
//! the instruction's [`Algebra`] says can't matter, so one entry serves every block.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::value::{Shapes, Value, joined};
use crate::alu::{Algebra, Form, Kernel};

/// An instruction that has had this many different keys is unlikely to see them again.
const MAX_KEYS: u32 = 128;

/// The low and the high half of each source.
type Sources = [[Value; 2]; 4];

/// None of them is varying.
pub struct Operands<'o> {
    pub kernel: &'o Kernel,
    pub values: Sources,
    pub shapes: &'o Shapes,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    step: usize,
    sources: Sources,
    is_general: bool,
}

/// Values with this shape, whose masked bits are from `least` to `least + width`, wrapping round.
#[derive(Clone, Copy, Default)]
struct Span {
    shape: u32,
    mask: u32,
    least: u32,
    width: u32,
}

#[derive(Default)]
struct Entry {
    shapes: [u32; 2],
    /// Some of the sources that lead here, and the results for which the shapes hold.
    sources: [[Span; 2]; 4],
    result: Span,
    /// The entry that the step went on to need last time. Loops repeat, so it is tried first.
    next: usize,
}

#[derive(Clone, Default)]
struct Site {
    latest: Option<usize>,
    keys: u32,
}

pub struct Derivations {
    sites: Vec<Site>,
    known: IndexMap<Key, Entry, FxBuildHasher>,
}

pub enum Derived {
    Known([Value; 2]),
    /// To be computed for every thread, and then passed to [`Derivations::learn`].
    New,
    Varying,
}

impl Span {
    fn only(Value { bits, shape }: Value) -> Self {
        Self { shape, mask: !0, least: bits, width: 0 }
    }

    fn any(shape: u32) -> Self {
        Self { shape, ..Self::default() }
    }

    /// Those for which no thread's value wraps round.
    fn unwrapped(shape: u32, is_signed: bool, shapes: &Shapes) -> Self {
        let (own, floor) = (shapes.get(shape), u32::from(is_signed) << 31);
        let least = floor.wrapping_sub(own.least.cast_unsigned());
        Self { shape, mask: !0, least, width: !own.most.abs_diff(own.least) }
    }

    #[inline(always)]
    fn has(&self, bits: u32) -> bool {
        (bits & self.mask).wrapping_sub(self.least) <= self.width
    }
}

impl Derivations {
    pub fn new(steps: usize) -> Self {
        Self { sites: vec![Site::default(); steps], known: IndexMap::default() }
    }

    /// The result's shapes, if they are the likeliest ones. `first` is thread 0's low half.
    #[inline(always)]
    pub fn expected<const N: usize>(
        &mut self,
        step: usize,
        values: &[Value; N],
        first: u32,
    ) -> Option<[u32; 2]> {
        let latest = self.sites[step].latest.as_mut()?;
        let next = self.known[*latest].next;
        let entry = &self.known[next];
        let mut is_met = entry.result.has(first);
        for (number, value) in values.iter().enumerate() {
            let span = &entry.sources[number / (N / 4)][number % (N / 4)];
            is_met &= (span.shape == value.shape) & span.has(value.bits);
        }
        is_met.then(|| {
            *latest = next;
            entry.shapes
        })
    }

    pub fn derive(&mut self, step: usize, operands: &Operands, first: u64) -> Derived {
        let kernel = operands.kernel;
        let is_float = |form: &Form| matches!(form, Form::F32 | Form::F64);
        if kernel.algebra == Algebra::Unknown && kernel.forms.iter().any(is_float) {
            return Derived::Varying;
        }
        let first = [Value::uniform(first as u32), Value::uniform((first >> 32) as u32)];
        if let Some(result) = operands.decided(first) {
            return Derived::Known(result);
        }
        let general = operands.generalised().map(|(sources, spans)| (sources, spans, true));
        for (sources, spans, is_general) in general.into_iter().chain([operands.exact()]) {
            if let Some((index, _, entry)) =
                self.known.get_full_mut(&Key { step, sources, is_general })
                && entry.result.has(first[0].bits)
            {
                let [low, high] = entry.shapes;
                entry.sources = spans;
                self.go_on_to(step, index);
                return Derived::Known([
                    Value { shape: low, ..first[0] },
                    Value { shape: high, ..first[1] },
                ]);
            }
        }
        if self.sites[step].keys < MAX_KEYS { Derived::New } else { Derived::Varying }
    }

    fn go_on_to(&mut self, step: usize, index: usize) {
        if let Some(latest) = self.sites[step].latest.replace(index) {
            self.known[latest].next = index;
        }
    }

    /// `result` is `None` if there was no room for its shape.
    pub fn learn(&mut self, step: usize, operands: &Operands, result: Option<[Value; 2]>) {
        self.sites[step].keys += 1;
        let Some([low, high]) = result else { return };
        // With no carry into the high half, the low half's shape has the true differences.
        let limits = match operands.kernel.forms[0].rows() {
            2 => Span::unwrapped(low.shape, false, operands.shapes),
            _ => Span::any(low.shape),
        };
        let general = operands.generalised().filter(|_| high.shape == 0 && limits.has(low.bits));
        let (sources, spans, is_general) =
            general.map_or(operands.exact(), |(key, spans)| (key, spans, true));
        let result = if is_general { limits } else { Span::any(low.shape) };
        let entry = Entry { shapes: [low.shape, high.shape], sources: spans, result, next: 0 };
        let (index, _) = self.known.insert_full(Key { step, sources, is_general }, entry);
        self.known[index].next = index;
        self.go_on_to(step, index);
    }
}

impl Operands<'_> {
    fn is_uniform(&self, at: usize) -> bool {
        self.values[at][0].shape | self.values[at][1].shape == 0
    }

    /// The least and the most of any thread.
    #[inline(always)]
    fn range(&self, at: usize, is_signed: bool) -> Option<[i64; 2]> {
        let ([low, high], is_short) = (self.values[at], self.kernel.forms[at + 1].rows() == 1);
        let [least, most] =
            self.shapes.range(low, is_signed && is_short).filter(|_| high.shape == 0)?;
        Some([least + (i64::from(high.bits) << 32), most + (i64::from(high.bits) << 32)])
    }

    /// The result, where every thread goes the same way as the first.
    #[inline(always)]
    fn decided(&self, first: [Value; 2]) -> Option<[Value; 2]> {
        let (kernel, [a, b, [c, _], _]) = (self.kernel, self.values);
        let (Algebra::Compare { is_signed } | Algebra::Extreme { is_signed }) = kernel.algebra
        else {
            let is_decided = kernel.algebra == Algebra::Select && c.shape == 0;
            return is_decided.then_some(if c.bits != 0 { a } else { b });
        };
        let ([a_least, a_most], [b_least, b_most]) =
            (self.range(0, is_signed)?, self.range(1, is_signed)?);
        (a_most < b_least || b_most < a_least).then_some(())?;
        let is_a = first[0].bits == a[0].bits && (kernel.forms[0].rows() == 1 || first[1] == a[1]);
        Some(match kernel.algebra {
            Algebra::Compare { .. } => first,
            _ if is_a => a,
            _ => b,
        })
    }

    #[inline(always)]
    fn exact(&self) -> (Sources, [[Span; 2]; 4], bool) {
        let mut spans = [[Span::default(); 2]; 4];
        for (span, &value) in spans.as_flattened_mut().iter_mut().zip(self.values.as_flattened()) {
            *span = Span::only(value);
        }
        (self.values, spans, false)
    }

    /// A key that stands for all the sources whose result has the same shape, and some of those.
    #[inline(always)]
    fn generalised(&self) -> Option<(Sources, [[Span; 2]; 4])> {
        let (mut key, mut spans, _) = self.exact();
        let (factor, is_signed) = match self.kernel.algebra {
            Algebra::Add | Algebra::Linear => (None, false),
            Algebra::Convert { is_signed } => (None, is_signed),
            Algebra::Product { is_signed } => {
                (Some([1, 0].into_iter().find(|&at| self.is_uniform(at))?), is_signed)
            }
            Algebra::ShiftLeft if self.is_uniform(1) => (Some(1), false),
            Algebra::Divide { is_signed } | Algebra::ShiftRight { is_signed }
                if self.is_uniform(1) =>
            {
                let place = self.place_in_quotient(is_signed)?;
                (key[0][0].bits, key[0][1].bits) = (place as u32, (place >> 32) as u32);
                return Some((key, spans));
            }
            Algebra::Bitwise => {
                let ([a_least, a_most], [b_least, b_most]) =
                    (self.range(0, false)?, self.range(1, false)?);
                let varying = ((a_least ^ a_most) | (b_least ^ b_most)) as u32;
                let mask = u32::MAX.unbounded_shr(varying.leading_zeros());
                for ([low, high], spans) in key.iter_mut().zip(&mut spans) {
                    (low.bits, high.bits) = (low.bits & mask, 0);
                    *spans = [Span { mask, ..Span::only(*low) }, Span::any(0)];
                }
                // Sources with the same low bits may differ in how many of them count.
                key[3][0].bits = mask;
                return Some((key, spans));
            }
            _ => return None,
        };
        for at in (0..3).filter(|&at| Some(at) != factor) {
            let [low, high] = self.values[at];
            (key[at][0].bits, key[at][1].bits, spans[at]) =
                (0, 0, [Span::any(low.shape), Span::any(high.shape)]);
            if self.kernel.forms[0].rows() == 2 {
                self.range(at, is_signed)?;
                let is_short = self.kernel.forms[at + 1].rows() == 1;
                spans[at][0] = Span::unwrapped(low.shape, is_signed && is_short, self.shapes);
            }
        }
        Some((key, spans))
    }

    /// Of a division or a shift by the same in every thread: all that matters of thread 0's value.
    fn place_in_quotient(&self, is_signed: bool) -> Option<u64> {
        let ([least, most], [by, _]) = (self.range(0, is_signed)?, self.range(1, is_signed)?);
        let divisor = match self.kernel.algebra {
            Algebra::Divide { .. } => by,
            _ if (0..31).contains(&by) => 1 << by,
            _ => return None,
        };
        (least >= 0 && divisor > 0).then_some(())?;
        let [low, high] = self.values[0];
        let is_one_quotient = most - least < divisor - least % divisor;
        Some(if is_one_quotient {
            u64::MAX
        } else {
            joined([low.bits, high.bits]) % divisor as u64
        })
    }
}
