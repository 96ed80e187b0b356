"""The forms, in groups. In a form's text, d0, d1... are results and s0, s1... are sources."""

from dataclasses import dataclass
from itertools import product

INTEGERS = ["u16", "s16", "u32", "s32", "u64", "s64"]
BITS = ["b16", "b32", "b64"]
NARROW = ["f16", "f16x2", "bf16", "bf16x2"]
ROUNDINGS = [".rn", ".rz", ".rm", ".rp"]
ORDERED = ["eq", "ne", "lt", "le", "gt", "ge"]
COMPARISONS = [*ORDERED, *(f"{name}u" for name in ORDERED), "num", "nan"]


@dataclass(frozen=True)
class Form:
    text: str
    results: tuple
    sources: tuple
    # The relative and absolute error that PTX allows. None is bit for bit.
    error: tuple | None = None

    @property
    def key(self):
        return f"{self.text} {self.results} from {self.sources}"


def plain(opcode, result, *sources, tail="", error=None):
    operands = ", ".join(["d0", *(f"s{at}" for at in range(len(sources)))])
    return Form(f"{opcode} {operands}{tail};", (result,), sources, error)


def same(opcode, kind, count, **options):
    return plain(f"{opcode}.{kind.lstrip('~')}", kind, *[kind] * count, **options)


def integers():
    for kind in INTEGERS:
        for name in ["add", "sub", "mul.lo", "mul.hi", "min", "max", "div", "rem"]:
            yield same(name, kind, 2)
        yield from (same(name, kind, 3) for name in ["mad.lo", "mad.hi", "sad"])
        yield from (same(name, kind, 1) for name in ["abs", "neg"] if kind[0] == "s")
        yield plain(f"shr.{kind}", kind, kind, "count")
        yield from (plain(f"setp.{name}.{kind}", "pred", kind, kind) for name in ORDERED)
    for kind in INTEGERS[:4]:
        wide = f"{kind[0]}{2 * int(kind[1:])}"
        yield plain(f"mul.wide.{kind}", wide, kind, kind)
        yield plain(f"mad.wide.{kind}", wide, kind, kind, wide)
    for kind, half in product(["u32", "s32"], ["lo", "hi"]):
        yield from [same(f"mul24.{half}", kind, 2), same(f"mad24.{half}", kind, 3)]
    for a, b in product(["u32", "s32"], repeat=2):
        yield from (same(f"{name}.{a}", b, 3) for name in ["dp4a", "dp2a.lo", "dp2a.hi"])
    yield from (same(name, "s32", 2) for name in ["add.sat", "sub.sat", "min.relu", "max.relu"])
    yield same("mad.hi.sat", "s32", 3)
    for name, kind in product(["add", "min", "max"], ["u16x2", "s16x2"]):
        yield plain(f"{name}.{kind}", "b32", "b32", "b32")
    for kind, name in product(["u32", "s64"], ["add", "sub"]):
        text = (
            f"{name}.cc.{kind} d0, s0, s1; {name}c.cc.{kind} d1, s2, s3; {name}c.{kind} d2, 0, 0;"
        )
        yield Form(text, (kind,) * 3, (kind,) * 4)
    for kind in ["u32", "s32", "u64"]:
        text = f"mad.lo.cc.{kind} d0, s0, s1, s2; madc.hi.cc.{kind} d1, s0, s1, s3;"
        yield Form(f"{text} addc.{kind} d2, 0, 0;", (kind,) * 3, (kind,) * 4)


def bits():
    for kind in BITS:
        yield from (same(name, kind, 2) for name in ["and", "or", "xor"])
        yield from (same(name, kind, 1) for name in ["not", "cnot"])
        yield plain(f"shl.{kind}", kind, kind, "count")
        yield plain(f"selp.{kind}", kind, kind, kind, "pred")
        yield from (plain(f"slct.{kind}.{by}", kind, kind, kind, by) for by in ["s32", "f32"])
    for kind in BITS[1:]:
        yield from (plain(f"{name}.{kind}", "b32", kind) for name in ["popc", "clz"])
        yield same("brev", kind, 1)
        yield plain(f"bfi.{kind}", kind, kind, kind, "count", "count")
    for kind in INTEGERS[2:]:
        yield from (plain(f"{name}.{kind}", "b32", kind) for name in ["bfind", "bfind.shiftamt"])
        yield plain(f"bfe.{kind}", kind, kind, "count", "count")
    for mode in ["clamp", "wrap"]:
        yield from (plain(f"shf.{way}.{mode}.b32", "b32", "b32", "b32", "count") for way in "lr")
        yield plain(f"bmsk.{mode}.b32", "b32", "count", "count")
        yield from (plain(f"szext.{mode}.{kind}", kind, kind, "count") for kind in ["u32", "s32"])
    for mode in ["", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"]:
        yield plain(f"prmt.b32{mode}", "b32", "b32", "b32", "b32")
    yield from (same("lop3", "b32", 3, tail=f", {table}") for table in [0x1A, 0x96, 0xE8])
    yield from (plain("fns.b32", "b32", "b32", "lane", tail=f", {n}") for n in [-2, 0, 1, 3])
    yield from (same(name, "pred", 2) for name in ["and", "or", "xor"])
    yield Form("setp.lt.and.s32 d0|d1, s0, s1, !s2;", ("pred", "pred"), ("s32", "s32", "pred"))
    yield from (
        plain(f"setp.{name}.u32", "pred", "u32", "u32") for name in ["lo", "ls", "hi", "hs"]
    )
    yield plain("set.gt.xor.f32.s64", "f32", "s64", "s64", "pred")
    yield Form("mov.b64 {d0, d1, d2, d3}, s0;", ("b16",) * 4, ("b64",))
    yield Form("mov.b64 d0, {s0, s1};", ("b64",), ("b32", "b32"))


def floats():
    for rounding in ROUNDINGS:
        for kind, extra in [("f32", ""), ("f32", ".ftz"), ("f64", "")]:
            for name, count in dict(add=2, sub=2, mul=2, div=2, fma=3, rcp=1, sqrt=1).items():
                yield same(name + rounding + extra, kind, count)
    yield from (same(f"{name}.rn.sat", "f32", n) for name, n in dict(add=2, mul=2, fma=3).items())
    for kind in ["f32", "f64"]:
        yield from (same(name, kind, 1) for name in ["abs", "neg"])
        yield from (same(name, kind, 2) for name in ["min", "max", "copysign"])
        yield from (plain(f"setp.{name}.{kind}", "pred", kind, kind) for name in COMPARISONS)
        for name in ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]:
            yield plain(f"testp.{name}.{kind}", "pred", kind)
    for name in ["min.ftz", "max.NaN", "min.NaN", "max.xorsign.abs", "min.xorsign.abs"]:
        yield same(name, "f32", 2)
    yield from [same("abs.ftz", "f32", 1), plain("setp.eq.ftz.f32", "pred", "f32", "f32")]
    yield plain("set.ltu.u32.f32", "u32", "f32", "f32")


def narrow_floats():
    for kind in NARROW:
        extras = ["", ".ftz", ".sat"] if kind.startswith("f16") else [""]
        for extra, (name, count) in product(extras, dict(add=2, sub=2, mul=2, fma=3).items()):
            yield same(f"{name}.rn{extra}", kind, count)
        yield same("fma.rn.relu", kind, 3)
        yield from (same(name, kind, 1) for name in ["abs", "neg"])
        yield from (same(name, kind, 2) for name in ["min", "max", "max.NaN", "min.xorsign.abs"])
        for name in ["eq", "ltu", "ge"]:
            yield plain(f"set.{name}.u32.{kind}", "u32", kind, kind)
            if kind.endswith("x2"):
                yield Form(f"setp.{name}.{kind} d0|d1, s0, s1;", ("pred", "pred"), (kind, kind))
                yield same(f"set.{name}.{kind}", kind, 2)
            else:
                yield plain(f"setp.{name}.{kind}", "pred", kind, kind)


def conversions():
    wholes = ["u8", "s8", *INTEGERS]
    for to, source in product(wholes, repeat=2):
        yield plain(f"cvt.{to}.{source}", to, source)
        is_narrowing = int(to[1:]) < int(source[1:]) or (to[0], source[0]) == ("u", "s")
        yield from [plain(f"cvt.sat.{to}.{source}", to, source)] * is_narrowing
    for whole, kind, rounding in product(INTEGERS, ["f16", "bf16", "f32", "f64"], ROUNDINGS):
        yield plain(f"cvt{rounding}.{kind}.{whole}", kind, whole)
        source = f"!{kind}" if kind in ("f32", "f64") else kind
        yield plain(f"cvt{rounding}i.{whole}.{kind}", whole, source)
    yield from (plain(f"cvt.rzi.{whole}.f32", whole, "!f32") for whole in wholes[:2])
    for rounding in ROUNDINGS:
        for to, source in [("f32", "f64"), *product(["f16", "bf16"], ["f32", "f64"])]:
            yield plain(f"cvt{rounding}.{to}.{source}", to, f"!{source}")
        for kind, source in [("f16", "f16"), ("f32", "!f32"), ("f64", "!f64")]:
            yield plain(f"cvt{rounding}i.{kind}.{kind}", kind, source)
    for to, source in [("f64", "f32"), *product(["f32", "f64"], ["f16", "bf16"])]:
        yield plain(f"cvt.{to}.{source}", to, source)
    for kind, extra in product(NARROW, [".rn", ".rz", ".rn.relu", ".rn.satfinite"]):
        yield plain(f"cvt{extra}.{kind}.f32", kind, *["!f32"] * (1 + kind.endswith("x2")))
    for extra in [".sat", ".ftz", ".rmi.ftz"]:
        yield plain(f"cvt{extra}.f32.f32", "f32", "!f32")
    yield from (plain(f"cvt.{mode}.tf32.f32", "f32", "!f32") for mode in ["rna", "rn", "rz"])
    for kind in ["e4m3x2", "e5m2x2"]:
        yield plain(f"cvt.rn.satfinite.{kind}.f32", "b16", "!f32", "!f32")
        yield plain(f"cvt.rn.satfinite.{kind}.f16x2", "b16", "f16x2")
        yield plain(f"cvt.rn.f16x2.{kind}", "f16x2", "b16")
    yield from (plain(f"cvt.pack.sat.{to}.s32", "b32", "s32", "s32") for to in ["u16", "s16"])
    yield plain("cvt.pack.sat.s8.s32.b32", "b32", "s32", "s32", "b32")


def approximations():
    for extra in ["", ".ftz"]:
        for name in ["rcp", "sqrt", "rsqrt", "ex2"]:
            yield same(f"{name}.approx{extra}", "f32", 1, error=(2**-21, 2**-148))
        yield same(f"lg2.approx{extra}", "f32", 1, error=(2**-22, 2**-22))
        yield from (
            same(f"{f}.approx{extra}", "~f32", 1, error=(0, 2**-20.5)) for f in ["sin", "cos"]
        )
        for name in ["div.approx", "div.full"]:
            yield same(name + extra, "f32", 2, error=(2**-22, 2**-148))
    yield same("tanh.approx", "f32", 1, error=(2**-11, 0))
    yield same("rsqrt.approx", "f64", 1, error=(2**-50, 0))
    yield from (same(f"{f}.approx.ftz", "f64", 1, error=(2**-19, 0)) for f in ["rcp", "rsqrt"])
    yield same("ex2.approx", "f16", 1, error=(2**-9.9, 2**-24))
    yield same("tanh.approx", "f16", 1, error=(0, 2**-10.9))
    yield same("ex2.approx.ftz", "bf16", 1, error=(2**-7, 0))
    yield same("tanh.approx", "bf16", 1, error=(0, 2**-8))


def warps():
    for mode, control in product(["up", "down", "bfly", "idx"], [0x1F, 0x181F, 0x1800, 0x0007]):
        yield Form(
            f"shfl.sync.{mode}.b32 d0|d1, s0, s1, {control}, -1;", ("b32", "pred"), ("b32", "count")
        )
    for name in ["all", "any", "uni"]:
        yield Form(
            f"setp.lt.u32 d0, s0, 9; vote.sync.{name}.pred d1, !d0, -1;", ("pred",) * 2, ("u32",)
        )
    yield plain("vote.sync.ballot.b32", "b32", "pred", tail=", -1")
    for kind in ["b32", "b64"]:
        yield plain(f"match.any.sync.{kind}", "b32", kind, tail=", -1")
        yield Form(f"match.all.sync.{kind} d0|d1, s0, -1;", ("b32", "pred"), (kind,))
    for name in ["add.u32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32"]:
        yield plain(f"redux.sync.{name}", "b32", "b32", tail=", -1")
    for name in [
        "laneid",
        "lanemask_lt",
        "lanemask_le",
        "lanemask_eq",
        "lanemask_ge",
        "lanemask_gt",
    ]:
        yield Form(f"mov.u32 d0, %%{name};", ("b32",), ())
    yield Form("elect.sync d0|d1, -1;", ("b32", "pred"), ())
    yield Form("bar.red.popc.u32 d0, 0, s0; bar.red.or.pred d1, 0, s0;", ("b32", "pred"), ("pred",))


def memory():
    """`global` and `shared` are the addresses of 16 bytes of the thread's own."""
    atomics = {"add": ["u32", "u64", "f32", "f64"], "add.noftz": NARROW, "exch": BITS[1:]}
    atomics |= {name: INTEGERS[2:] for name in ["min", "max"]} | {"inc": ["u32"], "dec": ["u32"]}
    atomics |= {name: BITS[1:] for name in ["and", "or", "xor"]} | {"cas": BITS}
    for space in ["global", "shared"]:
        for name, kind in [(name, kind) for name, kinds in atomics.items() for kind in kinds]:
            size = "b32" if kind.endswith("x2") else f"b{kind[-2:]}"
            update = f"atom.{space}.{name}.{kind} d0, [{space}], s1{', s2' * (name == 'cas')};"
            text = f"st.{space}.{size} [{space}], s0; {update} ld.{space}.{size} d1, [{space}];"
            yield Form(text, (kind, kind), (kind,) * 3)
        store = f"st.{space}.v2.b64 [{space}], {{s0, s1}};"
        for kind, result in product(["u8", "s8", "u16", "s16", "s32"], ["b32", "b64"]):
            text = f"{store} ld.{space}.v2.{kind} {{d0, d1}}, [{space}+8];"
            yield Form(text, (result, result), ("b64", "b64"))
        text = f"{store} st.{space}.v2.u8 [{space}+2], {{s2, s3}}; ld.{space}.b64 d0, [{space}];"
        yield Form(text, ("b64",), ("b64", "b64", "b16", "b16"))


def video():
    for parts, (left, right) in product("24", [("u32", "u32"), ("s32", "s32"), ("s32", "u32")]):
        for name in ["add", "sub", "avrg", "absdiff", "min", "max"]:
            for extra in ["", ".sat", ".add"]:
                opcode = f"v{name}{parts}.{left}.{left}.{right}{extra}"
                yield plain(opcode, "b32", "b32", "b32", "b32")
        for name, extra in product(ORDERED, ["", ".add"]):
            yield plain(f"vset{parts}.{left}.{right}.{name}{extra}", "b32", "b32", "b32", "b32")


def registers(letter, first, count):
    return "{" + ", ".join(f"{letter}{first + at}" for at in range(count)) + "}"


def matrices():
    fill = "bar.warp.sync -1; st.shared.v4.b32 [shared], {s0, s1, s2, s3}; bar.warp.sync -1;"
    for count, extra in product([1, 2, 4], ["", ".trans"]):
        shape = f"sync.aligned.m8n8.x{count}{extra}.shared.b16"
        text = f"{fill} ldmatrix.{shape} {registers('d', 0, count)}, [shared];"
        yield Form(text, ("b32",) * count, ("bytes",) * 4)
        text = f"{fill} stmatrix.{shape} [shared], {registers('s', 4, count)}; bar.warp.sync -1;"
        yield Form(
            f"{text} ld.shared.v4.b32 {{d0, d1, d2, d3}}, [shared];", ("b32",) * 4, ("bytes",) * 8
        )
    yield plain("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "bytes")
    products = [
        ("m16n8k16", "f32.f16.f16.f32", "~f16x2", 4, 2, "~f32", 4, (0, 2**-17)),
        ("m16n8k8", "f32.f16.f16.f32", "~f16x2", 2, 1, "~f32", 4, (0, 2**-17)),
        ("m16n8k16", "f16.f16.f16.f16", "~f16x2", 4, 2, "~f16x2", 2, (2**-10, 2**-17)),
        ("m16n8k16", "f32.bf16.bf16.f32", "~bf16x2", 4, 2, "~f32", 4, (0, 2**-17)),
        ("m16n8k8", "f32.tf32.tf32.f32", "~f32", 4, 2, "~f32", 4, (0, 2**-17)),
        ("m16n8k4", "f32.tf32.tf32.f32", "~f32", 2, 1, "~f32", 4, (0, 2**-17)),
        ("m16n8k32", "f32.e4m3.e5m2.f32", "bytes", 4, 2, "~f32", 4, (0, 2**-17)),
        ("m8n8k4", "f64.f64.f64.f64", "~f64", 1, 1, "~f64", 2, (0, 2**-48)),
        ("m16n8k8", "f64.f64.f64.f64", "~f64", 4, 2, "~f64", 4, (0, 2**-48)),
        ("m16n8k32", "s32.s8.u8.s32", "b32", 4, 2, "s32", 4, None),
        ("m16n8k16", "satfinite.s32.s8.s8.s32", "b32", 2, 1, "s32", 4, None),
        ("m8n8k16", "s32.u8.s8.s32", "b32", 1, 1, "s32", 2, None),
    ]
    for shape, types, operand, a, b, total, c, error in products:
        sources = f"{registers('s', 0, a)}, {registers('s', a, b)}, {registers('s', a + b, c)}"
        text = f"mma.sync.aligned.{shape}.row.col.{types} {registers('d', 0, c)}, {sources};"
        yield Form(text, (total,) * c, (operand,) * (a + b) + (total,) * c, error)


GROUPS = [
    integers,
    bits,
    floats,
    narrow_floats,
    conversions,
    approximations,
    warps,
    memory,
    matrices,
    video,
]
