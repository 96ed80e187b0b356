//! An array of more than 4 GiB. Its pages of zeros take no memory.

use std::collections::BTreeMap;

use crate::*;

/// Where an offset of 32 bits starts again from 0.
const WRAP: usize = 1 << 32;
const BYTES: usize = WRAP + 64;

/// See `far.ptx`. The array's words at 0 and at [`WRAP`] are 10 and 20.
fn copy([from, to, step]: [usize; 3], blocks: u32, threads: u32) -> Outcome {
    let source = Source { ptx: &[include_str!("far.ptx")], ..Source::default() };
    let mut bytes = vec![0; BYTES];
    (bytes[0], bytes[WRAP]) = (10, 20);
    let pointer = |offset| Argument::Pointer { buffer: 0, byte_offset: offset as u64 };
    let launch = Launch {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        cluster: None,
        shared_bytes: 0,
        hardware: Hardware { multiprocessors: 132, resident_warps: 64, stack_bytes: 1024 },
        arguments: vec![pointer(from), pointer(to), Argument::Bytes(step.to_le_bytes().into())],
        buffers: vec![Buffer { bytes: &bytes, is_output: true, ..Buffer::default() }],
        variables: &BTreeMap::new(),
        images: &BTreeMap::new(),
        heap: &Heap::default(),
    };
    let options =
        Options { checks: Checks::Cuda, footprints: Footprints::All, ..Options::default() };
    run(&Program::new(&source, "far").unwrap(), &launch, &options, &Progress::default()).unwrap()
}

#[test]
fn two_lanes_that_are_4_gib_apart_reach_different_words_and_do_not_race() {
    let outcome = copy([0, 8, WRAP], 1, 2);
    assert_eq!(outcome.faults, []);
    let bytes = outcome.buffers[0].as_ref().unwrap();
    assert_eq!([bytes[8], bytes[WRAP + 8]], [11, 21]);
    let written = &outcome.footprints[0][Access::Write as usize];
    assert_eq!(Vec::from_iter(written.runs()), [8..12, WRAP + 8..WRAP + 12]);
}

#[test]
fn an_overrun_past_4_gib_names_its_own_byte() {
    let faults = copy([0, BYTES, 0], 1, 1).faults;
    let Cause::OutOfBounds { element, .. } = &faults[0].cause else { panic!("{faults:?}") };
    assert_eq!(element.byte_offset, BYTES as i64);
}

#[test]
fn a_race_between_blocks_past_4_gib_names_its_own_byte() {
    let faults = copy([0, WRAP + 8, 0], 2, 1).faults;
    let Cause::Race { element, .. } = &faults[0].cause else { panic!("{faults:?}") };
    assert_eq!(element.byte_offset, WRAP as i64 + 8);
}
