//! The 64 bits that tell `wgmma` where a matrix lies in shared memory.

use crate::swizzle::{CHUNK, Swizzle};

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub start: u32,
    /// PTX's "leading dimension byte offset" and "stride dimension byte offset".
    leading: u32,
    stride: u32,
    pub base_offset: u32,
    swizzle: Swizzle,
}

impl Descriptor {
    pub fn new(bits: u64) -> Self {
        let [start, leading, stride] = [0, 16, 32].map(|at| (bits >> at & 0x3FFF) as u32 * CHUNK);
        let swizzle = Swizzle([CHUNK, 128, 64, 32][(bits >> 62) as usize]);
        Self { start, leading, stride, base_offset: (bits >> 49 & 7) as u32, swizzle }
    }

    /// The address of one of the matrix's chunks. A row of A, or a column of B, is two chunks along
    /// K. If the matrix is transposed, a chunk holds eight rows instead, and they take 16 along K.
    #[inline(always)]
    pub fn chunk(&self, number: u32, is_transposed: bool) -> u32 {
        let (span, is_swizzled) = (self.swizzle.0, self.swizzle != Swizzle::NONE);
        let offset = if is_transposed {
            let (across, k) = (number / 16 * CHUNK, number % 16);
            let (next_span, next_eight) =
                if is_swizzled { (self.leading, self.stride) } else { (self.stride, self.leading) };
            let (spans, within) = (across >> span.trailing_zeros(), across & (span - 1));
            within + spans * next_span + k % 8 * span + k / 8 * next_eight
        } else {
            let (row, half) = (number / 2, number % 2);
            let next_half = if is_swizzled { CHUNK } else { self.leading };
            row % 8 * span + row / 8 * self.stride + half * next_half
        };
        self.swizzle.apply(self.start + offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn descriptor(mode: u64) -> Descriptor {
        Descriptor::new((1024 / 16) | (8192 / 16) << 16 | (2048 / 16) << 32 | mode << 62)
    }

    #[test]
    fn the_two_offsets_change_roles_as_in_the_ptx_manuals_canonical_layouts() {
        let second_half_of_row_9 = 2 * 9 + 1;
        assert_eq!(descriptor(0).chunk(second_half_of_row_9, false), 1024 + 2048 + 16 + 8192);
        assert_eq!(descriptor(1).chunk(second_half_of_row_9, false), 1024 + 2048 + 128);
        let row_64_at_k_8 = 16 * 8 + 8;
        assert_eq!(descriptor(0).chunk(row_64_at_k_8, true), 1024 + 8 * 2048 + 8192);
        assert_eq!(descriptor(1).chunk(row_64_at_k_8, true), 1024 + 8192 + 2048);
    }
}
