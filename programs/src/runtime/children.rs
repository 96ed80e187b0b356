//! Launches from a kernel. A card may start one at any time after it is made, and here that is once
//! its parent's threads have all ended. They are then checked against each other, as streams are.

use std::collections::HashMap;
use std::rc::Rc;

use warpbook_gpu::sim::{Access, Child, Follows};
use warpbook_gpu::{Dim3, Geometry};

use super::Runtime;
use super::errors::{Failure, Outcome};
use super::footprint::Footprint;
use super::in_flight::{Collision, InFlight};
use super::launch::{Configuration, Launch};
use super::modules::Kernel;
use super::order::{Clock, Order};
use super::repeats::Repeat;
use crate::{Actor, Excuse, Party, Report, StreamName, Unordered};

/// A grid whose threads have ended, and whose launches have not.
struct Parent {
    kernel: Rc<Kernel>,
    /// The next is last.
    waiting: Vec<Child>,
    has_seen_error: bool,
    /// Its own work, and that with all that has come of it so far.
    own: Clock,
    all: Clock,
    /// By block, and by block and handle.
    blocks: HashMap<u64, Clock>,
    streams: HashMap<(u64, u64), Clock>,
    /// Of its launch that is running.
    running: (u64, Follows),
}

#[derive(Clone)]
struct Ran {
    kernel: Rc<Kernel>,
    line: u32,
    has_atomics: bool,
}

impl Parent {
    /// Also returns all that it follows.
    fn next(&mut self) -> Option<(Child, Clock)> {
        let child = self.waiting.pop()?;
        self.running = (child.maker, child.follows);
        let ahead = match child.follows {
            Follows::Nothing => None,
            Follows::Stream(stream) => self.streams.get(&(child.maker, stream)),
            Follows::Block => self.blocks.get(&child.maker),
            Follows::All => Some(&self.all),
        };
        Some((child, ahead.unwrap_or(&self.own).clone()))
    }

    /// The launch that was running has ended, with all of its own.
    fn end_child(&mut self, clock: Clock) {
        let (block, follows) = self.running;
        self.all.join(&clock);
        if matches!(follows, Follows::Stream(_) | Follows::Block) {
            self.blocks.entry(block).or_default().join(&clock);
        }
        if let Follows::Stream(stream) = follows {
            self.streams.insert((block, stream), clock);
        }
    }
}

impl Runtime {
    /// To its stream, a launch and all that comes of it are one piece of work.
    pub(super) fn simulate_with_children(
        &mut self,
        launch: &Launch,
        stream: u64,
    ) -> Outcome<Rc<Footprint>> {
        let done = self.simulate(launch, stream)?;
        if done.children.is_empty() {
            return Ok(done.footprint);
        }
        let (mut touches, mut order, mut in_flight) =
            (done.footprint.0.clone(), Order::default(), InFlight::default());
        let mut parents = vec![self.parent(launch.kernel.clone(), done, Clock::default())];
        while let Some(parent) = parents.last_mut().filter(|_| self.fatal.is_none()) {
            if self.host.is_gone() {
                return Err(Failure::Gone);
            }
            let Some((child, mut clock)) = parent.next() else {
                let ended = parents.pop().map(|parent| parent.all);
                parents.last_mut().zip(ended).into_iter().for_each(|(it, all)| it.end_child(all));
                continue;
            };
            let (line, epoch) = (child.line, self.memory.epoch);
            let Some(launch) = self.accept(&parent.kernel, child, parent.has_seen_error)? else {
                continue;
            };
            let done = self.simulate(&launch, stream)?;
            let has_atomics = done.footprint.0.iter().any(|touch| touch.access == Access::Atomic);
            let ran = Ran { kernel: launch.kernel.clone(), line, has_atomics };
            // Two that use atomics may be ordered by them, as through a queue of work.
            let is_race = |it: &Collision<Ran>| !(has_atomics && it.earlier.has_atomics);
            if let Some(collision) = in_flight.collisions(&done.footprint, &clock).find(is_race) {
                self.report_siblings(collision, &ran, epoch);
            }
            let stamp = order.stamp(&mut clock);
            in_flight.add(&done.footprint, &clock, stamp, &ran);
            touches.extend(done.footprint.0.iter().cloned());
            parents.push(self.parent(launch.kernel, done, clock));
        }
        Ok(Footprint(touches).into())
    }

    fn parent(&mut self, kernel: Rc<Kernel>, done: Repeat, own: Clock) -> Parent {
        let (mut waiting, most) = (done.children, self.most_pending_launches());
        if waiting.len() as u64 > most {
            self.report(Report::Note(format!(
                "{} made more than {most} launches. A card may refuse some if that many are pending at once, unless cudaLimitDevRuntimePendingLaunchCount is raised.",
                kernel.name
            )));
        }
        waiting.sort_by_key(|child| child.follows == Follows::All);
        waiting.reverse();
        let (blocks, streams) = Default::default();
        let (has_seen_error, all, running) =
            (done.has_seen_error, own.clone(), (0, Follows::Nothing));
        Parent { kernel, waiting, has_seen_error, own, all, blocks, streams, running }
    }

    /// `epoch` is the memory's, from before the later one ran.
    fn report_siblings(&mut self, collision: Collision<Ran>, later: &Ran, epoch: u64) {
        let Collision { address, access, earlier_access, earlier, .. } = collision;
        let Some((allocation, offset)) = self.memory.find(address) else { return };
        let is_same =
            [access, earlier_access] == [Access::Write; 2] && allocation.changed_in <= epoch;
        let excuse = is_same.then_some(Excuse::SameValues);
        let party = |ran: &Ran, access| Party {
            actor: Actor::Kernel(ran.kernel.name.clone()),
            access,
            stream: Some(StreamName::OfKernel),
            site: self.modules.listing.site(ran.line),
        };
        let lines = (earlier.line.min(later.line), earlier.line.max(later.line));
        let (earlier, later) = (party(&earlier, earlier_access), party(later, access));
        let unordered =
            Unordered { array: allocation.label(), byte: offset as u64, earlier, later, excuse };
        if self.collided.insert(crate::hash_of((lines, excuse))) {
            self.report(Report::Unordered(unordered.into()));
        }
    }

    fn accept(
        &mut self,
        parent: &Kernel,
        child: Child,
        has_seen_error: bool,
    ) -> Outcome<Option<Launch>> {
        let (function, kernel) = self.child_kernel(parent, &child.symbol)?;
        let [grid, block] = [child.grid, child.block].map(|shape| Dim3(shape.map(u64::from)));
        let geometry = Geometry { grid, block, shared_bytes: child.shared_bytes.into() };
        let configuration = Configuration { geometry, cluster: None, is_cooperative: false };
        let why = match self.check_launch(function, &kernel, configuration) {
            Err((_, why)) => why,
            Ok(()) if child.is_refused => {
                "a launch from a kernel can have 48 KiB of dynamic shared memory".into()
            }
            Ok(()) => {
                return Ok(Some(Launch {
                    kernel,
                    geometry,
                    cluster: None,
                    values: child.arguments,
                }));
            }
        };
        let site = self.modules.listing.site(child.line);
        if self.report(Report::Refused { symbol: child.symbol, geometry, why, site }) {
            if child.is_refused && has_seen_error && !self.has_unasked_errors {
                Report::Asked.send();
            } else {
                self.has_unasked_errors = true;
            }
        }
        Ok(None)
    }
}
