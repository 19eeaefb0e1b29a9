//! The transposes of the linear operations that the rules apply to tangents.

use super::banded;
use super::factorings::permutation;
use super::tape::Term;
use crate::functions::Function;
use crate::ops::{Operation, Over};
use crate::types::{Axis, DType, Factoring, Fold, Shape, Triangle};

/// A shared matrix with more elements than this gets no cotangent for each problem.
pub(super) const LARGEST_DEFERRED: usize = 256;

/// The cotangent of the operand at `position`, which is a tangent, from that of the result. The caller sums
/// it over the extents along which that operand was broadcast. It may have a larger batch than the result.
pub(super) fn cotangent<'t>(
    operation: Operation,
    operands: &[Term<'t>],
    position: usize,
    of_result: Term<'t>,
) -> Term<'t> {
    let (own, g) = (operands[position].own_type(), of_result);
    // The operand's shape, for each problem that has a cotangent.
    let widened = Shape { batch: own.shape.batch.max(g.shape().batch), ..own.shape };
    let other = || operands[1 - position];
    match operation {
        Operation::Map(Function::Add) | Operation::Broadcast(_) => g,
        Operation::Map(Function::Subtract) if position == 0 => g,
        Operation::Map(Function::Subtract | Function::Negate) => -g,
        Operation::Map(Function::Conjugate) => g.conj(),
        Operation::Map(Function::ImaginaryPart) if own.dtype.is_complex() => {
            g.literal(0.0).with(Function::FromParts, g)
        }
        Operation::Map(Function::ImaginaryPart) => g.tape.zeros(own),
        Operation::Map(Function::FromParts) if position == 0 => g.real(),
        Operation::Map(Function::FromParts) => g.map(Function::ImaginaryPart),
        Operation::Map(Function::Multiply) if g.tape.graph().constant(other().value).is_some() => {
            g * other().conj()
        }
        // A cotangent of zero may meet the NaN of a side that was not taken.
        Operation::Map(Function::Multiply | Function::Scale) => g.scaled(other().conj()),
        Operation::Map(Function::Divide) if g.tape.has_choices.get() => {
            // The divisor of a zero must stay if it can, since that zero may have a derivative.
            let is_passed_over = g.eq(0.0) & (other().eq(0.0) | other().map(Function::IsNan));
            g / is_passed_over.select(1.0, other().conj())
        }
        Operation::Map(Function::Divide) => g / other().conj(),
        Operation::Select => g.only_where(if position == 1 { operands[0] } else { !operands[0] }),
        Operation::Cast(_) => g.cast(own.dtype),
        Operation::Transpose => g.t(),
        Operation::Block { row, col, .. } => {
            g.padded(Axis::Rows, row, own.shape.rows).padded(Axis::Cols, col, own.shape.cols)
        }
        Operation::Diagonal => {
            let on_diagonal = g.only_where(g.identity(g.shape().rows).cast(DType::Bool));
            on_diagonal.padded(Axis::Rows, 0, own.shape.rows).padded(Axis::Cols, 0, own.shape.cols)
        }
        Operation::Concat(axis) => {
            let start: usize = operands[..position].iter().map(|piece| axis.extent(piece.shape())).sum();
            let (range, Shape { rows, cols, .. }) = (start..start + axis.extent(own.shape), g.shape());
            match axis {
                Axis::Rows => g.block(range, 0..cols),
                Axis::Cols => g.block(0..rows, range),
                _ => g.take(axis, g.positions(axis, range.len()) + start as f64),
            }
        }
        Operation::Reshape(_) if g.shape().size() == own.shape.size() => g.reshape(widened),
        Operation::Reshape(_) => g.reshape(own.shape),
        Operation::Take(axis) => g.scatter_add(axis, operands[1], axis.extent(own.shape)),
        Operation::Scatter(_, axis, count) => {
            let is_in_range = operands[1].lt(count as f64);
            g.take(axis, operands[1]).only_where(if axis == Axis::Cols {
                is_in_range.t()
            } else {
                is_in_range
            })
        }
        Operation::CumulativeSum(axis) => {
            let extent = axis.extent(own.shape);
            let backwards = (extent - 1) as f64
                - g.positions(if axis == Axis::Batch { axis } else { Axis::Rows }, extent);
            g.take(axis, backwards).apply(operation, &[]).take(axis, backwards)
        }
        Operation::Reduce(Fold::Sum, _) => g.broadcast(widened),
        Operation::Reduce(Fold::Mean, over) => {
            let terms = if let Over::Axis(axis) = over { axis.extent(own.shape) } else { own.shape.size() };
            (g / terms as f64).broadcast(widened)
        }
        Operation::Product(_) if position == 0 => {
            outer_products(g, past_unchosen_sides(other(), g, Axis::Rows), own.shape)
        }
        Operation::Product(_) => {
            let adjoint = past_unchosen_sides(other(), g, Axis::Cols).adjoint();
            if is_large_and_shared(own.shape, g) {
                outer_products(adjoint, g.adjoint(), own.shape)
            } else {
                adjoint.matmul(g)
            }
        }
        Operation::Factoring(Factoring::TriangularSolve(triangle, _)) => {
            operands[0].adjoint().substitute(triangle.transposed(), g)
        }
        Operation::Factoring(factoring @ Factoring::CholeskySolve) => operands[0].factor(factoring, &[g])[0],
        Operation::Factoring(Factoring::LuSolve) => {
            let adjoint = operands[0].adjoint();
            let swapped = adjoint.substitute(Triangle::UnitUpper, adjoint.substitute(Triangle::Lower, g));
            swapped.scatter_add(Axis::Rows, permutation(operands[0], operands[1]), own.shape.rows)
        }
        Operation::Factoring(factoring @ Factoring::ExponentialSlope) => {
            operands[0].adjoint().factor(factoring, &[g])[0]
        }
        Operation::Factoring(Factoring::BandedSolve(below)) => {
            let above = operands[0].shape().cols - 1 - below;
            banded::adjoint(operands[0], below).factor(Factoring::BandedSolve(above), &[g])[0]
        }
        _ => unreachable!("no rule applies `{operation}` to a tangent"),
    }
}

fn is_large_and_shared(shape: Shape, cotangent: Term<'_>) -> bool {
    shape.batch < cotangent.shape().batch && shape.size() > LARGEST_DEFERRED
}

/// `left · rightᴴ` as the cotangent of a matrix with this shape. For a large shared one, the problems'
/// columns go side by side, so that one product also sums over the batch.
fn outer_products<'t>(left: Term<'t>, right: Term<'t>, shape: Shape) -> Term<'t> {
    let batch = left.shape().batch.max(right.shape().batch);
    if shape.batch == batch || shape.size() <= LARGEST_DEFERRED {
        return left.matmul(right.adjoint());
    }
    let side_by_side = |own: Term<'t>| {
        let Shape { rows, cols, .. } = own.shape();
        own.broadcast((batch, rows, cols).into()).reshape((rows, batch * cols))
    };
    side_by_side(left).matmul(side_by_side(right).adjoint())
}

/// The other factor of a product, with zeros for NaN and infinity if those can lie on a side that is not
/// taken. If they are on one that is, the function's value is not finite, and the seed is spoilt for that
/// reason.
///
/// The factor's own slopes can be infinite there too. A second derivative does without them wherever the
/// cotangent is zero all `along` that axis, unless it may need them to notice a repeated value.
fn past_unchosen_sides<'t>(factor: Term<'t>, cotangent: Term<'t>, along: Axis) -> Term<'t> {
    if !factor.tape.has_choices.get() {
        return factor;
    }
    let finite = factor.finite_part();
    if factor.tape.order != 2 || factor.tape.has_gaps.get() || factor.shape().batch < cotangent.shape().batch
    {
        return finite;
    }
    let is_unused = cotangent.eq(0.0).all(Over::Axis(along));
    finite.changing_as(finite.only_where(!is_unused))
}
