//! LU factors.

use super::Triangle;
use super::determinant::{determinant, log_determinant};
use super::factor::{Decomposition, Factored, factor_methods, substitute, with_ordinary_size};
use super::product::product;
use super::reduce::norm;
use super::solve::typed;
use crate::backend::{ArrayOperand, Factor, Form, Input, RightHandSides};
use crate::status::checked;
use crate::storage::{Array, Span};
use crate::types::Op;
use crate::types::error::AtCaller;
use crate::{Element, Matrix, Norm, Refused, Result, Status};
use std::marker::PhantomData;

/// P · A = L · U for each matrix of a batch, with partial pivoting.
///
/// A [`solve`](Self::solve) from these factors has a small residual however ill-conditioned A is, which is
/// what inverse iteration needs. It is refused as [`Singular`](crate::Error::Singular) only after a zero
/// pivot, or if a pivot has grown to over 32 n times the largest entry of its column. [`Matrix::solve`]
/// solves such systems.
///
/// ```
/// use cusafe::{Device, Layout, Matrix};
///
/// let a = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[0.0, 2.0, 4.0, 1.0])?;
/// let lu = a.lu()?;
/// assert_eq!(lu.determinant()?.to_vec(Layout::RowMajor)?, [-8.0]);
/// assert_eq!(lu.permutation()?, [1, 0]);
/// assert_eq!(lu.rcond()?, [0.4]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Lu<T> {
    factored: LuFactors,
    element: PhantomData<T>,
}

type LuFactors = Factored<Pivoting>;

/// What goes with packed LU factors.
struct Pivoting {
    pivots: Span,
    /// A code for each matrix, which also reports pivot growth.
    verdicts: Span,
}

impl Decomposition for Pivoting {
    const NAME: &str = "lu";

    fn factor(out: &mut Array, a: Input<'_>) -> Result<(Self, Status)> {
        let mut pivots = Span::scratch(out.place(), out.shape.batch * out.shape.rows * size_of::<i32>())?;
        let mut verdicts = Span::scratch(out.place(), out.shape.batch)?;
        let status = Status::of(out, |device, lu, codes| {
            device.backend().lu(lu, &mut pivots, &mut verdicts, a, codes)
        })?;
        Ok((Self { pivots, verdicts }, status))
    }

    fn as_factor(factors: &LuFactors) -> Factor<'_> {
        let Self { pivots, verdicts } = &factors.details;
        Factor { array: &factors.array, form: Form::Lu { pivots }, codes: Some(verdicts) }
    }

    /// Swapping rows changes neither norm, so the pivots are not needed.
    fn one_norms(factors: &LuFactors) -> Result<[Array; 2]> {
        let solve = |array: &Array, triangle, b: RightHandSides<&Array>| {
            substitute(Factor { array, form: Form::Triangular(triangle, Op::Plain), codes: None }, b)
        };
        let l = factors.triangle(Triangle::UnitLower)?;
        let u = with_ordinary_size(factors.triangle(Triangle::Upper)?)?;
        let norms = norm(
            &product(ArrayOperand { array: &l, op: Op::Plain }, ArrayOperand { array: &u, op: Op::Plain })?,
            Norm::One,
        )?;
        let (l_inverse, _) = solve(&l, Triangle::UnitLower, RightHandSides::Identity)?;
        drop(l);
        let (inverse, _) = solve(&u, Triangle::Upper, RightHandSides::Columns(&l_inverse))?;
        Ok([norms, norm(&inverse, Norm::One)?])
    }
}

impl<T: Element> Matrix<T> {
    /// The LU factors. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square. [`Singular`](crate::Error::Singular) or
    /// [`NotFinite`](crate::Error::NotFinite) names the first matrix that failed.
    #[track_caller]
    pub fn lu(&self) -> Result<Lu<T>> {
        checked(self.lu_each())
    }

    /// [`lu`](Self::lu) without waiting. A failed matrix's factors are NaN; the others are right.
    /// A singular matrix still has its [`determinant`](Lu::determinant), which is 0.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the matrices are not square. A matrix that fails is reported in the
    /// status, and is no error here.
    #[track_caller]
    pub fn lu_each(&self) -> Result<(Lu<T>, Status)> {
        Factored::new(&self.array).map(Lu::with_status).at_caller()
    }

    /// [`lu`](Self::lu) in the matrix's own memory. An error hands that memory back: unchanged if
    /// the shape was wrong, and otherwise partly overwritten.
    ///
    /// # Errors
    /// As for [`lu`](Self::lu).
    #[track_caller]
    pub fn into_lu(self) -> Result<Lu<T>, Refused<Self>> {
        Factored::in_place(self).map(Lu::wrap)
    }
}

factor_methods!(Lu, Pivoting);

impl<T: Element> Lu<T> {
    /// `(sign, log)` with determinant = sign · exp(log), each a batch of 1×1 matrices.
    /// A singular matrix has a sign of 0 and a logarithm of −∞.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn log_determinant(&self) -> Result<(Matrix<T>, Matrix<T::Real>)> {
        let (sign, log, _) = log_determinant(self.factored.determinand()).at_caller()?;
        Ok((Matrix::wrap(sign), Matrix::wrap(log)))
    }

    /// A copy of L, which is lower triangular with ones on its diagonal.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn l(&self) -> Result<Matrix<T>> {
        self.factored.triangle(Triangle::UnitLower).map(Matrix::wrap).at_caller()
    }

    /// A copy of U, which is upper triangular.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn u(&self) -> Result<Matrix<T>> {
        self.factored.triangle(Triangle::Upper).map(Matrix::wrap).at_caller()
    }

    /// P, as n numbers for each matrix: row `i` of L · U is row `permutation[i]` of A.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn permutation(&self) -> Result<Vec<usize>> {
        let shape = self.factored.array.shape;
        let swaps: Vec<i32> = self.factored.details.pivots.to_vec(shape.batch * shape.rows).at_caller()?;
        let mut permutation = crate::storage::zeroed_vec(swaps.len())?;
        for (rows, swaps) in permutation.chunks_mut(shape.rows.max(1)).zip(swaps.chunks(shape.rows.max(1))) {
            rows.iter_mut().zip(0..).for_each(|(row, index)| *row = index);
            swaps.iter().enumerate().for_each(|(step, &pivot)| rows.swap(step, pivot as usize - 1));
        }
        Ok(permutation)
    }
}
