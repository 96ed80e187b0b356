//! Operands for the tests that hold two forms of an instruction equal.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::Kernel;
use crate::lanes::{ALL, Row};

/// Any bits, and more often those of floats at an edge, at a tie, or of an everyday size.
fn word() -> impl Strategy<Value = u32> {
    let edges = [0.0, 1e-45, f32::MIN_POSITIVE, 65520.0, 2147483648.0, f32::MAX, f32::INFINITY];
    let edge = prop::sample::select(edges.map(f32::to_bits).to_vec());
    prop_oneof![
        any::<u32>(),
        (edge, -1..=1, 0..2u32).prop_map(|(it, by, sign)| it.wrapping_add_signed(by) ^ sign << 31),
        (-1200..1200).prop_map(|quarters| (quarters as f32 / 4.0).to_bits()),
        (-1e10..1e10).prop_map(|x: f64| (x.to_bits() >> 32) as u32),
        (any::<u32>(), 0..32).prop_map(|(bits, zeros)| bits << zeros),
        any::<u32>().prop_map(|bits| bits & 0x83FF_83FF | 0x3C00_3800),
        any::<u32>().prop_map(|bits| bits & 0xFC01_FC01),
    ]
}

/// The same on every run.
pub fn rows(count: usize) -> Vec<Row> {
    let seeded = TestRng::deterministic_rng(RngAlgorithm::default());
    let (mut runner, word) = (TestRunner::new_with_rng(Config::default(), seeded), word());
    let mut next = || word.new_tree(&mut runner).unwrap().current();
    (0..count).map(|_| std::array::from_fn(|_| next())).collect()
}

pub fn assert_agree(text: &str, kernels: [&Kernel; 2], samples: &[Row]) {
    for sources in samples.chunks_exact(4) {
        let [one, other] = kernels.map(|kernel| {
            let mut rows = [sources, &[[0; 32]; 2]].concat();
            kernel.run(&mut rows, &[4, 0, 1, 2, 0], ALL);
            [rows[4], rows[5]]
        });
        assert_eq!(one, other, "{text} of {sources:x?}");
    }
}
