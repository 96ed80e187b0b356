//! Steps for the tensor cores' instructions.

use super::translate::{Guard, Translator};
use super::{Op, Register, Tensor};
use crate::Checks;
use crate::program::{Factor, Fragment, Matrix, Product, Rows, Slot, Warpgroup};

impl<'a> Translator<'a, '_> {
    /// Adds these to a step's sources, and returns slots that are their numbers there.
    fn number(&mut self, sources: &mut Vec<Register>, slots: &[Slot]) -> Vec<Slot> {
        let first = sources.len();
        sources.extend(self.read_all(slots));
        (first..sources.len()).map(Slot::in_frame).collect()
    }

    pub fn matrix(&mut self, matrix: &'a Matrix, guard: Guard) -> Option<()> {
        let mut sources = Vec::new();
        let (tensor, written, results): (_, &[Slot], _) = match matrix {
            &Matrix::Multiply { ref a, ref b, ref c, ref d, saturates, .. } => {
                let [a, b, c] = [a, b, c].map(|it| Fragment {
                    words: self.number(&mut sources, &it.words[..it.distinct_words()]),
                    ..it.clone()
                });
                (
                    Tensor::Multiply { factors: [a, b, c], sums: d, saturates },
                    &d.words,
                    d.distinct_words(),
                )
            }
            &Matrix::Move { is_store, ref address, stride, inner_is_contiguous, ref fragment } => {
                let (access, base) = self.access(address, 16, None);
                sources.extend([base[0], base[1], self.read(stride)]);
                let tensor = Tensor::Move { access, is_store, inner_is_contiguous, fragment };
                let words = fragment.distinct_words();
                if is_store {
                    self.number(&mut sources, &fragment.words[..words]);
                }
                if is_store { (tensor, &[], 0) } else { (tensor, &fragment.words, words) }
            }
            &Matrix::Tiles { is_store, ref address, transposed, ref tiles } => {
                let (access, base) = self.access(address, 16, None);
                sources.extend(base);
                let tensor = Tensor::Tiles { access, is_store, is_transposed: transposed };
                if is_store {
                    self.number(&mut sources, tiles);
                }
                if is_store { (tensor, &[], 0) } else { (tensor, tiles, tiles.len()) }
            }
            // Only in Triton are its operands and sums the compiler's business.
            Matrix::Warpgroup(_) if self.checks != Checks::Triton => return None,
            Matrix::Warpgroup(Warpgroup::Multiply(product)) => {
                let own = self.product(&mut sources, product)?;
                (Tensor::Product(own), &product.sums, product.sums.len())
            }
            Matrix::Warpgroup(_) => (Tensor::Meet, &[], 0),
            Matrix::Transpose { .. } | Matrix::CopyMap { .. } => return None,
        };
        let repeats = matches!(tensor, Tensor::Move { .. });
        (repeats || written.len() == results).then_some(())?;
        let rows = self.rows(written.iter().copied());
        self.guarded(guard, &rows, |this| {
            let scratch = if repeats { Tensor::SCRATCH } else { 0 };
            let words = this.emit(Op::Tensor(Box::new(tensor)), results + scratch, sources);
            words[..results].iter().copied().cycle().take(rows.len()).collect()
        });
        Some(())
    }

    /// Its sums come first among the sources.
    fn product(&mut self, sources: &mut Vec<Register>, product: &Product) -> Option<Product> {
        let sums = self.number(sources, &product.sums);
        let mut factors = product.factors;
        for (factor, _) in &mut factors {
            match factor {
                Factor::Registers(slots) => *slots = self.number(sources, slots).try_into().ok()?,
                Factor::Shared { descriptor: Rows { first, .. }, .. } => {
                    *first = self.number(sources, &[*first, first.plus(1)])[0]
                }
            }
        }
        let adds = self.number(sources, &[product.adds])[0];
        Some(Product { factors, sums, adds, sum_registers: Vec::new(), ..*product })
    }
}
