//! Holds the routines, in each instruction set that the processor has, to plain matrix arithmetic.

use super::vectors::Portable;
use super::*;
use crate::alu::{BF16, E4M3, E5M2, F16, Rounding, Type, canonical, samples};
use crate::lanes::Row;
use crate::program::{Factor, Fragment, Product, Slot};

const HALF: Type = Type::Narrow { format: F16, pair: false };
const BRAIN: Type = Type::Narrow { format: BF16, pair: false };
const WHOLE: Type = Type::Signed(32);
const FP8: [Type; 2] =
    [Type::Fp8 { format: E4M3, pair: false }, Type::Fp8 { format: E5M2, pair: false }];

/// Of A, B and the sums.
const TYPES: [[Type; 3]; 7] = [
    [HALF, HALF, Type::F32],
    [HALF, HALF, HALF],
    [BRAIN, BRAIN, Type::F32],
    [Type::Tf32, Type::Tf32, Type::F32],
    [FP8[0], FP8[1], Type::F32],
    [Type::Signed(8), Type::Unsigned(8), WHOLE],
    [Type::F64; 3],
];
const SHAPES: [[usize; 3]; 8] = [
    [16, 16, 16],
    [32, 8, 16],
    [8, 32, 16],
    [16, 16, 8],
    [16, 8, 32],
    [16, 8, 16],
    [16, 8, 4],
    [8, 8, 4],
];

macro_rules! with_each {
    ($vectors:ident => $body:expr) => {
        #[cfg(target_arch = "x86_64")]
        if let Some($vectors) = x86::Avx512::detect() {
            $vectors.enter(|| $body);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some($vectors) = x86::Avx2::detect() {
            $vectors.enter(|| $body);
        }
        let $vectors = Portable;
        $body;
    };
}

/// A, B and the sums, from rows 0, 32 and 64.
fn fragments([m, n, k]: [usize; 3], types: [Type; 3]) -> Option<[Fragment; 3]> {
    let fragment = |role: usize, outer: usize, inner: usize| {
        let size = types[role].bytes();
        let run = if role == 2 { 2 } else { (4 / size).max(1) };
        let words = (32 * role..).take(outer * inner * size / 128).map(Slot::in_frame).collect();
        Fragment::new([outer, inner, run], role == 1, types[role], words)
    };
    let fits = m * n * types[2].bytes().max(4) <= 128 * MAX_SUM_WORDS;
    Some([fragment(0, m, k)?, fragment(1, n, k)?, fragment(2, m, n)?]).filter(|_| fits)
}

/// Sets of rows: with any values, and with none whose exponent has its top bit set.
fn registers() -> Vec<Vec<Row>> {
    let wild = samples::rows(4 * 96);
    let tame = Vec::from_iter(wild.iter().map(|row| row.map(|word| word & 0xBFBF_BFBF)));
    wild.chunks(96).chain(tame.chunks(96)).map(<[Row]>::to_vec).collect()
}

/// The bits of each element, in row-major order.
fn elements(fragment: &Fragment, rows: &[Row]) -> Vec<u64> {
    let (size, mut matrix) = (fragment.element.bytes(), vec![0; fragment.positions.len()]);
    let word = |word: usize, lane: usize| u64::from(rows[fragment.words[word].row(0)][lane % 32]);
    for (at, &position) in fragment.positions.iter().enumerate() {
        matrix[usize::from(position)] = match at * size {
            _ if size == 8 => word(at / 32 * 2, at) | word(at / 32 * 2 + 1, at) << 32,
            byte => word(byte / 128, byte / 4) >> (8 * (byte % 4)) & ((1 << (8 * size)) - 1),
        };
    }
    matrix
}

fn values(fragment: &Fragment, rows: &[Row]) -> Vec<f64> {
    let value = |bits: u64| match fragment.element {
        Type::Narrow { format, .. } | Type::Fp8 { format, .. } => format.decode(bits as u32),
        Type::Tf32 => f32::from_bits(bits as u32 & !0x1FFF).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits),
        Type::Signed(8) => (bits as i8).into(),
        _ => (bits as i32).into(),
    };
    elements(fragment, rows).into_iter().map(value).collect()
}

fn expected(fragments: &[Fragment; 3], rows: &[Row], saturates: bool) -> Vec<u64> {
    let [a, b, c] = fragments.each_ref().map(|fragment| values(fragment, rows));
    let (depth, n) = (fragments[0].inner, fragments[2].inner);
    let sum = |at: usize| {
        let pairs = (0..depth).map(|k| (a[at / n * depth + k], b[k * n + at % n]));
        let wide = pairs.clone().fold(c[at], |sum, (a, b)| sum + a * b);
        let single = pairs.fold(c[at] as f32, |sum, (a, b)| sum + a as f32 * b as f32);
        match fragments[2].element {
            Type::F64 => wide.to_bits(),
            Type::F32 => canonical(single).to_bits().into(),
            WHOLE if saturates => (wide as i32 as u32).into(),
            WHOLE => (wide as i64 as u32).into(),
            _ => F16.encode(single.into(), Rounding::Nearest).into(),
        }
    };
    (0..c.len()).map(sum).collect()
}

#[test]
fn mma_adds_the_products_in_order_for_every_shape_and_type() {
    let cases = SHAPES.iter().flat_map(|&shape| TYPES.map(|types| fragments(shape, types)));
    let registers = registers();
    for ref fragments @ [ref a, ref b, ref c] in cases.flatten() {
        for (rows, saturates) in registers.iter().zip([false, true].into_iter().cycle()) {
            let (row, want) =
                (|slot: Slot| &rows[slot.row(0)], expected(fragments, rows, saturates));
            let check = |run: &dyn Fn(&mut [Row; MAX_SUM_WORDS])| {
                let mut after = rows.clone();
                run(after[64..].first_chunk_mut().unwrap());
                // Which NaN an f64 operation keeps is up to the processor.
                let plain = |bits: u64| if f64::from_bits(bits).is_nan() { !0 } else { bits };
                let is_right =
                    elements(c, &after).into_iter().map(plain).eq(want.iter().map(|&it| plain(it)));
                assert!(is_right, "{:?} in {} by {} by {}", a.element, c.outer, c.inner, a.inner);
            };
            check(&|results| multiply([a, b, c, c], saturates, row, results));
            if c.element != Type::F64 {
                with_each!(vectors => check(&|results| {
                    mma::multiply_with(vectors, [a, b, c, c], saturates, &row, results)
                }));
            }
        }
    }
}

#[test]
fn wgmma_gives_what_mma_does_whether_or_not_b_is_transposed() {
    for (types, rows) in
        TYPES[..6].iter().flat_map(|it| registers().into_iter().map(move |rows| (*it, rows)))
    {
        let fragments = fragments([16, 16, 32 / types[0].bytes()], types).unwrap();
        let unused = Factor::Registers(Default::default());
        let product = Product {
            factors: [(unused, types[0]), (unused, types[1])],
            sums: fragments[2].words.clone(),
            sum_registers: Vec::new(),
            sum: types[2],
            columns: 16,
            adds: Slot::default(),
            negates: false,
            saturates: true,
        };
        for is_transposed in [false, types[1].bytes() == 2] {
            let tiles = rows[32..36].iter();
            let memory = Vec::from_iter(
                tiles.flat_map(|it| if is_transposed { transpose(it) } else { *it }),
            );
            let line =
                |at: u32| if is_transposed { at } else { at / 16 * 16 + at % 2 * 8 + at % 16 / 2 };
            let offsets = Vec::from_iter((0..32).map(|at| 16 * line(at)));
            let b = Chunks { memory: &memory, offsets: &offsets, is_transposed };
            let factors = [chunks_of_registers(rows[..4].as_flattened()), b];
            with_each!(vectors => {
                let mut after = rows.clone();
                wgmma::accumulate_with(vectors, &product, factors, &mut after, &|slot| slot.row(0));
                assert_eq!(elements(&fragments[2], &after), expected(&fragments, &rows, true));
            });
        }
    }
}

#[test]
fn a_stored_fragment_lies_by_rows_or_by_columns_and_loads_as_it_was() {
    let rows = samples::rows(96);
    let cases = SHAPES.iter().flat_map(|&shape| TYPES.map(|types| fragments(shape, types)));
    for (role, fragment) in cases.flatten().flat_map(|it| it.into_iter().enumerate()) {
        for by_rows in [true, false] {
            let layout = Layout { inner_is_contiguous: by_rows == (role != 1), stride_bytes: 272 };
            let (own, size) =
                (&rows[32 * role..][..fragment.words.len()], fragment.element.bytes());
            let mut bytes = vec![0; 32 * layout.stride_bytes];
            store_fragment(&fragment, layout, |word| &own[word], &mut bytes);
            let width = if role == 1 { fragment.outer } else { fragment.inner };
            for (at, bits) in elements(&fragment, &rows).into_iter().enumerate() {
                let (line, along) =
                    if by_rows { (at / width, at % width) } else { (at % width, at / width) };
                assert_eq!(bytes[272 * line + size * along..][..size], bits.to_le_bytes()[..size]);
            }
            let mut loaded = vec![[!0; 32]; own.len()];
            load_fragment(&fragment, layout, &bytes, &mut loaded);
            assert_eq!(loaded, own);
        }
    }
}

#[test]
fn a_lane_of_ldmatrix_gets_two_neighbours_in_a_line_or_if_transposed_in_a_column() {
    let bytes = Vec::from_iter((0..128u16).flat_map(u16::to_le_bytes));
    assert_eq!(load_tile(&bytes, |line| 32 * line, false)[5], 18 | 19 << 16);
    assert_eq!(load_tile(&bytes, |line| 32 * line, true)[5], 33 | 49 << 16);
}
