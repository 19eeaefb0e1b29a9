//! The receiving side of Python's DLPack protocol.

use crate::{LEGACY, MANAGED, ON_CPU, ON_CUDA, PINNED, VERSIONED, exception};
use cusafe::interop::{DLManagedTensor, DLManagedTensorVersioned};
use cusafe::{Device, Element, Matrix};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use std::ptr::NonNull;

/// A producer's tensor, whose pending work is ordered before that of `device`. If it is not taken over, its capsule deletes it.
pub(crate) struct Incoming<'py> {
    capsule: Bound<'py, PyCapsule>,
    form: Form,
    device: Device,
}

enum Form {
    Versioned(NonNull<DLManagedTensorVersioned>),
    Legacy(NonNull<DLManagedTensor>),
}

// SAFETY: DLPack lets any thread read a tensor's description, and call its deleter.
unsafe impl Send for Form {}

impl Form {
    /// # Safety
    /// As for [`Matrix::from_dlpack`].
    unsafe fn import<T: Element>(self, device: &Device) -> cusafe::Result<Matrix<T>> {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                Self::Versioned(tensor) => Matrix::from_dlpack(device, tensor),
                Self::Legacy(tensor) => Matrix::from_legacy_dlpack(device, tensor),
            }
        }
    }
}

impl<'py> Incoming<'py> {
    pub(crate) fn new(tensor: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = tensor.py();
        if !tensor.hasattr("__dlpack__")? {
            return Err(PyTypeError::new_err(format!(
                "{} is no tensor: it lacks `__dlpack__`",
                tensor.get_type()
            )));
        }
        let device = match tensor.call_method0("__dlpack_device__")?.extract()? {
            (ON_CPU | PINNED, _) => Device::cpu(),
            (ON_CUDA | MANAGED, ordinal) => Device::cuda(ordinal),
            (kind, _) => {
                return Err(PyBufferError::new_err(format!("cusafe has no device of DLPack's kind {kind}")));
            }
        };
        let (device, options) = (device.map_err(exception)?, PyDict::new(py));
        if let Ok(stream) = device.stream() {
            // The producer makes this stream wait for its own.
            let handle = stream.with_raw((), |scope, []| Ok(scope.stream().addr())).map_err(exception)?;
            options.set_item("stream", handle)?;
        }

        options.set_item("max_version", (1, 0))?;
        let capsule = match tensor.call_method("__dlpack__", (), Some(&options)) {
            // The protocol has a producer from before version 1 asked again in this way.
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                options.del_item("max_version")?;
                tensor.call_method("__dlpack__", (), Some(&options))
            }
            outcome => outcome,
        };
        let capsule = capsule?.cast_into::<PyCapsule>()?;
        let form = if capsule.is_valid_checked(Some(VERSIONED)) {
            Form::Versioned(capsule.pointer_checked(Some(VERSIONED))?.cast())
        } else {
            Form::Legacy(capsule.pointer_checked(Some(LEGACY))?.cast())
        };
        Ok(Self { capsule, form, device })
    }

    pub(crate) fn holds<T: Element>(&self) -> bool {
        // SAFETY: the capsule keeps the tensor valid.
        unsafe {
            match self.form {
                Form::Versioned(tensor) => DLManagedTensorVersioned::holds::<T>(tensor),
                Form::Legacy(tensor) => DLManagedTensor::holds::<T>(tensor),
            }
        }
    }

    /// Lends the tensor to `work`, which can only read it, since the matrix may share the producer's memory. Python code must not
    /// write to the tensor meanwhile, as with any other operation on it.
    pub(crate) fn with_matrix<T: Element, R: Send>(
        self,
        work: impl FnOnce(&Matrix<T>) -> cusafe::Result<R> + Send,
    ) -> PyResult<R> {
        let (py, Self { capsule, form, device }) = (self.capsule.py(), self);
        let used =
            if matches!(form, Form::Versioned(_)) { c"used_dltensor_versioned" } else { c"used_dltensor" };
        // Other Python threads run whenever this one may wait for the device: in the import, the work and the drop.
        // SAFETY: the tensor is valid, and its work is ordered before the device's stream. A deleter takes Python's lock itself.
        let matrix = py.detach(move || unsafe { form.import(&device) }).map_err(exception)?;
        // The new name tells the capsule that the tensor is no longer its to delete.
        // SAFETY: the name is static. The capsule is valid, so this cannot fail.
        unsafe { pyo3::ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) };
        py.detach(move || work(&matrix)).map_err(exception)
    }
}
