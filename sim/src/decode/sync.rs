//! Fences, barriers, and the instructions by which a warp's lanes exchange values.

use super::function::Builder;
use crate::alu::Form;
use crate::alu::Opcode;
use crate::alu::{Combine, Operation};
use crate::program::{Async, Barrier, Exchange, ExchangeKind, Op, Rows, Shuffle, Special, Vote};
use crate::ptx::Operand;
use crate::race::Scope;

pub fn take_scope(opcode: &mut Opcode) -> Option<Scope> {
    Some(match opcode.take_any(&["cta", "cluster", "gl", "gpu", "sys"])? {
        "cta" => Scope::Block,
        "cluster" => Scope::Cluster,
        _ => Scope::Device,
    })
}

impl Builder<'_, '_> {
    pub fn fence(&mut self, opcode: &mut Opcode) -> Option<()> {
        if opcode.take_any(&["proxy", "mbarrier_init"]).is_some() {
            // The lack of any other fence of these kinds goes unseen.
            if opcode.has("async") && !opcode.has("global") {
                self.emit(Op::Async(Box::new(Async::ProxyFence)));
            }
            *opcode = Opcode::new("");
            return Some(());
        }
        let order = opcode.take_any(&["sc", "acq_rel", "acquire", "release"]);
        opcode.take_any(&["sync_restrict::shared::cta", "sync_restrict::shared::cluster"]);
        let scope = take_scope(opcode)?;
        if order != Some("acquire") {
            self.emit(Op::Fence(scope));
        }
        Some(())
    }

    pub fn barrier(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        if opcode.take("warp") {
            return self.exchange(opcode, operands);
        }
        opcode.take("cta");
        let is_aligned = opcode.take("aligned") || opcode.name == "bar";
        let kind = opcode.take_any(&["sync", "arrive", "red"])?;
        let (vote, operands) = match (kind, operands) {
            ("red", [result, operands @ .., predicate]) => {
                let vote = match opcode.take_any(&["popc", "and", "or"])? {
                    "popc" => Vote::Count,
                    "and" => Vote::All,
                    _ => Vote::Any,
                };
                opcode.take_type();
                (
                    Some((
                        vote,
                        self.source(predicate, Form::Predicate)?,
                        self.destination(result, Form::Bits32)?,
                    )),
                    operands,
                )
            }
            _ => (None, operands),
        };
        let id = self.source(operands.first()?, Form::Bits32)?;
        let threads = operands
            .get(1)
            .map_or(Some(None), |count| self.source(count, Form::Bits32).map(Some))?;
        self.emit(Op::Barrier(Box::new(Barrier {
            id,
            threads,
            waits: kind != "arrive",
            is_aligned,
            vote,
        })));
        Some(())
    }

    pub fn exchange(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let ty = opcode.take_type();
        if opcode.name == "activemask" {
            let (to, mask) = (self.destination(operands.first()?, Form::Bits32)?, self.scratch(2));
            self.emit(Op::Special { to: mask, which: Special::ActiveMask });
            self.copy(to, mask, 1);
            return Some(());
        }
        opcode.take("sync").then_some(())?;
        let kind = match opcode.name {
            "shfl" => {
                ExchangeKind::Shuffle(match opcode.take_any(&["up", "down", "bfly", "idx"])? {
                    "up" => Shuffle::Up,
                    "down" => Shuffle::Down,
                    "bfly" => Shuffle::Butterfly,
                    _ => Shuffle::Index,
                })
            }
            "vote" => {
                ExchangeKind::Vote(match opcode.take_any(&["all", "any", "uni", "ballot"])? {
                    "all" => Vote::All,
                    "any" => Vote::Any,
                    "uni" => Vote::Uniform,
                    _ => Vote::Ballot,
                })
            }
            "match" => ExchangeKind::Match { all: opcode.take_any(&["all", "any"])? == "all" },
            "redux" => ExchangeKind::Reduce(Combine::new(
                Operation::take(opcode)?,
                ty.filter(|ty| ty.integer().is_some())?,
            )?),
            "elect" => ExchangeKind::Elect,
            _ => ExchangeKind::Sync,
        };
        let (members, operands) = operands.split_last()?;
        let (result, flag) = match operands.first() {
            Some(Operand::Pair(result, flag)) => (
                Some(self.destination(result, Form::Bits32)?),
                Some(self.destination(flag, Form::Predicate)?),
            ),
            Some(result) => (Some(self.destination(result, Form::Bits32)?), None),
            None => (None, None),
        };
        let form = if opcode.name == "vote" {
            Form::Predicate
        } else {
            ty.map_or(Form::Bits32, |ty| ty.form())
        };
        let mut source =
            |at: usize, form| self.source(operands.get(at).unwrap_or(&Operand::Integer(0)), form);
        let value = Rows { first: source(1, form)?, count: form.rows() };
        let controls = [source(2, Form::Bits32)?, source(3, Form::Bits32)?];
        let members = self.source(members, Form::Bits32)?;
        self.emit(Op::Exchange(Box::new(Exchange {
            kind,
            members,
            value,
            controls,
            result,
            flag,
        })));
        Some(())
    }

    pub fn memory_barrier(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let kind = opcode.take_any(&[
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "test_wait",
            "try_wait",
            "expect_tx",
            "complete_tx",
        ])?;
        opcode.take_any(&["relaxed", "acquire", "release"]);
        take_scope(opcode);
        opcode.take_any(&["noComplete", "parity"]);
        opcode.take("b64");
        let at = usize::from(!matches!(kind, "init" | "inval" | "expect_tx" | "complete_tx"));
        let address = self.address(operands.get(at)?, opcode.take_space())?;
        let mut value =
            self.source(operands.get(at + 1).unwrap_or(&Operand::Integer(1)), Form::Bits32)?;
        if opcode.take("expect_tx") {
            self.emit(Op::Async(Box::new(Async::BarrierBytes {
                address,
                bytes: value,
                are_done: false,
            })));
            value = self.constant(1);
        }
        let step = match kind {
            "inval" => return Some(()),
            "expect_tx" | "complete_tx" => {
                Async::BarrierBytes { address, bytes: value, are_done: kind == "complete_tx" }
            }
            "init" => Async::BarrierInit { address, count: value },
            "test_wait" | "try_wait" => Async::BarrierTest {
                address,
                phase: value,
                done: self.destination(&operands[0], Form::Predicate)?,
            },
            _ => Async::BarrierArrive {
                address,
                count: value,
                drops: kind == "arrive_drop",
                state: Some(self.destination(&operands[0], Form::Bits64)?),
            },
        };
        self.emit(Op::Async(Box::new(step)));
        Some(())
    }
}
