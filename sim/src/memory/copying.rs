//! Copies of whole arrays, at the speed of memory.

use std::mem::MaybeUninit;
use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};
use rayon::prelude::*;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// As `to_vec`, but on every core and into huge pages, which take far fewer faults to fill.
pub fn working_copy(bytes: &[u8]) -> Vec<u8> {
    if bytes.len() < 2 * HUGE_PAGE_BYTES {
        return bytes.to_vec();
    }
    let mut copy = Vec::with_capacity(bytes.len());
    let room = &mut copy.spare_capacity_mut()[..bytes.len()];
    let (head, rest) = room.split_at_mut(room.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES);
    advise_huge_pages(rest);
    head.write_copy_of_slice(&bytes[..head.len()]);
    rest.par_chunks_mut(HUGE_PAGE_BYTES)
        .zip(bytes[head.len()..].par_chunks(HUGE_PAGE_BYTES))
        .for_each(|(to, from)| _ = to.write_copy_of_slice(from));
    // SAFETY: `head` and `rest` are together the first `bytes.len()` bytes, and both were filled.
    unsafe { copy.set_len(bytes.len()) };
    copy
}

/// `room` starts where a huge page would. If Linux has none, it is only slower to fill.
fn advise_huge_pages(room: &mut [MaybeUninit<u8>]) {
    let length = room.len() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    // SAFETY: the range is within `room`, and this advice changes none of its contents.
    _ = unsafe { madvise(NonNull::from(room).cast(), length, MmapAdvise::MADV_HUGEPAGE) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_has_every_byte_whatever_its_length() {
        for length in [0, 5, 2 * HUGE_PAGE_BYTES, 3 * HUGE_PAGE_BYTES + 7] {
            let bytes = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
            assert!(working_copy(&bytes) == bytes);
        }
    }
}
