//! cuBLAS's handles, settings and copies.

mod arguments;
mod products;
mod vectors;

use super::matrix::Element;
use super::status::cublas_words;
use crate::protocol::LONG_ARGUMENTS;
use crate::runtime::Runtime;
use crate::runtime::copies::{DEVICE_TO_HOST, HOST_TO_DEVICE, Memcpy};
use crate::runtime::errors::{Code, Failure, Outcome, existing, unsupported};
use crate::runtime::host::{Call, words};
use crate::runtime::work::Action;
use arguments::Arguments;

#[derive(Clone, Copy, Default)]
pub struct Handle {
    stream: u64,
    /// `CUBLAS_POINTER_MODE_DEVICE`
    has_device_scalars: bool,
    math_mode: u32,
}

impl Runtime {
    pub(super) fn call_cublas(&mut self, call: &Call) -> Outcome<u64> {
        let words: [u64; LONG_ARGUMENTS] =
            words(&self.read(call.arguments[0], 8 * LONG_ARGUMENTS)?);
        let (name, [a, b, ..]) = (call.name.as_str(), words);
        let mut arguments = Arguments::new(words);
        match &name["cublas".len()..] {
            "GetStatusName" => return self.status_text(a as u32, 0),
            "GetStatusString" => return self.status_text(a as u32, 1),
            "Create" => {
                let handle = self.new_handle();
                self.libraries.handles.insert(handle, Handle::default());
                self.put(a, handle)?
            }
            "Destroy" => {
                self.handle(a)?;
                self.libraries.handles.remove(&a);
            }
            "SetStream" => self.handle(a)?.stream = b,
            "SetPointerMode" => self.handle(a)?.has_device_scalars = b as u32 != 0,
            "SetMathMode" => self.handle(a)?.math_mode = b as u32,
            // Nothing here needs a workspace.
            "SetWorkspace" => _ = self.handle(a)?,
            "GetStream" => self.handle(a).copied().and_then(|own| self.put(b, own.stream))?,
            "GetPointerMode" => {
                let mode = self.handle(a)?.has_device_scalars;
                self.put_int(b, mode.into())?
            }
            "GetMathMode" => {
                self.handle(a).copied().and_then(|own| self.put_int(b, own.math_mode))?
            }
            _ if let Some((code, true)) = self.fatal => return Err(Failure::Code(code)),
            copy if copy.starts_with("Set") || copy.starts_with("Get") => {
                self.copy_matrix(copy, &mut arguments)?
            }
            routine => {
                let handle = *self.handle(arguments.word())?;
                let (element, plain) = typed(routine);
                let tasks = match (plain, element) {
                    _ if plain[1..].starts_with("emm") => {
                        self.gemm(plain, element, handle, &mut arguments)?
                    }
                    ("gemv", Some(element)) => self.gemv(element, handle, &mut arguments)?,
                    ("geam", Some(element)) => self.geam(element, handle, &mut arguments)?,
                    (_, Some(element)) => {
                        self.on_vectors(plain, element, handle, &mut arguments)?
                    }
                    (_, None) => return Err(unsupported(name)),
                };
                self.submit_routine(name, tasks, handle.stream)?
            }
        }
        Ok(0)
    }

    fn handle(&mut self, handle: u64) -> Outcome<&mut Handle> {
        existing(self.libraries.handles.get_mut(&handle), Code::InvalidResourceHandle, "a handle")
    }

    fn status_text(&mut self, status: u32, wording: usize) -> Outcome<u64> {
        let text = cublas_words(self.asked(status))[wording];
        self.kept_text(text)
    }

    /// `SetVector`, `GetMatrixAsync` and their kin. A vector is a matrix of one row.
    fn copy_matrix(&mut self, name: &str, arguments: &mut Arguments) -> Outcome {
        let rows = if name.contains("Matrix") { arguments.size("rows")? } else { 1 };
        let (columns, bytes) = (arguments.size("its count")?, arguments.size("elemSize")?);
        let mut end = || Outcome::Ok((arguments.word(), bytes * arguments.size("a stride")?));
        let (from, to, is_async) = (end()?, end()?, name.ends_with("Async"));
        let direction = if name.starts_with("Set") { HOST_TO_DEVICE } else { DEVICE_TO_HOST };
        let copy = Action::Copy(Memcpy::of_rows(to, from, rows * bytes, columns, direction));
        let stream = self.stream(if is_async { arguments.word() } else { 0 })?;
        let host_waits = self.holds_up_host(&copy, is_async);
        self.submit(copy, stream, host_waits)
    }
}

/// Splits the type's letter from a name such as `Sgemm` or `Idamax`. `GemmEx` has none.
fn typed(routine: &str) -> (Option<Element>, &str) {
    let lettered = routine.strip_prefix('I').unwrap_or(routine);
    match lettered.split_at(1) {
        ("S" | "s", plain) => (Some(Element::F32), plain),
        ("D" | "d", plain) => (Some(Element::F64), plain),
        ("H", plain) => (Some(Element::F16), plain),
        _ => (None, routine),
    }
}
