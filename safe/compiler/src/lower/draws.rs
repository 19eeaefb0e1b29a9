//! Lowers random draws. `docs/reference/random-sequence.md` says which value goes to each element.

use super::lowering::Lowering;
use super::position::Position;
use crate::functions::select;
use crate::ir::Instruction;
use crate::kernel::{Counter, Element, Local, Primitive, Register};
use crate::types::{Shape, Variate};
use smallvec::SmallVec;

const BLOCK_BYTES: usize = 16;

impl Lowering<'_> {
    fn values_per_block(&self, instruction: Instruction) -> usize {
        BLOCK_BYTES / self.graph.result_type(instruction).dtype.size()
    }

    /// The first `count` values of a block of the matrix at `position`.
    fn drawn_block(
        &mut self,
        (instruction, variate): (Instruction, Variate),
        position: Position,
        (block, count): (Register, usize),
    ) -> SmallVec<[Register; 4]> {
        let (own, operands) = (self.graph.result_type(instruction), self.graph.operands(instruction));
        let [key_low, key_high, step, first_low, first_high] =
            std::array::from_fn(|at| self.element(operands[at], position).re);
        let matrix = position.within(own.shape, self.zero).matrix;
        let counter =
            Counter { key: [key_low, key_high], step, matrix, first_matrix: [first_low, first_high], block };
        self.builder.draw((variate, own.dtype), counter, count)
    }

    /// Computes the element's whole block, and chooses from that.
    pub(super) fn drawn_element(&mut self, draw: (Instruction, Variate), position: Position) -> Element {
        let (value, per_block) = (self.graph.result(draw.0), self.values_per_block(draw.0));
        let at = self.offset(value, Position { matrix: self.zero, ..position });
        let block_size = self.builder.coordinate(per_block);
        let [slot, block] = self.row_and_col(at, block_size);
        let count = if self.graph.shape(value).size() == 1 { 1 } else { per_block };
        let values = self.drawn_block(draw, position, (block, count));
        let mut chosen = values[0].into();
        for (number, &candidate) in values.iter().enumerate().skip(1) {
            let number = self.builder.coordinate(number);
            let is_wanted = self.compute(Primitive::Equal, &[slot, number]);
            chosen = select(&mut self.builder, is_wanted, candidate.into(), chosen);
        }
        chosen
    }

    /// Fills a local matrix with a draw, and computes each block once.
    pub(super) fn draw_whole(&mut self, draw: (Instruction, Variate), local: Local) {
        let (Shape { rows, cols, .. }, per_block) =
            (self.graph.result_type(draw.0).shape, self.values_per_block(draw.0));
        let position = self.in_problem([self.zero; 2]);
        for first in (0..rows * cols).step_by(per_block) {
            let block = self.builder.coordinate(first / per_block);
            let values = self.drawn_block(draw, position, (block, per_block.min(rows * cols - first)));
            for (number, value) in (first..).zip(values) {
                let at = [number % rows, number / rows].map(|index| self.builder.coordinate(index));
                self.store(local, at, value.into());
            }
        }
    }
}
