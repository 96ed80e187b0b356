//! The blocks in which a vast launch is checked for races and unset values.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::clusters::{coordinates, number};

/// For each core: about fifteen seconds of the interpreter's work, counted in its steps.
const MOST_WORK: u64 = 1 << 30;
/// Pairs of neighbours, evenly spread.
const SPREAD: u64 = 16;

/// The corners, the edges and the middle, and their neighbours. `None` if that would save little.
pub fn blocks(grid: [u32; 3], suspect: Option<u64>) -> Option<Vec<Range<u64>>> {
    let total: u64 = grid.iter().map(|&it| u64::from(it)).product();
    let mut chosen = BTreeSet::new();
    let mut add = |[xs, ys, zs]: [Vec<u32>; 3]| {
        for &z in &zs {
            for &y in &ys {
                chosen.extend(xs.iter().map(|&x| number([x, y, z], grid)));
            }
        }
    };
    add(grid.map(|size| {
        [0, 1, size / 2, size.saturating_sub(2), size - 1].map(|at| at.min(size - 1)).into()
    }));
    if let Some(place) = suspect.map(|block| coordinates(block, grid)) {
        let around = |axis: usize| place[axis].saturating_sub(1)..grid[axis].min(place[axis] + 2);
        add([0, 1, 2].map(|axis| around(axis).collect()));
    }
    let spread = (0..SPREAD).map(|at| total / SPREAD * at);
    chosen.extend(spread.flat_map(|block| [block, block + 1]));
    (4 * chosen.len() as u64 <= total).then_some(())?;
    let mut runs: Vec<Range<u64>> = Vec::new();
    for block in chosen {
        match runs.last_mut() {
            Some(run) if run.end == block => run.end += 1,
            _ => runs.push(block..block + 1),
        }
    }
    Some(runs)
}

pub fn count(blocks: &[Range<u64>]) -> u64 {
    blocks.iter().map(|run| run.end - run.start).sum()
}

/// Past this, a launch need not be checked whole.
pub fn most_work() -> u64 {
    MOST_WORK * rayon::current_num_threads().max(2) as u64
}

/// It goes by the lighter clusters of a sample, so a few heavy ones don't make a launch vast.
pub fn is_vast(work: &[u64], clusters: u64) -> bool {
    let mut work = work.to_vec();
    work.sort_unstable();
    work.get(work.len() / 4).is_some_and(|each| each.saturating_mul(clusters) > most_work())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_the_corners_the_edges_and_the_neighbours_of_a_suspect() {
        let chosen =
            Vec::from_iter(blocks([100, 50, 1], Some(1234)).unwrap().into_iter().flatten());
        for block in [0, 99, 4900, 4999, 50, 2500, 2599, 4950, 1233, 1234, 1235, 1134, 1334] {
            assert!(chosen.contains(&block), "{block}");
        }
        assert!(chosen.len() < 100);
    }

    #[test]
    fn a_small_grid_has_no_sample() {
        assert_eq!(blocks([100, 1, 1], None), None);
        assert_eq!(blocks([1, 1, 1], Some(0)), None);
    }

    #[test]
    fn one_heavy_block_does_not_make_a_launch_vast() {
        assert!(!is_vast(&[u64::MAX, 10, 10, 10, 10], 1_000_000));
        assert!(is_vast(&[10, u64::MAX, u64::MAX, u64::MAX, u64::MAX], 1_000_000));
    }
}
