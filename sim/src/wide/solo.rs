//! A tight loop for blocks of one thread, such as the first in many tutorials. With no other thread
//! to share a step's cost, that cost is all that counts. Whatever is unusual is left to `flow.rs`.

use super::compile::{Access, Op, Register, Step};
use super::flow::SIGHTING_TURNS;
use super::reach::Site;
use super::value::{Value, joined};
use super::{Array, Flow, Worker};
use crate::Access as Kind;
use crate::alu::{Algebra, Function};

/// A step in few bytes, with its registers at hand.
#[repr(u8)]
pub enum Solo<'a> {
    Copy {
        to: Register,
        from: Register,
    },
    Add {
        to: Register,
        from: [Register; 2],
    },
    AddLong {
        to: [Register; 2],
        from: [Register; 4],
    },
    Index {
        to: [Register; 2],
        from: [Register; 4],
        is_signed: bool,
    },
    Compute {
        to: Register,
        from: [Register; 4],
        function: &'a dyn Function,
    },
    /// `holds` is its result for less, for equal and for greater.
    Compare {
        to: Register,
        from: [Register; 2],
        sign: u32,
        holds: [bool; 3],
    },
    /// Of one word.
    Load {
        to: Register,
        base: [Register; 2],
        offset: i64,
    },
    Store {
        from: [Register; 3],
        offset: i64,
    },
    Jump(u32),
    JumpIf {
        on: Register,
        wanted: bool,
        target: u32,
    },
    Loop(u32),
    Other,
}

impl<'a> Solo<'a> {
    pub fn of(step: &Step<'a>) -> Self {
        let is_plain = |it: &Access| it.bytes == 4 && it.window == (!0, 0) && !it.is_strong;
        match (&step.op, &step.results[..], &step.sources[..]) {
            (Op::Copy { .. }, &[to], &[from]) => Self::Copy { to, from },
            (Op::Add(_), &[to], &[a, b, ..]) => Self::Add { to, from: [a, b] },
            (Op::AddLong(_), &[low, high], &[a, b, c, d, ..]) => {
                Self::AddLong { to: [low, high], from: [a, b, c, d] }
            }
            (&Op::Index { is_signed, .. }, &[low, high], &[index, _, scale, _, a, b, ..]) => {
                Self::Index { to: [low, high], from: [index, scale, a, b], is_signed }
            }
            (Op::Compute(kernel), &[to], &[a, b, ..])
                if let Algebra::Compare { is_signed } = kernel.algebra =>
            {
                let holds = [0, 1, 2].map(|own| kernel.function.of_lane(own, 1, 0, 0) != 0);
                Self::Compare { to, from: [a, b], sign: u32::from(is_signed) << 31, holds }
            }
            (Op::Compute(kernel), &[to], &[a, b, c, d]) => {
                Self::Compute { to, from: [a, b, c, d], function: &*kernel.function }
            }
            (Op::Load(access), &[to], &[low, high]) if is_plain(access) => {
                Self::Load { to, base: [low, high], offset: access.offset }
            }
            (Op::Store(access), _, &[low, high, word]) if is_plain(access) => {
                Self::Store { from: [low, high, word], offset: access.offset }
            }
            (&Op::Jump(target), ..) => Self::Jump(target),
            (&Op::JumpIf { wanted, target }, _, &[on]) => Self::JumpIf { on, wanted, target },
            (&Op::Loop { start, has_barrier: false }, ..) => Self::Loop(start),
            _ => Self::Other,
        }
    }
}

/// Their bits, if they are all set and need no rows.
#[inline(always)]
fn bits<const N: usize>(values: &[Value], registers: &[Register; N]) -> Option<[u32; N]> {
    let (mut bits, mut shapes) = ([0; N], 0);
    for at in 0..N {
        let value = &values[registers[at] as usize];
        (bits[at], shapes) = (value.bits, shapes | value.shape);
    }
    (shapes == 0).then_some(bits)
}

#[inline(always)]
fn put_long(values: &mut [Value], [low, high]: [Register; 2], bits: u64) {
    values[low as usize] = Value::uniform(bits as u32);
    values[high as usize] = Value::uniform((bits >> 32) as u32);
}

/// The region and the offset of a word, if it is sound and in the global array that the step last
/// reached.
#[inline(always)]
fn place(site: &Site, base: [u32; 2], offset: i64) -> Option<(usize, usize)> {
    let (window, address) = (&site.window, joined(base).wrapping_add_signed(offset));
    let origin = address.wrapping_sub(window.start);
    let is_sound = origin < window.length.saturating_sub(3) && address.is_multiple_of(4);
    match window.array {
        Array::Global(region) if is_sound && site.key.is_some() && !window.is_watched => {
            Some((region as usize, origin as usize))
        }
        _ => None,
    }
}

impl Worker<'_> {
    /// Returns the first step that it can't do.
    #[inline(never)]
    pub fn run_solo(&mut self, solos: &[Solo], mut next: u32) -> Flow<u32> {
        let (job, values, sites) = (self.job, self.registers.values(), &self.sites[..]);
        loop {
            let at = next;
            next += 1;
            match solos[at as usize] {
                Solo::Copy { to, from } if let Some([bits]) = bits(values, &[from]) => {
                    values[to as usize] = Value::uniform(bits)
                }
                Solo::Add { to, ref from } if let Some([a, b]) = bits(values, from) => {
                    values[to as usize] = Value::uniform(a.wrapping_add(b))
                }
                Solo::AddLong { to, ref from } if let Some([a, b, c, d]) = bits(values, from) => {
                    put_long(values, to, joined([a, b]).wrapping_add(joined([c, d])))
                }
                Solo::Index { to, ref from, is_signed }
                    if let Some([index, scale, low, high]) = bits(values, from) =>
                {
                    let wide =
                        |bits: u32| if is_signed { bits.cast_signed() as u64 } else { bits.into() };
                    put_long(
                        values,
                        to,
                        joined([low, high]).wrapping_add(wide(index).wrapping_mul(wide(scale))),
                    )
                }
                Solo::Compare { to, ref from, sign, ref holds }
                    if let Some([a, b]) = bits(values, from) =>
                {
                    let side = usize::from(a ^ sign >= b ^ sign) + usize::from(a ^ sign > b ^ sign);
                    values[to as usize] = Value::uniform(holds[side].into())
                }
                Solo::Compute { to, ref from, function }
                    if let Some([a, b, c, d]) = bits(values, from) =>
                {
                    values[to as usize] =
                        Value::uniform(
                            function.of_lane(a.into(), b.into(), c.into(), d.into()) as u32
                        )
                }
                Solo::Load { to, ref base, offset }
                    if let Some(base) = bits(values, base)
                        && let site = &sites[at as usize]
                        && let Some((region, origin)) = place(site, base, offset) =>
                {
                    let word = job.memory[region].skip(origin).get(0, 4) as u32;
                    let poison = job.global.regions[region].poison;
                    if poison.is_some_and(|poison| {
                        word == poison as u32 || word == (poison >> 32) as u32
                    }) {
                        return Ok(at);
                    }
                    if site.window.keeps_touches {
                        self.touches.note(
                            region,
                            Kind::Read,
                            site.pattern,
                            origin,
                            4,
                            &self.patterns,
                        )?;
                    }
                    values[to as usize] = Value::uniform(word);
                }
                Solo::Store { ref from, offset }
                    if let Some([low, high, word]) = bits(values, from)
                        && let site = &sites[at as usize]
                        && let Some((region, origin)) = place(site, [low, high], offset) =>
                {
                    self.touches.note(
                        region,
                        Kind::Write,
                        site.pattern,
                        origin,
                        4,
                        &self.patterns,
                    )?;
                    job.memory[region].skip(origin).put(0, 4, word.into());
                }
                Solo::Jump(target) => next = target,
                Solo::JumpIf { on, wanted, target } if let Some([bits]) = bits(values, &[on]) => {
                    if (bits != 0) == wanted {
                        next = target;
                    }
                }
                Solo::Loop(start) if !(self.block.turns + 1).is_multiple_of(SIGHTING_TURNS) => {
                    (self.block.turns, next) = (self.block.turns + 1, start)
                }
                _ => return Ok(at),
            }
        }
    }
}
