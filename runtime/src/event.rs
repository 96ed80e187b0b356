//! What the runtime tells its caller while it works.

use serde::{Deserialize, Serialize};
use warpbook_gpu::Site;
use warpbook_gpu::simulator::Progress;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeviceKind {
    #[serde(rename = "gpu")]
    Gpu,
    #[serde(rename = "sim")]
    Simulator,
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// By a kernel's `printf`.
    Printed(&'a str),
    Progress {
        kernel: &'a str,
        progress: Progress,
        /// Of the loop that it was last seen in.
        site: Option<Site>,
    },
    ProgressEnded,
    /// A device's worker was replaced, so these `__device__` variables lost their values.
    Restarted(DeviceKind, &'a [String]),
    /// This template instance needed a new module, whose `__device__` variables start afresh.
    Recompiled(&'a str),
    /// Another process used the card while its roofs were measured, so they were not kept.
    RoofsDisturbed,
}

pub type Events<'a> = &'a mut dyn FnMut(Event);
