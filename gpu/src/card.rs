//! What a card is, and the limits that it sets on a launch.

use serde::{Deserialize, Serialize};

use crate::{Dim3, Geometry};

pub(crate) const MAX_THREADS_PER_BLOCK: u64 = 1024;
const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
const MAX_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub name: String,
    /// Ten times the major version, plus the minor.
    pub capability: u32,
    pub multiprocessors: u32,
    /// Boosted.
    pub mhz: u32,
    pub memory_bytes: u64,
    pub l2_bytes: u64,
    /// For one block.
    pub max_shared_bytes: u64,
    /// These three are of one multiprocessor.
    pub resident_shared_bytes: u64,
    pub resident_threads: u64,
    pub resident_blocks: u64,
    /// The newest CUDA that the driver runs, as (major, minor).
    pub driver_cuda: (u32, u32),
    pub uuid: String,
    /// The text of a file of measurements, which predictions use in place of ours.
    pub figures: Option<String>,
}

impl Card {
    /// Whether it is only a description, and no card of this machine.
    pub fn is_reference(&self) -> bool {
        self.uuid.is_empty()
    }

    /// From Hopper on, the `a` target adds the instructions that only this very chip has.
    pub fn architecture(&self) -> String {
        format!("sm_{}{}", self.capability, if self.capability >= 90 { "a" } else { "" })
    }

    /// Says why the card would refuse any kernel of this shape.
    pub fn check_shape(
        &self,
        Geometry { grid, block, shared_bytes }: Geometry,
    ) -> Result<(), String> {
        if block.count() > MAX_THREADS_PER_BLOCK.into() {
            let total = if block.0[1..] == [1, 1] {
                String::new()
            } else {
                format!(" = {}", block.count())
            };
            return Err(format!(
                "a block of {block}{total} threads is too large: the limit is {MAX_THREADS_PER_BLOCK}. \
                 Use more blocks of fewer threads."
            ));
        }
        for (what, shape, limits) in [("block", block, MAX_BLOCK), ("grid", grid, MAX_GRID)] {
            for ((axis, extent), limit) in ["x", "y", "z"].into_iter().zip(shape.0).zip(limits) {
                if extent == 0 {
                    return Err(format!(
                        "the {what} is empty: its {axis} is 0. Where a division gave that, round up: cdiv(n, block) in a magic, or (n + block - 1) / block in C++."
                    ));
                }
                if extent > limit {
                    return Err(format!(
                        "the {what}'s {axis} is {extent}, but the limit is {limit}."
                    ));
                }
            }
        }
        self.check_shared(0, shared_bytes)
    }

    pub fn check_cluster(&self, grid: Dim3, cluster: Dim3) -> Result<(), String> {
        const MAX_BLOCKS: u128 = 8;
        match cluster.count() {
            1 => Ok(()),
            _ if self.capability < 90 => {
                Err(format!("clusters need Hopper or later, and this is the {}", self.name))
            }
            2..=MAX_BLOCKS if grid.0.iter().zip(cluster.0).all(|(side, own)| side % own == 0) => {
                Ok(())
            }
            2..=MAX_BLOCKS => {
                Err(format!("the grid of {grid} is not a whole number of clusters of {cluster}"))
            }
            blocks => {
                Err(format!("a cluster has 1 to {MAX_BLOCKS} blocks, but this one has {blocks}"))
            }
        }
    }

    pub fn check_shared(&self, fixed: u64, dynamic: u64) -> Result<(), String> {
        if fixed.saturating_add(dynamic) <= self.max_shared_bytes {
            return Ok(());
        }
        let besides = if fixed > 0 {
            format!(", besides the {fixed} that it declares")
        } else {
            String::new()
        };
        Err(format!(
            "the launch asks for {dynamic} bytes of shared memory{besides}, but a block on the {} can have {}.",
            self.name, self.max_shared_bytes
        ))
    }
}

pub(crate) fn check_threads(launch: Geometry, most: u64, registers: u32) -> Result<(), String> {
    match launch.block.count() {
        threads if threads > most.into() => Err(format!(
            "a block of {threads} threads is too large for this kernel, which can have {most}. \
             The limit comes from its __launch_bounds__, or from the {registers} registers that each thread uses."
        )),
        _ => Ok(()),
    }
}

pub(crate) fn check_cooperative(launch: Geometry, at_once: u64) -> Result<(), String> {
    match launch.grid.count() {
        blocks if blocks > at_once.into() => Err(format!(
            "this kernel synchronises its whole grid, so every block must be on the card at once. \
             {at_once} blocks of this size fit, but the grid has {blocks}."
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(grid: [u64; 3], block: [u64; 3], shared: u64) -> Result<(), String> {
        Card::reference().check_shape(Geometry {
            grid: Dim3(grid),
            block: Dim3(block),
            shared_bytes: shared,
        })
    }

    #[test]
    fn the_h100s_data_sheet_puts_its_ridge_near_295() {
        let sheet = Card::reference().data_sheet().unwrap();
        assert_eq!((sheet.tensor_flops_per_s.unwrap() / sheet.bytes_per_s).round(), 295.0);
    }

    #[test]
    fn the_largest_legal_launch_passes() {
        assert_eq!(check([2_147_483_647, 65535, 65535], [32, 32, 1], 232_448), Ok(()));
    }

    #[test]
    fn one_past_each_limit_is_refused() {
        assert!(check([1, 1, 1], [33, 32, 1], 0).unwrap_err().contains("33 × 32 = 1056"));
        assert!(check([1, 1, 1], [1, 1, 65], 0).unwrap_err().contains("limit is 64"));
        assert!(check([1, 65536, 1], [1, 1, 1], 0).unwrap_err().contains("limit is 65535"));
        assert!(check([0, 1, 1], [1, 1, 1], 0).unwrap_err().contains("empty"));
        assert!(check([1, 1, 1], [1, 1, 1], 232_449).unwrap_err().contains("232448"));
    }
}
