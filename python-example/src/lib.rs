//! A Python extension that inverts the matrices in a tensor of NumPy, PyTorch, CuPy or JAX, on the device where they are.
//!
//! ```python
//! inverses = torch.from_dlpack(cusafe_example.inverse(torch.randn(1000, 4, 4, device="cuda")))
//! ```

mod incoming;
mod outgoing;

use cusafe::{Complex32, Complex64, Element, Matrix};
use incoming::Incoming;
use outgoing::Tensor;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// The inverse of each matrix of a tensor of (n, n) or (batch, n, n). Pass the result to a `from_dlpack`. It has three axes.
#[pyfunction]
fn inverse(tensor: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    match Incoming::new(tensor)? {
        tensor if tensor.holds::<f32>() => inverse_of::<f32>(tensor),
        tensor if tensor.holds::<f64>() => inverse_of::<f64>(tensor),
        tensor if tensor.holds::<Complex32>() => inverse_of::<Complex32>(tensor),
        tensor if tensor.holds::<Complex64>() => inverse_of::<Complex64>(tensor),
        _ => Err(PyTypeError::new_err("the elements must be float32, float64, complex64 or complex128")),
    }
}

fn inverse_of<T: Element>(tensor: Incoming<'_>) -> PyResult<Tensor> {
    tensor.with_matrix(|a: &Matrix<T>| a.inverse()).map(Tensor::new)
}

fn exception(error: impl Into<cusafe::Error>) -> PyErr {
    use cusafe::Error::*;
    match error.into() {
        error @ (Shape { .. } | InvalidArgument { .. } | Singular { .. } | NotFinite { .. }) => {
            PyValueError::new_err(error.to_string())
        }
        error @ OutOfMemory { .. } => PyMemoryError::new_err(error.to_string()),
        error => PyRuntimeError::new_err(error.to_string()),
    }
}

/// The names of the capsules of DLPack's two forms.
const VERSIONED: &std::ffi::CStr = c"dltensor_versioned";
const LEGACY: &std::ffi::CStr = c"dltensor";
/// DLPack's numbers for kinds of memory.
const ON_CPU: i32 = 1;
const ON_CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

#[pymodule]
mod cusafe_example {
    #[pymodule_export]
    use super::{Tensor, inverse};
}
