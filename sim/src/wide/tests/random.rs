//! Writes kernels at random: some clean, and some with faults of every kind.

use std::fmt::Write;

use fastrand::Rng;

/// Of each of the arrays `x`, `y`, `z` and `counts`. `y` starts unset.
pub const ARRAY_BYTES: usize = 1 << 17;
const REGISTERS: usize = 6;

pub const START: &str = include_str!("start.ptx");
const NUMBERS: [&str; 16] = [
    "0",
    "1",
    "2",
    "3",
    "4",
    "7",
    "16",
    "31",
    "32",
    "100",
    "255",
    "-1",
    "-40",
    "2147483600",
    "-2147483640",
    "65536",
];
const BINARY: [&str; 22] = [
    "add.s32",
    "add.s32",
    "sub.s32",
    "mul.lo.s32",
    "mul.hi.u32",
    "div.s32",
    "div.u32",
    "rem.s32",
    "rem.u32",
    "min.s32",
    "min.u32",
    "max.s32",
    "max.u32",
    "and.b32",
    "or.b32",
    "xor.b32",
    "shl.b32",
    "shr.s32",
    "shr.u32",
    "add.sat.s32",
    "mul24.lo.s32",
    "bmsk.clamp.b32",
];
const LONG: [&str; 11] = [
    "add.s64",
    "add.s64",
    "sub.s64",
    "mul.lo.s64",
    "div.s64",
    "rem.u64",
    "min.s64",
    "max.u64",
    "and.b64",
    "or.b64",
    "xor.b64",
];
const COMPARISONS: [&str; 8] =
    ["lt.s32", "lt.u32", "ge.s32", "le.u32", "eq.s32", "ne.s32", "gt.s32", "gt.u32"];

pub struct Writer {
    rng: Rng,
    text: String,
    labels: usize,
    depth: usize,
    /// One statement in so many that could be wrong is free to be.
    rashness: usize,
    /// Not every thread may be here.
    is_divided: bool,
}

macro_rules! line {
    ($writer:ident, $($parts:tt)*) => {{
        let line = format!($($parts)*);
        let _ = writeln!($writer.text, "{line}");
    }};
}

pub fn kernel(rng: Rng) -> String {
    let mut writer =
        Writer { rng, text: START.into(), labels: 0, depth: 0, rashness: 1, is_divided: false };
    writer.rashness = writer.pick(&[4, 16, 1000]);
    for register in 0..REGISTERS {
        let source = writer
            .pick(&["%gid", "%gid", "%own", "%tid.x", "%tid.y", "%ctaid.x", "%laneid", "%block"]);
        let (factor, start) = (writer.pick(&["1", "1", "-1", "3", "4096"]), writer.pick(&NUMBERS));
        if !writer.is_rash() {
            line!(writer, "mad.lo.s32 %r{register}, {source}, {factor}, {start};");
        }
    }
    writer.statements(24);
    line!(writer, "mad.wide.u32 %at, %gid, 64, %y;");
    (0..REGISTERS).for_each(|at| line!(writer, "st.global.u32 [%at+{}], %r{at};", 4 * at));
    (0..3).for_each(|at| line!(writer, "st.global.u64 [%at+{}], %d{at};", 32 + 8 * at));
    writer.text + "ret; }"
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.rng.u32(..limit as u32) as usize
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn is_rash(&mut self) -> bool {
        self.below(self.rashness) == 0
    }

    fn register(&mut self) -> String {
        format!("%r{}", self.below(REGISTERS))
    }

    fn operand(&mut self) -> String {
        match self.below(8) {
            0..3 => self.pick(&NUMBERS).into(),
            3 => self.pick(&["%own", "%gid", "%block"]).into(),
            _ => self.register(),
        }
    }

    fn long(&mut self) -> String {
        format!("%d{}", self.below(3))
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    /// Returns its predicate.
    fn condition(&mut self) -> String {
        let (test, a, b, to) =
            (self.pick(&COMPARISONS), self.operand(), self.operand(), self.below(3));
        match self.below(6) {
            0 => line!(
                self,
                "setp.{}.{} %p{to}, {}, {};",
                &test[..2],
                self.pick(&["s64", "u64"]),
                self.long(),
                self.long()
            ),
            1 => line!(self, "and.b32 %t, {a}, 3; setp.ne.s32 %p{to}, %t, 0;"),
            2 => line!(self, "setp.{test} %q, {a}, {b}; not.pred %p{to}, %q;"),
            _ => line!(self, "setp.{test} %p{to}, {a}, {b};"),
        }
        format!("%p{to}")
    }

    fn guard(&mut self) -> String {
        if self.below(5) == 0 {
            format!("@{}{}", self.pick(&["", "!"]), self.condition())
        } else {
            String::new()
        }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..=self.below(most) {
            line!(self, ".loc 1 {} 1", 1 + self.below(40));
            match self.below(24) {
                0..8 => self.arithmetic(),
                8..12 => self.long_arithmetic(),
                12..17 => self.transfer(),
                17 => self.atomic(),
                18 | 19 if !self.is_divided || self.is_rash() => self.collective(),
                20..23 if self.depth < 3 => self.control(),
                _ => self.call(),
            }
        }
    }

    fn arithmetic(&mut self) {
        let (guard, to, a, b) = (self.guard(), self.register(), self.register(), self.operand());
        match self.below(12) {
            0 => line!(self, "{guard} mad.lo.s32 {to}, {a}, {b}, {};", self.operand()),
            1 => line!(
                self,
                "{guard} {} {to}, {a};",
                self.pick(&["mov.b32", "neg.s32", "not.b32", "popc.b32", "cvt.s32.s16"])
            ),
            2 => {
                let choice = self.condition();
                line!(self, "selp.b32 {to}, {a}, {b}, {choice};")
            }
            3 => line!(
                self,
                "cvt.rn.f32.s32 %f, {a}; fma.rn.f32 %f, %f, 0f3E99999A, 0f3F800000; {guard} cvt.rzi.s32.f32 {to}, %f;"
            ),
            _ => line!(self, "{guard} {} {to}, {a}, {b};", self.pick(&BINARY)),
        }
    }

    fn long_arithmetic(&mut self) {
        let (guard, to, a, short) = (self.guard(), self.long(), self.long(), self.register());
        let (sign, number) = (self.pick(&["s", "u"]), self.pick(&NUMBERS));
        match self.below(10) {
            0 => line!(self, "{guard} cvt.{sign}64.{sign}32 {to}, {short};"),
            1 => line!(self, "{guard} mul.wide.{sign}32 {to}, {short}, {};", self.operand()),
            2 => line!(self, "{guard} mad.wide.{sign}32 {to}, {short}, {number}, {a};"),
            3 => line!(
                self,
                "cvt.{sign}64.{sign}32 %at, {short}; shl.b64 %at, %at, {}; {guard} add.s64 {to}, {a}, %at;",
                self.below(34)
            ),
            4 => line!(
                self,
                "{guard} {} {to}, {a}, {};",
                self.pick(&["shl.b64", "shr.s64", "shr.u64"]),
                self.below(40)
            ),
            5 => line!(self, "{guard} cvt.u32.u64 {short}, {a};"),
            6 => line!(self, "{guard} mov.b64 {to}, {{{short}, {}}};", self.register()),
            7 => line!(self, "{guard} {} {to}, {a}, {number};", self.pick(&LONG)),
            _ => line!(self, "{guard} {} {to}, {a}, {};", self.pick(&LONG), self.long()),
        }
    }

    /// Leaves in `%t` an index below `limit`, unless it is rash.
    fn any_index(&mut self, limit: usize) {
        let (from, mask) = (self.operand(), if self.is_rash() { 2 * limit - 1 } else { limit - 1 });
        line!(self, "and.b32 %t, {from}, {mask};");
    }

    /// Leaves in `%t` an index that is the thread's alone, unless it is rash.
    fn own_index(&mut self, own: &str) {
        match (self.is_rash(), self.below(4)) {
            (false, _) => line!(self, "mov.b32 %t, {own};"),
            (true, 0) => self.any_index(128),
            (true, 1) => line!(self, "mov.b32 %t, %own;"),
            (true, _) => line!(
                self,
                "{} %t, {own}, {};",
                self.pick(&["add.s32", "xor.b32", "shr.u32"]),
                self.pick(&[1, 32])
            ),
        }
    }

    fn transfer(&mut self) {
        let (is_store, scale) = (self.below(2) == 0, 16);
        let space = match self.below(7) {
            0 | 1 if !is_store => {
                let step = self.pick(&[16, 32]);
                self.any_index(ARRAY_BYTES / step);
                line!(self, "mad.wide.s32 %at, %t, {step}, %x;");
                self.pick(&[".global", ""])
            }
            0..3 => {
                self.own_index("%gid");
                let array = if self.is_rash() { "%y" } else { "%z" };
                line!(self, "cvt.s64.s32 %at, %t; shl.b64 %at, %at, 4; add.s64 %at, {array}, %at;");
                self.pick(&[".global", ""])
            }
            3..5 => {
                self.own_index("%own");
                line!(self, "mov.u64 %at, tile; mad.wide.s32 %at, %t, {scale}, %at;");
                self.pick(&[".shared", ".shared", ".volatile.shared"])
            }
            _ => {
                self.any_index(4);
                line!(self, "mad.wide.s32 %at, %t, {scale}, %SP;");
                self.pick(&[".local", ""])
            }
        };
        let (a, b, long) = (self.register(), self.register(), self.long());
        let (ty, bytes, values) = match self.below(8) {
            0 => ("u8", 1, a),
            1 => ("s16", 2, a),
            2 => ("u64", 8, long),
            3 if a != b => ("v2.u32", 8, format!("{{{a}, {b}}}")),
            4 => ("v2.u64", 16, "{%d0, %d1}".into()),
            _ => ("u32", 4, a),
        };
        let offset = if self.is_rash() { self.below(20) } else { bytes * self.below(16 / bytes) };
        let guard = self.guard();
        match is_store {
            true => line!(self, "{guard} st{space}.{ty} [%at+{offset}], {values};"),
            false => line!(self, "{guard} ld{space}.{ty} {values}, [%at+{offset}];"),
        }
    }

    fn atomic(&mut self) {
        let operation = self
            .pick(&["add.u32", "add.u32", "add.f32", "add.f32", "max.s32", "inc.u32", "exch.b32"]);
        let (value, result) =
            (self.register(), if self.below(3) == 0 { self.register() } else { "%unread".into() });
        self.any_index(4);
        match (self.below(3), self.is_rash()) {
            (0, false) => line!(self, "mov.u64 %at, sums; cvta.shared.u64 %at, %at;"),
            (0, true) => line!(self, "mov.u64 %at, tile; cvta.shared.u64 %at, %at;"),
            (_, false) => line!(self, "mov.u64 %at, %counts;"),
            (_, true) => line!(self, "mov.u64 %at, {};", self.pick(&["%y", "%z"])),
        }
        line!(self, "mad.wide.s32 %at, %t, 4, %at; cvt.rn.f32.s32 %f, {value}; mov.b32 %t, %f;");
        let guard = self.guard();
        line!(self, "{guard} atom.{operation} {result}, [%at], %t;");
    }

    fn collective(&mut self) {
        let (to, from) = (self.register(), self.register());
        let members = if self.is_rash() { self.pick(&["0xFFFF", "-1"]) } else { "%members" };
        line!(self, "activemask.b32 %members;");
        match self.below(8) {
            0 => {
                let (mode, by) = (self.pick(&["up", "down", "bfly", "idx"]), self.below(4));
                line!(
                    self,
                    "shfl.sync.{mode}.b32 {to}|%q, {from}, {by}, {}, {members};",
                    if mode == "up" { 0 } else { 31 }
                )
            }
            1 => {
                line!(self, "setp.lt.s32 %q, {from}, 9; vote.sync.ballot.b32 {to}, %q, {members};")
            }
            2 => line!(self, "redux.sync.add.s32 {to}, {from}, {members};"),
            3 => line!(self, "setp.lt.s32 %q, {from}, 9; bar.red.popc.u32 {to}, 0, %q;"),
            4 => line!(self, "bar.sync 0; ld.shared.u32 {to}, [sums+4]; bar.sync 0;"),
            // A neighbour's value, after a wait that may not be for that neighbour.
            _ => {
                let waits = ["bar.sync 0;", "bar.warp.sync -1;", ""];
                let [before, after] =
                    [(); 2].map(|()| if self.is_rash() { self.pick(&waits) } else { waits[0] });
                line!(
                    self,
                    "mov.u32 %s, tile; mad.lo.s32 %t, %own, 16, %s; st.shared.u32 [%t], {from}; {before}"
                );
                line!(self, "xor.b32 %t, %own, {}; rem.u32 %t, %t, %size;", self.pick(&[1, 5, 32]));
                line!(self, "mad.lo.s32 %t, %t, 16, %s; ld.shared.u32 {to}, [%t]; {after}")
            }
        }
    }

    fn call(&mut self) {
        let (to, from, guard) = (self.register(), self.register(), self.guard());
        if self.below(4) == 0 {
            line!(self, "st.u32 [%SP+64], {from}; add.u64 %at, %SP, 64; st.param.b64 [list], %at;");
            line!(
                self,
                "mov.u64 %at, format; st.param.b64 [text], %at; {guard} call (back), vprintf, (text, list);"
            );
        } else {
            line!(
                self,
                "st.param.b32 [back], 5; st.param.b32 [given], {from}; {guard} call (back), halved, (given);"
            );
            line!(self, "ld.param.b32 {to}, [back];");
        }
    }

    fn control(&mut self) {
        let (was_divided, [one, two, three]) = (self.is_divided, [(); 3].map(|()| self.label()));
        let kind = self.below(8);
        (self.depth, self.is_divided) = (self.depth + 1, was_divided || kind > 1);
        match kind {
            0..4 => {
                let counter = format!("%turn{}", self.depth);
                let turns =
                    if kind > 1 { self.operand() } else { self.pick(&["3", "%block"]).into() };
                line!(
                    self,
                    "and.b32 {counter}, {turns}, 3; {one}: setp.eq.s32 %q, {counter}, 0; @%q bra {two};"
                );
                self.statements(5);
                line!(self, "sub.s32 {counter}, {counter}, 1; bra {one}; {two}:");
            }
            4 => {
                let condition = self.condition();
                line!(self, "@{condition} ret;");
            }
            5 => {
                self.any_index(2);
                line!(self, "{three}s: .branchtargets {one}, {two}; brx.idx %t, {three}s; {one}:");
                self.statements(3);
                line!(self, "bra {three}; {two}:");
                self.statements(3);
                line!(self, "{three}:");
            }
            _ => {
                let condition = self.condition();
                line!(self, "@{condition} bra {one};");
                self.statements(4);
                line!(self, "bra {two}; {one}:");
                self.statements(2);
                line!(self, "{two}:");
            }
        }
        (self.depth, self.is_divided) = (self.depth - 1, was_divided);
    }
}
