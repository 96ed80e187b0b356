//! The 128 bytes that describe an array's tiles to the TMA. A card's layout of them is opaque, and a
//! kernel changes them only through `tensormap.replace`, so this one is our own.

use crate::alu::{BF16, F16, Type};
use crate::swizzle::{CHUNK, Swizzle};

pub const MAP_WORDS: usize = 32;
const MAX_RANK: usize = 5;
const MAX_SIDE: u32 = 256;
/// More than any shared memory holds.
const MAX_TILE_BYTES: u64 = 1 << 18;

/// The first word of each field.
const ADDRESS: usize = 0;
const LAST_AXIS: usize = 2;
const ELEMENT: usize = 3;
const INTERLEAVE: usize = 4;
const SWIZZLE: usize = 5;
const FILL: usize = 6;
const TILE: usize = 8;
const SHAPE: usize = 13;
const STEPS: usize = 18;
const STRIDES: usize = 24;

/// Numbered as `tensormap.replace` takes them.
#[derive(Debug, Clone, Copy)]
pub enum MapElement {
    U8 = 0,
    U16 = 1,
    U32 = 2,
    I32 = 3,
    U64 = 4,
    I64 = 5,
    F16 = 6,
    F32 = 7,
    F64 = 9,
    Bf16 = 10,
}

#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub extent: u32,
    pub stride_bytes: u64,
    /// Of a tile.
    pub side: u32,
}

/// All of a map but its array's address.
pub struct TensorMap([u32; MAP_WORDS]);

/// What a copy makes of a map.
pub(crate) struct Tiles {
    pub address: u64,
    pub element: Type,
    /// The innermost first.
    pub axes: Vec<Axis>,
    pub swizzle: Swizzle,
    pub fills_with_nan: bool,
}

pub(crate) enum Unreadable {
    /// No driver would have made it.
    Invalid,
    Unsupported(&'static str),
}

impl TensorMap {
    /// `axes` has the innermost first. `swizzle_bytes` is 0 for none.
    pub fn new(
        element: MapElement,
        axes: impl IntoIterator<Item = Axis>,
        swizzle_bytes: u32,
        fills_with_nan: bool,
    ) -> Self {
        let mut words = [0; MAP_WORDS];
        words[ELEMENT] = element as u32;
        words[SWIZZLE] = (swizzle_bytes / CHUNK).checked_ilog2().unwrap_or(0);
        words[FILL] = fills_with_nan.into();
        for (at, axis) in axes.into_iter().take(MAX_RANK).enumerate() {
            words[LAST_AXIS] = at as u32;
            (words[TILE + at], words[SHAPE + at], words[STEPS + at]) = (axis.side, axis.extent, 1);
            if let Some(outer) = at.checked_sub(1) {
                words[STRIDES + 2 * outer] = axis.stride_bytes as u32;
                words[STRIDES + 2 * outer + 1] = (axis.stride_bytes >> 32) as u32;
            }
        }
        Self(words)
    }

    /// The bytes that follow the address, which takes the first eight.
    pub fn after_address(&self) -> impl Iterator<Item = u8> {
        self.0[ADDRESS + 2..].iter().flat_map(|word| word.to_le_bytes())
    }
}

/// The first word of the field that `tensormap.replace` calls this, and how many values it holds.
pub(crate) fn field(name: &str) -> Option<(usize, usize)> {
    Some(match name {
        "global_address" => (ADDRESS, 1),
        "rank" => (LAST_AXIS, 1),
        "elemtype" => (ELEMENT, 1),
        "interleave_layout" => (INTERLEAVE, 1),
        "swizzle_mode" => (SWIZZLE, 1),
        "fill_mode" => (FILL, 1),
        "box_dim" => (TILE, MAX_RANK),
        "global_dim" => (SHAPE, MAX_RANK),
        "element_stride" => (STEPS, MAX_RANK),
        "global_stride" => (STRIDES, MAX_RANK - 1),
        _ => return None,
    })
}

fn element_type(number: u32) -> Result<Type, Unreadable> {
    Ok(match number {
        0 => Type::Unsigned(8),
        1 => Type::Unsigned(16),
        2 => Type::Unsigned(32),
        3 => Type::Signed(32),
        4 => Type::Unsigned(64),
        5 => Type::Signed(64),
        6 => Type::Narrow { format: F16, pair: false },
        7 => Type::F32,
        9 => Type::F64,
        10 => Type::Narrow { format: BF16, pair: false },
        8 | 11 | 12 => return Err(Unreadable::Unsupported("a tensor map that rounds or flushes")),
        _ => return Err(Unreadable::Invalid),
    })
}

impl Tiles {
    pub fn read(words: &[u32; MAP_WORDS]) -> Result<Self, Unreadable> {
        let wide = |at: usize| u64::from(words[at]) | u64::from(words[at + 1]) << 32;
        let (element, rank) = (element_type(words[ELEMENT])?, words[LAST_AXIS] as usize + 1);
        if rank > MAX_RANK || words[SWIZZLE] > 3 {
            return Err(Unreadable::Invalid);
        }
        let axes = Vec::from_iter((0..rank).map(|at| Axis {
            extent: words[SHAPE + at],
            stride_bytes: if at == 0 { element.bytes() as u64 } else { wide(STRIDES + 2 * at - 2) },
            side: words[TILE + at],
        }));
        let swizzle = Swizzle(CHUNK << words[SWIZZLE]);
        let fills_with_nan = words[FILL] != 0;
        let tiles = Self { address: wide(ADDRESS), element, axes, swizzle, fills_with_nan };
        if !tiles.is_valid() {
            return Err(Unreadable::Invalid);
        }
        Err(Unreadable::Unsupported(if words[INTERLEAVE] != 0 {
            "an interleaved tensor map"
        } else if words[STEPS..][..rank].iter().any(|&step| step != 1) {
            "a tensor map with element strides"
        } else if swizzle != Swizzle::NONE && tiles.row_bytes() < swizzle.0 {
            "a tensor map whose tile's rows are shorter than its swizzle"
        } else {
            return Ok(tiles);
        }))
    }

    fn is_valid(&self) -> bool {
        self.axes.iter().all(|axis| (1..=MAX_SIDE).contains(&axis.side))
            && self.row_bytes().is_multiple_of(CHUNK)
            && (self.swizzle == Swizzle::NONE || self.row_bytes() <= self.swizzle.0)
            && self.bytes() <= MAX_TILE_BYTES
    }

    pub fn row_bytes(&self) -> u32 {
        self.axes[0].side * self.element.bytes() as u32
    }

    /// Of one tile, whether or not it hangs over the array's edge.
    pub fn bytes(&self) -> u64 {
        self.axes[1..].iter().fold(self.row_bytes().into(), |all, axis| all * u64::from(axis.side))
    }

    /// Where a row of the tile at `corner` starts, and which of its bytes are within the array.
    pub fn row(&self, corner: &[i32], mut number: u32) -> (u64, std::ops::Range<u32>) {
        let (size, first) = (self.element.bytes() as i64, i64::from(corner[0]));
        let mut address = self.address.wrapping_add_signed(first * size);
        for (axis, &start) in self.axes.iter().zip(corner).skip(1) {
            let at = i64::from(start) + i64::from(number % axis.side);
            if !(0..axis.extent.into()).contains(&at) {
                return (address, 0..0);
            }
            address = address.wrapping_add(axis.stride_bytes.wrapping_mul(at.cast_unsigned()));
            number /= axis.side;
        }
        let Axis { extent, side, .. } = self.axes[0];
        let byte = |column: i64| ((column - first).clamp(0, side.into()) * size) as u32;
        (address, byte(0)..byte(extent.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_over_an_edge_keeps_only_what_is_within_the_array() {
        let axes = [(10, 4, 8), (3, 48, 2)];
        let axes = axes.map(|(extent, stride_bytes, side)| Axis { extent, stride_bytes, side });
        let Ok(tiles) = Tiles::read(&TensorMap::new(MapElement::F32, axes, 0, false).0) else {
            panic!("the map is valid");
        };
        assert_eq!(tiles.bytes(), 64);
        assert_eq!(tiles.row(&[4, 2], 0), (2 * 48 + 16, 0..24));
        assert_eq!(tiles.row(&[-4, 0], 1), (48 - 16, 16..32));
        assert!(tiles.row(&[4, 2], 1).1.is_empty());
    }

    #[test]
    fn zeros_are_no_map() {
        assert!(matches!(Tiles::read(&[0; MAP_WORDS]), Err(Unreadable::Invalid)));
    }
}
