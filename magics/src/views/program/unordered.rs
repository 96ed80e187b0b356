//! Two accesses in a program that nothing puts in order.

use serde_json::json;
use warpbook_gpu::sim::Access;
use warpbook_programs::{Actor, Excuse, Party, StreamName, Unordered};

use crate::error::CellError;
use crate::frontend::Bundle;
use crate::views::source::{quote_site, remark};
use crate::views::units::grouped;
use crate::views::{Block, Panel, Tone};

pub fn error(found: &Unordered) -> CellError {
    let Unordered { array, earlier, later, .. } = found;
    let ([did, _], [_, doing]) = (verbs(later), verbs(earlier));
    let (who, other) = (name(later), name(earlier));
    let message = format!("{who} {did} {array} while {other} could still be {doing} it");
    CellError::program(message).with(evidence(found)).with([advice(found)])
}

pub fn warning(found: &Unordered, excuse: Excuse) -> Bundle {
    let (title, why) = match excuse {
        Excuse::SameValues => (
            format!("Two streams write {} in no fixed order", found.array),
            "Both stored the same values, so the order made no difference this time. Give each stream its own output, or order them with an event.",
        ),
        Excuse::Callback => (
            format!("Only a callback comes between two streams' uses of {}", found.array),
            "That is right if the host waited for a signal from the callback. If not, order them with an event: a callback holds up only its own stream.",
        ),
    };
    let lines = [&found.later, &found.earlier].map(|party| Some(party.site.as_ref()?.line));
    Panel::new(Tone::Caution, title)
        .with([Block::Code(evidence(found).join("\n")), Block::Text(why.into())])
        .bundle("unordered", json!({ "lines": lines, "excuse": excuse }))
}

fn name(party: &Party) -> &str {
    match &party.actor {
        Actor::Host => "the host",
        Actor::Kernel(name) => name,
        Actor::Copy => "a copy",
        Actor::Memset => "a memset",
        Actor::Allocation => "cudaMallocAsync",
        Actor::Free if party.stream.is_some() => "cudaFreeAsync",
        Actor::Free => "cudaFree",
    }
}

fn verbs(party: &Party) -> [&'static str; 2] {
    match (&party.actor, party.access) {
        (Actor::Allocation, _) => ["allocated", "allocating"],
        (Actor::Free, _) => ["freed", "freeing"],
        // Where even a read is a mistake, the runtime never learns if the host meant to write.
        (Actor::Host, Access::Read) => ["used", "using"],
        (_, Access::Read) => ["read", "reading"],
        (_, Access::Write) => ["wrote", "writing"],
        (_, Access::Atomic) => ["atomically updated", "atomically updating"],
    }
}

fn place(party: &Party) -> String {
    match party.stream {
        None => "on the host".into(),
        Some(StreamName::Default) => "in the default stream".into(),
        Some(StreamName::PerThread) => "in a thread's own default stream".into(),
        Some(StreamName::Created { number, is_blocking: true }) => format!("in stream {number}"),
        Some(StreamName::Created { number, .. }) => format!("in non-blocking stream {number}"),
        Some(StreamName::Graph) => "in a graph".into(),
        Some(StreamName::OfKernel) => "in a launch from a kernel".into(),
    }
}

fn evidence(Unordered { byte, earlier, later, .. }: &Unordered) -> Vec<String> {
    let lines = |party: &Party, more: String| {
        let what = format!("{} it {}{more}", verbs(party)[1], place(party));
        party.site.as_ref().map(quote_site).into_iter().chain([remark(&what)])
    };
    lines(later, format!(", at byte {}", grouped(byte)))
        .chain(lines(earlier, String::new()))
        .collect()
}

fn advice(Unordered { earlier, later, .. }: &Unordered) -> &'static str {
    use StreamName::{Created, Default, Graph, OfKernel};
    match (earlier.stream, later.stream) {
        (_, None) if later.actor == Actor::Free => {
            "cudaFree doesn't wait for work on a pool's memory. Use cudaFreeAsync in that work's stream."
        }
        (_, None) => {
            "A launch or an asynchronous copy returns at once. First call cudaStreamSynchronize on its stream, or cudaDeviceSynchronize."
        }
        (Some(OfKernel), Some(OfKernel)) => {
            "A kernel's launches wait for each other only within one stream of one block. To follow them all, launch into cudaStreamTailLaunch."
        }
        (Some(Graph), Some(Graph)) => {
            "Only dependencies order a graph's nodes, and only streams and events order two graphs. Make the one wait for the other."
        }
        (Some(Default), Some(Created { .. })) if earlier.actor == Actor::Memset => {
            "Even cudaMemset returns at once, and a non-blocking stream doesn't wait for the default stream. Use cudaMemsetAsync in the same stream."
        }
        (Some(Default), Some(Created { .. })) | (Some(Created { .. }), Some(Default)) => {
            "A non-blocking stream and the default stream don't wait for each other. Use one stream, or cudaEventRecord and cudaStreamWaitEvent."
        }
        _ => {
            "Streams don't wait for each other. Call cudaEventRecord after the earlier work, and cudaStreamWaitEvent before the later."
        }
    }
}
