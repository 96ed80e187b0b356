//! Sets of a block's threads.

use std::hash::{Hash, Hasher};
use std::ops::{BitAnd, BitOr, Sub};

use crate::lanes::{ALL, Mask, each, first, lanes, mask_where};

/// For each warp, its lanes.
#[derive(Debug, Clone, Copy, Default, Eq)]
pub struct Threads(pub [Mask; 32]);

impl Threads {
    pub const NONE: Self = Self([0; 32]);

    pub fn first(count: usize) -> Self {
        Self(each(|warp| !ALL.unbounded_shl(count.saturating_sub(32 * warp) as u32)))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, mask| any | mask) == 0
    }

    pub fn count(&self) -> u32 {
        self.0.iter().map(|mask| mask.count_ones()).sum()
    }
}

impl PartialEq for Threads {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        Self(each(|warp| self.0[warp] ^ other.0[warp])).is_empty()
    }
}

/// In a form that becomes vector code.
impl Hash for Threads {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mixed = each(|warp| {
            (self.0[warp] ^ self.0[warp] >> 15).wrapping_mul(0x9E37_79B1 + 2 * warp as u32)
        });
        hasher.write_u32(mixed.iter().fold(0, |sum, &it| it.wrapping_add(sum)));
    }
}

impl BitAnd for Threads {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(each(|warp| self.0[warp] & other.0[warp]))
    }
}

impl BitOr for Threads {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(each(|warp| self.0[warp] | other.0[warp]))
    }
}

impl Sub for Threads {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(each(|warp| self.0[warp] & !other.0[warp]))
    }
}

/// Some threads, and what is often asked of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Active {
    pub threads: Threads,
    /// Those that have any of the threads.
    pub warps: Mask,
    pub warp_count: u32,
    pub first: usize,
    pub is_single: bool,
}

impl Active {
    #[inline(always)]
    pub fn new(threads: Threads) -> Self {
        let warps = mask_where(|warp| threads.0[warp] != 0);
        let mask = threads.0[first(warps)];
        Self {
            threads,
            warps,
            warp_count: warps.count_ones(),
            first: 32 * first(warps) + first(mask),
            is_single: warps.is_power_of_two() && mask.is_power_of_two(),
        }
    }

    /// Each warp that has any, with its lanes.
    #[inline(always)]
    pub fn by_warp(&self) -> impl Iterator<Item = (usize, Mask)> {
        lanes(self.warps).map(|warp| (warp, self.threads.0[warp]))
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        for (warp, mask) in self.by_warp() {
            lanes(mask).for_each(|lane| visit(warp, lane));
        }
    }
}
