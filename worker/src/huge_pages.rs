//! Memory in huge pages, which is several times quicker to fill and to map. Where Linux has none to
//! give, it is ordinary memory.

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::os::unix::fs::FileExt;

use memmap2::{Advice, MmapMut};
use nix::libc;
use nix::sys::mman::{MapFlags, ProtFlags, mmap};

use crate::on_all_cores;

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Since Linux 6.1. It works on a `memfd` even where that gets no huge pages unasked.
const MADV_COLLAPSE: libc::c_int = 25;

/// Zeros, for this process alone.
pub fn private_memory(bytes: usize) -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(bytes)?;
    let _ = memory.advise(Advice::HugePage);
    Ok(memory)
}

/// The file holds `bytes` zeros, and takes all its memory now.
pub(crate) fn give_huge_pages(file: &File, bytes: usize) -> io::Result<()> {
    let Some(length) = NonZero::new(bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES) else {
        return Ok(());
    };
    // Only a mapping that starts where a huge page would can be collapsed.
    let room = MmapMut::map_anon(length.get() + HUGE_PAGE_BYTES)?;
    let start = room.as_ptr().addr().next_multiple_of(HUGE_PAGE_BYTES);
    let flags = MapFlags::MAP_SHARED | MapFlags::MAP_FIXED;
    // SAFETY: it replaces only a part of `room`, which nothing reads, and is unmapped with that.
    unsafe { mmap(NonZero::new(start), length, ProtFlags::PROT_READ, flags, file, 0) }?;
    let collapse = |offset: usize| {
        // Linux skips a range that has no page at all.
        file.write_all_at(&[0], offset as u64)?;
        // SAFETY: the range is within the mapping, and this advice changes none of its contents.
        unsafe { libc::madvise((start + offset) as _, HUGE_PAGE_BYTES, MADV_COLLAPSE) };
        Ok(())
    };
    on_all_cores((0..length.get()).step_by(HUGE_PAGE_BYTES), collapse).into_iter().collect()
}
