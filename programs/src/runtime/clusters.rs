//! The clusters that a kernel may have, and how many the card holds.

use warpbook_gpu::Dim3;

use super::Runtime;
use super::errors::{Code, Outcome, misuse};
use super::launch::Configuration;
use super::modules::Kernel;

/// In blocks: on any card with clusters, and on an H100 if the kernel asks.
const PORTABLE_BLOCKS: u64 = 8;
const MOST_BLOCKS: u64 = 16;

impl Runtime {
    fn most_cluster_blocks(&self, function: u64) -> u64 {
        if self.launches.large_clusters.contains(&function) { MOST_BLOCKS } else { PORTABLE_BLOCKS }
    }

    /// Those of each cluster in a launch that asks for this shape, or why a card refuses it.
    pub(super) fn cluster_blocks(
        &self,
        function: u64,
        kernel: &Kernel,
        grid: Dim3,
        asked: Option<Dim3>,
    ) -> Result<u64, String> {
        let shape = kernel.optimised.cluster_shape(grid.narrowed(), asked.map(Dim3::narrowed))?;
        match Dim3(shape.map(u64::from)).count() as u64 {
            blocks if blocks <= self.most_cluster_blocks(function) => Ok(blocks),
            blocks => Err(format!(
                "a cluster has up to {PORTABLE_BLOCKS} blocks, or {MOST_BLOCKS} with cudaFuncAttributeNonPortableClusterSizeAllowed, but this one has {blocks}"
            )),
        }
    }

    /// A real card may hold fewer, since a cluster must lie within one group of multiprocessors.
    pub(super) fn active_clusters(
        &mut self,
        out: u64,
        function: u64,
        configuration: u64,
    ) -> Outcome {
        let (Configuration { geometry, cluster, .. }, _) =
            self.read_configuration(configuration)?;
        let kernel = self.kernel(function)?;
        let blocks =
            self.cluster_blocks(function, &kernel, geometry.grid, cluster).or_else(|why| {
                let what = format!("was given a launch that no card takes: {why}");
                misuse(
                    Code::InvalidClusterSize,
                    what,
                    "Check the cluster's size against the grid's.",
                )
            })?;
        let each =
            self.resident_blocks(function, geometry.block.count() as u32, geometry.shared_bytes)?;
        self.put_int(out, (each * u64::from(self.card.multiprocessors) / blocks) as u32)
    }

    pub(super) fn largest_cluster(&mut self, out: u64, function: u64) -> Outcome {
        let (kernel, most) = (self.kernel(function)?, self.most_cluster_blocks(function));
        let fits = |&blocks: &u64| {
            let line = Dim3::linear(blocks);
            self.cluster_blocks(function, &kernel, line, Some(line)).is_ok()
        };
        let blocks = match kernel.optimised.declared_cluster() {
            Some(shape) => shape.into_iter().product(),
            None => (1..=most).rfind(fits).unwrap_or(0) as u32,
        };
        self.put_int(out, blocks)
    }
}
