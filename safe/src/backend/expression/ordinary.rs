//! Computes one instruction with the backend's ordinary operations.

use crate::backend::{
    Application, ArrayOperand, Determinand, Factor, Fit, Form, Input, Lines, Notation, PhaseStep, Reduction,
    RightHandSides, Scatter, Spectral, Spectrum, StridedInput, Strides, Wanted, tall_and_square,
};
use crate::storage::{Array, Codes, Place, Span};
use crate::{Complex64, Error, Result, Shape};
use compiler::ir::{Graph, Instruction};
use compiler::ops::Operation;
use compiler::types::{Factoring, Fold};

/// Writes all results of an instruction that is a view or heavy, and needs no lowering.
pub(crate) fn compute(
    place: &Place,
    (graph, instruction): (&Graph, Instruction),
    operands: &[StridedInput<'_>],
    results: &mut [Array],
    codes: Option<&mut Codes>,
) -> Result<()> {
    let backend = place.backend();
    let unplanned =
        || Error::unsupported(format!("no ordinary operation computes {}", graph.describe(instruction)));
    let stored = |index: usize| operands[index].stored().ok_or_else(unplanned);
    let out = &mut results[0];
    let view = |out: &mut Array, change: &dyn Fn(Strides) -> Strides| {
        let source = StridedInput::Stored(stored(0)?, change(Strides::packed(stored(0)?.shape)));
        backend.copy(out.shape, out, Strides::packed(out.shape), source)
    };
    match *graph.operation(instruction) {
        Operation::Transpose if out.dtype.is_number() => backend.transpose(out, stored(0)?, false),
        Operation::Transpose => view(out, &Strides::transposed),
        Operation::Block { row, col, .. } => view(out, &|strides| strides.starting_at([0, row, col])),
        Operation::Diagonal => view(out, &Strides::diagonal),
        Operation::Reshape(_) => out.span.copy_from(&stored(0)?.span),
        Operation::Concat(axis) => {
            let mut start = 0;
            for (&piece, &source) in graph.operands(instruction).iter().zip(operands) {
                let extent = axis.extent(graph.shape(piece));
                let to = Strides::packed(out.shape).advanced(start * axis.stride(out.shape));
                backend.copy(axis.resized(out.shape, extent), out, to, source)?;
                start += extent;
            }
            Ok(())
        }
        Operation::Reduce(fold, _) => reduce(place, out, stored(0)?, fold),
        Operation::Product([left, right]) => {
            let (a, b) =
                (ArrayOperand { array: stored(0)?, op: left }, ArrayOperand { array: stored(1)?, op: right });
            backend.product(out, Complex64::ONE, a, b, Complex64::ZERO)
        }
        Operation::CumulativeSum(axis) => {
            backend.cumulative_sum(out, stored(0)?, Lines::of(stored(0)?, axis))
        }
        Operation::Scatter(combination, axis, extent) => {
            let (terms, indices) = (stored(0)?, stored(1)?);
            let along = Lines::of(terms, axis);
            let lists = indices.shape.len() / along.len;
            let groups_per_list = (lists > 1).then(|| along.groups / lists);
            backend.scatter_terms(
                out,
                Scatter { terms, along, indices: &indices.span, groups_per_list, extent, combination },
            )
        }
        Operation::Factoring(factoring) => {
            let operands = (0..operands.len()).map(stored).collect::<Result<Vec<_>>>()?;
            factor(place, factoring, &operands, results, codes.ok_or_else(unplanned)?)
        }
        Operation::Input(..) | Operation::Constant(..) | Operation::State(..) | Operation::Repeat(..) => {
            Err(unplanned())
        }
        Operation::Identity(_) | Operation::Index(..) | Operation::Map(_) | Operation::Select => {
            Err(unplanned())
        }
        Operation::Cast(_) | Operation::Broadcast(_) | Operation::Draw(..) => Err(unplanned()),
        Operation::Take(_) | Operation::SearchSorted(_) | Operation::Require(_) | Operation::Hint(_) => {
            Err(unplanned())
        }
    }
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

/// The operands and the results have the types of the factoring's type rule.
pub(crate) fn factor(
    place: &Place,
    factoring: Factoring,
    operands: &[&Array],
    results: &mut [Array],
    codes: &mut Codes,
) -> Result<()> {
    let (backend, a, b) = (place.backend(), operands[0], operands[operands.len() - 1]);
    let (first, others) = results.split_at_mut(1);
    let first = &mut first[0];
    let substitute = |x: &mut Array, form, codes: &mut Codes| {
        backend.substitute(x, Factor { array: a, form, codes: None }, RightHandSides::Columns(b), codes)
    };
    let decompose = |spectral, values, [tall, square]: [Option<&mut Array>; 2], codes: &mut Codes| {
        backend.decompose(spectral, Spectrum { values, tall, square }, a, codes)
    };
    match factoring {
        Factoring::Solve => backend.solve(first, a, b, codes),
        Factoring::Inverse => backend.inverse(first, Input::Separate(a), codes),
        Factoring::Determinant => {
            backend.determinant(first, Notation::Plain, Determinand::Matrices(a), codes)
        }
        Factoring::LogDeterminant => {
            backend.determinant(first, Notation::Logarithmic(&mut others[0]), Determinand::Matrices(a), codes)
        }
        Factoring::Lu => {
            // Factors that have grown fail here, since a formula keeps no verdict for its solves.
            let mut verdicts = Span::scratch(place, a.shape.batch)?;
            backend.lu(first, &mut others[0].span, &mut verdicts, Input::Separate(a), codes)?;
            backend.keep_first_failures(codes, &verdicts, None)?;
            backend.fail_non_finite(first, codes)
        }
        Factoring::LuSolve => substitute(first, Form::Lu { pivots: &operands[1].span }, codes),
        Factoring::Cholesky => backend.cholesky(first, Input::Separate(a), codes),
        Factoring::CholeskySolve => substitute(first, Form::Cholesky, codes),
        Factoring::TriangularSolve(triangle, op) => substitute(first, Form::Triangular(triangle, op), codes),
        Factoring::Qr => qr(place, Some(first), &mut others[0], a, codes),
        Factoring::R => qr(place, None, first, a, codes),
        Factoring::LeastSquares(cutoff) => {
            let residuals = &mut Array::scratch(place, a.dtype.real(), Shape { rows: 1, ..first.shape })?;
            let fit = Fit { x: first, residuals, ranks: &mut others[0].span };
            backend.least_squares(fit, a, b, f64::from_bits(cutoff), codes)
        }
        Factoring::Eigh => decompose(Spectral::Eigen, &mut others[0], [None, Some(first)], codes),
        Factoring::Eigenvalues => decompose(Spectral::Eigen, first, [None, None], codes),
        Factoring::Svd => {
            let (v, values) = others.split_at_mut(1);
            decompose(Spectral::Singular, &mut values[0], tall_and_square(first, &mut v[0]), codes)
        }
        Factoring::SingularValues => decompose(Spectral::Singular, first, [None, None], codes),
        Factoring::Eig => backend.eig(&mut others[0], Some(first), a, codes),
        Factoring::GeneralEigenvalues => backend.eig(first, None, a, codes),
        Factoring::Exponential => backend.exponential(first, a, codes),
        Factoring::ExponentialSlope => {
            Err(Error::unsupported("simplification leaves no slope of an exponential"))
        }
        Factoring::BandedSolve(below) => backend.solve_banded(first, a, below, b, codes),
    }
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
