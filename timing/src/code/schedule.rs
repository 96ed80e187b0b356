//! Orders instructions as the assembler does: loads as early as there are registers for.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};
use warpbook_sim::Value;

use super::{Access, Action, Instruction, Kind, Lowered};

/// How many earlier stores a load is compared with before it is taken to depend on them.
const STORES_COMPARED: usize = 16;

/// A run of segments, in the order in which a warp issues their instructions.
pub struct Plan {
    pub instructions: Vec<Instruction>,
    /// The place of each access or use of an `mbarrier`, by its segment's place in the run and its operation.
    pub accesses: FxHashMap<(usize, u32), u32>,
    /// Values that live only within the plan have registers of their own, below this one.
    pub registers: u32,
}

struct Node {
    part: usize,
    instruction: Instruction,
    /// The nodes whose results it reads, and the others that must come first.
    inputs: Vec<usize>,
    after: Vec<usize>,
}

impl Lowered<'_> {
    pub fn plan(&self, segments: &[u32]) -> Plan {
        let mut nodes = self.nodes(segments);
        // What is loaded early takes up to half of the registers, and fewer beside many sums.
        let all = self.registers.count;
        let room = (all / 2).min(all.saturating_sub(carried(&nodes)) * 2 / 3);
        let registers = rename(&mut nodes, self.code.registers);
        self.keep_memory_order(&mut nodes);
        keep_boundaries(&mut nodes);
        let (mut instructions, mut accesses) = (Vec::new(), FxHashMap::default());
        for Node { part, instruction, .. } in
            self.order(&nodes, room.into()).into_iter().map(|at| &nodes[at])
        {
            if matches!(instruction.kind, Kind::Memory(_) | Kind::Arrive { .. } | Kind::Poll) {
                accesses.insert((*part, instruction.operation), instructions.len() as u32);
            }
            if instruction.kind != Kind::Folded || !instruction.sources.is_empty() {
                instructions.push(instruction.clone());
            }
        }
        Plan { instructions, accesses, registers }
    }

    /// Less the branches between the segments, and the counting between unrolled turns.
    fn nodes(&self, segments: &[u32]) -> Vec<Node> {
        let mut nodes = Vec::new();
        for (part, &segment) in segments.iter().enumerate() {
            let next = segments.get(part + 1);
            let closing = self.last_of(segment).1.guard;
            let node =
                |instruction| Node { part, instruction, inputs: Vec::new(), after: Vec::new() };
            for instruction in &self.instructions[segment as usize] {
                let operation = &self.code.operations[instruction.operation as usize];
                let is_counting = next == Some(&segment)
                    && (operation.results.first() == closing.as_ref()
                        || operation.name() == "add"
                            && matches!(operation.sources[..], [_, Value::Integer(_)]));
                let kind = match instruction.kind {
                    Kind::Branch { .. } if next.is_some() => continue,
                    Kind::Arithmetic(_) if is_counting => Kind::Folded,
                    kind => kind,
                };
                let instruction = Instruction { kind, ..instruction.clone() };
                nodes.push(node(instruction));
            }
            let idle = next.into_iter().flat_map(|&next| self.idle_between(segment, next));
            nodes.extend(idle.map(node));
        }
        nodes
    }

    /// A load stays behind any store that might be to its address, and stores keep their order.
    fn keep_memory_order(&self, nodes: &mut [Node]) {
        // For shared memory, and for the rest: the stores so far, and the loads since the last.
        let mut spaces: [(Vec<usize>, Vec<usize>); 2] = Default::default();
        let mut fence = None;
        for at in 0..nodes.len() {
            let mut after = Vec::new();
            match nodes[at].instruction.kind {
                Kind::Memory(Access { is_read_only: true, .. }) => {}
                Kind::Memory(access) => {
                    let (stores, loads) = &mut spaces[usize::from(access.is_shared)];
                    after.extend(fence);
                    if access.action == Action::Load && !access.is_ordered {
                        let mut earlier = stores.iter().rev().enumerate();
                        let blocking = earlier.find(|&(back, &store)| {
                            back == STORES_COMPARED || !self.are_apart(&nodes[store], &nodes[at])
                        });
                        after.extend(blocking.map(|(_, &store)| store));
                        loads.push(at);
                    } else {
                        after.extend(stores.last().copied().into_iter().chain(loads.drain(..)));
                        stores.push(at);
                    }
                }
                Kind::Fence { .. }
                | Kind::Product { .. }
                | Kind::Commit(_)
                | Kind::Wait(..)
                | Kind::Arrive { .. } => {
                    after.extend(fence.replace(at));
                    for (stores, loads) in std::mem::take(&mut spaces) {
                        after.extend(stores.last().copied().into_iter().chain(loads));
                    }
                }
                Kind::Branch { .. } | Kind::Barrier if at + 1 == nodes.len() => after.extend(0..at),
                _ => {}
            }
            nodes[at].after.extend(after);
        }
    }

    /// Whether two accesses are at different offsets from one address.
    fn are_apart(&self, first: &Node, second: &Node) -> bool {
        let place = |node: &Node| {
            let operation = &self.code.operations[node.instruction.operation as usize];
            let (base, offset) = operation.address.clone()?;
            Some((base.register().and(node.instruction.sources.first().copied()), base, offset))
        };
        place(first).zip(place(second)).is_some_and(|(a, b)| a.0 == b.0 && a.1 == b.1 && a.2 != b.2)
    }

    /// Follows one warp, which at each cycle issues the most urgent instruction that is ready.
    fn order(&self, nodes: &[Node], mut room: i64) -> Vec<usize> {
        let is_load = |at: usize| self.load_latency(&nodes[at].instruction).is_some();
        let mut followers = vec![Vec::new(); nodes.len()];
        let mut leads_to_a_load = Vec::from_iter((0..nodes.len()).map(is_load));
        for (at, node) in nodes.iter().enumerate().rev() {
            for &input in &node.inputs {
                leads_to_a_load[input] |= leads_to_a_load[at];
                followers[input].push((at, self.latency(&nodes[input].instruction)));
            }
            node.after.iter().for_each(|&earlier| followers[earlier].push((at, 0)));
        }
        let mut unmet = Vec::from_iter(nodes.iter().map(|it| it.inputs.len() + it.after.len()));
        let mut waiting: BinaryHeap<_> =
            (0..nodes.len()).filter(|&at| unmet[at] == 0).map(|at| Reverse((0, at))).collect();
        let (mut ready, mut loads) = (BTreeSet::new(), BTreeSet::new());
        // The words that each load has fetched, until something uses them.
        let mut held = vec![0; nodes.len()];
        let (mut now, mut earliest, mut order) = (0, vec![0; nodes.len()], Vec::new());
        while order.len() < nodes.len() {
            while let Some(&Reverse((_, at))) = waiting.peek().filter(|next| next.0.0 <= now) {
                waiting.pop();
                match is_load(at) {
                    true => loads.insert(at),
                    false => ready.insert((!leads_to_a_load[at], at)),
                };
            }
            let is_stuck = ready.is_empty() && waiting.is_empty();
            let load = if room > 0 || is_stuck { loads.pop_first() } else { None };
            let Some(at) = load.or_else(|| Some(ready.pop_first()?.1)) else {
                now = waiting.peek().map_or(now, |next| next.0.0);
                continue;
            };
            order.push(at);
            now += u64::from(nodes[at].instruction.kind != Kind::Folded);
            held[at] = if is_load(at) { nodes[at].instruction.results.len() as i64 } else { 0 };
            room -= held[at];
            for &input in &nodes[at].inputs {
                let used = held[input].min(1);
                (held[input], room) = (held[input] - used, room + used);
            }
            for &(next, latency) in &followers[at] {
                earliest[next] = earliest[next].max(now + latency);
                unmet[next] -= 1;
                waiting.extend((unmet[next] == 0).then_some(Reverse((earliest[next], next))));
            }
        }
        order
    }

    fn load_latency(&self, instruction: &Instruction) -> Option<f64> {
        let latency = self.card.generation.latency;
        match instruction.kind {
            Kind::Memory(_) if instruction.results.is_empty() => None,
            Kind::Memory(access) => {
                Some(if access.is_shared { latency.shared } else { latency.l2 })
            }
            _ => None,
        }
    }

    /// The cycles that must pass after the one in which it is issued.
    fn latency(&self, instruction: &Instruction) -> u64 {
        let cycles = match instruction.kind {
            Kind::Arithmetic(arithmetic) => arithmetic.latency,
            Kind::Shuffle => self.card.generation.latency.shared,
            _ => self.load_latency(instruction).unwrap_or(0.0),
        };
        (cycles as u64).saturating_sub(1)
    }
}

/// How many values come in, are changed, and go out again, as a loop's sums do.
fn carried(nodes: &[Node]) -> u32 {
    let (mut written, mut incoming) = (FxHashSet::<&u32>::default(), FxHashSet::default());
    for Node { instruction, .. } in nodes {
        incoming.extend(instruction.sources.iter().filter(|it| !written.contains(it)));
        written.extend(&instruction.results);
    }
    incoming.intersection(&written).count() as u32
}

fn keep_boundaries(nodes: &mut [Node]) {
    let mut last = None;
    for (at, node) in nodes.iter_mut().enumerate() {
        match node.instruction.kind.is_boundary() {
            true => node.after.extend(last.replace(at).unwrap_or(0)..at),
            false => node.after.extend(last),
        }
    }
}

/// Gives each value but a register's last a register of its own, from `fresh` on, so that unrolled
/// turns can overlap. Fills in the nodes' inputs, and returns the first register that is unused.
fn rename(nodes: &mut [Node], mut fresh: u32) -> u32 {
    let mut last_writer = FxHashMap::default();
    for (at, node) in nodes.iter().enumerate() {
        last_writer.extend(node.instruction.results.iter().map(|&result| (result, at)));
    }
    // By register: its latest writer and name, and the readers of the value that it came in with.
    let (mut latest, mut first_readers) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for (at, node) in nodes.iter_mut().enumerate() {
        for source in &mut node.instruction.sources {
            match latest.get(source) {
                Some(&(writer, name)) => {
                    node.inputs.push(writer);
                    *source = name;
                }
                None => first_readers.entry(*source).or_default().push(at),
            }
        }
        for result in &mut node.instruction.results {
            let register = *result;
            if last_writer[&register] == at {
                let readers = first_readers.remove(&register).unwrap_or_default();
                node.after.extend(readers.into_iter().filter(|&reader| reader != at));
            } else {
                (*result, fresh) = (fresh, fresh + 1);
            }
            latest.insert(register, (at, *result));
        }
    }
    fresh
}
