//! Whole runs on PTX written by hand, and on damaged copies of it.

mod generated;
mod vast;

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

/// Each thread stores the sum of 1 to its number, times its neighbour's factor.
const KERNEL: &str = include_str!("tests/triangles.ptx");

/// Damage can make a loop endless.
const PATIENCE: Duration = Duration::from_millis(50);

fn launch(ptx: &str, checks: Checks) -> Result<Outcome, Error> {
    launch_in(ptx, checks, 4, (ptx != KERNEL).then_some(PATIENCE))
}

fn launch_in(
    ptx: &str,
    checks: Checks,
    threads: u32,
    limit: Option<Duration>,
) -> Result<Outcome, Error> {
    let program = Program::new(
        &Source { ptx: &[ptx], files: &[("cell.cu", 0)], ..Source::default() },
        "triangles",
    )?;
    let launch = Launch {
        grid: [1; 3],
        block: [threads, 1, 1],
        cluster: None,
        shared_bytes: 0,
        hardware: Hardware { multiprocessors: 132, resident_warps: 64, stack_bytes: 1024 },
        arguments: vec![Argument::Pointer { buffer: 0, byte_offset: 0 }],
        buffers: vec![Buffer { name: "y".into(), bytes: &[0; 16], ..Buffer::default() }],
        variables: &BTreeMap::new(),
        images: &BTreeMap::new(),
        heap: &Heap::default(),
    };
    let (progress, (finished, waiting)) = (&Progress::default(), channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let is_late = limit
                .is_some_and(|limit| waiting.recv_timeout(limit) == Err(RecvTimeoutError::Timeout));
            progress.cancel.store(is_late, std::sync::atomic::Ordering::Relaxed);
        });
        let outcome = run(
            &program,
            &launch,
            &Options { checks, count: true, trace: Some(0..1), ..Options::default() },
            progress,
        );
        drop(finished);
        outcome
    })
}

#[test]
fn a_loop_a_call_a_jump_table_and_a_shuffle_give_the_values_worked_by_hand() {
    let outcome = launch(KERNEL, Checks::Cuda).unwrap();
    assert_eq!(outcome.faults, []);
    assert_eq!(
        outcome.buffers[0].as_deref(),
        Some([0u32, 10, 60, 60].map(u32::to_le_bytes).as_flattened())
    );
    assert_eq!(outcome.counters.by_line[&7].global_store_requests, 1);
}

#[test]
fn an_unknown_modifier_is_unsupported_rather_than_ignored() {
    let error = launch(&KERNEL.replace("mul.lo.s32", "mul.lo.odd.s32"), Checks::Cuda).unwrap_err();
    assert_eq!(
        error,
        Error::Unsupported { what: "the instruction `mul.lo.odd.s32`".into(), line: 7 }
    );
}

fn tree_without_positions(ptx: &str) -> String {
    let mut module =
        crate::ptx::parse(&Source { ptx: &[ptx], files: &[("cell.cu", 0)], ..Source::default() })
            .unwrap();
    for function in &mut module.functions {
        function.body_start = 0;
        function.statements.iter_mut().for_each(|statement| statement.span = 0..0);
    }
    format!("{module:?}")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_ptx_is_refused_or_run_within_its_array(edits in prop::collection::vec(any::<(usize, usize, bool)>(), 1..3), checked: bool) {
        let mut pieces: Vec<_> = KERNEL.split_inclusive([' ', ',', ';', '\n', '[', ']']).filter(|piece| *piece != " ").collect();
        let spare: Vec<_> = pieces.iter().copied().chain(["", "-1,", "4294967295", "é", "{", "}", "\"", "%r99,", "_,", "0f7FC00000,"]).collect();
        for (at, from, is_alike) in edits {
            let at = at % pieces.len();
            // A piece of the same sort is likelier to get past the parser.
            let sort = |piece: &str| (piece.starts_with('%'), piece.contains('.'), piece.chars().last());
            let choices: Vec<_> = spare.iter().filter(|piece| !is_alike || sort(piece) == sort(pieces[at])).collect();
            pieces[at] = choices[from % choices.len()];
        }
        if let Ok(outcome) = launch(&pieces.concat(), if checked { Checks::Cuda } else { Checks::Basic }) {
            prop_assert!(outcome.buffers[0].as_ref().is_none_or(|bytes| bytes.len() == 16));
        }
    }

    #[test]
    fn spacing_and_comments_change_nothing(gap in r"[ \t\n]{1,3}(/\* [a-z;{]{0,4} \*/|// [a-z;}]{0,4}\n)?") {
        let spaced = KERNEL.replace(";\n", &format!("{gap};\n")).replace(", %", &format!(",{gap}%"));
        prop_assert_eq!(tree_without_positions(&spaced), tree_without_positions(KERNEL));
    }
}
