//! Reads the format and the arguments of a `printf`, with every check of a load.

use super::access::{Data, Request, Role};
use super::{Flow, Machine};
use crate::Use;
use crate::alu::Type;
use crate::lanes::lanes;
use crate::printf::{self, MAX_PRINTED_BYTES};
use crate::program::Call;
use crate::race::Kind;

impl Machine<'_, '_> {
    fn read(&mut self, lane: usize, address: u64, bytes: u32, data: &mut Data) -> Flow<u64> {
        let request = Request {
            addresses: [address; 32],
            mask: 1 << lane,
            bytes,
            element: Type::Unsigned(8 * bytes),
            kind: Kind::READ,
            role: Role::Quiet,
        };
        self.load(&request, data)?;
        self.use_taint(data.taints[0], Use::Output);
        Ok(u64::from(data.words[0][lane])
            | if bytes == 8 { u64::from(data.words[1][lane]) << 32 } else { 0 })
    }

    pub fn read_text(&mut self, lane: usize, address: u64, data: &mut Data) -> Flow<Vec<u8>> {
        printf::read_text(address, &mut |address, bytes| self.read(lane, address, bytes, data))
    }

    pub fn printf(&mut self, call: &Call, data: &mut Data) -> Flow {
        let (formats, arguments) = (self.wide(call.arguments[0]), self.wide(call.arguments[1]));
        let (mut counts, mut format) = ([0; 32], (0, Vec::new()));
        for lane in
            lanes(if self.cluster.printed.len() < MAX_PRINTED_BYTES { self.mask } else { 0 })
        {
            if format.0 != formats[lane] {
                format = (formats[lane], self.read_text(lane, formats[lane], data)?);
            }
            let mut text = Vec::new();
            let read = &mut |address, bytes| self.read(lane, address, bytes, data);
            counts[lane] = printf::print(&mut text, &format.1, arguments[lane], read)?;
            self.cluster.printed.extend(text);
        }
        if let Some(result) = call.result {
            self.set(result.first, &counts);
        }
        Ok(())
    }
}
