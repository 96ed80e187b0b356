//! What is known of an integer instruction's result without computing each lane's.

use super::{Opcode, Type};

/// `is_signed` says how the sources are read where that matters: when they are widened or compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Algebra {
    Unknown,
    Add,
    /// Adding the same to every lane of a source adds the same to every lane of the result.
    Linear,
    /// Linear, from one width to another.
    Convert {
        is_signed: bool,
    },
    /// Linear, if one of the first two sources is the same in every lane.
    Product {
        is_signed: bool,
    },
    /// Linear, if the second source is the same in every lane.
    ShiftLeft,
    /// A quotient or a remainder.
    Divide {
        is_signed: bool,
    },
    ShiftRight {
        is_signed: bool,
    },
    /// Each bit of the result comes from the same bit of the sources.
    Bitwise,
    Compare {
        is_signed: bool,
    },
    /// A minimum or a maximum.
    Extreme {
        is_signed: bool,
    },
    /// The first or the second source, as the third says.
    Select,
    /// Of a predicate.
    Not,
}

impl Algebra {
    /// Two kernels that have it, and the same forms, compute the same.
    pub fn is_definite(self) -> bool {
        matches!(self, Self::Add | Self::Convert { .. } | Self::Product { .. } | Self::ShiftLeft)
    }

    pub fn of(opcode: &Opcode) -> Self {
        match (opcode.name, opcode.peek_type()) {
            ("selp", _) => return Self::Select,
            ("not", Some(Type::Predicate)) => return Self::Not,
            _ => {}
        }
        let is_whole = |ty: Type| matches!(ty.integer(), Some((_, 32 | 64)));
        if !opcode.types().all(is_whole) || ["sat", "relu", "hi"].iter().any(|it| opcode.has(it)) {
            return Self::Unknown;
        }
        let is_signed = matches!(opcode.types().last(), Some(Type::Signed(_)));
        match opcode.name {
            "add" => Self::Add,
            "sub" | "neg" | "not" => Self::Linear,
            "cvt" => Self::Convert { is_signed },
            "mul" | "mad" => Self::Product { is_signed },
            "shl" => Self::ShiftLeft,
            "div" | "rem" => Self::Divide { is_signed },
            "shr" => Self::ShiftRight { is_signed },
            "and" | "or" | "xor" => Self::Bitwise,
            "min" | "max" => Self::Extreme { is_signed },
            _ => Self::Unknown,
        }
    }
}
