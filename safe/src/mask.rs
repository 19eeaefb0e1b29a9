//! Batches of matrices of truth values.

use crate::backend::{StridedInput, Strides};
use crate::storage::Array;
use crate::types::error::AtCaller;
use crate::types::{DType, expect_indexable};
use crate::{Buffer, Device, Layout, Result, Shape};
use std::fmt;

/// A batch of matrices of `bool`, on a device. It is how an `Expr<bool>` is stored.
///
/// ```
/// use cusafe::{Axis, Device, Layout, Matrix};
///
/// let x = Matrix::from_slice(&Device::best()?, (3, 1, 1), Layout::RowMajor, &[2.0, -1.0, 5.0])?;
/// let is_positive = x.map(|x| x.gt(0.0))?;
/// assert_eq!(is_positive.count()?, 2);
/// let kept = x.gather(Axis::Batch, &is_positive.indices()?)?;
/// assert_eq!(kept.to_vec(Layout::RowMajor)?, [2.0, 5.0]);
/// # Ok::<(), cusafe::Error>(())
/// ```
pub struct Mask {
    pub(crate) array: Array,
}

impl Mask {
    /// Matrices with `value` in each element.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn full(device: &Device, shape: impl Into<Shape>, value: bool) -> Result<Self> {
        let shape = shape.into();
        let mut array = Array::scratch(device.place(), DType::Bool, shape).at_caller()?;
        if !array.is_empty() {
            let source = StridedInput::Constant(f64::from(value).into());
            device.backend().copy(shape, &mut array, Strides::packed(shape), source).at_caller()?;
        }
        Ok(Self { array })
    }

    /// A copy of `data`, which is finished when this returns.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the data does not have the shape's number of elements.
    #[track_caller]
    pub fn from_slice(
        device: &Device,
        shape: impl Into<Shape>,
        layout: Layout,
        data: &[bool],
    ) -> Result<Self> {
        let array = Array::from_bytes(device, DType::Bool, shape.into(), layout, bytemuck::cast_slice(data));
        array.map(|array| Self { array }).at_caller()
    }

    /// Waits for the work on the mask, and copies it to the host.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for the copy.
    #[track_caller]
    pub fn to_vec(&self, layout: Layout) -> Result<Vec<bool>> {
        let bytes = self.array.to_vec::<u8>(layout).at_caller()?;
        Ok(bytes.into_iter().map(|byte| byte != 0).collect())
    }

    /// A copy on `device`, which may be this one.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        self.array.to_device(device).map(|array| Self { array }).at_caller()
    }

    /// The number of true values. It waits for the device.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn count(&self) -> Result<usize> {
        if self.array.shape.is_empty() {
            Ok(0)
        } else {
            self.device().backend().count(&self.array.span).at_caller()
        }
    }

    /// The indices of the true values in column-major order, ascending. For a batch of 1×1 matrices, those
    /// are indices in the batch. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the mask has 2³² elements or more.
    #[track_caller]
    pub fn indices(&self) -> Result<Buffer<u32>> {
        if expect_indexable(self.array.shape.len())? == 0 {
            return Buffer::zeros(self.device(), 0);
        }
        let indices = self.device().backend().true_indices(&self.array.span).at_caller()?;
        let len = indices.bytes() / size_of::<u32>();
        Ok(Buffer::from_span(indices, len))
    }

    /// The device and stream that the mask lives on.
    pub fn device(&self) -> &Device {
        self.array.device()
    }

    /// `(batch, rows, cols)`.
    pub fn shape(&self) -> (usize, usize, usize) {
        self.array.shape.extents().into()
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({} on {})", self.array.shape, self.device())
    }
}
