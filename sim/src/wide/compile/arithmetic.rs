//! Steps for arithmetic. One step does all three parts of an address: widen, scale and add.

use std::sync::LazyLock;

use super::translate::{Guard, Scaled, Translator};
use super::{Fixed, Op, Register};
use crate::address;
use crate::alu::{self, Algebra, Form, Kernel, Opcode};
use crate::program::{Repack, Rows, Slot};

/// The low and the high half of each source of a kernel.
type Operands = [[Register; 2]; 4];

static ADD: LazyLock<Kernel> = LazyLock::new(|| kernel("add.u32"));
/// Unsigned, then signed.
static INDEXINGS: LazyLock<[Kernel; 2]> =
    LazyLock::new(|| ["mad.wide.u32", "mad.wide.s32"].map(kernel));

fn kernel(name: &str) -> Kernel {
    let algebra = Algebra::of(&Opcode::new(name));
    alu::kernel(&mut Opcode::new(name), &[]).expect("it is an instruction").with(algebra)
}

impl<'a> Translator<'a, '_> {
    pub fn compute(&mut self, kernel: &'a Kernel, slots: &[Slot; 5]) -> Vec<Register> {
        let rows = kernel.forms.map(Form::rows);
        let operands =
            [1, 2, 3, 4].map(|at| self.halves(Rows { first: slots[at], count: rows[at] }));
        if let [Some(a), Some(b), Some(c), Some(d)] = operands.map(|halves| self.bits(&halves)) {
            return self.literal(kernel.function.of_lane(a, b, c, d), rows[0]);
        }
        let (kernel, operands) = self.as_index(kernel, operands).unwrap_or((kernel, operands));
        let (op, sources) = match (kernel.algebra, rows.contains(&2)) {
            (Algebra::Add, false) => (Op::Add(kernel), operands.map(|[low, _]| low).to_vec()),
            (_, false) => (Op::Compute(kernel), operands.map(|[low, _]| low).to_vec()),
            (Algebra::Add, true) => (Op::AddLong(kernel), operands.concat()),
            (Algebra::Product { is_signed }, true) if kernel.forms == INDEXINGS[0].forms => {
                (Op::Index { kernel, is_signed }, operands.concat())
            }
            (_, true) => (Op::ComputeLong(kernel), operands.concat()),
        };
        let held = Vec::from_iter(sources.iter().map(|&source| self.held(source)));
        let key =
            kernel.algebra.is_definite().then(|| (kernel.algebra, kernel.forms, held.clone()));
        if let Some(results) = key.as_ref().and_then(|key| self.computed.get(key)) {
            return results.clone();
        }
        let results = self.emit(op, rows[0] as usize, sources);
        self.computed.extend(key.map(|key| (key, results.clone())));
        if kernel.algebra == Algebra::Not {
            self.opposites.insert(results[0], held[0]);
        }
        if let [low, high] = results[..] {
            let scaled = self.as_scaled(kernel, operands);
            self.scaled.extend(scaled.map(|scaled| ([low, high], scaled)));
        }
        results
    }

    /// For a kernel with a 64-bit result.
    fn as_scaled(&self, kernel: &Kernel, [a, b, ..]: Operands) -> Option<Scaled> {
        let factor = self.bits(&b).and_then(|bits| u32::try_from(bits).ok());
        let (index, is_signed, scale) = match (kernel.algebra, kernel.forms.map(Form::rows)) {
            (Algebra::Convert { is_signed }, [_, 1, ..]) => (self.held(a[0]), is_signed, 1),
            (Algebra::Product { is_signed }, [_, 1, 1, 0, _]) => {
                (self.held(a[0]), is_signed, factor?)
            }
            (Algebra::ShiftLeft | Algebra::Product { .. }, [_, 2, _, 0, _]) => {
                let Scaled { index, is_signed, scale } = *self.scaled.get(&a)?;
                let is_shift = kernel.algebra == Algebra::ShiftLeft;
                let factor = if is_shift { 1u32.checked_shl(factor?)? } else { factor? };
                (index, is_signed, scale.checked_mul(factor)?)
            }
            _ => return None,
        };
        i32::try_from(scale).is_ok().then_some(Scaled { index, is_signed, scale })
    }

    /// For an addition: one step that also does the widening and scaling that led to it.
    fn as_index(
        &mut self,
        kernel: &Kernel,
        [a, b, _, absent]: Operands,
    ) -> Option<(&'a Kernel, Operands)> {
        (kernel.algebra == Algebra::Add && kernel.forms[0].rows() == 2).then_some(())?;
        let scaled =
            |halves| self.scaled.get(&halves).filter(|it| self.held(it.index.0) == it.index);
        let (&Scaled { index, is_signed, scale }, base) =
            scaled(b).zip(Some(a)).or(scaled(a).zip(Some(b)))?;
        let scale = self.fixed(Fixed::Bits(scale));
        Some((
            &INDEXINGS[usize::from(is_signed)],
            [[index.0, absent[0]], [scale, absent[0]], base, absent],
        ))
    }

    /// With only one shared array, a packed address is always the same distance from the wide one.
    pub fn repack(&mut self, to: Slot, from: Slot, way: Repack, guard: Guard) -> Option<()> {
        let (Repack::Widen { offset }, [array]) = (way, &self.program.shared[..]) else {
            return None;
        };
        let distance = (address::of_shared(0) as u32 - array.packed_at).wrapping_add_signed(offset);
        let (from, distance, zero) =
            (self.read(from), self.fixed(Fixed::Bits(distance)), self.zero());
        let low = self.emit(Op::Add(&ADD), 1, vec![from, distance, zero, zero]);
        self.assign(guard, to, vec![low[0], zero]);
        Some(())
    }
}
