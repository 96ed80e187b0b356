//! Turns a factor's tiles into steps along K.

use std::sync::LazyLock;

use super::vectors::{Step, Vectors, widen};
use crate::alu::{Brain, E4M3, E5M2, F16, Type};
use crate::lanes::Row;

/// The most steps along K in any instruction.
const MAX_DEPTH: usize = 32;

/// The order in which a step lists a tile's eight lines.
#[derive(Clone, Copy)]
pub enum Side {
    Rows,
    /// The even ones first, as the registers of the sums have them.
    Columns,
}

impl Side {
    const fn line(self, place: usize) -> usize {
        match self {
            Self::Rows => place,
            Self::Columns => place % 4 * 2 + place / 4,
        }
    }

    /// Where each value of eight steps lies among a tile's 64 halves.
    pub const fn order(self, is_transposed: bool) -> [u16; 64] {
        let (mut order, mut at) = ([0; 64], 0);
        while at < 64 {
            let (k, line) = (at / 8, self.line(at % 8));
            order[at] = if is_transposed { 8 * k + line } else { 8 * line + k } as u16;
            at += 1;
        }
        order
    }
}

/// Eight lines of a factor.
#[repr(align(64))]
pub struct Steps(pub [Step; MAX_DEPTH]);

impl Steps {
    pub const ZERO: Self = Self([[0.0; 8]; MAX_DEPTH]);

    /// From the tile that is this far along K. Only one of 16-bit values can be transposed.
    #[inline(always)]
    pub fn fill(
        &mut self,
        vectors: impl Vectors,
        (along, tile): (usize, &Row),
        element: Type,
        side: Side,
        is_transposed: bool,
    ) {
        match element {
            Type::Narrow { format, .. } => {
                static ORDERS: [[[u16; 64]; 2]; 2] = [
                    [Side::Rows.order(false), Side::Rows.order(true)],
                    [Side::Columns.order(false), Side::Columns.order(true)],
                ];
                let order = &ORDERS[side as usize][usize::from(is_transposed)];
                let tile = vectors.permute_halves(tile, order);
                let steps = &mut self.0.as_chunks_mut().0[along];
                match format {
                    F16 => vectors.widen_f16(&tile, steps),
                    _ => widen::<Brain>(&tile, steps),
                }
            }
            Type::Tf32 => {
                for (k, step) in self.0[4 * along..][..4].iter_mut().enumerate() {
                    for (place, value) in step.iter_mut().enumerate() {
                        // The low bits of a tf32 operand are ignored.
                        *value = f32::from_bits(tile[4 * side.line(place) + k] & !0x1FFF);
                    }
                }
            }
            _ => fill_from_bytes(&mut self.0[16 * along..][..16], tile, element, side),
        }
    }
}

fn fill_from_bytes(steps: &mut [Step], tile: &Row, element: Type, side: Side) {
    static VALUES: LazyLock<[[f32; 256]; 4]> = LazyLock::new(|| {
        let table = |value: fn(u8) -> f64| std::array::from_fn(|byte| value(byte as u8) as f32);
        [
            table(|byte| E4M3.decode(byte.into())),
            table(|byte| E5M2.decode(byte.into())),
            table(|byte| byte.cast_signed().into()),
            table(f64::from),
        ]
    });
    let values = match element {
        Type::Fp8 { format: E4M3, .. } => &VALUES[0],
        Type::Fp8 { .. } => &VALUES[1],
        Type::Signed(_) => &VALUES[2],
        _ => &VALUES[3],
    };
    let bytes = tile.map(u32::to_le_bytes);
    for (k, step) in steps.iter_mut().enumerate() {
        for (place, value) in step.iter_mut().enumerate() {
            *value = values[usize::from(bytes.as_flattened()[16 * side.line(place) + k])];
        }
    }
}
