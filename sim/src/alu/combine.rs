//! What an atomic, or a warp's reduction, makes of two values.

use super::{Opcode, Type};
use super::{Rounding, canonical, flushed, sum};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    Min,
    Max,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
}

impl Operation {
    pub fn take(opcode: &mut Opcode) -> Option<Self> {
        opcode.take_with(|part| {
            Some(match part {
                "add" => Self::Add,
                "min" => Self::Min,
                "max" => Self::Max,
                "inc" => Self::Increment,
                "dec" => Self::Decrement,
                "and" => Self::And,
                "or" => Self::Or,
                "xor" => Self::Xor,
                "exch" => Self::Exchange,
                "cas" => Self::CompareAndSwap,
                _ => return None,
            })
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Combine {
    pub operation: Operation,
    pub ty: Type,
}

impl Combine {
    pub fn new(operation: Operation, ty: Type) -> Option<Self> {
        let is_known = match ty {
            Type::Signed(_) | Type::Unsigned(_) => true,
            Type::F32 | Type::F64 | Type::Narrow { .. } => operation == Operation::Add,
            _ => false,
        };
        is_known.then_some(Self { operation, ty })
    }

    /// An f32 add flushes subnormals in global memory, but not in shared.
    #[inline(always)]
    pub fn apply(self, old: u64, [operand, replacement]: [u64; 2], is_global: bool) -> u64 {
        let spare = 64 - 8 * self.ty.bytes();
        let operand = operand << spare >> spare;
        let flush = |x| flushed(x, is_global);
        let single = |bits: u64| flush(f32::from_bits(bits as u32));
        let order =
            |x: &u64| if matches!(self.ty, Type::Signed(_)) { x << spare ^ 1 << 63 } else { *x };
        let result = match (self.operation, self.ty) {
            (Operation::Add, Type::F32) => {
                canonical(flush(single(old) + single(operand))).to_bits().into()
            }
            (Operation::Add, Type::F64) => {
                (f64::from_bits(old) + f64::from_bits(operand)).to_bits()
            }
            (Operation::Add, Type::Narrow { format, .. }) => {
                let add = |a: u64, b: u64| {
                    format.encode(
                        sum(format.decode(a as u32), format.decode(b as u32), Rounding::Nearest),
                        Rounding::Nearest,
                    )
                };
                u64::from(add(old, operand) | add(old >> 16, operand >> 16) << 16)
            }
            (Operation::Add, _) => old.wrapping_add(operand),
            (Operation::Min, _) => std::cmp::min_by_key(old, operand, order),
            (Operation::Max, _) => std::cmp::max_by_key(old, operand, order),
            (Operation::Increment, _) => {
                if old >= operand {
                    0
                } else {
                    old + 1
                }
            }
            (Operation::Decrement, _) => {
                if old == 0 || old > operand {
                    operand
                } else {
                    old - 1
                }
            }
            (Operation::And, _) => old & operand,
            (Operation::Or, _) => old | operand,
            (Operation::Xor, _) => old ^ operand,
            (Operation::Exchange, _) => operand,
            (Operation::CompareAndSwap, _) => {
                if old == operand {
                    replacement
                } else {
                    old
                }
            }
        };
        result << spare >> spare
    }
}
