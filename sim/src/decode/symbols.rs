//! Gives a module's variables their addresses and first values, as the code comes to name them.

use super::Decoder;
use crate::address::{self, MAX_SHARED_VARIABLES, PACKED_SHARED_BYTES, RESERVED_SHARED_BYTES};
use crate::program::{SharedVariable, Variable};
use crate::ptx::{self, Operand, Space};

const RESERVED_OFFSET: &str = "%reserved_smem_offset";
/// Of a packed array: that of the widest swizzle's pattern.
const PACKED_ALIGNMENT: usize = 1024;
/// An overrun of up to half of this is put down to the right array.
const PACKED_GAP: usize = 256;

impl<'a> Decoder<'a> {
    /// In the symbol's own state space.
    pub fn address_of(&mut self, symbol: &str) -> Option<u64> {
        let address = self.place(symbol);
        // Not by recursion: variables can point to each other in a chain of any length.
        while let Some((index, variable)) = self.wanted_variables.pop() {
            self.program.variables[index].initial = self.initial_bytes(variable)?;
        }
        address
    }

    pub fn is_shared(&self, symbol: &str) -> bool {
        symbol.starts_with(RESERVED_OFFSET)
            || self.variables.get(symbol).is_some_and(|variable| variable.space == Space::Shared)
    }

    fn place(&mut self, symbol: &str) -> Option<u64> {
        if let Some(&address) = self.addresses.get(symbol) {
            return Some(address);
        }
        if symbol.starts_with(RESERVED_OFFSET) {
            return self.shared("", Some(RESERVED_SHARED_BYTES), true);
        }
        let Some(&variable) = self.variables.get(symbol) else {
            let is_known = self.function(symbol).is_some() || self.kernels.contains(symbol);
            return is_known.then(|| address::of_function(symbol));
        };
        let name = source_name(symbol);
        if variable.space == Space::Shared {
            let address = self.shared(&name, variable.bytes, false)?;
            self.addresses.insert(&variable.symbol, address);
            return Some(address);
        }
        let index = self.program.variables.len();
        let address = address::of_class(symbol).unwrap_or(address::of_variable(index));
        self.addresses.insert(&variable.symbol, address);
        self.program.variables.push(Variable {
            symbol: symbol.into(),
            name,
            bytes: variable.bytes?,
            initial: Vec::new(),
            is_constant: variable.space == Space::Const,
        });
        self.wanted_variables.push((index, variable));
        Some(address)
    }

    fn shared(&mut self, name: &str, bytes: Option<usize>, is_reserved: bool) -> Option<u64> {
        let shared = &mut self.program.shared;
        // All `extern __shared__` arrays are the same memory.
        let known = shared.iter().position(|other| {
            (bytes.is_none() && other.bytes.is_none()) || (is_reserved && other.is_reserved)
        });
        let index = known.unwrap_or(shared.len());
        if known.is_none() {
            let packed_at = if is_reserved { 0 } else { packed_place(shared, bytes) };
            shared.push(SharedVariable { name: name.into(), bytes, is_reserved, packed_at });
        }
        let address = if self.packs_shared {
            shared[index].packed_at.into()
        } else {
            address::of_shared(index)
        };
        (index < MAX_SHARED_VARIABLES).then_some(address)
    }

    pub fn initial_bytes(&mut self, variable: &'a ptx::Variable) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for item in &variable.initial {
            let bits = match item.base_and_offset() {
                (Operand::Symbol(symbol), offset) => {
                    self.place(symbol)?.wrapping_add_signed(offset)
                }
                (&Operand::Integer(value), _) => value.cast_unsigned(),
                (&Operand::Single(bits), _) => bits.into(),
                (&Operand::Double(value), _) if variable.element_bytes == 4 => {
                    (value as f32).to_bits().into()
                }
                (&Operand::Double(value), _) => value.to_bits(),
                _ => return None,
            };
            bytes.extend(bits.to_le_bytes().get(..variable.element_bytes)?);
        }
        Some(bytes)
    }
}

/// Only a launch knows how far dynamic shared memory goes up, so the other arrays go down from the top.
fn packed_place(earlier: &[SharedVariable], bytes: Option<usize>) -> u32 {
    let Some(bytes) = bytes else { return RESERVED_SHARED_BYTES as u32 };
    let last = earlier.iter().rfind(|variable| variable.is_static());
    let end = last.map_or(PACKED_SHARED_BYTES, |variable| variable.packed_at as usize);
    (end.saturating_sub(bytes + PACKED_GAP) / PACKED_ALIGNMENT * PACKED_ALIGNMENT) as u32
}

/// `_ZZ6kernelPfE4tile` is `tile`.
pub fn source_name(symbol: &str) -> String {
    let demangled = || cpp_demangle::Symbol::new(symbol).ok()?.demangle(&Default::default()).ok();
    let name = symbol.starts_with("_Z").then(demangled).flatten().unwrap_or(symbol.into());
    name.rsplit("::").next().unwrap_or(symbol).into()
}
