//! Names what the simulator lacks as a learner knows it: "cubemaps", rather than `tex.cube.v4.f32.f32`.

use crate::Error;
use crate::program::{Op, Program};

pub fn instruction(opcode: &str) -> String {
    let parts = Vec::from_iter(opcode.split('.'));
    let has = |wanted: &[&str]| parts.iter().any(|part| wanted.contains(part));
    let feature = match parts[..] {
        ["tld4", ..] => "texture gathers",
        ["tex", ..] if has(&["cube", "acube"]) => "cubemaps",
        ["cp", ..] if has(&["im2col", "im2col_no_offs"]) => "im2col tensor copies",
        ["mma" | "wgmma", ..] if has(&["sp", "sp::ordered_metadata"]) => "sparse MMA",
        ["mma" | "wmma" | "wgmma", ..] if has(&["s4", "u4", "b1"]) => "sub-byte MMA",
        _ => return format!("the instruction `{opcode}`"),
    };
    feature.into()
}

/// For a function that the module declares and doesn't define.
pub fn call(symbol: &str) -> String {
    match symbol.strip_prefix("__cudaCDP2") {
        Some(name) => format!("`cuda{}` in a kernel", name.trim_end_matches("_ptsz")),
        None => format!("a call to `{symbol}`"),
    }
}

impl Program {
    /// Adds all else that this kernel has and the simulator lacks, so that no one works round one
    /// gap only to meet the next. Ask it of optimised code: `-G` keeps much that is never called.
    pub fn with_all_uncovered(&self, error: Error) -> Error {
        let Error::Unsupported { what, line } = error else { return error };
        let in_code = self.code.iter().filter_map(|instruction| match &instruction.op {
            Op::Unsupported(feature) => Some(feature),
            _ => None,
        });
        let all: indexmap::IndexSet<_> = self.unsupported.iter().chain(in_code).collect();
        let others: Vec<_> =
            all.into_iter().filter(|&other| *other != what).map(String::as_str).collect();
        let what = if others.is_empty() {
            what
        } else {
            format!("{what} (or {}, which the kernel also uses)", others.join(", or "))
        };
        Error::Unsupported { what, line }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_is_named_by_its_feature_if_it_has_one() {
        for (opcode, name) in [
            ("tld4.r.2d.v4.f32.f32", "texture gathers"),
            ("tex.cube.v4.f32.f32", "cubemaps"),
            ("mma.sp.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32", "sparse MMA"),
            ("mma.sync.aligned.m8n8k32.row.col.s32.s4.s4.s32", "sub-byte MMA"),
            ("cvt.pack.sat.u4.s32.b32", "the instruction `cvt.pack.sat.u4.s32.b32`"),
        ] {
            assert_eq!(instruction(opcode), name);
        }
    }
}
