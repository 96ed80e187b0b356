//! Device `printf`. The arguments come from the kernel's memory, and C's library formats each one.

use std::ffi::{CString, c_char, c_int, c_void};

use nix::libc::snprintf;

pub const MAX_PRINTED_BYTES: usize = 32 << 20;
const FLAGS: &[u8] = b"#0- +";
const MAX_TEXT_BYTES: usize = 1 << 16;
const MAX_FIELD_BYTES: usize = 4096;
const MAX_WIDTH: i64 = 1000;

enum Value {
    Integer(i64),
    Float(f64),
    Text(CString),
}

/// What stands between a `%` and its conversion, such as the `-8.3` of `%-8.3f`.
struct Style<'a> {
    flags: &'a [u8],
    width: Option<i64>,
    precision: Option<i64>,
}

/// Gives so many bytes of a thread's memory, from an address.
pub trait Read<E>: FnMut(u64, u32) -> Result<u64, E> {}

impl<E, F: FnMut(u64, u32) -> Result<u64, E>> Read<E> for F {}

pub fn read_text<E>(address: u64, read: &mut impl Read<E>) -> Result<Vec<u8>, E> {
    let mut text = Vec::new();
    while text.len() < MAX_TEXT_BYTES
        && let byte @ 1.. = read(address.wrapping_add(text.len() as u64), 1)?
    {
        text.push(byte as u8);
    }
    Ok(text)
}

/// `next` is the address of the arguments. Returns their number, as CUDA's does.
pub fn print<E>(
    printed: &mut Vec<u8>,
    format: &[u8],
    mut next: u64,
    read: &mut impl Read<E>,
) -> Result<u32, E> {
    let mut count = 0;
    let mut argument = |read: &mut dyn Read<E>, bytes: u32| {
        let address = next.wrapping_add(u64::from(bytes) - 1) & !(u64::from(bytes) - 1);
        (next, count) = (address.wrapping_add(bytes.into()), count + 1);
        read(address, bytes)
    };
    let mut rest = format;
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        printed.extend(&rest[..start]);
        rest = &rest[start + 1..];
        let mut take = |allowed: &[u8]| {
            rest.split_off(..rest.iter().take_while(|byte| allowed.contains(byte)).count())
                .unwrap_or_default()
        };
        let (flags, width, dot, precision, size) =
            (take(FLAGS), take(b"*0123456789"), take(b"."), take(b"*0123456789"), take(b"hlztj"));
        let mut number = |text: &[u8]| match text {
            b"*" => argument(read, 4).map(|value| Some(i64::from(value as i32))),
            digits => Ok(String::from_utf8_lossy(digits).parse().ok()),
        };
        let (width, precision) = (number(width)?, number(precision)?);
        let precision = precision.or((!dot.is_empty()).then_some(0));
        let style = Style { flags, width, precision };
        let Some(&conversion) = rest.split_off_first() else { break };
        let bits = match size {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        let value = match conversion {
            b'd' | b'i' | b'u' | b'x' | b'X' | b'o' => {
                let high = argument(read, bits.max(32) / 8)? << (64 - bits);
                Value::Integer(if b"di".contains(&conversion) {
                    high.cast_signed() >> (64 - bits)
                } else {
                    (high >> (64 - bits)).cast_signed()
                })
            }
            b'c' => Value::Integer(argument(read, 4)?.cast_signed()),
            b'p' => Value::Integer(argument(read, 8)?.cast_signed()),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                Value::Float(f64::from_bits(argument(read, 8)?))
            }
            b's' => Value::Text(match argument(read, 8)? {
                0 => c"(null)".into(),
                address => CString::new(read_text(address, read)?).unwrap_or_default(),
            }),
            other => {
                printed.extend(&[b'%', other][usize::from(other == b'%')..]);
                continue;
            }
        };
        printed.extend(style.format(conversion, &value));
    }
    printed.extend(rest);
    Ok(count)
}

impl Style<'_> {
    /// Empty if `conversion` takes no such value.
    fn format(&self, conversion: u8, value: &Value) -> Vec<u8> {
        let flags = FLAGS.iter().copied().filter(|flag| self.flags.contains(flag));
        let length = if b"diuxXo".contains(&conversion) { "*.*ll" } else { "*.*" };
        let field = [b'%'].into_iter().chain(flags).chain(length.bytes()).chain([conversion, 0]);
        let field = Vec::from_iter(field);
        let width = self.width.unwrap_or(0).clamp(-MAX_WIDTH, MAX_WIDTH) as c_int;
        // C takes a negative precision as none.
        let precision = self.precision.unwrap_or(-1).clamp(-1, MAX_WIDTH) as c_int;
        let text_bytes = if let Value::Text(text) = value { text.count_bytes() } else { 0 };
        let mut buffer = vec![0u8; MAX_FIELD_BYTES + text_bytes];
        let (out, size, field) =
            (buffer.as_mut_ptr().cast::<c_char>(), buffer.len(), field.as_ptr().cast());
        // SAFETY: the field is one conversion and a NUL, each arm passes the C type that its
        // conversions read, and the size is the buffer's.
        let length = unsafe {
            match (conversion, value) {
                (b'd' | b'i' | b'u' | b'x' | b'X' | b'o', &Value::Integer(value)) => {
                    snprintf(out, size, field, width, precision, value)
                }
                (b'c', &Value::Integer(value)) => {
                    snprintf(out, size, field, width, precision, value as c_int)
                }
                (b'p', &Value::Integer(value)) => {
                    snprintf(out, size, field, width, precision, value as *const c_void)
                }
                (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', &Value::Float(value)) => {
                    snprintf(out, size, field, width, precision, value)
                }
                (b's', Value::Text(text)) => {
                    snprintf(out, size, field, width, precision, text.as_ptr())
                }
                _ => 0,
            }
        };
        buffer.truncate(usize::try_from(length).unwrap_or(0).min(size - 1));
        buffer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: Style = Style { flags: b"", width: None, precision: None };

    #[test]
    fn flags_width_and_precision_act_as_in_c() {
        let style = Style { flags: b"+0", width: Some(8), precision: Some(2) };
        assert_eq!(style.format(b'f', &Value::Float(1.5)), b"+0001.50");
        assert_eq!(Style { width: Some(-3), ..PLAIN }.format(b'c', &Value::Integer(65)), b"A  ");
        assert_eq!(PLAIN.format(b'x', &Value::Integer(1 << 40)), b"10000000000");
        assert_eq!(PLAIN.format(b'g', &Value::Float(0.25)), b"0.25");
    }

    #[test]
    fn no_conversion_takes_a_number_for_an_address() {
        assert_eq!(PLAIN.format(b's', &Value::Integer(8)), b"");
        assert_eq!(PLAIN.format(b'n', &Value::Integer(8)), b"");
        assert_eq!(Style { flags: b"s%", ..PLAIN }.format(b'd', &Value::Integer(8)), b"8");
    }
}
