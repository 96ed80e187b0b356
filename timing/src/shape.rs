//! What one request takes of the banks, and which sectors it touches.

use warpbook_sim::{Pattern, wavefronts};

pub const SECTOR_BYTES: u32 = 32;
/// The L1 looks up this many lines in a pass.
const TAGS_PER_PASS: usize = 4;

#[derive(Debug, Default)]
pub struct Shape {
    /// Through the banks, and how many would do.
    pub passes: f64,
    pub fewest_passes: f64,
    /// What the lanes get between them, in rows of a word for each. The L1 gives a row in a pass,
    /// even where they share an address.
    pub words: f64,
    /// The distinct addresses, and the most lanes that share one.
    pub addresses: u32,
    pub most_on_one: u32,
    /// Of the sectors touched, the share that the same bytes would fill if they lay together.
    pub needed_share: f64,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Line {
    /// From the request's first line.
    pub number: u32,
    /// A bit for each byte, in the two halves that DRAM serves apart.
    pub bytes: [u64; 2],
    /// A bit for each sector.
    pub sectors: u8,
    /// For atomics: a sector serves different addresses at once, and the same one in turn.
    pub turns: u8,
}

impl Shape {
    /// `bytes` may be wider than the pattern's own, for accesses that were merged.
    pub fn new(pattern: &Pattern, bytes: u32, is_shared: bool) -> Self {
        let aligned = pattern.addresses().map(|at| at.map(|at| at - at % u64::from(bytes)));
        let (passes, fewest) = wavefronts(&aligned, bytes);
        let mut sorted = Vec::from_iter(aligned.into_iter().flatten().map(|at| at as u32));
        sorted.sort_unstable();
        let lanes_on_each = || sorted.chunk_by(|a, b| a == b).map(|same| same.len() as u32);
        let in_line = |a: &u32, b: &u32| a / Pattern::LINE_BYTES == b / Pattern::LINE_BYTES;
        let lines = sorted.chunk_by(in_line).filter(|_| !is_shared);
        let lines = Vec::from_iter(lines.map(|addresses| Line::new(addresses, bytes)));
        let addresses = lanes_on_each().count() as u32;
        let sectors: u32 = lines.iter().map(|line| line.sectors.count_ones()).sum();
        // Bytes that lie together can still straddle one more sector.
        let needed = (addresses * bytes).div_ceil(SECTOR_BYTES);
        Self {
            passes: passes.max(lines.len().div_ceil(TAGS_PER_PASS) as u64) as f64,
            fewest_passes: fewest as f64,
            words: f64::from((bytes * pattern.mask.count_ones()).div_ceil(Pattern::LINE_BYTES)),
            addresses,
            most_on_one: lanes_on_each().max().unwrap_or(0),
            needed_share: if sectors <= needed + 1 {
                1.0
            } else {
                f64::from(needed) / f64::from(sectors)
            },
            lines,
        }
    }
}

impl Line {
    /// `addresses` are sorted, and all in one line.
    fn new(addresses: &[u32], bytes: u32) -> Self {
        let mut line = Self { number: addresses[0] / Pattern::LINE_BYTES, ..Self::default() };
        for sector in addresses.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES) {
            line.sectors |= 1 << (sector[0] % Pattern::LINE_BYTES / SECTOR_BYTES);
            line.turns += sector.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap_or(0) as u8;
            for at in sector {
                line.bytes[(at / 64 % 2) as usize] |= ((1 << bytes) - 1) << (at % 64);
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(bytes: u32) -> Shape {
        let offsets = std::array::from_fn(|lane| lane as u32 * bytes);
        Shape::new(&Pattern { offsets, mask: !0, bytes: 4 }, 4, false)
    }

    #[test]
    fn a_row_of_floats_is_one_whole_line_in_one_pass() {
        let row = strided(4);
        assert_eq!((row.passes, row.needed_share, row.lines.len()), (1.0, 1.0, 1));
        assert_eq!((row.lines[0].bytes, row.lines[0].sectors), ([!0; 2], 0b1111));
    }

    #[test]
    fn a_column_takes_32_passes_and_needs_an_eighth_of_its_sectors() {
        let column = strided(4096);
        assert_eq!((column.passes, column.needed_share, column.lines.len()), (32.0, 0.125, 32));
    }

    #[test]
    fn atomics_on_one_address_take_a_turn_for_each_lane_and_on_a_row_one_for_each_sector() {
        assert_eq!([strided(0).lines[0].turns, strided(4).lines[0].turns], [32, 4]);
    }
}
