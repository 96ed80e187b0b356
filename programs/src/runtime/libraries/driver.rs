//! Of the driver API, what a program needs to make tensor maps.

use warpbook_gpu::sim::{Axis, MapElement, TensorMap};

use crate::runtime::Runtime;
use crate::runtime::errors::{Code, Outcome, misuse, unsupported};
use crate::runtime::host::{Call, ints, words};

const ENCODE: &str = "cuTensorMapEncodeTiled";
const ORDER_ADVICE: &str = "List the innermost dimension first. Sizes count elements. Strides count bytes, and leave out the innermost.";

impl Runtime {
    pub(super) fn call_driver(&mut self, call: &Call) -> Outcome {
        let [a, b, ..] = call.arguments;
        match call.name.as_str() {
            "cuInit" => Ok(()),
            // These calls have only one way to fail.
            "cuGetErrorString" | "cuGetErrorName" => {
                let text = match (self.asked(a as u32), call.name == "cuGetErrorName") {
                    (0, true) => "CUDA_SUCCESS",
                    (0, false) => "no error",
                    (_, true) => "CUDA_ERROR_INVALID_VALUE",
                    (_, false) => "invalid argument",
                };
                let kept = self.kept_text(text)?;
                self.put(b, kept)
            }
            "cuTensorMapReplaceAddress" => self.aim_map(a, b),
            _ => {
                let arguments = words(&self.read(a, 8 * 12)?);
                self.encode_map(arguments)
            }
        }
    }

    /// `encode` is where the program has that one function.
    pub(in crate::runtime) fn entry_point(
        &mut self,
        [name, out, status, encode]: [u64; 4],
    ) -> Outcome {
        match self.host.read_text(name)?.as_str() {
            ENCODE if status == 0 => self.put(out, encode),
            ENCODE => self.put(out, encode).and_then(|()| self.put_int(status, 0)),
            other => Err(unsupported(format!("the driver API's {other}"))),
        }
    }

    fn aim_map(&mut self, map: u64, address: u64) -> Outcome {
        if !address.is_multiple_of(16) {
            let what = "was given an array that doesn't start at a multiple of 16 bytes";
            return misuse(Code::InvalidValue, what, "Start it where cudaMalloc's memory does.");
        }
        let address = self.registered.map(address);
        self.put(map, address)
    }

    fn encode_map(&mut self, arguments: [u64; 12]) -> Outcome {
        let [map, element, rank, address, extents, strides, sides, steps, ..] = arguments;
        let [.., interleave, swizzle, _, fill] = arguments.map(|word| word as u32);
        let (rank, (element, bytes)) = (rank as u32 as usize, element_of(element as u32)?);
        if !(1..=5).contains(&rank) {
            return misuse(
                Code::InvalidValue,
                format!("was given a rank of {rank}"),
                "It is 1 to 5.",
            );
        }
        let (extents, sides) = (self.read(extents, 8 * rank)?, self.read(sides, 4 * rank)?);
        let strides = [&bytes.to_ne_bytes()[..], &self.read(strides, 8 * (rank - 1))?].concat();
        if interleave != 0 || self.read(steps, 4 * rank)?.chunks(4).any(|it| ints(it) != [1]) {
            return Err(unsupported("a tensor map that is interleaved, or has element strides"));
        }
        let axes = Vec::from_iter((0..rank).map(|at| Axis {
            extent: words::<1>(&extents[8 * at..])[0].try_into().unwrap_or(0),
            stride_bytes: words::<1>(&strides[8 * at..])[0],
            side: ints::<1>(&sides[4 * at..])[0],
        }));
        let swizzle = match swizzle {
            0 => 0,
            1..=3 => 16 << swizzle,
            _ => {
                return misuse(
                    Code::InvalidValue,
                    "was given a swizzle that Hopper lacks",
                    "It has those of 32, 64 and 128 bytes.",
                );
            }
        };
        if let Some(what) = refusal(&axes, swizzle) {
            return misuse(Code::InvalidValue, format!("was given {what}"), ORDER_ADVICE);
        }
        self.aim_map(map, address)?;
        let rest = TensorMap::new(element, axes, swizzle, fill != 0);
        self.put_bytes(map + 8, &Vec::from_iter(rest.after_address()))
    }
}

/// Of a `CUtensorMapDataType`, with its bytes.
fn element_of(number: u32) -> Outcome<(MapElement, u64)> {
    use MapElement::{Bf16, F16, F32, F64, I32, I64, U8, U16, U32, U64};
    let known = [
        (U8, 1),
        (U16, 2),
        (U32, 4),
        (I32, 4),
        (U64, 8),
        (I64, 8),
        (F16, 2),
        (F32, 4),
        (F64, 8),
        (Bf16, 2),
    ];
    let uncovered = || unsupported("a tensor map that rounds, flushes or packs its elements");
    known.get(number as usize).copied().ok_or_else(uncovered)
}

fn refusal(axes: &[Axis], swizzle: u32) -> Option<String> {
    let row_bytes = u64::from(axes[0].side) * axes[0].stride_bytes;
    let is_unusable = |stride: &u64| !stride.is_multiple_of(16) || *stride >= 1 << 40;
    Some(if axes.iter().any(|axis| axis.extent == 0) {
        "a dimension that is empty, or of over 2³² elements".into()
    } else if let Some(stride) = axes[1..].iter().map(|axis| axis.stride_bytes).find(is_unusable) {
        format!("a stride of {stride} bytes, where it needs a multiple of 16 below 2⁴⁰")
    } else if let Some(axis) = axes.iter().find(|axis| !(1..=256).contains(&axis.side)) {
        format!("a tile with a side of {}, where it needs 1 to 256", axis.side)
    } else if !row_bytes.is_multiple_of(16) {
        format!("a tile whose rows are {row_bytes} bytes, where it needs a multiple of 16")
    } else if swizzle > 0 && row_bytes > swizzle.into() {
        format!(
            "a tile whose rows are {row_bytes} bytes, which is more than its swizzle's {swizzle}"
        )
    } else {
        return None;
    })
}
