//! How a grid is cut into clusters. In a launch that asks for none, each block is its own.

use std::collections::BTreeSet;
use std::ops::Range;

/// Clusters are numbered in the grid, and a cluster's blocks are ranked in it, with x fastest.
#[derive(Debug, Clone, Copy)]
pub struct Clusters {
    grid: [u32; 3],
    /// Of each, in blocks.
    pub shape: [u32; 3],
    pub size: usize,
}

pub fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y].map(|coordinate| coordinate as u32)
}

pub fn number(coordinates: [u32; 3], shape: [u32; 3]) -> u64 {
    let axes = coordinates.into_iter().zip(shape).rev();
    axes.fold(0, |number, (at, side)| number * u64::from(side) + u64::from(at))
}

pub fn volume(shape: [u32; 3]) -> u64 {
    shape.into_iter().fold(1, |volume: u64, side| volume.saturating_mul(side.into()))
}

impl Clusters {
    /// The shape must divide the grid.
    pub fn new(grid: [u32; 3], shape: [u32; 3]) -> Self {
        Self { grid, shape, size: volume(shape) as usize }
    }

    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    pub fn count(&self) -> u64 {
        self.blocks() / self.size as u64
    }

    /// The grid's shape, in clusters.
    pub fn layout(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis] / self.shape[axis])
    }

    pub fn block(&self, cluster: u64, rank: usize) -> u64 {
        if self.size == 1 {
            return cluster;
        }
        let (outer, inner) =
            (coordinates(cluster, self.layout()), coordinates(rank as u64, self.shape));
        number([0, 1, 2].map(|axis| outer[axis] * self.shape[axis] + inner[axis]), self.grid)
    }

    /// A block's cluster, and its rank there.
    pub fn find(&self, block: u64) -> (u64, usize) {
        let at = coordinates(block, self.grid);
        let cluster = number([0, 1, 2].map(|axis| at[axis] / self.shape[axis]), self.layout());
        (cluster, number([0, 1, 2].map(|axis| at[axis] % self.shape[axis]), self.shape) as usize)
    }

    #[inline(always)]
    pub fn are_together(&self, one: u32, other: u32) -> bool {
        one == other || (self.size > 1 && self.find(one.into()).0 == self.find(other.into()).0)
    }

    /// The runs of clusters that hold these runs of blocks.
    pub fn holding(&self, blocks: &[Range<u64>]) -> Vec<Range<u64>> {
        let blocks = blocks.iter().map(|run| run.start..run.end.min(self.blocks()));
        if self.size == 1 {
            return blocks.collect();
        }
        let clusters = BTreeSet::from_iter(blocks.flatten().map(|block| self.find(block).0));
        let clusters = Vec::from_iter(clusters);
        clusters.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u64).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_square_cluster_takes_blocks_from_two_rows_of_the_grid() {
        let clusters = Clusters::new([4, 4, 1], [2, 2, 1]);
        assert_eq!([0, 1, 2, 3].map(|rank| clusters.block(1, rank)), [2, 3, 6, 7]);
        assert_eq!(clusters.find(13), (2, 3));
        assert_eq!(clusters.holding(&[1..3, 15..99]), [0..2, 3..4]);
    }
}
