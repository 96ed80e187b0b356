//! Predicts how long a program's kernels and copies take, once anything asks for times.

use std::sync::LazyLock;

use warpbook_gpu::cubin::Usage;
use warpbook_gpu::simulator::estimate;
use warpbook_gpu::timing::{Card, Manner, Prediction, Unknown};
use warpbook_gpu::{Model, sim};

use super::Runtime;
use super::memory::Kind;
use super::timeline::Engine;
use super::work::Turn;
use crate::{COUNT_VARIABLE, Report};

static CARD: LazyLock<Card> =
    LazyLock::new(|| Model::reference().for_timing().expect("the reference card is described"));

pub type Predicted = Result<Prediction, Unknown>;

pub fn is_profiled() -> bool {
    std::env::var_os(COUNT_VARIABLE).is_some()
}

pub fn predict(
    kernel: (&sim::Program, Option<Usage>),
    launch: &sim::Launch,
    card: &warpbook_gpu::Card,
    progress: &sim::Progress,
) -> Predicted {
    // A program empties no cache between its launches.
    let manner = Manner { is_l2_cold: false, is_audited: false };
    Ok(estimate(kernel, launch, card, manner, progress)?.prediction)
}

impl Runtime {
    /// A prediction costs time, and only an event or a profiler can show it.
    pub(super) fn wants_times(&self) -> bool {
        self.events.has_recorded || is_profiled()
    }

    pub(super) fn time_kernel(&mut self, name: &str, stream: u64, predicted: Option<&Predicted>) {
        let us = predicted.and_then(|predicted| Some(predicted.as_ref().ok()?.us));
        self.timeline.add(name, stream, Engine::Kernels, us);
        if let Some(Err(unknown)) = predicted {
            self.report(Report::Unpredicted { kernel: name.into(), why: unknown.clone() });
        }
        if us.is_some() && self.memory.live.values().any(|it| it.kind == Kind::Managed) {
            let note =
                "The predicted times leave out the moving of managed memory to and from the card.";
            self.report(Report::Note(note.into()));
        }
    }

    pub(super) fn time_copy(
        &mut self,
        [from, to]: [u64; 2],
        bytes: u64,
        Turn { stream, host_waits, .. }: Turn,
    ) {
        let ends = [from, to].map(|address| self.memory.kind_at(address));
        let devices = self.memory.device_at(from).zip(self.memory.device_at(to));
        let (bytes, is_pinned) = (bytes as f64, !ends.contains(&None));
        let (name, engine, us) = match ends.map(|end| end.is_some_and(Kind::is_on_card)) {
            [false, true] => {
                ("copy to the device", Engine::ToDevice, CARD.link_us(bytes, is_pinned))
            }
            [true, false] => ("copy to the host", Engine::ToHost, CARD.link_us(bytes, is_pinned)),
            _ if devices.is_some_and(|(from, to)| from != to) => {
                ("copy between devices", Engine::ToHost, CARD.link_us(bytes, true))
            }
            [true, true] => ("copy on the device", Engine::Kernels, CARD.dram_us(2.0 * bytes)),
            [false, false] => return,
        };
        self.timeline.add(name, stream, engine, Some(us));
        if host_waits || !is_pinned {
            self.timeline.hold_host(self.timeline.end_of(stream));
        }
    }

    pub(super) fn time_fill(&mut self, bytes: u64, stream: u64) {
        self.timeline.add("memset", stream, Engine::Kernels, Some(CARD.dram_us(bytes as f64)));
    }

    pub(super) fn note_predicted_events(&mut self) {
        self.report(Report::Note(format!(
            "Event times are predicted for the {}, and were not measured. Allow {:.1} times either way for kernels, and more for copies.",
            CARD.name,
            CARD.range()
        )));
    }
}
