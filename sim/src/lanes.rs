//! A value for each of a warp's 32 lanes, and sets of lanes.

/// 32 bits for each lane. A 64-bit value takes two rows, the low half first.
pub type Row = [u32; 32];
pub type Mask = u32;
pub const ALL: Mask = !0;

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask))?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % 32
}

#[inline(always)]
pub fn has(mask: Mask, lane: usize) -> bool {
    mask & 1 << lane != 0
}

#[inline(always)]
pub fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    let bits: Row = each(|lane| if test(lane) { 1 << lane } else { 0 });
    bits.iter().fold(0, |mask, bit| mask | bit)
}

/// The lanes below, at and above this one, each included or not.
pub fn lane_mask(sides: [bool; 3], lane: usize) -> Mask {
    mask_where(|other| sides[(other.cmp(&lane) as i8 + 1) as usize])
}

/// As `array::from_fn`, in a form that is always inlined and so becomes vector code.
#[inline(always)]
pub fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; 32] {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

#[inline(always)]
pub fn blend(row: &mut Row, new: &Row, mask: Mask) {
    *row = if mask == ALL {
        *new
    } else {
        each(|lane| if has(mask, lane) { new[lane] } else { row[lane] })
    };
}

/// The lanes in which a predicate holds.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn truths(row: &Row) -> Mask {
    mask_where(|lane| row[lane] != 0)
}
