//! Threads that wait for others which never come.

use warpbook_gpu::FaultKind;
use warpbook_gpu::sim::{Collective, Element, Missing, Place, Wait};

use super::{Narrator, coordinates, indexed, number};
use crate::views::units::counted;

impl Narrator<'_> {
    pub(super) fn endless_wait(
        &self,
        element: &Element,
        wait: Wait,
    ) -> (FaultKind, String, String) {
        let advice = match wait {
            Wait::Flag { unstarted_blocks: blocks @ 1.. } => format!(
                "The card is full of blocks that wait, so the last {} can't start. Launch no more blocks than it holds at once, or wait only for earlier ones.",
                counted(blocks, "block")
            ),
            Wait::Flag { .. } => "Every other thread has ended or waits too. Does some thread set it, or release the lock, on every path?".into(),
            Wait::Barrier { arrivals: arrivals @ ..=-1, .. } => format!(
                "Its phase had {} more than it was set up for, so it can't end. Check that count, and that no thread arrives again before the phase is over.",
                counted(-arrivals, "arrival")
            ),
            Wait::Barrier { bytes: bytes @ 1.., .. } => format!(
                "Its phase still expects {}. The bytes given to expect_tx must be those of the copies that name this barrier.",
                counted(bytes, "byte")
            ),
            Wait::Barrier { bytes: bytes @ ..=-1, .. } => format!(
                "Its copies brought {} more than expect_tx announced, so its phase can't end.",
                counted(-bytes, "byte")
            ),
            Wait::Barrier { arrivals, .. } => format!(
                "Its phase lacks {}. Check the count that it was set up with, and the parity waited for: that is 0 for its first phase, then 1, then 0.",
                counted(arrivals, "arrival")
            ),
        };
        let awaited = match wait {
            Wait::Flag { .. } => format!("{} to change", indexed(element)),
            Wait::Barrier { .. } => format!("the barrier at {}", indexed(element)),
        };
        let message = format!("threads of {} wait for ever for {awaited}", self.kernel);
        (FaultKind::EndlessWait, message, advice)
    }

    pub(super) fn divergence(
        &self,
        collective: Collective,
        missing: &Missing,
        place: &Place,
    ) -> (FaultKind, String, String) {
        let kernel = self.kernel;
        let operation = match collective {
            Collective::Barrier => "a barrier",
            Collective::ClusterBarrier => "a cluster's barrier",
            Collective::SyncWarp => "__syncwarp",
            Collective::Shuffle => "a shuffle",
            Collective::Vote => "a warp's vote or reduction",
            Collective::MatrixMultiply => "an MMA",
            Collective::MatrixMove => "a matrix load or store",
            Collective::Warpgroup => "a wgmma instruction",
        };
        let message = match missing {
            Missing::Waiting(_) | Missing::Spinning(_) => {
                format!("threads of {kernel} wait at {operation} that others never reach")
            }
            Missing::Skipped(thread) => format!(
                "threads of {kernel} wait at {operation} that thread {} goes past",
                coordinates(*thread, self.launch.block)
            ),
            Missing::Gone if collective == Collective::ClusterBarrier => {
                format!("threads of {kernel} wait at {operation} without having arrived at it")
            }
            Missing::Gone => format!(
                "threads of {kernel} wait at {operation} for others that have returned, or that the block doesn't have"
            ),
            Missing::FromOwnMask(mask) => format!(
                "a lane of {kernel} reached {operation}, but is not in its mask, {mask:#010x}"
            ),
            Missing::WithOtherMask { own_mask, other_mask, .. } => format!(
                "lanes of {kernel} met at {operation} with different masks, {own_mask:#010x} and {other_mask:#010x}"
            ),
        };
        let block = self.launch.block;
        let is_warp_short = u128::from(number(place.thread, block) | 31) >= block.count();
        let advice = match (collective, missing) {
            (_, Missing::FromOwnMask(_)) => "The mask must name every lane that executes it.",
            (_, Missing::WithOtherMask { .. }) => {
                "Every lane that a mask names must pass that same mask. Give them all one mask, or give groups masks that don't overlap."
            }
            (_, Missing::Spinning(_)) => {
                "The others are in a loop, waiting for something that never comes. If these threads provide it, or hold the lock, they must not wait here first."
            }
            (Collective::ClusterBarrier, _) => {
                "Every thread of the cluster's blocks must arrive, and then wait. cluster.sync() does both, so keep it out of any branch that only some threads take."
            }
            // Only a barrier with a count of threads waits for those that have returned.
            (Collective::Barrier, Missing::Gone) => {
                "Check the barrier's count of threads against how many reach it."
            }
            (Collective::Barrier, _) => {
                "Every thread of the block must reach the same barrier, so move it out of the branch or loop."
            }
            (Collective::MatrixMultiply | Collective::MatrixMove, _) if is_warp_short => {
                "All 32 lanes of a warp must execute it together, so make the block a multiple of 32 threads."
            }
            (Collective::MatrixMultiply | Collective::MatrixMove, _) => {
                "All 32 lanes of a warp must execute it together."
            }
            (Collective::Warpgroup, _) => {
                "All 128 threads of a warpgroup must execute it together. A warpgroup is warps 0 to 3, 4 to 7, and so on."
            }
            (Collective::SyncWarp | Collective::Shuffle | Collective::Vote, _) => {
                "Every lane in its mask must reach it, so move it out of the branch, or narrow the mask."
            }
        };
        (FaultKind::Divergence, message, advice.into())
    }
}
