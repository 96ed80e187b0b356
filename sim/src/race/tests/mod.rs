//! The detector against the definition of a race, on random histories.

mod reference;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;
use crate::address::Target;
use crate::clusters::Clusters;
use crate::lanes::{ALL, Mask};

const THREADS: [usize; 5] = [0, 1, 2, 32, 33];
/// The last word is in a zone of its own.
const WORDS: usize = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Thread {
    block: usize,
    number: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Operation {
    Load,
    Store,
    Atomic,
}

#[derive(Debug, Clone, Copy)]
struct Access {
    thread: Thread,
    operation: Operation,
    scope: Option<Scope>,
    offset: u32,
    bytes: u32,
}

#[derive(Debug, Clone)]
enum Event {
    Access(Access),
    Fence(Thread, Scope),
    Barrier {
        block: usize,
    },
    /// Of the first two blocks, which are a cluster.
    ClusterBarrier,
    SyncWarp(Vec<Thread>),
    NamedBarrier {
        arriving: Vec<Thread>,
        waiting: Vec<Thread>,
    },
}

impl Event {
    fn block(&self) -> usize {
        match self {
            Self::ClusterBarrier => 0,
            Self::Access(Access { thread, .. }) | Self::Fence(thread, _) => thread.block,
            Self::Barrier { block } => *block,
            Self::SyncWarp(threads) | Self::NamedBarrier { waiting: threads, .. } => {
                threads[0].block
            }
        }
    }
}

fn event_in(block: usize, scopes: &'static [Scope]) -> impl Strategy<Value = Event> {
    let in_block = move |numbers: Vec<usize>| {
        Vec::from_iter(numbers.into_iter().map(|number| Thread { block, number }))
    };
    let threads = move || subsequence(&THREADS, 1..=3).prop_map(in_block);
    let thread = move || select(&THREADS).prop_map(move |number| Thread { block, number });
    let scope = move || select(scopes);
    // PTX gives no meaning to strong and plain accesses of different sizes, so flags are whole words.
    let place = prop_oneof![(0..4u32, 0..4u32), (select(&[4, 32]), 2..3u32)];
    let plain =
        (thread(), prop::bool::weighted(0.3), place).prop_map(|(thread, writes, (at, size))| {
            Access {
                thread,
                operation: if writes { Operation::Store } else { Operation::Load },
                scope: None,
                offset: at >> size << size,
                bytes: 1 << size,
            }
        });
    let operation = select(&[Operation::Load, Operation::Store, Operation::Atomic]);
    let strong = (thread(), operation, scope(), select(&[4, 32, 32, 32])).prop_map(
        |(thread, operation, scope, offset)| Access {
            thread,
            operation,
            scope: Some(scope),
            offset,
            bytes: 4,
        },
    );
    let lanes = prop_oneof![
        subsequence(&THREADS[..3], 2),
        Just(Vec::from_iter(0..32)),
        Just(Vec::from_iter(32..64))
    ];
    prop_oneof![
        4 => plain.prop_map(Event::Access),
        6 => strong.prop_map(Event::Access),
        4 => (thread(), scope()).prop_map(|(thread, scope)| Event::Fence(thread, scope)),
        1 => Just(Event::Barrier { block }),
        u32::from(scopes.contains(&Scope::Cluster)) => Just(Event::ClusterBarrier),
        2 => lanes.prop_map(in_block).prop_map(Event::SyncWarp),
        2 => (threads(), threads()).prop_map(|(arriving, waiting)| Event::NamedBarrier { arriving, waiting }),
    ]
}

fn history_in(blocks: usize, scopes: &'static [Scope]) -> impl Strategy<Value = Vec<Event>> {
    let stretch = (0..blocks).prop_flat_map(move |block| vec(event_in(block, scopes), 1..12));
    vec(stretch, 1..6).prop_map(|stretches| stretches.concat())
}

fn history(blocks: usize) -> impl Strategy<Value = Vec<Event>> {
    prop_oneof![
        history_in(blocks, &[Scope::Device]),
        history_in(blocks, &[Scope::Block, Scope::Device])
    ]
}

struct Block {
    order: Order,
    flags: Flags,
    has_released: bool,
}

/// The flags of the cluster and of the device, where those can reach the memory.
type Wider<'a> = [Option<&'a mut Flags>; 2];

fn mask(threads: &[Thread], warp: usize) -> Mask {
    let own = threads.iter().filter(|thread| thread.number / 32 == warp);
    own.fold(0, |mask, thread| mask | 1 << (thread.number % 32))
}

impl Block {
    /// Returns whether the event races.
    fn follow(&mut self, event: &Event, shadow: &mut Shadow, wider: Wider) -> bool {
        let order = &mut self.order;
        match event {
            Event::Access(access) => return self.access(*access, shadow, wider),
            Event::Fence(Thread { number, .. }, scope) => {
                order.fence(number / 32, 1 << (number % 32), *scope)
            }
            Event::Barrier { .. } => order.block_barrier(),
            Event::ClusterBarrier => unreachable!("that takes two blocks"),
            Event::SyncWarp(lanes) => {
                order.meet(lanes[0].number / 32, mask(lanes, lanes[0].number / 32), ALL)
            }
            Event::NamedBarrier { arriving, waiting } => {
                let mut brought = Knowledge::default();
                for warp in 0..2 {
                    let lanes = mask(arriving, warp) | mask(waiting, warp);
                    if lanes != 0 {
                        brought.join(&order.arrive(warp, lanes));
                    }
                }
                (0..2).for_each(|warp| order.learn(warp, mask(waiting, warp), &brought));
            }
        }
        false
    }

    fn access(&mut self, access: Access, shadow: &mut Shadow, [cluster, device]: Wider) -> bool {
        let Access { thread, operation, scope, offset, bytes } = access;
        let (order, word, is_shared) =
            (&mut self.order, (Target::Global(0), offset as usize), device.is_none());
        let kind = [Kind::READ, Kind::WRITE, Kind::ATOMIC][operation as usize].within(scope);
        for (flags, own) in [
            (Some(&mut self.flags), Scope::Block),
            (cluster, Scope::Cluster),
            (device, Scope::Device),
        ] {
            let Some(flags) = flags.filter(|_| scope >= Some(own)) else { continue };
            if operation != Operation::Store {
                flags.acquire(word, thread.number, order);
            }
            let releases =
                kind.writes() && flags.release(word, kind.is_atomic(), (thread.number, own), order);
            self.has_released |= releases && own > Scope::Block;
        }
        let record = order.record(thread.number, kind, 1);
        let accesses = Accesses { record, mask: 1 << record.lane(), bytes, offsets: [offset; 32] };
        if is_shared && shadow.postpone(accesses, order) {
            return false;
        }
        matches!(shadow.access(offset, bytes, record, order), Some(Finding::Race(_)))
    }
}

fn block(number: u64, history: &[Event]) -> Block {
    let scope = |event: &Event| if let Event::Access(access) = event { access.scope } else { None };
    let least_scope = history.iter().filter_map(scope).min().unwrap_or(Scope::Device);
    Block {
        order: Order::new(number, Clusters::new([40, 1, 1], [2, 1, 1]), 2, least_scope),
        flags: Flags::default(),
        has_released: false,
    }
}

fn first_in_shared(history: &[Event]) -> Option<usize> {
    let (mut block, mut shadow) = (block(0, history), Shadow::new(WORDS, false));
    history.iter().position(|event| block.follow(event, &mut shadow, [None, None]))
}

fn meet_in_cluster(blocks: &mut [Block]) {
    let mut brought = Knowledge::default();
    for block in &mut *blocks {
        (0..2).for_each(|warp| brought.join(&block.order.arrive(warp, ALL)));
    }
    for block in blocks {
        (0..2).for_each(|warp| block.order.learn(warp, ALL, &brought));
        block.has_released = true;
    }
}

/// A block ends with its last event.
fn first_in_global(history: &[Event]) -> Option<usize> {
    let (numbers, mut ledger) = ([0, 1, 39], Ledger::new(&[WORDS], WORDS, 64));
    let mut blocks = numbers.map(|number| block(number, history));
    let mut cluster_flags = [(); 2].map(|()| Flags::default());
    history.iter().enumerate().position(|(at, event)| {
        if let Event::ClusterBarrier = event {
            meet_in_cluster(&mut blocks[..2]);
            return false;
        }
        let wider = &mut cluster_flags[event.block() / 2];
        let (block, number) = (&mut blocks[event.block()], numbers[event.block()] as u32);
        let mut shadow = ledger.lend((0, 0));
        let races = block.follow(event, &mut shadow, [Some(wider), Some(&mut ledger.flags)]);
        let goes_on = history[at + 1..]
            .iter()
            .any(|later| later.block() == event.block() || matches!(later, Event::ClusterBarrier));
        ledger.keep((0, 0), shadow, number, goes_on || block.has_released);
        if !goes_on {
            ledger.end(number, block.has_released);
        }
        races
    })
}

/// Checks the history up to each of its races. That access is then left out, to go on with the rest.
fn agree(
    mut history: Vec<Event>,
    detector: fn(&[Event]) -> Option<usize>,
) -> Result<(), TestCaseError> {
    loop {
        let expected = reference::first_race(&history);
        prop_assert_eq!(detector(&history), expected, "{:?}", history);
        let Some(at) = expected else { return Ok(()) };
        history.remove(at);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_race_in_shared_memory_is_reported_exactly_when_there_is_one(history in history(1)) {
        agree(history, first_in_shared)?;
    }

    #[test]
    fn a_race_in_global_memory_is_reported_exactly_when_there_is_one(history in history(3)) {
        agree(history, first_in_global)?;
    }

    #[test]
    fn the_same_holds_with_the_scope_and_the_barrier_of_a_cluster(history in history_in(3, &[Scope::Block, Scope::Cluster, Scope::Device])) {
        agree(history, first_in_global)?;
    }
}
