//! Handing memory over to another library.

use super::import::Import;
use super::{DLManagedTensor, DLManagedTensorVersioned, DLTensor, PINNED, data_type, own_memory};
use crate::cuda::{PinnedBuffer, drop_after_next_wait};
use crate::types::DType;
use crate::{Element, Layout, Matrix, Refused, Result, Shape};
use std::ptr::{NonNull, null_mut};

/// DLPack's versioned or legacy managed tensor.
trait Form: Sized {
    fn new(tensor: DLTensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
}

impl Form for DLManagedTensorVersioned {
    fn new(tensor: DLTensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { version: [1, 0], manager: null_mut(), deleter: Some(deleter), flags: 0, tensor }
    }
}

impl Form for DLManagedTensor {
    fn new(tensor: DLTensor, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { tensor, manager: null_mut(), deleter: Some(deleter) }
    }
}

/// `form` is the first field, so a pointer to it is a pointer to the whole `Export`.
#[repr(C)]
struct Export<F> {
    form: F,
    /// The shape and the strides, which the struct points to.
    axes: Vec<[i64; 3]>,
    /// It keeps the memory alive. The receiver may call the deleter on any thread.
    owner: Box<dyn Send>,
    /// The GPU whose streams can reach the memory.
    gpu: Option<usize>,
}

unsafe extern "C" fn delete<F>(form: *mut F) {
    // SAFETY: the receiver calls this once, with the pointer that `hand_over` made from a box.
    let export = unsafe { Box::from_raw(form.cast::<Export<F>>()) };
    if let Some(ordinal) = export.gpu {
        drop_after_next_wait(ordinal, export.owner);
    }
}

/// Packed matrices in some memory.
struct Packed {
    data: *mut u8,
    device: [i32; 2],
    dtype: DType,
    shape: Shape,
    layout: Layout,
}

impl Packed {
    fn hand_over<F: Form>(self, owner: Box<dyn Send>, gpu: Option<usize>) -> NonNull<F> {
        let Self { data, device, dtype, shape: Shape { batch, rows, cols }, layout } = self;
        let size = rows.saturating_mul(cols);
        let strides = if layout == Layout::RowMajor { [size, cols, 1] } else { [size, 1, rows] };
        let axes = [[batch, rows, cols], strides].map(|numbers| numbers.map(|number| number as i64)).to_vec();
        let (shape, strides) = (axes[0].as_ptr(), axes[1].as_ptr());
        let tensor =
            DLTensor { data, device, axes: 3, element: data_type(dtype), shape, strides, byte_offset: 0 };
        NonNull::from(Box::leak(Box::new(Export { form: F::new(tensor, delete::<F>), axes, owner, gpu })))
            .cast()
    }
}

impl<T: Element> Matrix<T> {
    /// Waits for the work on the matrices, and hands them over with no copy, as a tensor of
    /// `(batch, rows, cols)`. The receiver calls its deleter.
    ///
    /// The deleter never waits. Memory on a GPU is freed by the next export, [`Context::synchronize`] or
    /// [`Context::trim`], or by an allocation that needs it. Those first wait for the receiver's streams.
    ///
    /// [`Context::synchronize`]: crate::cuda::Context::synchronize
    /// [`Context::trim`]: crate::cuda::Context::trim
    ///
    /// Pinned or managed memory that was imported in place is given as such.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    ///
    /// ```
    /// use cusafe::{Device, Matrix};
    ///
    /// let device = Device::best()?;
    /// let tensor = Matrix::<f32>::zeros(&device, (5, 2, 3))?.into_dlpack()?;
    /// // SAFETY: the tensor is valid, and no one else has it.
    /// assert_eq!(unsafe { Matrix::<f32>::from_dlpack(&device, tensor) }?.shape(), (5, 2, 3));
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn into_dlpack(self) -> Result<NonNull<DLManagedTensorVersioned>, Refused<Self>> {
        self.export()
    }

    /// [`into_dlpack`](Self::into_dlpack) in the older form, for a receiver that names no `max_version`.
    ///
    /// # Errors
    /// Only the [device errors](crate::Error#device-errors).
    #[track_caller]
    pub fn into_legacy_dlpack(self) -> Result<NonNull<DLManagedTensor>, Refused<Self>> {
        self.export()
    }

    #[track_caller]
    fn export<F: Form>(self) -> Result<NonNull<F>, Refused<Self>> {
        let primary = self.device().cuda_stream().map(|stream| stream.primary().clone());
        let freed = primary.as_ref().map_or(Ok(()), |primary| primary.free_returned_memory());
        if let Err(error) = freed.and_then(|()| self.device().synchronize()) {
            return Err(Refused { error, value: self });
        }
        let mut array = self.array;
        let device = array.span.block::<Import>().map_or(own_memory(array.device()), |import| import.memory);
        let data = array.span.as_mut_ptr();
        let packed = Packed { data, device, dtype: T::DTYPE, shape: array.shape, layout: Layout::ColMajor };
        Ok(packed.hand_over(Box::new(array), primary.map(|primary| primary.properties.ordinal)))
    }
}

impl<T: Element> PinnedBuffer<T> {
    /// Hands the buffer over with no copy, as a pinned tensor of `(batch, rows, cols)`. The receiver calls
    /// its deleter, after which the memory is freed as for [`Matrix::into_dlpack`].
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) unless the shape has as many elements as the buffer, and the
    /// [device errors](crate::Error#device-errors).
    ///
    /// ```no_run
    /// use cusafe::{Device, Layout, cuda::PinnedBuffer};
    ///
    /// let host = PinnedBuffer::<f32>::zeros(Device::cuda(0)?.stream()?.context(), 6)?;
    /// let tensor = host.into_dlpack((2, 3), Layout::RowMajor)?;
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn into_dlpack(
        self,
        shape: impl Into<Shape>,
        layout: Layout,
    ) -> Result<NonNull<DLManagedTensorVersioned>, Refused<Self>> {
        self.export(shape.into(), layout)
    }

    /// [`into_dlpack`](Self::into_dlpack) in the older form.
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub fn into_legacy_dlpack(
        self,
        shape: impl Into<Shape>,
        layout: Layout,
    ) -> Result<NonNull<DLManagedTensor>, Refused<Self>> {
        self.export(shape.into(), layout)
    }

    #[track_caller]
    fn export<F: Form>(mut self, shape: Shape, layout: Layout) -> Result<NonNull<F>, Refused<Self>> {
        let gpu = Some(self.primary().properties.ordinal);
        if let Err(error) = shape
            .expect_len(self.len())
            .map_err(Into::into)
            .and_then(|()| self.primary().free_returned_memory())
        {
            return Err(Refused { error, value: self });
        }
        let packed =
            Packed { data: self.as_mut_ptr().cast(), device: [PINNED, 0], dtype: T::DTYPE, shape, layout };
        Ok(packed.hand_over(Box::new(self), gpu))
    }
}
