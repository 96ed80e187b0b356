//! Tensor-core instructions, and how their matrices are spread over a warp.

use super::function::Builder;
use crate::alu::{F16, Form};
use crate::alu::{Opcode, Type};
use crate::program::{Fragment, Matrix, Op, Slot};
use crate::ptx::Operand;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    A,
    B,
    Sum,
}

impl Role {
    pub fn take(opcode: &mut Opcode) -> Option<Self> {
        Some(match opcode.take_any(&["a", "b", "c", "d"])? {
            "a" => Self::A,
            "b" => Self::B,
            _ => Self::Sum,
        })
    }

    /// Its [`Fragment`]'s `outer`, `inner` and `run`.
    pub fn extents(self, [m, n, k]: [usize; 3], element_bytes: usize) -> [usize; 3] {
        let per_word = (4 / element_bytes).max(1);
        match self {
            Self::A => [m, k, per_word],
            Self::B => [n, k, per_word],
            Self::Sum => [m, n, 2],
        }
    }
}

/// `m16n8k16`
pub fn matrix_shape(part: &str) -> Option<[usize; 3]> {
    let (m, rest) = part.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

/// One that the simulator can run.
fn shape(part: &str) -> Option<[usize; 3]> {
    matrix_shape(part).filter(|shape| shape.iter().all(|extent| [4, 8, 16, 32].contains(extent)))
}

/// Whether the types go together, and the matrices are no larger than any that PTX has.
fn is_runnable([m, n, k]: [usize; 3], factors: [Type; 2], sums: [Type; 2]) -> bool {
    let suits = |factor, sum| match sum {
        Type::F32 | Type::Narrow { format: F16, .. } => {
            matches!(factor, Type::Narrow { .. } | Type::Fp8 { .. } | Type::Tf32)
        }
        Type::F64 => factor == Type::F64,
        Type::Signed(32) => matches!(factor, Type::Signed(8) | Type::Unsigned(8)),
        _ => false,
    };
    m.max(n) * k <= 512
        && sums.into_iter().all(|sum| {
            m * n * sum.bytes().max(4) <= 1024 && factors.into_iter().all(|it| suits(it, sum))
        })
}

impl Builder<'_, '_> {
    pub fn matrix(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        opcode.take("sync");
        opcode.take("aligned");
        let matrix = match (opcode.name, opcode.take("mma")) {
            ("mma", _) | ("wmma", true) => self.multiply(opcode, operands)?,
            ("wmma", false) => self.move_fragment(opcode, operands)?,
            _ => self.tiles(opcode, operands)?,
        };
        self.emit(Op::Matrix(Box::new(matrix)));
        Some(())
    }

    fn tiles(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Matrix> {
        (opcode.take("m8n8") && opcode.take("b16")).then_some(())?;
        let (transposed, is_store) = (opcode.take("trans"), opcode.name == "stmatrix");
        let [first, second] = operands else { return None };
        if opcode.name == "movmatrix" {
            return Some(Matrix::Transpose {
                to: self.destination(first, Form::Bits32)?,
                from: self.source(second, Form::Bits32)?,
            });
        }
        opcode.take_any(&["x1", "x2", "x4"]);
        let (place, registers) = if is_store { (first, second) } else { (second, first) };
        let tiles = self
            .words(registers, Form::Bits32, !is_store)
            .filter(|tiles| (1..=4).contains(&tiles.len()))?;
        Some(Matrix::Tiles {
            is_store,
            address: self.address(place, opcode.take_space())?,
            transposed,
            tiles,
        })
    }

    fn move_fragment(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Matrix> {
        let is_store = opcode.take_any(&["load", "store"])? == "store";
        let role = Role::take(opcode)?;
        let inner_is_contiguous = (opcode.take_any(&["row", "col"])? == "row") == (role != Role::B);
        let (place, registers) =
            (operands.get(usize::from(!is_store))?, operands.get(usize::from(is_store))?);
        let fragment = self.fragment(
            registers,
            role,
            opcode.take_with(shape)?,
            opcode.take_type()?,
            !is_store,
        )?;
        let dense =
            Operand::Integer(
                if inner_is_contiguous { fragment.inner } else { fragment.outer } as i64
            );
        let stride = self.source(operands.get(2).unwrap_or(&dense), Form::Bits32)?;
        Some(Matrix::Move {
            is_store,
            address: self.address(place, opcode.take_space())?,
            stride,
            inner_is_contiguous,
            fragment,
        })
    }

    fn multiply(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<Matrix> {
        // A `wmma.load` has undone its matrix's layout already, and `mma` has only the one.
        let layouts = [(); 2].map(|()| opcode.take_any(&["row", "col"]));
        (opcode.name == "wmma" || layouts == [Some("row"), Some("col")]).then_some(())?;
        opcode.take("rn");
        let shape = opcode.take_with(shape)?;
        let half = Type::Narrow { format: F16, pair: false };
        let [d_type, a_type, b_type, c_type] =
            match std::iter::from_fn(|| opcode.take_type()).collect::<Vec<_>>()[..] {
                [d, c] => [d, half, half, c],
                [d, a, b, c] => [d, a, b, c],
                _ => return None,
            };
        is_runnable(shape, [a_type, b_type], [c_type, d_type]).then_some(())?;
        let [d, a, b, c] = operands else { return None };
        Some(Matrix::Multiply {
            a: self.fragment(a, Role::A, shape, a_type, false)?,
            b: self.fragment(b, Role::B, shape, b_type, false)?,
            c: self.fragment(c, Role::Sum, shape, c_type, false)?,
            d: self.fragment(d, Role::Sum, shape, d_type, true)?,
            saturates: d_type == Type::Signed(32) && opcode.take("satfinite"),
            is_wmma: opcode.name == "wmma",
        })
    }

    pub fn words(&mut self, registers: &Operand, form: Form, is_result: bool) -> Option<Vec<Slot>> {
        let mut words = Vec::new();
        for register in registers.items() {
            let slot = if is_result {
                self.destination(register, form)?
            } else {
                self.source(register, form)?
            };
            words.extend((0..form.rows()).map(|row| slot.plus(row)));
        }
        Some(words)
    }

    fn fragment(
        &mut self,
        registers: &Operand,
        role: Role,
        shape: [usize; 3],
        element: Type,
        is_result: bool,
    ) -> Option<Fragment> {
        let words = self.words(registers, element.form(), is_result)?;
        Fragment::new(role.extents(shape, element.bytes()), role == Role::B, element, words)
    }
}
