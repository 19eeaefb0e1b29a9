//! Slices at computed indices, cumulative sums and searches.

use super::recording::try_with_current;
use super::{Expr, IntoExpr, expect};
use crate::types::{DType, shapes};
use crate::{Arithmetic, Axis, Complex64, Shape, Value};
use compiler::ops::{Constant, Operation};
use compiler::types::{Combination, Fault};

/// Slices at indices that the formula computes.
///
/// Along `Rows` and `Cols`, the indices are one column, with an entry for each slice, and each problem may
/// have its own. Along `Batch`, they are a batch of 1×1. With `All`, the elements are first put into one
/// column, and so are the indices.
///
/// An index that is out of range touches no memory, and fails its problem as
/// [`OutOfRange`](crate::Reason::OutOfRange). That problem's result is NaN, `u32::MAX` or `false`. Where
/// problems write to others, along `Batch`, its slice is left out instead.
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (3, 1), Layout::ColMajor, &[1.0, 7.0, 4.0])?;
/// let (greatest, others) = x.map(|x| {
///     let place = x.argmax(Axis::Rows);
///     (x.take(Axis::Rows, place), x.put(Axis::Rows, place, 0.0))
/// })?;
/// assert_eq!(greatest.get(0, 0, 0)?, 7.0);
/// assert_eq!(others.to_vec(Layout::ColMajor)?, [1.0, 0.0, 4.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
impl<T: Value> Expr<T> {
    /// The slices at `indices`, one after another along the axis.
    #[track_caller]
    pub fn take(self, axis: Axis, indices: impl IntoExpr<u32>) -> Self {
        let indices = indices.into_expr();
        if axis == Axis::All {
            return self.flattened().take(Axis::Rows, indices.flattened());
        }
        self.take_unchecked(axis, indices).failed_unless_in_range(indices, axis.extent(self.known_shape()))
    }

    /// A copy in which `slices` replace those at `indices`. They broadcast to the shape that
    /// [`take`](Self::take) would give. Of equal indices, the last counts.
    #[track_caller]
    pub fn put(self, axis: Axis, indices: impl IntoExpr<u32>, slices: impl IntoExpr<T>) -> Self {
        let (whole, indices, slices) = (self.known_shape(), indices.into_expr(), slices.into_expr());
        if axis == Axis::All {
            return self.flattened().put(Axis::Rows, indices.flattened(), slices.flattened()).reshape(whole);
        }
        let slices = slices.as_slices(whole, axis, indices);
        let extent = axis.extent(whole);
        Self::writing(axis, indices, extent, |indices| {
            if axis.extent(slices.known_shape()) == 1 {
                return self.index(axis).eq(indices).select(slices, self);
            }
            // For each slice of the result, this finds the last of the new ones that goes there, from 1.
            let along = if axis == Axis::Batch { Axis::Batch } else { Axis::Rows };
            let numbers = Expr::full(indices.known_shape(), indices.index(along) + Expr::one());
            let last = numbers.scatter(Combination::Greatest, along, indices, extent);
            let is_replaced = last.ne(Expr::zeros((1, 1)));
            let is_replaced = if axis == Axis::Cols { is_replaced.t() } else { is_replaced };
            is_replaced.select(slices.take_unchecked(axis, last - Expr::one()), self)
        })
    }

    /// For each of the `points`, how many entries along the axis are below it. The entries must be in rising
    /// order. The points may have any extent along the axis, and broadcast along the other two.
    ///
    /// ```
    /// use cusafe::{Axis, Device, Layout, Matrix, fuse};
    ///
    /// let edges = Matrix::from_slice(&Device::best()?, (3, 1), Layout::ColMajor, &[0.0, 1.0, 2.0])?;
    /// let points = Matrix::from_slice(edges.device(), (2, 1), Layout::ColMajor, &[1.5, 1.0])?;
    /// let bins = fuse((&edges, &points), |(edges, points)| edges.search_sorted(Axis::Rows, points))?;
    /// assert_eq!(bins.to_vec()?, [2, 1]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn search_sorted(self, axis: Axis, points: impl IntoExpr<T>) -> Expr<u32> {
        if axis == Axis::All {
            return self.flattened().search_sorted(Axis::Rows, points);
        }
        Expr::of(Operation::SearchSorted(axis), &[self.handle, points.into_expr().handle])
    }

    #[track_caller]
    fn one() -> Self {
        Self::constant(Constant::One, (1, 1).into())
    }

    #[track_caller]
    fn flattened(self) -> Self {
        self.reshape((self.known_shape().len(), 1))
    }

    #[track_caller]
    fn take_unchecked(self, axis: Axis, indices: Expr<u32>) -> Self {
        Self::of(Operation::Take(axis), &[self.handle, indices.handle])
    }

    #[track_caller]
    fn scatter(self, combination: Combination, axis: Axis, indices: Expr<u32>, count: usize) -> Self {
        Self::of(Operation::Scatter(combination, axis, count), &[self.handle, indices.handle])
    }

    /// Broadcasts these values to one slice of `whole` for each index.
    #[track_caller]
    fn as_slices(self, whole: Shape, axis: Axis, indices: Expr<u32>) -> Self {
        let batch = if whole.batch == 1 { self.batch() } else { whole.batch };
        let slices = expect(shapes::taken(Shape { batch, ..whole }, axis, indices.known_shape()).map(Some));
        slices.map_or(self, |shape| Self::full(shape, self))
    }

    /// The result of `write`, which drops the slices whose indices are out of range, with those failures.
    #[track_caller]
    fn writing(axis: Axis, indices: Expr<u32>, extent: usize, write: impl FnOnce(Expr<u32>) -> Self) -> Self {
        match axis {
            Axis::Batch => write(indices.failed_unless_in_range(indices, extent)),
            _ => write(indices).failed_unless_in_range(indices, extent),
        }
    }

    /// These values, but for the problems that have an index out of range, and fail.
    #[track_caller]
    fn failed_unless_in_range(self, indices: Expr<u32>, extent: usize) -> Self {
        let is_certain =
            try_with_current(|recording| Ok(recording.is_below(recording.value_of(indices.handle)?, extent)));
        if is_certain != Some(false) {
            return self;
        }
        let are_in_range = indices.lt(extent as u32).all(Axis::Rows);
        let missing = match T::TYPE {
            DType::Bool => Complex64::ZERO,
            DType::Index => f64::from(u32::MAX).into(),
            DType::F32 | DType::F64 => f64::NAN.into(),
            DType::C32 | DType::C64 => Complex64::new(f64::NAN, f64::NAN),
        };
        Expr::<bool>::of(Operation::Require(Fault::OutOfRange), &[are_in_range.handle])
            .select(self, Self::number(missing))
    }
}

impl<T: Arithmetic> Expr<T> {
    /// `count` sums along the axis. Each has the slices whose index is its own, and the same bits every time.
    /// The indices are as for [`take`](Self::take), with one for each slice, and a single slice broadcasts.
    ///
    /// ```
    /// use cusafe::{Axis, Device, Expr, Indices, Layout, Matrix};
    ///
    /// let x = Matrix::from_slice(&Device::best()?, (4, 1, 1), Layout::ColMajor, &[0.5, 2.5, 0.25, 2.0])?;
    /// let histogram: Indices = x.map(|x| Expr::full((1, 1), 1u32).scatter_add(Axis::Batch, x.cast(), 3))?;
    /// assert_eq!(histogram.to_vec()?, [2, 0, 2]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn scatter_add(self, axis: Axis, indices: Expr<u32>, count: usize) -> Self {
        if axis == Axis::All {
            return self.flattened().scatter_add(Axis::Rows, indices.flattened(), count);
        }
        let terms = self.as_slices(self.known_shape(), axis, indices);
        Self::writing(axis, indices, count, |indices| terms.scatter(Combination::Sum, axis, indices, count))
    }

    /// Each element plus all before it along the axis. `All` goes through them in column-major order.
    ///
    /// ```
    /// use cusafe::{Axis, Device, Layout, Matrix};
    ///
    /// let x = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[1.0, 2.0, 4.0])?;
    /// assert_eq!(x.map(|x| x.cumsum(Axis::Cols))?.to_vec(Layout::RowMajor)?, [1.0, 3.0, 7.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn cumsum(self, axis: Axis) -> Self {
        if axis == Axis::All {
            return self.flattened().cumsum(Axis::Rows).reshape(self.known_shape());
        }
        Self::of(Operation::CumulativeSum(axis), &[self.handle])
    }
}
