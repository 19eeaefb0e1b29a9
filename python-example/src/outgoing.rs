//! The giving side of Python's DLPack protocol.

use crate::{LEGACY, ON_CPU, ON_CUDA, VERSIONED, exception};
use cusafe::interop::{DLManagedTensor, DLManagedTensorVersioned};
use cusafe::{Element, Matrix};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyObject};
use pyo3::prelude::*;
use std::ffi::CStr;
use std::ptr::NonNull;

/// A matrix of any element type.
trait AnyMatrix: Send + Sync {
    /// Waits for the device, and gives the address of the tensor, with the name of its capsule.
    fn export(self: Box<Self>, is_versioned: bool) -> PyResult<(usize, &'static CStr)>;
}

impl<T: Element> AnyMatrix for Matrix<T> {
    fn export(self: Box<Self>, is_versioned: bool) -> PyResult<(usize, &'static CStr)> {
        if is_versioned {
            Ok((self.into_dlpack().map_err(exception)?.as_ptr().expose_provenance(), VERSIONED))
        } else {
            Ok((self.into_legacy_dlpack().map_err(exception)?.as_ptr().expose_provenance(), LEGACY))
        }
    }
}

/// A result, which one call of a library's `from_dlpack` takes over.
#[pyclass(module = "cusafe_example")]
pub(crate) struct Tensor {
    matrix: Option<Box<dyn AnyMatrix>>,
    device: (i32, usize),
}

impl Tensor {
    pub(crate) fn new<T: Element>(matrix: Matrix<T>) -> Self {
        let on_gpu = matrix.device().stream().map(|stream| (ON_CUDA, stream.context().properties().ordinal));
        Self { device: on_gpu.unwrap_or((ON_CPU, 0)), matrix: Some(Box::new(matrix)) }
    }
}

#[pymethods]
impl Tensor {
    fn __dlpack_device__(&self) -> (i32, usize) {
        self.device
    }

    /// An export waits for the work on the matrix, so the receiver's stream needs no fence. The receiver becomes the only owner, which is
    /// as good as a copy.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &mut self,
        py: Python<'py>,
        #[expect(unused_variables)] stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, usize)>,
        #[expect(unused_variables)] copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if dl_device.is_some_and(|wanted| wanted != self.device) {
            return Err(PyBufferError::new_err("the result can only be taken where it is"));
        }
        let matrix =
            self.matrix.take().ok_or_else(|| PyBufferError::new_err("the result has been taken already"))?;
        let (address, name) =
            py.detach(|| matrix.export(max_version.is_some_and(|(major, _)| major >= 1)))?;
        let tensor = std::ptr::with_exposed_provenance_mut(address);
        // SAFETY: the name is static, and the capsule owns the tensor from here on.
        unsafe {
            Bound::from_owned_ptr_or_err(py, PyCapsule_New(tensor, name.as_ptr(), Some(delete_unless_taken)))
        }
    }
}

/// A receiver that takes the tensor over renames its capsule.
unsafe extern "C" fn delete_unless_taken(capsule: *mut PyObject) {
    // SAFETY: Python passes a live capsule. While that has its first name, it owns a tensor of that form.
    unsafe {
        let tensor_named = |name: &CStr| {
            let has_name = PyCapsule_IsValid(capsule, name.as_ptr()) != 0;
            has_name.then(|| PyCapsule_GetPointer(capsule, name.as_ptr())).and_then(NonNull::new)
        };
        if let Some(tensor) = tensor_named(VERSIONED) {
            DLManagedTensorVersioned::delete(tensor.cast());
        } else if let Some(tensor) = tensor_named(LEGACY) {
            DLManagedTensor::delete(tensor.cast());
        }
    }
}
