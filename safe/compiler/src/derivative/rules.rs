//! The tangents of each operation's results.

use super::functions::{self, recip_or_zero};
use super::tape::Term;
use super::term::{Application, Change, sum_of};
use super::{factorings, spectral};
use crate::functions::Function;
use crate::ops::{Constant, Hint, Operation, Over};
use crate::types::{Axis, Fold, Type};

/// Gives the tangents of the first few results, which may need broadcasting. Those of the others are zero.
pub(super) fn tangents<'t>(operation: Operation, application: Application<'_, 't>) -> Vec<Change<'t>> {
    let Application { operands, results, tangents } = application;
    let (x, dx, result) = (operands[0], tangents[0], results[0]);
    let or_zeros = |at: usize| tangents[at].unwrap_or_else(|| x.tape.zeros(operands[at].own_type()));
    let only = match operation {
        Operation::Input(..) | Operation::Constant(..) | Operation::State(..) | Operation::Identity(_) => {
            None
        }
        Operation::Index(..) | Operation::Draw(..) | Operation::SearchSorted(_) | Operation::Require(_) => {
            None
        }
        Operation::Hint(Hint::Detach | Hint::Tangent) => None,
        Operation::Hint(Hint::ChangingAs) => tangents[1],
        Operation::Repeat(_) | Operation::Hint(Hint::OfEigenvalues) => {
            unreachable!("`{operation}` has a function inside, for which a sweep calls itself")
        }
        Operation::Hint(hint @ Hint::PolarFactor) => spectral::of_singular_value_function(hint, application),
        Operation::Hint(hint @ Hint::PseudoInverse) => {
            spectral::of_singular_value_function(hint, application).map(Term::adjoint)
        }
        Operation::Factoring(factoring) => return factorings::tangents(factoring, application),
        Operation::Map(function) => functions::tangent(function, operands, result, tangents),
        Operation::Select => Some(x.select(or_zeros(1), or_zeros(2))),
        Operation::Broadcast(_) => dx,
        Operation::Block { row, col, rows, cols } => dx.and_then(|dx| block_of(dx, [row, col], [rows, cols])),
        Operation::Cast(_) | Operation::Transpose | Operation::Diagonal | Operation::Reshape(_) => {
            dx.map(|dx| dx.apply(operation, &[]))
        }
        Operation::CumulativeSum(_) | Operation::Take(_) | Operation::Scatter(..) => {
            dx.map(|dx| dx.apply(operation, &operands[1..]))
        }
        Operation::Concat(axis) => {
            Some(Term::concat(axis, &(0..operands.len()).map(or_zeros).collect::<Vec<_>>()))
        }
        Operation::Product(_) => sum_of([
            dx.map(|dx| dx.apply(operation, &[operands[1]])),
            tangents[1].map(|dy| x.apply(operation, &[dy])),
        ]),
        Operation::Reduce(fold, over) => dx.and_then(|dx| of_reduction((fold, over), x, result, dx)),
    };
    vec![only]
}

/// Looks into concatenations, so that a block of the direction of one parameter is known to be zero or one.
fn block_of<'t>(tangent: Term<'t>, corner: [usize; 2], extents: [usize; 2]) -> Change<'t> {
    let whole = tangent.own_type();
    let own = Type::new(whole.dtype, (whole.shape.batch, extents[0], extents[1]));
    match tangent.source() {
        (Operation::Constant(Constant::Zero, _), _) => return None,
        (Operation::Constant(constant, _), _) => return Some(tangent.tape.constant(constant, own)),
        (Operation::Concat(axis @ (Axis::Rows | Axis::Cols)), pieces) => {
            let (along, mut start) = (usize::from(axis == Axis::Cols), 0);
            for piece in pieces {
                let extent = axis.extent(piece.shape());
                let has_block = start <= corner[along] && corner[along] + extents[along] <= start + extent;
                if has_block && piece.shape() == axis.resized(whole.shape, extent) {
                    let mut within = corner;
                    within[along] -= start;
                    return block_of(piece, within, extents);
                }
                start += extent;
            }
        }
        _ => {}
    }
    Some(tangent.block(corner[0]..corner[0] + extents[0], corner[1]..corner[1] + extents[1]))
}

/// A norm has the slope 0 at 0, and the terms that tie for an extreme share its slope equally.
fn of_reduction<'t>((fold, over): (Fold, Over), x: Term<'t>, result: Term<'t>, dx: Term<'t>) -> Change<'t> {
    let sum = |terms: Term<'t>| terms.fold(Fold::Sum, over);
    let along = |direction: Term<'t>| (dx * direction.conj()).real();
    let mean_of_ties = |changes: Term<'t>, is_tied: Term<'t>| {
        sum(changes.only_where(is_tied)) / sum(is_tied.cast(result.dtype()))
    };
    Some(match fold {
        Fold::Sum | Fold::Mean => dx.fold(fold, over),
        Fold::SumAbs => sum(along(x.map(Function::Sign))),
        // The reciprocal of a subnormal length would overflow.
        Fold::Hypot => {
            let root = recip_or_zero(result.map(Function::Sqrt)).cast(x.dtype());
            sum(along(x * root * root))
        }
        // The reduction may round a complex magnitude otherwise than `abs` does.
        Fold::MaxAbs => {
            mean_of_ties(along(x.map(Function::Sign)), x.abs().eq(x.abs().fold(Fold::MaxAbs, over)))
        }
        Fold::Value(_) => mean_of_ties(dx, x.eq(result)),
        Fold::Index(_) => return None,
    })
}
