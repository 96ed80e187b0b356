//! Mistakes with the shared memory of a cluster's other blocks.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::PeerMisuse;

use super::{Narrator, coordinates};

impl Narrator<'_> {
    pub(super) fn peer(
        &self,
        array: &str,
        owner: [u32; 3],
        misuse: PeerMisuse,
    ) -> (FaultKind, String, String) {
        let (kernel, owner) = (self.kernel, coordinates(owner, self.launch.grid));
        let (kind, message, advice) = match misuse {
            PeerMisuse::NotStarted => (
                FaultKind::Race,
                format!("{kernel} used `{array}` in block {owner}, which may not have started"),
                "Only a barrier of the cluster shows that its blocks are all running. Put cluster.sync() before the first use of a peer's shared memory.",
            ),
            PeerMisuse::Ended => (
                FaultKind::Race,
                format!("{kernel} used `{array}` in block {owner}, which may have ended by then"),
                "Shared memory goes with its block. Put cluster.sync() after the last use of a peer's, so that no block leaves before then.",
            ),
            PeerMisuse::SourceEnded => (
                FaultKind::Race,
                format!(
                    "block {owner} of {kernel} may end while a copy is still reading its `{array}`"
                ),
                "Shared memory goes with its block. Put cluster.sync() after the other block's wait for the copy.",
            ),
            PeerMisuse::BarrierNotSetUp => (
                FaultKind::Race,
                format!(
                    "{kernel} used the barrier in `{array}` of block {owner}, which may not have been set up"
                ),
                "Put cluster.sync() between each block's mbarrier.init and any use of that barrier by a peer. __syncthreads() holds back only its own block.",
            ),
            PeerMisuse::OwnSpace => (
                FaultKind::OutOfBounds,
                format!(
                    "{kernel} gave `{array}` in block {owner} to an instruction for its own block's shared memory"
                ),
                "An address from mapa needs .shared::cluster, where this instruction has .shared or .shared::cta. A block can wait only on its own barriers.",
            ),
        };
        (kind, message, advice.into())
    }

    pub(super) fn no_such_peer(&self, blocks: u32) -> (FaultKind, String, String) {
        let message =
            format!("{} used the shared memory of a block that is not in its cluster", self.kernel);
        let advice = match blocks {
            1 => "In this launch each block is a cluster of its own. Give the launch a cluster's size, or declare the kernel with __cluster_dims__.".into(),
            _ => format!("A cluster has {blocks} blocks here, so ranks go from 0 to {}. A rank counts within the cluster, where blockIdx counts in the grid.", blocks - 1),
        };
        (FaultKind::OutOfBounds, message, advice)
    }
}
