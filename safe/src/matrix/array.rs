//! The methods of an untyped array that need its device.

use crate::backend::{Backend, StridedInput, Strides};
use crate::storage::{Array, Span};
use crate::types::DType;
use crate::{Device, Error, Layout, Result, Shape};

impl Array {
    /// One number, made on the device so that nothing waits.
    pub(crate) fn scalar(device: &Device, dtype: DType, value: crate::Complex64) -> Result<Self> {
        let mut scalar = Self::zeros(device.place(), dtype, (1, 1).into())?;
        device.backend().add_to_diagonal(&mut scalar, value).map(|()| scalar)
    }

    pub(crate) fn from_bytes(
        device: &Device,
        dtype: DType,
        shape: Shape,
        layout: Layout,
        data: &[u8],
    ) -> Result<Self> {
        expect_len(shape, dtype, data.len() / dtype.size())?;
        let span = Span::from_bytes(device.place(), data)?;
        if layout.is_col_major(shape) {
            Ok(Self { span, dtype, shape })
        } else {
            Self { span, dtype, shape: shape.transposed() }.transpose(false)
        }
    }

    pub(crate) fn to_vec<T: bytemuck::Pod>(&self, layout: Layout) -> Result<Vec<T>> {
        let len = self.shape.len();
        if layout.is_col_major(self.shape) {
            self.span.to_vec(len)
        } else {
            self.transpose(false)?.span.to_vec(len)
        }
    }

    pub(crate) fn transpose(&self, conjugate: bool) -> Result<Self> {
        let mut out = self.sibling(self.shape.transposed())?;
        if self.is_empty() {
            return Ok(out);
        }
        if self.dtype.is_number() {
            self.backend().transpose(&mut out, self, conjugate)?;
        } else {
            // Only numbers have a tiled transpose.
            let (shape, source) =
                (out.shape, StridedInput::Stored(self, Strides::packed(self.shape).transposed()));
            self.backend().copy(shape, &mut out, Strides::packed(shape), source)?;
        }
        Ok(out)
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self { span: self.span.to_place(device.place())?, ..*self })
    }

    pub(crate) fn device(&self) -> &Device {
        self.span.device()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.place().backend()
    }
}

#[track_caller]
pub(super) fn expect_len(shape: Shape, dtype: DType, len: usize) -> Result<()> {
    match shape.bytes(dtype.size()) {
        Ok(_) => Ok(shape.expect_len(len)?),
        Err(_) => Err(Error::shape(format!("the shape {shape} is larger than any memory"))),
    }
}
