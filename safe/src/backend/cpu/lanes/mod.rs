//! Small real matrices with one problem in each SIMD lane.
//!
//! The factorings here are fast paths. Each returns the lanes that it cannot vouch for, such as singular,
//! extreme or suspect matrices, and the scalar code takes those. A lane's result never depends on its
//! neighbours.

mod elimination;
pub(super) mod functions;
mod jacobi;
mod matrix;
mod product;
mod vector;

pub(super) use matrix::LaneMatrix;
pub(super) use product::multiply;
pub(super) use vector::{LANES, Lanes, Mask, Real};

use compiler::types::{DType, Factoring, Op, Shape, Triangle};
use std::cell::Cell;

/// Beyond these orders, the scalar code is as fast, or more accurate.
const LARGEST_ELIMINATED: usize = 16;
const LARGEST_BY_JACOBI: usize = 8;
/// The most rows or columns of a matrix whose SVD is found here.
const LONGEST_BY_JACOBI: usize = 32;

/// Whether [`factor`] has a fast path for matrices of this type and shape.
pub(super) fn has_fast_path(factoring: Factoring, dtype: DType, a: Shape) -> bool {
    let (shorter, longer) = (a.rows.min(a.cols), a.rows.max(a.cols));
    !dtype.is_complex()
        && match factoring {
            Factoring::Solve | Factoring::Inverse | Factoring::Cholesky => longer <= LARGEST_ELIMINATED,
            Factoring::CholeskySolve | Factoring::TriangularSolve(..) => longer <= LARGEST_ELIMINATED,
            Factoring::Eigh | Factoring::Eigenvalues | Factoring::Svd | Factoring::SingularValues => {
                shorter <= LARGEST_BY_JACOBI && longer <= LONGEST_BY_JACOBI
            }
            Factoring::Lu | Factoring::LuSolve => longer <= LARGEST_ELIMINATED,
            Factoring::Determinant | Factoring::LogDeterminant => false,
            Factoring::Qr | Factoring::R | Factoring::LeastSquares(_) => false,
            Factoring::Eig | Factoring::GeneralEigenvalues | Factoring::BandedSolve(_) => false,
            Factoring::Exponential | Factoring::ExponentialSlope => false,
        }
}

/// The entries of workspace that [`factor`] needs for matrices of this many entries.
pub(super) fn workspace_len(a_len: usize) -> usize {
    a_len + 3 * LARGEST_ELIMINATED
}

/// Returns the lanes whose results are left to the scalar code. No result is an operand. The pivots of an LU
/// factorisation are not among the matrices.
pub(super) fn factor<R: Real>(
    factoring: Factoring,
    operands: &[LaneMatrix<'_, R>],
    results: &[LaneMatrix<'_, R>],
    pivots: &[Cell<Lanes<u32>>],
    workspace: &[Cell<Lanes<R>>],
) -> Mask {
    let (a, b, first, last) =
        (operands[0], operands[operands.len() - 1], results[0], results[results.len() - 1]);
    match factoring {
        Factoring::Solve => elimination::solve(a, Some(b), first, workspace),
        Factoring::Inverse => elimination::solve(a, None, first, workspace),
        Factoring::Cholesky => elimination::cholesky(a, first),
        Factoring::CholeskySolve => elimination::substitute(
            a,
            &[(Triangle::Lower, Op::Plain), (Triangle::Lower, Op::Transposed)],
            b,
            first,
        ),
        Factoring::TriangularSolve(triangle, op) => elimination::substitute(a, &[(triangle, op)], b, first),
        Factoring::Eigh => jacobi::eigh(a, Some(first), last, workspace),
        Factoring::Eigenvalues => jacobi::eigh(a, None, last, workspace),
        Factoring::Svd => jacobi::svd(a, Some([first, results[1]]), last, workspace),
        Factoring::SingularValues => jacobi::svd(a, None, last, workspace),
        Factoring::Lu => elimination::lu(a, first, pivots),
        Factoring::LuSolve => elimination::solve_from_lu(a, pivots, b, first),
        Factoring::Determinant | Factoring::LogDeterminant => Mask::splat(1),
        Factoring::Qr | Factoring::R | Factoring::LeastSquares(_) => Mask::splat(1),
        Factoring::Eig | Factoring::GeneralEigenvalues | Factoring::BandedSolve(_) => Mask::splat(1),
        Factoring::Exponential | Factoring::ExponentialSlope => Mask::splat(1),
    }
}
