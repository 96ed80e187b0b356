//! What arrays held before a worker began to write its results, in case it dies half way.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use crate::{SHARE_BYTES, memory_short_of, on_all_cores, private_memory};

/// The bytes of an array's file that a worker is about to change.
#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    pub file: PathBuf,
    pub ranges: Vec<Range<usize>>,
    /// The ranges hold only these bytes, over and over, so they need no copy. All but the last are a
    /// whole number of them.
    pub filler: Option<[u8; 8]>,
}

/// Oldest first.
#[derive(Default)]
pub struct Undo(Vec<Saved>);

struct Saved {
    file: File,
    ranges: Vec<Range<usize>>,
    /// The ranges, end to end.
    contents: Box<dyn Read>,
}

/// Eight bytes over and over, without end.
struct Filled([u8; 8]);

impl Read for Filled {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        bytes.chunks_mut(8).for_each(|own| own.copy_from_slice(&self.0[..own.len()]));
        self.0.rotate_left(bytes.len() % 8);
        Ok(bytes.len())
    }
}

impl Undo {
    /// What doesn't fit in memory goes to a file in `folder`.
    pub fn save(&mut self, change: Change, folder: &Path) -> io::Result<()> {
        let bytes = change.ranges.iter().map(|range| range.len() as u128).sum();
        self.save_to(change, memory_short_of(bytes).is_none(), folder)
    }

    fn save_to(&mut self, change: Change, fits_in_memory: bool, folder: &Path) -> io::Result<()> {
        let (file, ranges) =
            (File::options().read(true).write(true).open(change.file)?, change.ranges);
        let in_memory = || fits_in_memory.then(|| copy_to_memory(&file, &ranges).ok()).flatten();
        let contents: Box<dyn Read> = match change.filler {
            Some(filler) => Box::new(Filled(filler)),
            None if let Some(copy) = in_memory() => Box::new(io::Cursor::new(copy)),
            None => Box::new(copy_to_disk(&file, &ranges, folder)?),
        };
        self.0.push(Saved { file, ranges, contents });
        Ok(())
    }

    /// Returns whether every array is as it was. Of bytes that were saved twice, the first copy stands.
    pub fn restore(self) -> bool {
        let mut is_whole = true;
        for Saved { mut file, ranges, mut contents } in self.0.into_iter().rev() {
            // In place, since other processes have it mapped.
            let put_back = |range: Range<usize>| {
                file.seek(SeekFrom::Start(range.start as u64))?;
                io::copy(&mut contents.by_ref().take(range.len() as u64), &mut file).map(drop)
            };
            is_whole &= ranges.into_iter().try_for_each(put_back).is_ok();
        }
        is_whole
    }
}

/// The ranges, end to end.
pub fn copy_to_memory(file: &File, ranges: &[Range<usize>]) -> io::Result<MmapMut> {
    let mut copy = private_memory(ranges.iter().map(Range::len).sum())?;
    let (is_small, mut rest, mut shares) = (copy.len() <= SHARE_BYTES, &mut copy[..], Vec::new());
    for range in ranges {
        let part = rest.split_off_mut(..range.len()).expect("the copy has room for every range");
        shares
            .extend(part.chunks_mut(SHARE_BYTES).zip((range.start as u64..).step_by(SHARE_BYTES)));
    }
    let read = |(bytes, start): (&mut [u8], u64)| file.read_exact_at(bytes, start);
    match is_small {
        true => shares.into_iter().try_for_each(read)?,
        false => on_all_cores(shares, read).into_iter().collect::<io::Result<()>>()?,
    }
    Ok(copy)
}

fn copy_to_disk(mut file: &File, ranges: &[Range<usize>], folder: &Path) -> io::Result<File> {
    let mut copy = tempfile::tempfile_in(folder)?;
    for range in ranges {
        file.seek(SeekFrom::Start(range.start as u64))?;
        io::copy(&mut file.take(range.len() as u64), &mut copy)?;
    }
    copy.rewind()?;
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_saved_ranges_are_put_back_from_memory_or_from_disk() {
        let (folder, length) = (tempfile::tempdir().unwrap(), 3 * SHARE_BYTES);
        let (file, old) =
            (folder.path().join("x"), Vec::from_iter((0..length).map(|at| (at % 251) as u8)));
        for fits_in_memory in [true, false] {
            fs::write(&file, &old).unwrap();
            let mut undo = Undo::default();
            for _ in 0..2 {
                let change =
                    Change { file: file.clone(), ranges: vec![0..5, 6..length], filler: None };
                undo.save_to(change, fits_in_memory, folder.path()).unwrap();
                fs::write(&file, vec![255; length]).unwrap();
            }
            assert!(undo.restore());
            assert!(fs::read(&file).unwrap() == [&old[..5], &[255], &old[6..]].concat());
        }
    }

    #[test]
    fn ranges_that_held_a_filler_are_filled_with_it_again() {
        let folder = tempfile::tempdir().unwrap();
        let (file, mut undo) = (folder.path().join("x"), Undo::default());
        fs::write(&file, [b'.'; 19]).unwrap();
        let change =
            Change { file: file.clone(), ranges: vec![0..8, 16..19], filler: Some(*b"abcdefgh") };
        undo.save(change, folder.path()).unwrap();
        assert!(undo.restore());
        assert_eq!(fs::read(&file).unwrap(), b"abcdefgh........abc");
    }
}
