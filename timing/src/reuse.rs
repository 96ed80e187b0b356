//! How much of what a block touches other blocks touch too, and so how much must come from DRAM.
//!
//! A block's overlap with its neighbour along each axis of the grid gives the footprint of any run
//! of blocks. The L2 is taken to hold the footprint of the longest run that fits in it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::Action;
use crate::sample::{Grid, Sample};
use crate::stream::{Block, Tables};

/// DRAM serves aligned pieces of this size.
pub const PIECE_BYTES: f64 = 64.0;
/// Dirty lines take about this share of the L2. A launch ends without waiting for them to leave.
const DIRTY_SHARE: f64 = 0.5;
/// Where blocks write unequal amounts, a sample may fall this many standard errors short.
const WRITTEN_ERRORS: f64 = 3.0;
/// Two blocks' footprints adjoin if they fill at least this share of the stretch that they span.
const ADJOINING_SHARE: f64 = 0.5;

/// An array, and whether it is the writes to it or the reads.
pub type Side = (u16, bool);

/// What a block touches of one side of an array.
#[derive(Default)]
struct Touched {
    /// For each piece: a bit for each byte, and how many pieces it stands for.
    pieces: FxHashMap<u32, (u64, f64)>,
    bytes: f64,
    is_indirect: bool,
}

/// The footprint of a run of blocks, in pieces or in bytes.
#[derive(Default, Clone, Copy)]
struct Growth {
    of_a_block: f64,
    /// Along each axis, the share that a block's neighbour has too.
    overlap: [f64; 3],
    /// What the whole sample touched, and all from its first address to its last.
    seen: f64,
    span: f64,
    /// Its addresses come from data, and don't divide the array in order, as a sparse matrix's rows do.
    is_random: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Traffic {
    /// Of the pieces that are new to the multiprocessor, those that go to or come from DRAM.
    pub missed_share: f64,
    /// Of the bytes in them, those that some block uses.
    pub used_share: f64,
    /// Of those that go to or come from DRAM, the ones that do so for the first time.
    pub first_share: f64,
    /// Of what a block touches, the share that its neighbours do too.
    pub common_share: f64,
    /// Its addresses fall at random, so `missed_share` already allows for what the L2 evicts.
    pub is_random: bool,
}

pub struct Reuse {
    pub traffic: FxHashMap<Side, Traffic>,
    pub distinct_bytes: BTreeMap<Side, u64>,
    /// By array: the most that the sample leaves room for the grid to write.
    pub most_written_bytes: BTreeMap<u16, u64>,
    /// Nothing is in the L2 when the launch starts.
    pub starts_cold: bool,
}

impl Reuse {
    pub fn new(
        (sample, blocks): (&Sample, &BTreeMap<u64, Block>),
        tables: &Tables,
        grid: &Grid,
        l2_bytes: f64,
        is_cold: bool,
    ) -> Self {
        let touched: BTreeMap<_, _> =
            blocks.par_iter().map(|(&number, block)| (number, touched_by(block, tables))).collect();
        let sides = touched.values().flat_map(|sides| sides.keys().copied());
        let growths: BTreeMap<Side, [Growth; 2]> = FxHashSet::from_iter(sides)
            .into_iter()
            .map(|side| (side, growths(sample, &|block| touched[&block].get(&side))))
            .collect();
        let pieces = |[pieces, bytes]: &[Growth; 2], blocks: f64| {
            pieces.after(blocks, grid).max(bytes.after(blocks, grid) / PIECE_BYTES)
        };
        let (all, room) = (grid.blocks() as f64, l2_bytes / PIECE_BYTES);
        let fits = |blocks: f64| growths.values().map(|it| pieces(it, blocks)).sum::<f64>() <= room;
        let mut held = all;
        while held > 1.0 && !fits(held) {
            held = (held * 0.9).floor();
        }
        let starts_cold = is_cold || held < all;
        let written = growths.iter().filter(|((_, is_write), _)| *is_write);
        let written: f64 = written.map(|(_, growth)| pieces(growth, all)).sum();
        let at_once = all.min((grid.resident * grid.multiprocessors) as f64);

        let traffic = growths.iter().map(|(&side, growth)| {
            let is_random = growth[0].is_random;
            // Blocks that run together and walk through an array share it, however large it is.
            let run = if is_random { held } else { held.max(at_once) };
            let leaving = if side.1 { (1.0 - DIRTY_SHARE * room / written).max(0.0) } else { 1.0 };
            let missed = if starts_cold { leaving * pieces(growth, run) / run } else { 0.0 };
            let followed = sample.followed.iter().filter_map(|block| touched[block].get(&side));
            let new = distinct(followed)[0] / sample.followed.len() as f64;
            let used_share = growth[1].after(all, grid) / (PIECE_BYTES * pieces(growth, all));
            let first_share = (pieces(growth, all) / all) / (pieces(growth, run) / run);
            let [missed_share, used_share, first_share] =
                [missed / new, used_share, first_share].map(|it| it.min(1.0));
            let overlap = growth[0].overlap.iter().sum::<f64>().min(1.0);
            let common_share = if is_random { 0.0 } else { overlap };
            (side, Traffic { missed_share, used_share, first_share, common_share, is_random })
        });
        let distinct_bytes = growths
            .iter()
            .map(|(&side, growth)| (side, growth[1].after(all, grid).round() as u64))
            .collect();
        let written = growths.iter().filter(|((_, is_write), _)| *is_write);
        let most_written = written.map(|(side, [_, growth])| {
            let own = |block| touched[&block].get(side).map_or(0.0, |touched| touched.bytes);
            let bytes = most_in_all(sample, grid, &own) * growth.in_blocks(all, grid) / all;
            let beyond = last_round(touched.values().filter_map(|sides| sides.get(side)));
            (side.0, bytes.min(growth.span + beyond).round() as u64)
        });
        let most_written_bytes = most_written.collect();
        Self { traffic: traffic.collect(), distinct_bytes, most_written_bytes, starts_cold }
    }
}

/// The most that the sample leaves room for, of something that each block has.
fn most_in_all(sample: &Sample, grid: &Grid, own: &dyn Fn(u64) -> f64) -> f64 {
    let edges = grid.edges();
    let inner = sample.recordings.keys().filter(|&&block| !grid.is_at_edge(block));
    let each = Vec::from_iter(inner.map(|&block| own(block)));
    let (mean, error) = grid.mean_and_error(&each);
    // An inner block that has none gets no benefit of the doubt.
    let most = if each.contains(&0.0) { mean } else { mean * (1.0 + WRITTEN_ERRORS * error) };
    let inner_blocks = grid.blocks() - edges.iter().map(|edge| edge.1).sum::<u64>();
    let at_edges: f64 = edges.iter().map(|&(block, count)| own(block) * count as f64).sum();
    most * inner_blocks as f64 + at_edges
}

/// The bytes of one round, where blocks take turns through an array as in a grid-stride loop, and
/// otherwise 0. The last round may be partial, and have none of the sampled blocks in it.
fn last_round<'a>(blocks: impl Iterator<Item = &'a Touched>) -> f64 {
    let ends = |it: &Touched| Some([*it.pieces.keys().min()?, *it.pieces.keys().max()?]);
    let ends = Vec::from_iter(blocks.filter_map(ends));
    let firsts = || ends.iter().map(|&[first, _]| first);
    let round = firsts().max().unwrap_or(0) - firsts().min().unwrap_or(0);
    let takes_turns = ends.iter().any(|&[first, last]| last - first > round);
    if takes_turns { PIECE_BYTES * f64::from(round) } else { 0.0 }
}

fn touched_by(block: &Block, tables: &Tables) -> BTreeMap<Side, Touched> {
    let mut sides = BTreeMap::<Side, Touched>::new();
    block.for_each_global(tables, |request| {
        let are_writes: &[bool] = match request.access.action {
            Action::Load | Action::Copy => &[false],
            Action::Store => &[true],
            Action::Atomic(_) => &[false, true],
        };
        for &is_write in are_writes {
            let touched = sides.entry((request.array, is_write)).or_default();
            touched.is_indirect |= request.access.is_indirect;
            for line in &request.shape.lines {
                let first = 2 * (request.first_line + line.number);
                for (piece, bytes) in (first..).zip(line.bytes).filter(|&(_, bytes)| bytes != 0) {
                    let (old, _) = touched.pieces.entry(piece).or_insert((0, request.weight));
                    touched.bytes += request.weight * f64::from((bytes & !*old).count_ones());
                    *old |= bytes;
                }
            }
        }
    });
    sides
}

/// The pieces and the bytes that these touch between them.
fn distinct<'a>(all: impl Iterator<Item = &'a Touched>) -> [f64; 2] {
    let mut union = FxHashMap::<u32, (u64, f64)>::default();
    for (&piece, &(bytes, weight)) in all.flat_map(|touched| &touched.pieces) {
        union.entry(piece).or_insert((0, weight)).0 |= bytes;
    }
    union.values().fold([0.0; 2], |[pieces, all], &(bytes, weight)| {
        [pieces + weight, all + weight * f64::from(bytes.count_ones())]
    })
}

/// In pieces, and in bytes.
fn growths<'a>(sample: &Sample, touched: &dyn Fn(u64) -> Option<&'a Touched>) -> [Growth; 2] {
    let fair = || sample.fair.iter().filter_map(|&block| touched(block));
    let every = || sample.recordings.keys().filter_map(|&block| touched(block));
    let size = |touched: &Touched| [touched.pieces.values().map(|it| it.1).sum(), touched.bytes];
    let starts = every().flat_map(|touched| &touched.pieces).map(|(&piece, &(bytes, _))| {
        let start = 64 * u64::from(piece);
        (start + u64::from(bytes.trailing_zeros()), start + 64 - u64::from(bytes.leading_zeros()))
    });
    let (first, end) = starts.fold((u64::MAX, 0), |(a, b), (c, d)| (a.min(c), b.max(d)));
    let span = [(end.div_ceil(64) - first / 64) as f64, (end - first) as f64];
    // By axis and unit: what blocks have in common with their neighbours, and what they have.
    let mut shared = [[[0.0; 2]; 2]; 3];
    for &(axis, [one, other]) in &sample.neighbours {
        let other = touched(other);
        for (piece, &(bytes, weight)) in touched(one).into_iter().flat_map(|it| &it.pieces) {
            let theirs = other.and_then(|other| other.pieces.get(piece)).map_or(0, |it| it.0);
            let sizes = [[(theirs != 0).into(), 1], [bytes & theirs, bytes].map(u64::count_ones)];
            for (sum, size) in shared[axis].as_flattened_mut().iter_mut().zip(sizes.as_flattened())
            {
                *sum += weight * f64::from(*size);
            }
        }
    }
    let seen = distinct(every());
    let adjoin = |&(_, pair): &(usize, [u64; 2])| {
        let both = || pair.iter().filter_map(|&block| touched(block));
        let pieces = || both().flat_map(|touched| touched.pieces.keys().copied());
        let stretch = pieces().max().zip(pieces().min()).map_or(0, |(last, first)| last - first);
        distinct(both())[0] >= ADJOINING_SHARE * f64::from(stretch)
    };
    let is_in_order = !sample.neighbours.is_empty() && sample.neighbours.iter().all(adjoin);
    [0, 1].map(|unit| Growth {
        of_a_block: fair().map(|it| size(it)[unit]).sum::<f64>() / sample.fair.len() as f64,
        overlap: shared.map(|units| units[unit][0] / units[unit][1].max(1.0)),
        seen: seen[unit],
        span: span[unit],
        is_random: !is_in_order && every().any(|touched| touched.is_indirect),
    })
}

impl Growth {
    /// The footprint of this many blocks in a row, over one block's, by what neighbours share.
    fn in_blocks(&self, mut blocks: f64, grid: &Grid) -> f64 {
        let along_each = grid.shape.iter().zip(self.overlap).map(|(&extent, overlap)| {
            let along = blocks.clamp(1.0, extent as f64);
            blocks /= extent as f64;
            1.0 + (along - 1.0) * (1.0 - overlap)
        });
        along_each.product()
    }

    /// The footprint of this many blocks in a row.
    fn after(&self, blocks: f64, grid: &Grid) -> f64 {
        let by_overlap = |blocks| self.of_a_block * self.in_blocks(blocks, grid);
        let all = grid.blocks() as f64;
        match by_overlap(blocks) {
            // Addresses that come from data fall like throws at the array.
            thrown if self.is_random && thrown > self.of_a_block => {
                self.span * -(-thrown / self.span).exp_m1()
            }
            // Neighbours share everything and distant blocks don't, as when eight take one row.
            near if self.seen > 1.5 * by_overlap(all) => {
                near.max(self.span * blocks / all).min(self.span)
            }
            footprint => footprint.min(self.span),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Grid = Grid { shape: [32, 32, 1], warps: 8, resident: 2, multiprocessors: 132 };

    fn growth(of_a_block: f64, overlap: [f64; 3], span: f64) -> Growth {
        Growth { of_a_block, overlap, seen: of_a_block, span, is_random: false }
    }

    #[test]
    fn a_row_of_a_products_blocks_shares_one_strip_of_a_and_reads_all_of_b() {
        let [a, b] =
            [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]].map(|overlap| growth(100.0, overlap, 3200.0));
        assert_eq!([a.after(32.0, &GRID), b.after(32.0, &GRID)], [100.0, 3200.0]);
        assert_eq!([a.after(128.0, &GRID), b.after(128.0, &GRID)], [400.0, 3200.0]);
    }

    #[test]
    fn as_many_random_reads_as_a_table_has_pieces_reach_63_percent_of_it() {
        let table = Growth { is_random: true, ..growth(1.0, [0.0; 3], 1024.0) };
        assert_eq!((table.after(1024.0, &GRID) / 10.24).round(), 63.0);
    }
}
