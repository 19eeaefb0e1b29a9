//! Sums, means, norms and extremes.

use super::{Expr, expect_ordered};
use crate::backend::Extreme;
use crate::backend::expression::{Fold, Operation};
use crate::types::expect_indexable;
use crate::{Axis, Element, Error, Norm, Shape, Value};

/// Extremes along an axis, which they bring down to an extent of 1. It must not be empty. A NaN counts as
/// more extreme than any number, and complex numbers are a mistake.
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix, fuse};
///
/// let x = Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &[1.0, 8.0, 5.0, 2.0])?;
/// let (greatest, indices) = fuse((&x,), |(x,)| (x.max_over(Axis::Rows), x.argmax(Axis::Rows)))?;
/// assert_eq!(greatest.to_vec(Layout::RowMajor)?, [5.0, 8.0]);
/// assert_eq!(indices.to_vec()?, [1, 0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Value> Expr<T> {
    /// The least value.
    #[track_caller]
    pub fn min_over(self, axis: Axis) -> Self {
        self.search(axis, Fold::Value(Extreme::Least), "min_over")
    }

    /// The greatest value.
    #[track_caller]
    pub fn max_over(self, axis: Axis) -> Self {
        self.search(axis, Fold::Value(Extreme::Greatest), "max_over")
    }

    /// The first index of the least value.
    #[track_caller]
    pub fn argmin(self, axis: Axis) -> Expr<u32> {
        self.search(axis, Fold::Index(Extreme::Least), "argmin")
    }

    /// The first index of the greatest value.
    #[track_caller]
    pub fn argmax(self, axis: Axis) -> Expr<u32> {
        self.search(axis, Fold::Index(Extreme::Greatest), "argmax")
    }

    #[track_caller]
    fn search<R: Value>(self, axis: Axis, fold: Fold, name: &str) -> Expr<R> {
        Expr::node(&[self.handle], |own| {
            expect_ordered(T::TYPE, name)?;
            if matches!(fold, Fold::Index(_)) {
                expect_indexable(axis.extent(own[0]))?;
            }
            Ok((Operation::Reduce(fold), reduced_non_empty(own[0], axis, name)?))
        })
    }

    #[track_caller]
    fn fold<R: Value>(self, fold: Fold, reduced: impl FnOnce(Shape) -> Shape) -> Expr<R> {
        Expr::node(&[self.handle], |own| Ok((Operation::Reduce(fold), reduced(own[0]))))
    }

    #[track_caller]
    fn fold_over<R: Value>(self, axis: Axis, fold: Fold) -> Expr<R> {
        self.fold(fold, |shape| axis.resized(shape, 1))
    }

    #[track_caller]
    fn fold_each_matrix<R: Value>(self, fold: Fold) -> Expr<R> {
        self.fold(fold, |shape| (shape.batch, 1, 1).into())
    }
}

/// The shape of a reduction that has no value for an empty run.
fn reduced_non_empty(shape: Shape, axis: Axis, name: &str) -> crate::Result<Shape> {
    match axis.runs(shape) {
        (reduced, 0, _) if reduced.len() > 0 => {
            Err(Error::shape(format!("{shape} has no `{name}` over {axis:?}")))
        }
        (reduced, ..) => Ok(reduced),
    }
}

/// Sums and norms. As those of [`Matrix`](crate::Matrix) do, they neither overflow nor underflow on the way.
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let points = Matrix::from_slice(&Device::best()?, (1, 2), Layout::RowMajor, &[1.0, 5.0])?;
/// let centred = points.map(|p| p - p.mean(Axis::Cols))?;
/// assert_eq!(centred.to_vec(Layout::RowMajor)?, [-2.0, 2.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Element> Expr<T> {
    /// The sum over `axis`.
    #[track_caller]
    pub fn sum(self, axis: Axis) -> Self {
        self.fold_over(axis, Fold::Sum)
    }

    /// The mean over `axis`, which must not be empty.
    #[track_caller]
    pub fn mean(self, axis: Axis) -> Self {
        Self::node(&[self.handle], |own| {
            Ok((Operation::Reduce(Fold::Mean), reduced_non_empty(own[0], axis, "mean")?))
        })
    }

    /// The sum of each matrix's diagonal.
    #[track_caller]
    pub fn trace(self) -> Self {
        self.diagonal().sum(Axis::Rows)
    }

    /// The norm of each matrix, as a batch of 1×1 matrices. The spectral and the nuclear norm can fail, as
    /// [`singular_values`](Self::singular_values) can.
    #[track_caller]
    pub fn norm(self, order: Norm) -> Expr<T::Real> {
        let lines = match order {
            Norm::Frobenius => return self.fold_each_matrix(Fold::Hypot),
            Norm::Max => return self.fold_each_matrix(Fold::MaxAbs),
            Norm::Spectral => return self.singular_values().norm(Norm::Max),
            Norm::Nuclear => return self.singular_values().sum(Axis::Rows),
            Norm::One => Axis::Rows,
            Norm::Infinity => Axis::Cols,
        };
        self.fold_over::<T::Real>(lines, Fold::SumAbs).fold_each_matrix(Fold::MaxAbs)
    }

    /// The Euclidean length over `axis`.
    #[track_caller]
    pub fn norm_over(self, axis: Axis) -> Expr<T::Real> {
        self.fold_over(axis, Fold::Hypot)
    }
}

impl Expr<bool> {
    /// Whether any value over `axis` is true.
    #[track_caller]
    pub fn any(self, axis: Axis) -> Self {
        self.fold_over(axis, Fold::Value(Extreme::Greatest))
    }

    /// Whether all values over `axis` are true.
    #[track_caller]
    pub fn all(self, axis: Axis) -> Self {
        self.fold_over(axis, Fold::Value(Extreme::Least))
    }
}
