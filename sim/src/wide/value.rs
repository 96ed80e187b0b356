//! What a register holds for a whole block.
//!
//! An index such as `blockIdx.x * 256 + threadIdx.x` is thread 0's value plus a *shape*, which is
//! each thread's difference from that. The same few shapes come up in every block, so what is worked
//! out from one is kept: the shape of a result, or the bytes that an access covers.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::threads::Threads;
use crate::lanes::{Row, each, has, truths};

const MAX_SHAPE_ROWS: usize = 1 << 15;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Value {
    /// Thread 0's, unless it is varying.
    pub bits: u32,
    /// One of [`Shapes`], where 0 is no difference at all; or else flags.
    pub shape: u32,
}

/// Only the register's own rows tell each thread's value.
pub const VARYING: u32 = 1 << 31;
/// For some threads it is unset.
pub const TAINTED: u32 = 1 << 30;

impl Value {
    pub const VARYING: Self = Self { bits: 0, shape: VARYING };
    pub const PARTLY_UNSET: Self = Self { bits: 0, shape: VARYING | TAINTED };
    /// It has no rows, and reads as zeros.
    pub const UNSET: Self = Self { bits: 0, shape: VARYING | TAINTED | 1 };

    #[inline(always)]
    pub fn uniform(bits: u32) -> Self {
        Self { bits, shape: 0 }
    }

    #[inline(always)]
    pub fn has_rows(self) -> bool {
        self.shape & (VARYING | 1) == VARYING
    }

    #[inline(always)]
    pub fn is_tainted(self) -> bool {
        self.shape & TAINTED != 0
    }
}

#[inline(always)]
pub fn joined([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

pub struct Shape {
    pub least: i32,
    pub most: i32,
    /// The threads whose value is not thread 0's.
    pub differing: Threads,
}

pub struct Shapes {
    known: IndexMap<Vec<Row>, Shape, FxBuildHasher>,
    pub block: Threads,
}

impl Shapes {
    pub fn new(block: Threads, warps: usize) -> Self {
        let mut shapes = Self { known: IndexMap::default(), block };
        shapes.describe(&vec![[0; 32]; warps]);
        shapes
    }

    /// `None` if it is a new shape, and there is no room.
    pub fn describe(&mut self, rows: &[Row]) -> Option<Value> {
        let bits = rows[0][0];
        let differences = Vec::from_iter(rows.iter().zip(self.block.0).map(|(row, mask)| {
            each(|lane| if has(mask, lane) { row[lane].wrapping_sub(bits) } else { 0 })
        }));
        if let Some(shape) = self.known.get_index_of(&differences) {
            return Some(Value { bits, shape: shape as u32 });
        }
        (self.known.len() * (rows.len() + 1) < MAX_SHAPE_ROWS).then_some(())?;
        let signed = || differences.as_flattened().iter().map(|it| it.cast_signed());
        let shape = Shape {
            least: signed().min()?,
            most: signed().max()?,
            differing: Threads(each(|warp| differences.get(warp).map_or(0, truths))),
        };
        Some(Value { bits, shape: self.known.insert_full(differences, shape).0 as u32 })
    }

    #[inline(always)]
    pub fn get(&self, shape: u32) -> &Shape {
        &self.known[shape as usize]
    }

    #[inline(always)]
    pub fn differences(&self, shape: u32) -> &[Row] {
        self.known.get_index(shape as usize).map_or(&[], |(rows, _)| rows)
    }

    /// The least and the most of any thread, unless some thread's value has wrapped round.
    #[inline(always)]
    pub fn range(&self, value: Value, is_signed: bool) -> Option<[i64; 2]> {
        let (shape, floor) = (self.get(value.shape), if is_signed { i32::MIN.into() } else { 0 });
        let own = if is_signed { value.bits.cast_signed().into() } else { i64::from(value.bits) };
        let (least, most) = (own + i64::from(shape.least), own + i64::from(shape.most));
        (least >= floor && most < floor + (1 << 32)).then_some([least, most])
    }
}
