//! What each operation costs.

use super::operation::Operation;
use crate::types::{Method, Op, Shape, Type};

/// Philox and the transform of its words, for one value.
const INSTRUCTIONS_FOR_DRAW: usize = 100;

impl Operation {
    /// The terms in each element of a product, a reduction or a scatter, and the order of a factoring.
    pub(crate) fn terms(&self, operand: Shape, result: Shape) -> usize {
        match self {
            Self::Product([Op::Plain, _]) => operand.cols,
            Self::Product(_) | Self::Factoring(_) => operand.rows,
            Self::Reduce(..) => operand.len() / result.len().max(1),
            Self::Scatter(_, axis, _) => axis.extent(operand),
            Self::Draw(..) | Self::Take(_) | Self::SearchSorted(_) => 1,
            Self::CumulativeSum(_) | Self::Require(_) | Self::Hint(_) => 1,
            Self::Input(..) | Self::Constant(..) | Self::State(..) | Self::Identity(_) | Self::Index(..) => 1,
            Self::Map(_) | Self::Select | Self::Cast(_) | Self::Broadcast(_) | Self::Repeat(..) => 1,
            Self::Transpose | Self::Block { .. } | Self::Diagonal | Self::Concat(_) | Self::Reshape(_) => 1,
        }
    }

    /// Roughly the instructions for one matrix of the first result, on a GPU. `operand` is the first of
    /// `operands`. A loop's body is not counted here.
    pub(crate) fn work(&self, operands: usize, operand: Type, result: Shape) -> usize {
        let (a, size, terms) = (operand.shape, result.size(), self.terms(operand.shape, result));
        let steps = a.rows.min(a.cols);
        let for_real_numbers = match *self {
            Self::Map(function) => return size.saturating_mul(function.cost(operand.dtype.is_complex())),
            Self::Input(..) | Self::Constant(..) | Self::State(..) | Self::Repeat(..) => 0,
            Self::Transpose | Self::Block { .. } | Self::Diagonal | Self::Reshape(_) | Self::Hint(_) => 0,
            Self::Identity(_) | Self::Index(..) | Self::Select | Self::Cast(_) | Self::Broadcast(_) => size,
            Self::Concat(_) => size.saturating_mul(3 * operands),
            Self::Product(_) => size.saturating_mul(terms),
            Self::Reduce(..) | Self::CumulativeSum(_) => a.size().saturating_mul(3),
            Self::Scatter(..) => size.saturating_mul(terms).saturating_mul(3),
            Self::Draw(..) => size.saturating_mul(INSTRUCTIONS_FOR_DRAW),
            Self::Take(_) | Self::Require(_) => size.saturating_mul(3),
            Self::SearchSorted(axis) => size.saturating_mul(8 * (axis.extent(a).max(1).ilog2() as usize + 1)),
            Self::Factoring(factoring) => match factoring.method() {
                Method::Householder => (2 * a.size()).saturating_mul(steps + result.cols + 10),
                // This is one sweep, which is all of the code.
                Method::Jacobi => a.size().saturating_mul(2 * steps + 10),
                // This is the call, and the copies for it.
                Method::Schur => a.size().saturating_mul(20),
                // The code has four products, of which two are in loops.
                Method::Squaring => a.size().saturating_mul(4 * steps + 20),
                Method::Banded => a.size().saturating_mul(a.cols + 2 * result.cols + 10),
                Method::ScreenedElimination | Method::Lu | Method::Cholesky | Method::Substitution => {
                    a.size().saturating_mul(terms + 2 * result.cols).saturating_add(size.saturating_mul(10))
                }
            },
        };
        for_real_numbers.saturating_mul(if operand.dtype.is_complex() { 4 } else { 1 })
    }
}
