//! Tensor-core instructions.

use super::compile::{Access, Step};
use super::{Doubt, Flow, Worker};
use crate::program::Matrix;

impl Worker<'_> {
    pub fn matrix(&mut self, _: usize, _: &Matrix, _: Option<&Access>, _: &Step) -> Flow {
        Err(Doubt::Unsure)
    }
}
