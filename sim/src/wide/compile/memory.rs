//! Steps for loads, stores, atomics and copies.

use super::translate::{Guard, Translator};
use super::{Access, Op, Register, local_byte};
use crate::alu::Operation;
use crate::program::{Address, Async, Atomic, Queue, Transfer};
use crate::ptx::Space;
use crate::race::Scope;
use crate::{Checks, Masking, address};

impl Translator<'_, '_> {
    pub fn access(
        &mut self,
        address: &Address,
        bytes: u32,
        scope: Option<Scope>,
    ) -> (Access, [Register; 2]) {
        let may_be_local = matches!(address.space, Space::Generic | Space::Local | Space::Param);
        let access = Access {
            offset: address.offset,
            window: address::window(address.space, address.base.count == 2),
            bytes,
            is_strong: scope.is_some(),
            is_narrow: scope.is_some_and(|scope| scope != Scope::Device),
            scope: Some(self.frame.scope).filter(|&scope| may_be_local && scope != 0),
        };
        (access, self.halves(address.base))
    }

    pub fn transfer(&mut self, transfer: &Transfer, is_store: bool, guard: Guard) {
        let (access, base) = self.access(&transfer.address, transfer.bytes, transfer.scope);
        let (scope, words) = (access.scope.unwrap_or(0), self.rows(transfer.words.iter().copied()));
        let local = self.bits(&base).filter(|_| access.bytes >= 4).and_then(|base| {
            local_byte(self.program, &self.draft.scopes[scope], access.address(base), access.bytes)
        });
        if let Some(byte) = local {
            let local = Vec::from_iter((byte / 4..).take(words.len()));
            let (to, from) = if is_store { (local, words) } else { (words, local) };
            let values = from.into_iter().map(|row| self.read_row(row)).collect();
            self.guarded(guard, &to, |_| values);
        } else if is_store {
            let sources = [&base[..], &self.read_all(&transfer.words)].concat();
            self.guarded(guard, &[], |this| this.emit(Op::Store(access), 0, sources));
            for row in self.draft.scopes[scope].clone().into_iter().flatten() {
                self.forget(row as usize);
            }
        } else {
            self.guarded(guard, &words, |this| {
                this.emit(Op::Load(access), words.len(), base.into())
            });
        }
    }

    pub fn atomic(&mut self, atomic: &Atomic, guard: Guard) -> Option<()> {
        (atomic.combine.operation != Operation::CompareAndSwap).then_some(())?;
        let (combine, operand) = (atomic.combine, atomic.operands[0]);
        let (access, base) =
            self.access(&atomic.address, combine.ty.bytes() as u32, Some(atomic.scope));
        let sources = [base, self.halves(operand)].concat();
        let result = atomic.result.iter().flat_map(|to| (0..operand.count).map(|row| to.plus(row)));
        let rows = self.rows(result);
        self.guarded(guard, &rows, |this| {
            this.emit(Op::Atomic(access, combine), rows.len(), sources)
        });
        Some(())
    }

    /// As in the interpreter, a copy's bytes move at once.
    pub fn asynchronous(&mut self, step: &Async, guard: Guard) -> Option<()> {
        let &Async::Copy { ref to, ref from, bytes, present_bytes } = step else {
            let has_no_effect = matches!(
                step,
                Async::ProxyFence
                    | Async::Commit(Queue::Plain)
                    | Async::Wait { queue: Queue::Plain, .. }
            );
            return has_no_effect.then_some(());
        };
        let [(from, source), (to, destination)] =
            [from, to].map(|end| self.access(end, bytes, None));
        let masking = self.program.annotations.maskings.get(&self.frame.pc);
        let masks_off =
            self.checks != Checks::Basic && masking == Some(&Masking::MaskedWithoutOther);
        let sources = vec![source[0], source[1], self.read(present_bytes)];
        self.guarded(guard, &[], |this| {
            let words = this.emit(
                Op::LoadIfPresent { access: from, masks_off },
                bytes as usize / 4,
                sources,
            );
            this.emit(Op::Store(to), 0, [&destination[..], &words].concat())
        });
        Some(())
    }
}
