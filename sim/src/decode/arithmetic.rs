//! Moves, comparisons and arithmetic.

use super::function::Builder;
use crate::alu::{self, Algebra, Form, Kernel, Rounding, Spread, of1, of2, of3};
use crate::alu::{Opcode, Type};
use crate::program::{Op, Slot};
use crate::ptx::Operand;

impl Builder<'_, '_> {
    pub fn arithmetic(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let (sets_carry, takes_carry) =
            (opcode.take("cc"), matches!(opcode.name, "addc" | "subc" | "madc"));
        if sets_carry || takes_carry {
            return self.with_carry(opcode, operands, sets_carry, takes_carry);
        }
        if let ("add", [to, base, Operand::Integer(offset)]) = (opcode.name, operands)
            && let Some((_, start)) = self.frame_offset(base, *offset, 0)
            && let Some(variable) = self.decoder.program.locals[self.first_local..]
                .iter()
                .position(|variable| variable.place.offset == start)
        {
            opcode.take_type();
            let to = self.destination(to, Form::Bits64)?;
            self.emit(Op::LocalAddress {
                to,
                variable: Some(self.first_local + variable),
                offset: start as u32,
            });
            return Some(());
        }
        let result_type = (opcode.name == "cvt").then(|| opcode.peek_type()).flatten();
        if let Some(operation) = alu::Video::named(opcode.name) {
            return self.video(operation, opcode, operands);
        }
        let (hazard, algebra) = (alu::Hazard::of(opcode), Algebra::of(opcode));
        let mut kernel = Kernel { hazard, algebra, ..alu::kernel(opcode, operands)? };
        if kernel.spread == Spread::Any && self.sets_bit_field(opcode.name, operands) {
            kernel.spread = Spread::Both;
        } else if opcode.name == "and" && kernel.forms[0] == Form::Bits32 {
            kernel.spread = Spread::Unless(false);
        }
        let (result, sources) = operands.split_first()?;
        let sources = self.sources(&kernel, sources)?;
        let to = self.destination(result, kernel.forms[0])?;
        self.compute(kernel, to, &sources);
        if let Some((signed, ..=32)) = result_type.and_then(Type::integer) {
            self.extend(result, to, signed);
        }
        Some(())
    }

    fn video(
        &mut self,
        operation: alu::Video,
        opcode: &mut Opcode,
        operands: &[Operand],
    ) -> Option<()> {
        let (whole, selectors): (Vec<_>, Vec<_>) = operands
            .iter()
            .map(|operand| match operand {
                Operand::Parts(register, selector) => ((**register).clone(), Some(&selector[..])),
                _ => (operand.clone(), None),
            })
            .unzip();
        let kernel = operation.kernel(opcode, selectors.try_into().ok()?)?;
        let sources = self.sources(&kernel, &whole[1..])?;
        let to = self.destination(&whole[0], Form::Bits32)?;
        self.compute(kernel, to, &sources);
        Some(())
    }

    /// Setting a bit field masks its word and adds the new bits, and the old word may be unset.
    /// The headers' code is given the benefit of any doubt.
    fn sets_bit_field(&mut self, name: &str, operands: &[Operand]) -> bool {
        match (name, operands) {
            ("and", &[Operand::Register(result), _, Operand::Integer(_)]) => {
                self.masked.insert(result);
                self.line == 0
            }
            ("or", &[_, Operand::Register(word), _]) => {
                self.line == 0 || self.masked.contains(&word)
            }
            _ => false,
        }
    }

    fn sources(&mut self, kernel: &Kernel, operands: &[Operand]) -> Option<Vec<Slot>> {
        let forms: Vec<_> =
            kernel.forms[1..].iter().filter(|&&form| form != Form::Absent).collect();
        (forms.len() == operands.len()).then(|| {
            forms
                .into_iter()
                .zip(operands)
                .map(|(&form, operand)| self.source(operand, form))
                .collect()
        })?
    }

    fn with_carry(
        &mut self,
        opcode: &mut Opcode,
        operands: &[Operand],
        sets: bool,
        takes: bool,
    ) -> Option<()> {
        let [sum, carry_out] = alu::carry_chain(opcode)?;
        let form = sum.forms[0];
        let carry_in = if takes { self.slots.carry } else { self.constant(0) };
        let sources = [
            self.source(operands.get(1)?, form)?,
            self.source(operands.get(2)?, form)?,
            self.source(operands.last()?, form)?,
            carry_in,
        ];
        let result = self.computed(sum, &sources);
        if sets {
            self.compute(carry_out, self.slots.carry, &sources);
        }
        let to = self.destination(&operands[0], form)?;
        self.copy(to, result, form.rows());
        Some(())
    }

    pub fn mov(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let ty = opcode.take_type()?;
        let [to, from] = operands else { return None };
        match (to.items(), from.items()) {
            ([to], [from]) => {
                let (to, from) = (self.destination(to, ty.form())?, self.source(from, ty.form())?);
                self.copy(to, from, ty.form().rows());
            }
            ([to], parts) => {
                let (to, words) = (
                    self.destination(to, ty.form())?,
                    self.pack(parts, Type::Unsigned(part_bits(ty, parts)?))?,
                );
                words.into_iter().zip(0..).for_each(|(word, row)| self.copy(to.plus(row), word, 1));
            }
            (parts, [from]) => {
                let from = self.source(from, ty.form())?;
                self.unpack(
                    parts,
                    Type::Unsigned(part_bits(ty, parts)?),
                    &[from, from.plus(1)],
                    0,
                )?;
            }
            _ => return None,
        }
        Some(())
    }

    /// The 32-bit words that these values fill, the first in the lowest bits.
    pub fn pack(&mut self, values: &[Operand], ty: Type) -> Option<Vec<Slot>> {
        let mut words: Vec<Slot> = Vec::new();
        for (value, start) in values.iter().zip((0..).step_by(ty.bytes())) {
            let slot = self.source(value, ty.form())?;
            match words.last_mut().filter(|_| start % 4 != 0) {
                Some(word) => *word = self.computed(insertion(start, ty.bytes()), &[*word, slot]),
                None => words.extend((0..ty.form().rows()).map(|row| slot.plus(row))),
            }
        }
        Some(words)
    }

    /// Takes values from `words`, starting `first_byte` bytes in.
    pub fn unpack(
        &mut self,
        values: &[Operand],
        ty: Type,
        words: &[Slot],
        first_byte: usize,
    ) -> Option<()> {
        let signed = matches!(ty, Type::Signed(_));
        for (value, start) in values.iter().zip((first_byte..).step_by(ty.bytes())) {
            let (to, word) = (self.destination(value, ty.form())?, *words.get(start / 4)?);
            let (up, down) = (32 - 8 * (start % 4 + ty.bytes().min(4)), 32 - 8 * ty.bytes().min(4));
            match ty.bytes() {
                4.. => self.copy(to, word, ty.form().rows()),
                _ if signed => self.compute(of1(move |word: i32| word << up >> down), to, &[word]),
                _ => self.compute(of1(move |word: u32| word << up >> down), to, &[word]),
            }
            if ty.bytes() < 8 {
                self.extend(value, to, signed);
            }
        }
        Some(())
    }

    pub fn compare(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let result_type = if opcode.name == "set" { Some(opcode.take_type()?) } else { None };
        let (source_type, combine) = (opcode.take_type()?, opcode.take_any(&["and", "or", "xor"]));
        let mut kernels = alu::comparison(opcode, source_type)?;
        if let Some((is_signed, 32..)) = source_type.integer() {
            kernels[0].algebra = Algebra::Compare { is_signed };
        }
        let sources = self.sources(&kernels[0], operands.get(1..3)?)?;
        if let (None, None, Operand::Register(_), 1) =
            (result_type, combine, &operands[0], kernels.len())
        {
            let to = self.destination(&operands[0], Form::Predicate)?;
            self.compute(kernels.remove(0), to, &sources);
            return Some(());
        }
        let mut flags: Vec<_> =
            kernels.into_iter().map(|kernel| self.computed(kernel, &sources)).collect();
        if let (Operand::Pair(..), &[only]) = (&operands[0], &flags[..]) {
            flags.push(self.computed(of1(|x: bool| !x), &[only]));
        }
        if let Some(combine) = combine {
            let other = self.source(operands.get(3)?, Form::Predicate)?;
            for flag in &mut flags {
                let kernel = alu::kernel(&mut Opcode::new(&format!("{combine}.pred")), &[])?;
                *flag = self.computed(kernel, &[*flag, other]);
            }
        }
        let results = match &operands[0] {
            Operand::Pair(first, second) => vec![&**first, &**second],
            only => vec![only],
        };
        if let Some(ty) = result_type {
            let truth = match ty {
                Type::F32 => 1f32.to_bits(),
                Type::Narrow { format, .. } => format.encode(1.0, Rounding::Nearest),
                _ => {
                    if flags.len() == 2 {
                        0xFFFF
                    } else {
                        !0
                    }
                }
            };
            let has_high = self.constant((flags.len() == 2).into());
            let kernel = of3(move |low: bool, high: bool, has_high: bool| {
                (u32::from(low) | u32::from(high & has_high) << 16) * truth
            });
            flags = vec![self.computed(kernel, &[flags[0], flags[flags.len() - 1], has_high])];
        }
        for (result, flag) in results.into_iter().zip(flags) {
            let to = self.destination(result, Form::Bits32)?;
            self.copy(to, flag, 1);
        }
        Some(())
    }
}

fn part_bits(whole: Type, parts: &[Operand]) -> Option<u32> {
    (8 * whole.bytes())
        .checked_div(parts.len())
        .map(|bits| bits as u32)
        .filter(|bits| [8, 16, 32].contains(bits))
}

/// Puts the low `bytes` of its second source into its first, at byte `start` of the word.
pub(super) fn insertion(start: usize, bytes: usize) -> Kernel {
    let shift = 8 * (start % 4);
    let place = (u32::MAX >> (32 - 8 * bytes)) << shift;
    of2(move |word: u32, value: u32| (word & !place) | (value << shift & place))
        .spreading(Spread::Both)
}
