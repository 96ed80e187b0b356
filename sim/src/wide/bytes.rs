//! Memory that the blocks on several cores read and write at once. All of the engine's `unsafe` is
//! here, and every access is held to its bounds.
//!
//! Blocks that touch the same bytes do race on the host. What they read is then some mixture of
//! plain numbers, which are checked like any others, and the run is thrown away: see `touches.rs`.

use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    start: *mut u8,
    length: usize,
    is_writable: bool,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: it makes no references, and only copies bytes in and out.
unsafe impl Send for Bytes<'_> {}
// SAFETY: as above.
unsafe impl Sync for Bytes<'_> {}

impl<'a> Bytes<'a> {
    pub fn read_only(bytes: &'a [u8]) -> Self {
        let start = bytes.as_ptr().cast_mut();
        Self { start, length: bytes.len(), is_writable: false, memory: PhantomData }
    }

    #[inline(always)]
    pub fn writable(bytes: &'a mut [u8]) -> Self {
        Self {
            start: bytes.as_mut_ptr(),
            length: bytes.len(),
            is_writable: true,
            memory: PhantomData,
        }
    }

    pub fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn skip(self, bytes: usize) -> Self {
        assert!(bytes <= self.length);
        Self { start: self.start.wrapping_add(bytes), length: self.length - bytes, ..self }
    }

    /// So many neighbouring values of `N` bytes.
    #[inline(always)]
    pub fn read<const N: usize, const COUNT: usize>(self, offset: u32) -> [[u8; N]; COUNT] {
        assert!(offset as usize + N * COUNT <= self.length);
        // SAFETY: the bytes are within the borrowed slice, and need no alignment.
        unsafe { self.start.add(offset as usize).cast::<[[u8; N]; COUNT]>().read() }
    }

    #[inline(always)]
    pub fn write<const N: usize, const COUNT: usize>(self, offset: u32, values: [[u8; N]; COUNT]) {
        assert!(self.is_writable && offset as usize + N * COUNT <= self.length);
        // SAFETY: as in `read`, and the slice was borrowed mutably.
        unsafe { self.start.add(offset as usize).cast::<[[u8; N]; COUNT]>().write(values) }
    }

    /// The first four bytes, or fewer, of a value of `N` at each offset. To need no branches, an
    /// offset that is too large reads the last of the memory.
    #[inline(always)]
    pub fn gather<const N: usize>(self, offsets: &[u32; 16]) -> [u32; 16] {
        assert!(N.min(4) <= self.length);
        let (last, mut words) =
            (u32::try_from(self.length - N.min(4)).unwrap_or(u32::MAX), [0; 16]);
        for (word, &offset) in words.iter_mut().zip(offsets) {
            // SAFETY: the bytes from `last` on are within the borrowed slice.
            *word = unsafe {
                let place = self.start.add(offset.min(last) as usize);
                match N {
                    1 => place.read().into(),
                    2 => u16::from_le(place.cast::<u16>().read_unaligned()).into(),
                    _ => u32::from_le(place.cast::<u32>().read_unaligned()),
                }
            };
        }
        words
    }

    /// Fills `lines` with runs of `length` bytes, a multiple of 16, that are `stride` apart.
    #[inline(always)]
    pub fn read_lines(self, lines: &mut [u8], length: usize, stride: usize) {
        for (number, line) in lines.chunks_exact_mut(length).enumerate() {
            for (chunk, at) in line.as_chunks_mut().0.iter_mut().zip(0..) {
                [*chunk] = self.skip(number * stride).read::<16, 1>(16 * at);
            }
        }
    }

    #[inline(always)]
    pub fn write_lines(self, lines: &[u8], length: usize, stride: usize) {
        for (number, line) in lines.chunks_exact(length).enumerate() {
            for (&chunk, at) in line.as_chunks::<16>().0.iter().zip(0..) {
                self.skip(number * stride).write(16 * at, [chunk]);
            }
        }
    }

    /// Of 1, 2, 4 or 8 bytes.
    #[inline(always)]
    pub fn get(self, offset: u32, bytes: u32) -> u64 {
        match bytes {
            4 => u32::from_le_bytes(self.read::<4, 1>(offset)[0]).into(),
            8 => u64::from_le_bytes(self.read::<8, 1>(offset)[0]),
            2 => u16::from_le_bytes(self.read::<2, 1>(offset)[0]).into(),
            _ => self.read::<1, 1>(offset)[0][0].into(),
        }
    }

    #[inline(always)]
    pub fn put(self, offset: u32, bytes: u32, value: u64) {
        match bytes {
            4 => self.write(offset, [(value as u32).to_le_bytes()]),
            8 => self.write(offset, [value.to_le_bytes()]),
            2 => self.write(offset, [(value as u16).to_le_bytes()]),
            _ => self.write(offset, [[value as u8]]),
        }
    }

    /// The word that holds this byte. Past the end are zeros.
    pub fn word_at(self, offset: usize) -> u32 {
        let rest = self.skip(offset & !3);
        (0..rest.length.min(4) as u32)
            .fold(0, |word, at| word | (rest.get(at, 1) as u32) << (8 * at))
    }
}
