//! Tensor copies, and the instructions with which a kernel makes its own tensor maps.

use super::function::Builder;
use super::sync::take_scope;
use crate::alu::{Form, Opcode, Operation};
use crate::program::{Address, Async, Matrix, Op, TensorCopy, Transfer, Way};
use crate::ptx::{Operand, Space};
use crate::tensor_map;

impl Builder<'_, '_> {
    pub fn tensor_copy(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let rank: usize = opcode.take_with(|part| part.strip_suffix('d')?.parse().ok())?;
        opcode.take("tile");
        let (way, tile, tensor) = match ([opcode.take_space(), opcode.take_space()], operands) {
            ([Space::Shared, Space::Global], [tile, tensor, barrier, ..]) => {
                opcode.take("mbarrier::complete_tx::bytes").then_some(())?;
                (Way::Load { barrier: self.address(barrier, Space::Shared)? }, tile, tensor)
            }
            ([Space::Global, Space::Shared], [tensor, tile, ..]) => {
                opcode.take("bulk_group").then_some(())?;
                self.decoder.program.has_async_readers = true;
                let way = if opcode.take("reduce") {
                    Way::Reduce { operation: Operation::take(opcode)?, scratch: self.scratch(4) }
                } else {
                    Way::Store
                };
                (way, tile, tensor)
            }
            _ => return None,
        };
        let Operand::Address(tensor) = tensor else { return None };
        let [map, corner] = tensor.items() else { return None };
        let copy = TensorCopy {
            map: self.address(&Operand::Address(map.clone().into()), Space::Generic)?,
            corner: self.words(corner, Form::Bits32, false).filter(|all| all.len() == rank)?,
            tile: self.address(tile, Space::Shared)?,
            way,
            multicast: self.multicast(opcode, operands.get(3))?,
        };
        self.emit(Op::Async(Box::new(Async::TensorCopy(copy))));
        Some(())
    }

    pub fn tensor_map(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        if opcode.take("replace") {
            return self.replace_field(opcode, operands);
        }
        let [to, from, Operand::Integer(128)] = operands else { return None };
        let parts = ["cp_fenceproxy", "tensormap::generic", "release", "sync", "aligned"];
        parts.into_iter().all(|part| opcode.take(part)).then_some(())?;
        take_scope(opcode)?;
        let to = self.address(to, opcode.take_space())?;
        let from = self.address(from, opcode.take_space())?;
        self.emit(Op::Matrix(Box::new(Matrix::CopyMap { to, from })));
        Some(())
    }

    /// That is a plain store to the field.
    fn replace_field(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        (opcode.take("tile") && opcode.take("b1024")).then_some(())?;
        let ((word, values), element) = (opcode.take_with(tensor_map::field)?, opcode.take_type()?);
        let (place, axis, value) = match *operands {
            [ref place, ref value] => (place, 0, value),
            [ref place, Operand::Integer(axis), ref value] => (place, axis, value),
            _ => return None,
        };
        (0..values as i64).contains(&axis).then_some(())?;
        let (map, bytes) = (self.address(place, opcode.take_space())?, element.bytes() as u32);
        let offset = map.offset.wrapping_add(4 * word as i64 + axis * i64::from(bytes));
        let (address, words) =
            (Address { offset, ..map }, self.words(value, element.form(), false)?);
        (words.len() == bytes as usize / 4 && bytes >= 4).then_some(())?;
        self.emit(Op::Store(Box::new(Transfer { address, bytes, element, words, scope: None })));
        Some(())
    }
}
