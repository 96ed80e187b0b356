//! Copies of whole arrays, at the speed of memory.

use std::ptr::NonNull;

use nix::sys::mman::{MmapAdvise, madvise};
use rayon::prelude::*;

const HUGE_PAGE_BYTES: usize = 2 << 20;
static ZEROS: [u8; 4096] = [0; 4096];

/// As `to_vec`, but on every core and into huge pages, which take far fewer faults to fill.
pub fn working_copy(bytes: &[u8]) -> Vec<u8> {
    if bytes.len() < 2 * HUGE_PAGE_BYTES {
        return bytes.to_vec();
    }
    let mut copy = vec![0; bytes.len()];
    let before_pages = copy.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
    let (head, rest) = copy.split_at_mut(before_pages);
    advise_huge_pages(rest);
    head.copy_from_slice(&bytes[..before_pages]);
    rest.par_chunks_mut(HUGE_PAGE_BYTES)
        .zip(bytes[before_pages..].par_chunks(HUGE_PAGE_BYTES))
        // A page of zeros takes no memory until it is written.
        .filter(|(_, from)| !from.chunks(ZEROS.len()).all(|piece| ZEROS.starts_with(piece)))
        .for_each(|(to, from)| to.copy_from_slice(from));
    copy
}

/// `room` starts where a huge page would. If Linux has none, it is only slower to fill.
fn advise_huge_pages(room: &mut [u8]) {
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
