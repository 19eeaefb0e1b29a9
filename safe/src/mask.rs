//! Batches of matrices of truth values.

use crate::backend::{Source, Strides};
use crate::storage::{Span, Values};
use crate::types::error::AtCaller;
use crate::types::{ValueType, expect_indexable};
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
    pub(crate) values: Values,
}

impl Mask {
    /// Matrices with `value` in each element.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn full(device: &Device, shape: impl Into<Shape>, value: bool) -> Result<Self> {
        let source = Source::Constant(f64::from(value).into());
        copied(device, shape.into(), source).map(|values| Self { values }).at_caller()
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
        let shape = shape.into();
        shape.expect_len(data.len())?;
        let span = Span::from_bytes(device.place(), bytemuck::cast_slice(data)).at_caller()?;
        let values = match shape.is_col_major(layout) {
            true => Values { span, value_type: ValueType::Bool, shape },
            false => transposed(&Values { span, value_type: ValueType::Bool, shape: shape.transposed() })
                .at_caller()?,
        };
        Ok(Self { values })
    }

    /// Waits for the work on the mask, and copies it to the host.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for the copy.
    #[track_caller]
    pub fn to_vec(&self, layout: Layout) -> Result<Vec<bool>> {
        let len = self.values.shape.len();
        let bytes = match self.values.shape.is_col_major(layout) {
            true => self.values.span.to_vec::<u8>(len),
            false => transposed(&self.values).and_then(|values| values.span.to_vec(len)),
        };
        Ok(bytes.at_caller()?.into_iter().map(|byte| byte != 0).collect())
    }

    /// A copy on `device`, which may be this one.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no room for it.
    #[track_caller]
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let span = self.values.span.to_place(device.place()).at_caller()?;
        Ok(Self { values: Values { span, ..self.values } })
    }

    /// The number of true values. It waits for the device.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn count(&self) -> Result<usize> {
        if self.values.shape.len() == 0 {
            Ok(0)
        } else {
            self.device().backend().count(&self.values.span).at_caller()
        }
    }

    /// The places of the true values in column-major order, ascending. For a batch of 1×1 matrices, those are places
    /// in the batch. It waits for the device.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the mask has 2³² elements or more.
    #[track_caller]
    pub fn indices(&self) -> Result<Buffer<u32>> {
        if expect_indexable(self.values.shape.len())? == 0 {
            return Buffer::zeros(self.device(), 0);
        }
        let places = self.device().backend().true_places(&self.values.span).at_caller()?;
        let len = places.bytes() / size_of::<u32>();
        Ok(Buffer::from_span(places, len))
    }

    /// The device and stream that the mask lives on.
    pub fn device(&self) -> &Device {
        self.values.span.device()
    }

    /// `(batch, rows, cols)`.
    pub fn shape(&self) -> (usize, usize, usize) {
        self.values.shape.extents().into()
    }
}

fn copied(device: &Device, shape: Shape, source: Source<'_>) -> Result<Values> {
    let mut out = Values::scratch(device.place(), ValueType::Bool, shape)?;
    if shape.len() > 0 {
        device.backend().copy(shape, &mut out, Strides::packed(shape), source)?;
    }
    Ok(out)
}

fn transposed(values: &Values) -> Result<Values> {
    let source = Source::Stored(values, Strides::packed(values.shape).transposed());
    copied(values.span.device(), values.shape.transposed(), source)
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({} on {})", self.values.shape, self.device())
    }
}
