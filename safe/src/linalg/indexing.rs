//! Slices that indices on the device select.

use super::slicing::copy_into;
use crate::backend::{Selection, Strides};
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::types::expect_indexable;
use crate::{Axis, Buffer, Element, Error, Matrix, MatrixViewMut, Operand, Result};

impl<T: Element> Matrix<T> {
    /// The matrices, rows or columns at `indices`, in that order. Over [`Axis::All`], it gives single
    /// elements by their column-major positions, as one column. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if an index is past the end, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the indices are on another device.
    ///
    /// ```
    /// use cusafe::{Axis, Buffer, Device, Layout, Matrix};
    ///
    /// let mut a = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[10.0, 11.0, 12.0])?;
    /// let indices = Buffer::from_slice(a.device(), &[2, 0])?;
    /// let ends = a.gather(Axis::Cols, &indices)?;
    /// assert_eq!(ends.to_vec(Layout::RowMajor)?, [12.0, 10.0]);
    /// a.scatter(Axis::Cols, &indices, &ends.scaled(-1.0)?)?;
    /// assert_eq!(a.to_vec(Layout::RowMajor)?, [-10.0, 11.0, -12.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn gather(&self, axis: Axis, indices: &Buffer<u32>) -> Result<Self> {
        let out = self.gather_or(axis, indices, T::zeroed())?;
        // The check comes second, so that the device is busy while the host waits for it.
        expect_within(&self.array, axis, indices).map(|()| out).at_caller()
    }

    /// [`gather`](Self::gather) without waiting. An index past the end gives a slice that is all `missing`,
    /// so `u32::MAX` can pad lists of different lengths.
    ///
    /// # Errors
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the indices are on another device.
    ///
    /// ```
    /// use cusafe::{Axis, Buffer, Device, Layout, Matrix};
    ///
    /// let a = Matrix::from_slice(&Device::best()?, (1, 3), Layout::RowMajor, &[10.0, 11.0, 12.0])?;
    /// let indices = Buffer::from_slice(a.device(), &[2, u32::MAX])?;
    /// assert_eq!(a.gather_or(Axis::Cols, &indices, 0.0)?.to_vec(Layout::RowMajor)?, [12.0, 0.0]);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn gather_or(&self, axis: Axis, indices: &Buffer<u32>, missing: T) -> Result<Self> {
        let a = &self.array;
        a.device().expect_same(indices.device()).at_caller()?;
        let shape = axis.resized(a.shape, indices.len());
        if a.is_empty() || indices.is_empty() {
            return Self::full(a.device(), shape, missing);
        }
        let (mut out, selection) =
            (a.sibling(shape).at_caller()?, Selection::new(a.shape, axis, &indices.span));
        a.backend().gather(&mut out, a, selection, missing.widen()).at_caller()?;
        Ok(Self::wrap(out))
    }
}

macro_rules! in_place {
    ($type:ty $(, $field:ident)?) => {
        impl<T: Element> $type {
            /// Overwrites what [`Matrix::gather`] would read with `source`, whose extents of 1 broadcast. Of
            /// equal indices, the last counts. It waits for the device to check the indices.
            ///
            /// # Errors
            /// [`Shape`](crate::Error::Shape) if an index is past the end or `source` does not fit, and
            /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if an operand is on another device. Nothing
            /// is written then.
            #[track_caller]
            pub fn scatter<'a>(&mut self, axis: Axis, indices: &Buffer<u32>, source: impl Into<Operand<'a, T>>) -> Result<()> {
                scatter(&mut self$(.$field)?.array, axis, indices, source.into()).at_caller()
            }
        }
    };
}
in_place!(Matrix<T>);
in_place!(MatrixViewMut<'_, T>, part);

fn scatter<T: Element>(
    out: &mut Array,
    axis: Axis,
    indices: &Buffer<u32>,
    source: Operand<'_, T>,
) -> Result<()> {
    let (device, shape, operand) =
        (out.device().clone(), axis.resized(out.shape, indices.len()), source.untyped());
    device.expect_same(indices.device())?;
    device.expect_same(operand.array.device())?;
    operand.shape().expect_fits(shape)?;
    expect_indexable(indices.len())?;
    expect_within(out, axis, indices)?;
    if out.is_empty() || indices.is_empty() {
        return Ok(());
    }
    let selection = Selection::new(out.shape, axis, &indices.span);
    let mut write = |slices: &Array| device.backend().scatter(out, slices, selection);
    if operand.shape() == shape {
        return source.with_matrix(|source| write(&source.array));
    }
    let mut slices = Array::scratch(device.place(), T::DTYPE, shape)?;
    copy_into(&mut slices, shape, Strides::packed(shape), source)?;
    write(&slices)
}

/// Waits for the device, and checks that each index is within the extent of `a` along `axis`.
fn expect_within(a: &Array, axis: Axis, indices: &Buffer<u32>) -> Result<()> {
    let extent = axis.extent(a.shape);
    if indices.is_empty() || !a.backend().may_exceed(&indices.span, extent)? {
        return Ok(());
    }
    match indices.to_vec()?.into_iter().enumerate().find(|&(_, index)| index as usize >= extent) {
        Some((position, index)) => Err(Error::shape(format!(
            "the index {index}, at position {position}, is past the end of {} along {axis:?}",
            a.shape
        ))),
        None => Ok(()),
    }
}
