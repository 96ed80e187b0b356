//! The shape of a result, from the shapes of its sources.
//!
//! It is found once by computing every thread's value, and then looked up. The key leaves out what
//! the instruction's [`Algebra`] says can't matter, so one entry serves every block.

use rustc_hash::FxHashMap;

use super::value::{Shapes, Value, joined};
use crate::alu::{Algebra, Form, Kernel};

/// An instruction that has had this many different keys is unlikely to see them again.
const MAX_KEYS: u32 = 128;

/// The low and the high half of each source.
pub type Operands = [[Value; 2]; 4];

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Key {
    operands: Operands,
    is_general: bool,
}

#[derive(Clone, Default)]
struct Site {
    latest: Option<(Key, [u32; 2])>,
    keys: u32,
}

pub struct Derivations {
    sites: Vec<Site>,
    known: FxHashMap<(u32, Key), [u32; 2]>,
}

pub enum Derived {
    Known([Value; 2]),
    /// To be computed for every thread, and then passed to [`Derivations::learn`].
    New,
    Varying,
}

#[inline(always)]
pub fn of_first_thread(kernel: &Kernel, operands: &Operands) -> [Value; 2] {
    let [a, b, c, d] = operands.map(|halves| joined(halves.map(|half| half.bits)));
    let result = kernel.function.of_lane(a, b, c, d);
    [result as u32, (result >> 32) as u32].map(Value::uniform)
}

impl Derivations {
    pub fn new(steps: usize) -> Self {
        Self { sites: vec![Site::default(); steps], known: FxHashMap::default() }
    }

    /// For operands of which none is varying.
    #[inline(always)]
    pub fn derive(&mut self, step: usize, kernel: &Kernel, operands: &Operands, shapes: &Shapes) -> Derived {
        if kernel.algebra == Algebra::Unknown && kernel.forms.iter().any(|it| matches!(it, Form::F32 | Form::F64)) {
            return Derived::Varying;
        }
        let first = of_first_thread(kernel, operands);
        if let Some(result) = decided(kernel, operands, shapes, first) {
            return Derived::Known(result);
        }
        let shaped = |found: [u32; 2]| [0, 1].map(|at| Value { shape: found[at], ..first[at] });
        if let Some(operands) = generalised(kernel, operands, shapes)
            && let Some(result) = self.find(step, Key { operands, is_general: true }).map(shaped)
            && has_no_carry(kernel, result, shapes)
        {
            return Derived::Known(result);
        }
        match self.find(step, Key { operands: *operands, is_general: false }) {
            Some(found) => Derived::Known(shaped(found)),
            None if self.sites[step].keys < MAX_KEYS => Derived::New,
            None => Derived::Varying,
        }
    }

    #[inline(always)]
    fn find(&mut self, step: usize, key: Key) -> Option<[u32; 2]> {
        let latest = &mut self.sites[step].latest;
        if let Some((known, found)) = latest
            && *known == key
        {
            return Some(*found);
        }
        let found = *self.known.get(&(step as u32, key))?;
        *latest = Some((key, found));
        Some(found)
    }

    /// `result` is `None` if there was no room for its shape.
    pub fn learn(&mut self, step: usize, kernel: &Kernel, operands: &Operands, shapes: &Shapes, result: Option<[Value; 2]>) {
        self.sites[step].keys += 1;
        let Some(result) = result else { return };
        let general = generalised(kernel, operands, shapes).filter(|_| has_no_carry(kernel, result, shapes));
        let key = Key { operands: general.unwrap_or(*operands), is_general: general.is_some() };
        self.known.insert((step as u32, key), result.map(|half| half.shape));
    }
}

/// Whether the low half's shape gives the true differences of a 64-bit result.
#[inline(always)]
fn has_no_carry(kernel: &Kernel, result: [Value; 2], shapes: &Shapes) -> bool {
    kernel.forms[0].rows() == 1 || range(result, Form::Bits64, false, shapes).is_some()
}

/// The least and the most of any thread.
#[inline(always)]
fn range([low, high]: [Value; 2], form: Form, is_signed: bool, shapes: &Shapes) -> Option<[i64; 2]> {
    let range = shapes.range(low, is_signed && form.rows() == 1).filter(|_| high.shape == 0)?;
    Some(range.map(|it| it + (i64::from(high.bits) << 32)))
}

/// The result, where every thread goes the same way as the first.
#[inline(always)]
fn decided(kernel: &Kernel, operands: &Operands, shapes: &Shapes, first: [Value; 2]) -> Option<[Value; 2]> {
    let &[a, b, [c, _], _] = operands;
    let (Algebra::Compare { is_signed } | Algebra::Extreme { is_signed }) = kernel.algebra else {
        let is_decided = kernel.algebra == Algebra::Select && c.shape == 0;
        return is_decided.then_some(if c.bits != 0 { a } else { b });
    };
    let [own, other] = [a, b].map(|it| range(it, kernel.forms[1], is_signed, shapes));
    let ([own_least, own_most], [other_least, other_most]) = (own?, other?);
    (own_most < other_least || other_most < own_least).then_some(())?;
    let is_a = first[0].bits == a[0].bits && (kernel.forms[0].rows() == 1 || first[1] == a[1]);
    Some(match kernel.algebra {
        Algebra::Compare { .. } => first,
        _ if is_a => a,
        _ => b,
    })
}

/// Operands that stand for all those whose result has the same shape.
#[inline(always)]
fn generalised(kernel: &Kernel, operands: &Operands, shapes: &Shapes) -> Option<Operands> {
    let is_uniform = |at: usize| operands[at][0].shape | operands[at][1].shape == 0;
    let range = |at: usize, is_signed| range(operands[at], kernel.forms[at + 1], is_signed, shapes);
    let with_bits = |at: usize, bits: u64| {
        [Value { bits: bits as u32, ..operands[at][0] }, Value::uniform((bits >> 32) as u32)]
    };
    let (factor, is_signed) = match kernel.algebra {
        Algebra::Add | Algebra::Linear => (None, false),
        Algebra::Convert { is_signed } => (None, is_signed),
        Algebra::Product { is_signed } => (Some([1, 0].into_iter().find(|&at| is_uniform(at))?), is_signed),
        Algebra::ShiftLeft if is_uniform(1) => (Some(1), false),
        Algebra::Divide { is_signed } | Algebra::ShiftRight { is_signed } if is_uniform(1) => {
            let ([least, most], [by, _]) = (range(0, is_signed)?, range(1, is_signed)?);
            let divisor = match kernel.algebra {
                Algebra::Divide { .. } => by,
                _ if (0..31).contains(&by) => 1 << by,
                _ => return None,
            };
            (least >= 0 && divisor > 0).then_some(())?;
            let first = joined(operands[0].map(|half| half.bits));
            // Where all have one quotient, even the remainder of the first doesn't matter.
            let is_one_quotient = least % divisor + (most - least) < divisor;
            let mut key = *operands;
            key[0] = with_bits(0, if is_one_quotient { u64::MAX } else { first % divisor as u64 });
            return Some(key);
        }
        Algebra::Bitwise => {
            let ([a_least, a_most], [b_least, b_most]) = (range(0, false)?, range(1, false)?);
            let varying = (((a_least ^ a_most) | (b_least ^ b_most)) as u64 + 1).next_power_of_two() - 1;
            return Some([0, 1, 2, 3].map(|at| with_bits(at, u64::from(operands[at][0].bits) & varying)));
        }
        _ => return None,
    };
    let mut key = *operands;
    for at in (0..3).filter(|&at| Some(at) != factor) {
        if kernel.forms[0].rows() == 2 && !is_uniform(at) {
            range(at, is_signed)?;
        }
        key[at] = with_bits(at, 0);
    }
    Some(key)
}
