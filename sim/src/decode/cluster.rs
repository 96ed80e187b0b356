//! A cluster's barrier, and the instructions on the addresses of its blocks' shared memory.

use super::function::Builder;
use crate::alu::{Form, Opcode};
use crate::program::{ClusterRegister, Op, PeerQuery, Question, Repack, Rows, Slot};
use crate::ptx::{Operand, Space};

pub fn register(stem: &str, axis: Option<usize>) -> Option<ClusterRegister> {
    Some(match stem {
        "clusterid" => ClusterRegister::Cluster(axis?),
        "nclusterid" => ClusterRegister::Layout(axis?),
        "cluster_ctaid" => ClusterRegister::Block(axis?),
        "cluster_nctaid" => ClusterRegister::Shape(axis?),
        "cluster_ctarank" => ClusterRegister::Rank,
        "cluster_nctarank" => ClusterRegister::Size,
        "is_explicit_cluster" => ClusterRegister::IsExplicit,
        _ => return None,
    })
}

impl Builder<'_, '_> {
    /// A relaxed arrival is taken to release, as one on an `mbarrier` is.
    pub fn cluster_barrier(&mut self, opcode: &mut Opcode) -> Option<()> {
        opcode.take_any(&["release", "relaxed", "acquire"]);
        opcode.take("aligned");
        let waits = opcode.take_any(&["arrive", "wait"])? == "wait";
        self.emit(if waits { Op::WaitForCluster } else { Op::ArriveInCluster });
        Some(())
    }

    /// `mapa` and `getctarank`
    pub fn peer_address(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Option<()> {
        let (is_generic, form) = (opcode.take_space() != Space::Shared, opcode.take_type()?.form());
        let mut address = Rows { first: self.source(operands.get(1)?, form)?, count: form.rows() };
        if !is_generic {
            address.first = self.repacked(address.first, Repack::Widen { offset: 0 });
        }
        let (answer, form) = match operands.get(2) {
            None => (self.ask(address, is_generic, Question::Rank), Form::Bits32),
            Some(rank) => {
                let rank = self.source(rank, Form::Bits32)?;
                let twin = self.ask(address, is_generic, Question::Twin { rank });
                (if is_generic { twin } else { self.repacked(twin, Repack::Pack) }, form)
            }
        };
        let to = self.destination(&operands[0], form)?;
        self.copy(to, answer, form.rows());
        Some(())
    }

    /// The answer is in scratch rows.
    pub fn ask(&mut self, address: Rows, is_generic: bool, question: Question) -> Slot {
        let to = self.scratch(2);
        self.emit(Op::AskOfPeers(Box::new(PeerQuery { to, address, is_generic, question })));
        to
    }

    /// The mask of the ranks that a copy goes to, if it is a multicast.
    pub fn multicast(
        &mut self,
        opcode: &mut Opcode,
        mask: Option<&Operand>,
    ) -> Option<Option<Slot>> {
        if opcode.take("multicast::cluster") {
            self.source(mask?, Form::Bits32).map(Some)
        } else {
            Some(None)
        }
    }
}
