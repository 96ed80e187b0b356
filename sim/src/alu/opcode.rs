//! An opcode's modifiers. Decoding takes those it understands, and any left make it unsupported.

use super::{BF16, E4M3, E5M2, F16, Form, Format};
use crate::ptx::Space;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Predicate,
    /// Untyped bits count as unsigned.
    Unsigned(u32),
    Signed(u32),
    Pair16 {
        signed: bool,
    },
    F32,
    F64,
    Tf32,
    Narrow {
        format: Format,
        pair: bool,
    },
    Fp8 {
        format: Format,
        pair: bool,
    },
}

impl Type {
    fn parse(part: &str) -> Option<Self> {
        let (stem, pair) = part.strip_suffix("x2").map_or((part, false), |stem| (stem, true));
        let bits = |digits: &str| digits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits));
        Some(match (stem, pair) {
            ("f16", _) => Self::Narrow { format: F16, pair },
            ("bf16", _) => Self::Narrow { format: BF16, pair },
            ("e4m3", _) => Self::Fp8 { format: E4M3, pair },
            ("e5m2", _) => Self::Fp8 { format: E5M2, pair },
            ("s16" | "u16", true) => Self::Pair16 { signed: stem == "s16" },
            (_, true) => return None,
            ("pred", _) => Self::Predicate,
            ("f32", _) => Self::F32,
            ("f64", _) => Self::F64,
            ("tf32", _) => Self::Tf32,
            _ if stem.starts_with('s') => Self::Signed(bits(&stem[1..])?),
            _ => Self::Unsigned(bits(stem.strip_prefix(['b', 'u'])?)?),
        })
    }

    /// Whether it is signed, and its bits.
    pub fn integer(self) -> Option<(bool, u32)> {
        match self {
            Self::Unsigned(bits) => Some((false, bits)),
            Self::Signed(bits) => Some((true, bits)),
            _ => None,
        }
    }

    pub fn is_pair(self) -> bool {
        matches!(self, Self::Narrow { pair: true, .. } | Self::Fp8 { pair: true, .. })
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits as usize / 8,
            Self::F64 => 8,
            Self::Narrow { pair, .. } => 2 << usize::from(pair),
            Self::Fp8 { pair, .. } => 1 << usize::from(pair),
            _ => 4,
        }
    }

    pub fn form(self) -> Form {
        match self {
            Self::Predicate => Form::Predicate,
            Self::F32 => Form::F32,
            Self::F64 => Form::F64,
            _ if self.bytes() == 8 => Form::Bits64,
            _ => Form::Bits32,
        }
    }
}

pub struct Opcode<'a> {
    pub name: &'a str,
    parts: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parts = text.split('.');
        Self { name: parts.next().unwrap_or_default(), parts: parts.collect() }
    }

    /// Takes the first modifier that `read` makes something of.
    pub fn take_with<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, found) =
            self.parts.iter().enumerate().find_map(|(at, part)| Some((at, read(part)?)))?;
        self.parts.remove(at);
        Some(found)
    }

    pub fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        self.take_with(|part| choices.iter().copied().find(|&choice| choice == part))
    }

    pub fn take(&mut self, modifier: &'static str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.parts.contains(&modifier)
    }

    pub fn peek_type(&self) -> Option<Type> {
        self.types().next()
    }

    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.parts.iter().filter_map(|part| Type::parse(part))
    }

    pub fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::parse)
    }

    pub fn take_space(&mut self) -> Space {
        let space = self.take_with(|part| match part {
            "global" => Some(Space::Global),
            "const" => Some(Space::Const),
            "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "param" | "param::entry" | "param::func" => Some(Space::Param),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    /// Caches change no value.
    pub fn drop_cache_hints(&mut self) {
        self.parts.retain(|part| {
            !(part.starts_with("L1::")
                || part.starts_with("L2::")
                || ["nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"].contains(part))
        });
    }

    pub fn is_understood(&self) -> bool {
        self.parts.is_empty()
    }
}
