//! A matrix with its element type as a value, which is how the backends see it.

use super::{Layout, Shape};
use crate::backend::Backend;
use crate::element::Kind;
use crate::span::Span;
use crate::{Device, Error, Result};

/// Packed column-major matrices, one after another. The span has exactly the shape's bytes.
pub(crate) struct Array {
    pub(crate) span: Span,
    pub(crate) kind: Kind,
    pub(crate) shape: Shape,
}

impl Array {
    pub(crate) fn zeros(device: &Device, kind: Kind, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::zeros(device, shape.bytes(kind.size())?)?, kind, shape })
    }

    /// Memory for a result that will be written in full.
    pub(crate) fn scratch(device: &Device, kind: Kind, shape: Shape) -> Result<Self> {
        Ok(Self { span: Span::scratch(device, shape.bytes(kind.size())?)?, kind, shape })
    }

    /// One number, made on the device so that nothing waits.
    pub(crate) fn scalar(device: &Device, kind: Kind, value: crate::Complex64) -> Result<Self> {
        let mut scalar = Self::zeros(device, kind, (1, 1).into())?;
        device.backend().add_to_diagonal(&mut scalar, value).map(|()| scalar)
    }

    /// Lends `span` to `work` as one column.
    pub(crate) fn over(
        span: &mut Span,
        kind: Kind,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let shape = (span.bytes() / kind.size(), 1).into();
        // SAFETY: `span` stays borrowed exclusively while the alias lives.
        work(&mut Self { span: unsafe { span.alias(0..usize::MAX) }, kind, shape })
    }

    /// Scratch of the same type, on the same device.
    pub(crate) fn sibling(&self, shape: Shape) -> Result<Self> {
        Self::scratch(self.device(), self.kind, shape)
    }

    pub(crate) fn from_bytes(
        device: &Device,
        kind: Kind,
        shape: Shape,
        layout: Layout,
        data: &[u8],
    ) -> Result<Self> {
        expect_len(shape, kind, data.len() / kind.size())?;
        let span = Span::from_bytes(device, data)?;
        if is_col_major(shape, layout) {
            Ok(Self { span, kind, shape })
        } else {
            Self { span, kind, shape: shape.transposed() }.transpose(false)
        }
    }

    pub(crate) fn to_vec<T: bytemuck::Pod>(&self, layout: Layout) -> Result<Vec<T>> {
        let len = self.shape.len();
        if is_col_major(self.shape, layout) {
            self.span.to_vec(len)
        } else {
            self.transpose(false)?.span.to_vec(len)
        }
    }

    pub(crate) fn transpose(&self, conjugate: bool) -> Result<Self> {
        let mut out = self.sibling(self.shape.transposed())?;
        if !self.is_empty() {
            self.backend().transpose(&mut out, self, conjugate)?;
        }
        Ok(out)
    }

    pub(crate) fn to_device(&self, device: &Device) -> Result<Self> {
        Ok(Self { span: self.span.to_device(device)?, ..*self })
    }

    pub(crate) fn device(&self) -> &Device {
        self.span.device()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        self.device().backend()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.span.bytes() == 0
    }
}

fn is_col_major(shape: Shape, layout: Layout) -> bool {
    layout == Layout::ColMajor || shape.rows == 1 || shape.cols == 1
}

#[track_caller]
pub(super) fn expect_len(shape: Shape, kind: Kind, len: usize) -> Result<()> {
    match shape.bytes(kind.size()).map(|_| shape.len()) {
        Ok(needed) if needed == len => Ok(()),
        Ok(needed) => {
            Err(Error::shape(format!("the shape {shape} needs {needed} elements, but there are {len}")))
        }
        Err(_) => Err(Error::shape(format!("the shape {shape} is larger than any memory"))),
    }
}
