//! The clusters that a kernel takes, and what a thread can ask about its own.

use super::{Program, Rows, Slot};
use crate::clusters::volume;

impl Program {
    /// The shape of its clusters in a launch that asks for this one, or why a card refuses that.
    pub fn cluster_shape(
        &self,
        grid: [u32; 3],
        asked: Option<[u32; 3]>,
    ) -> Result<[u32; 3], String> {
        let shape = match (self.cluster, asked) {
            (Some(own), Some(asked)) if own != asked => {
                return Err(format!(
                    "the launch asks for clusters of {}, but the kernel declares them as {}",
                    text(asked),
                    text(own)
                ));
            }
            (None, None) if self.must_have_clusters => {
                return Err("this kernel must be launched with a size for its clusters".into());
            }
            (own, asked) => own.or(asked).unwrap_or([1; 3]),
        };
        if grid.iter().zip(shape).any(|(side, own)| side.checked_rem(own) != Some(0)) {
            let (grid, shape) = (text(grid), text(shape));
            return Err(format!("the grid of {grid} is not a whole number of clusters of {shape}"));
        }
        match self.max_cluster_blocks {
            Some(most) if volume(shape) > most.into() => Err(format!(
                "the kernel's __launch_bounds__ allow clusters of up to {most}, but this one has {}",
                volume(shape)
            )),
            _ => Ok(shape),
        }
    }

    /// From `__cluster_dims__`.
    pub fn declared_cluster(&self) -> Option<[u32; 3]> {
        self.cluster
    }
}

fn text(shape: [u32; 3]) -> String {
    let axes = shape.iter().rposition(|&side| side != 1).unwrap_or(0);
    Vec::from_iter(shape[..=axes].iter().map(u32::to_string)).join(" × ")
}

/// Those with a number are for that axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ClusterRegister {
    /// In the grid.
    Cluster(usize),
    /// The grid's size, in clusters.
    Layout(usize),
    /// In the cluster.
    Block(usize),
    Shape(usize),
    Rank,
    Size,
    IsExplicit,
}

/// About an address in the cluster's shared memory. The answer has two rows.
pub struct PeerQuery {
    pub to: Slot,
    pub address: Rows,
    pub is_generic: bool,
    pub question: Question,
}

#[derive(Clone, Copy)]
pub enum Question {
    /// The same place in the block of this rank.
    Twin {
        rank: Slot,
    },
    /// Of the block that it leads to.
    Rank,
    IsOwn,
}
