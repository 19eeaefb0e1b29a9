//! Computes one node with the backend's ordinary operations.

use super::{Factoring, Fold, Graph, NodeId, Operation};
use crate::backend::{Application, Fit, PhaseStep, Spectral, Spectrum, Wanted, tall_and_square};
use crate::backend::{
    ArrayOperand, Determinand, Factor, Form, Input, Notation, Reduction, RightHandSides, StridedInput,
    Strides,
};
use crate::storage::{Array, Codes, Place};
use crate::{Complex64, Error, Result, Shape};

/// Writes `node` to the first of `results`, and its companion to the second. Only the shapes of the operands
/// and the results count, so they may be a part of the node's batch.
pub(crate) fn compute(
    place: &Place,
    graph: &Graph,
    node: NodeId,
    operands: &[StridedInput<'_>],
    results: &mut [Array],
    codes: Option<&mut Codes>,
) -> Result<()> {
    let backend = place.backend();
    let unplanned = || Error::unsupported(format!("no ordinary operation computes {}", graph.describe(node)));
    let stored = |index: usize| operands[index].stored().ok_or_else(unplanned);
    let (out, companions) = results.split_first_mut().ok_or_else(unplanned)?;
    match (graph[node].operation, codes) {
        (Operation::Transpose, _) if out.dtype.is_number() => backend.transpose(out, stored(0)?, false),
        (Operation::Concat(axis), _) => {
            let mut start = 0;
            for (&piece, &source) in graph[node].operands.iter().zip(operands) {
                let extent = axis.extent(graph[piece].shape);
                let to = Strides::packed(out.shape).advanced(start * axis.stride(out.shape));
                backend.copy(axis.resized(out.shape, extent), out, to, source)?;
                start += extent;
            }
            Ok(())
        }
        (Operation::Reduce(fold), _) => reduce(place, out, stored(0)?, fold),
        (Operation::Product([left, right]), _) => {
            let (a, b) =
                (ArrayOperand { array: stored(0)?, op: left }, ArrayOperand { array: stored(1)?, op: right });
            backend.product(out, Complex64::ONE, a, b, Complex64::ZERO)
        }
        (Operation::Factoring(factoring), Some(codes)) => {
            let (a, b) = (stored(0)?, stored(operands.len() - 1)?);
            match (factoring, companions) {
                (Factoring::LogDeterminant, [logarithms]) => backend.determinant(
                    out,
                    Notation::Logarithmic(logarithms),
                    Determinand::Matrices(a),
                    codes,
                ),
                (Factoring::Qr, [r]) => qr(place, Some(out), r, a, codes),
                (Factoring::Eigh, [values]) => {
                    let spectrum = Spectrum { values, tall: None, square: Some(out) };
                    backend.decompose(Spectral::Eigen, spectrum, a, codes)
                }
                (Factoring::Svd, [values]) => stacked_svd(place, out, values, a, codes),
                (Factoring::LeastSquares(cutoff), [ranks]) => {
                    let residuals =
                        &mut Array::scratch(place, a.dtype.real(), Shape { rows: 1, ..out.shape })?;
                    let fit = Fit { x: out, residuals, ranks: &mut ranks.span };
                    backend.least_squares(fit, a, b, f64::from_bits(cutoff), codes)
                }
                _ => factor(place, factoring, out, a, b, codes),
            }
        }
        (operation, _) => {
            let source = view_of(operation, operands[0], out.shape).ok_or_else(unplanned)?;
            backend.copy(out.shape, out, Strides::packed(out.shape), source)
        }
    }
}

/// Where the elements of a view with this `shape` lie in its operand.
fn view_of(operation: Operation, operand: StridedInput<'_>, shape: Shape) -> Option<StridedInput<'_>> {
    let StridedInput::Stored(values, strides) = operand else { return None };
    let strides = match operation {
        Operation::Transpose => strides.transposed(),
        Operation::Block { row, col } => strides.starting_at([0, row, col]),
        Operation::Diagonal => strides.diagonal(),
        Operation::Reshape => Strides::packed(shape),
        _ => return None,
    };
    Some(StridedInput::Stored(values, strides))
}

fn reduce(place: &Place, out: &mut Array, a: &Array, fold: Fold) -> Result<()> {
    let len = a.shape.len() / out.shape.len();
    let stride = match (out.shape.rows == a.shape.rows, out.shape.cols == a.shape.cols) {
        _ if len == 1 => 1,
        (true, true) => a.shape.size(),
        (true, false) => a.shape.rows,
        (false, _) => 1,
    };
    let reduction = match fold {
        Fold::Value(extreme) => return place.backend().extremes(out, a, stride, extreme, Wanted::Values),
        Fold::Index(extreme) => return place.backend().extremes(out, a, stride, extreme, Wanted::Indices),
        Fold::Sum => Reduction::Sum { divisor: 1 },
        Fold::Mean => Reduction::Sum { divisor: len },
        Fold::SumAbs => Reduction::SumAbs,
        Fold::MaxAbs => Reduction::MaxAbs,
        Fold::Hypot => Reduction::Hypot,
    };
    place.backend().reduce(out, a, len, stride, reduction)
}

/// `b` is read only by a solve.
fn factor(
    place: &Place,
    factoring: Factoring,
    out: &mut Array,
    a: &Array,
    b: &Array,
    codes: &mut Codes,
) -> Result<()> {
    let backend = place.backend();
    let form = match factoring {
        Factoring::Inverse => return backend.inverse(out, Input::Separate(a), codes),
        Factoring::Cholesky => return backend.cholesky(out, Input::Separate(a), codes),
        Factoring::Solve => return backend.solve(out, a, b, codes),
        Factoring::Determinant | Factoring::LogDeterminant => {
            return backend.determinant(out, Notation::Plain, Determinand::Matrices(a), codes);
        }
        Factoring::R => return qr(place, None, out, a, codes),
        Factoring::Eigenvalues | Factoring::SingularValues => {
            let spectral =
                if factoring == Factoring::Eigenvalues { Spectral::Eigen } else { Spectral::Singular };
            return backend.decompose(spectral, Spectrum { values: out, tall: None, square: None }, a, codes);
        }
        Factoring::Qr | Factoring::LeastSquares(_) | Factoring::Eigh | Factoring::Svd => {
            return Err(Error::unsupported(format!("the plan loses the second result of {factoring:?}")));
        }
        Factoring::CholeskySolve => Form::Cholesky,
        Factoring::TriangularSolve(triangle, op) => Form::Triangular(triangle, op),
    };
    backend.substitute(out, Factor { array: a, form, codes: None }, RightHandSides::Columns(b), codes)
}

fn qr(place: &Place, q: Option<&mut Array>, r: &mut Array, a: &Array, codes: &mut Codes) -> Result<()> {
    let (backend, mut factors) = (place.backend(), Array::scratch(place, a.dtype, a.shape)?);
    let reflectors = backend.qr(&mut factors, Input::Separate(a), codes)?;
    backend.apply_phases(r, &factors, PhaseStep::R)?;
    q.map_or(Ok(()), |q| {
        backend.apply_phases(q, &factors, PhaseStep::BeforeQ(RightHandSides::Identity))?;
        backend.apply_q(q, Input::InPlace, &factors, &reflectors, Application::Forming)
    })
}

/// Writes U with V under it.
fn stacked_svd(
    place: &Place,
    stacked: &mut Array,
    values: &mut Array,
    a: &Array,
    codes: &mut Codes,
) -> Result<()> {
    let (backend, Shape { rows, cols, .. }) = (place.backend(), a.shape);
    let [u, v] = [rows, cols].map(|rows| stacked.sibling(Shape { rows, ..stacked.shape }));
    let (mut u, mut v) = (u?, v?);
    let [tall, square] = tall_and_square(&mut u, &mut v);
    backend.decompose(Spectral::Singular, Spectrum { values, tall, square }, a, codes)?;
    [(u, 0), (v, rows)].iter().try_for_each(|(factor, top)| {
        let to = Strides::packed(stacked.shape).advanced(*top);
        backend.copy(factor.shape, stacked, to, StridedInput::of(factor))
    })
}
