//! Taking memory over from another library.

use super::{
    DLManagedTensor, DLManagedTensorVersioned, DLTensor, DataType, MANAGED, ON_CPU, ON_CUDA, PINNED, Pointer,
    data_type, own_memory,
};
use crate::storage::{Array, Span};
use crate::types::DType;
use crate::types::error::AtCaller;
use crate::{Device, Element, Error, Layout, Matrix, Result, Shape};
use std::fmt;
use std::ptr::NonNull;

/// A tensor that is now ours to delete.
pub(super) struct Import {
    pointer: Pointer,
    device: Device,
    /// The DLPack device type and id that the producer gave.
    pub(super) memory: [i32; 2],
}

// SAFETY: the caller of `from_dlpack` allows the deleter on any thread, and nothing else is touched.
unsafe impl Send for Import {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Import {}

impl Drop for Import {
    fn drop(&mut self) {
        if self.device.cuda_stream().is_none_or(|stream| stream.wait_until_idle().is_ok()) {
            // SAFETY: the tensor is deleted once, after our work on it has ended.
            unsafe {
                match self.pointer {
                    Pointer::Versioned(tensor) => DLManagedTensorVersioned::delete(tensor),
                    Pointer::Legacy(tensor) => DLManagedTensor::delete(tensor),
                }
            }
        }
    }
}

impl<T: Element> Matrix<T> {
    /// Takes over a tensor on `device`: a column, `(rows, cols)` or `(batch, rows, cols)`.
    ///
    /// Packed column-major matrices that may be written are used in place, and row-major or
    /// read-only ones are copied. Other strides are an error. After any error, the tensor is still the
    /// caller's.
    ///
    /// Any device takes a pinned or a managed tensor. A GPU copies a pinned one, and the CPU copies a managed
    /// one.
    ///
    /// # Safety
    /// The tensor is valid, and its deleter may be called on any thread. The work on its memory has
    /// ended or is ordered before the device's stream, and nothing else writes to it, or reads it
    /// while cusafe writes.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if the tensor's version or element type does not
    /// fit, [`DeviceMismatch`](crate::Error::DeviceMismatch) if it is on another device, and
    /// [`Shape`](crate::Error::Shape) if its axes or strides cannot be taken as matrices.
    #[track_caller]
    pub unsafe fn from_dlpack(device: &Device, tensor: NonNull<DLManagedTensorVersioned>) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { import(device, T::DTYPE, Pointer::Versioned(tensor)) }.map(Self::wrap).at_caller()
    }

    /// [`from_dlpack`](Self::from_dlpack) for the older form, which is taken to be writable.
    ///
    /// # Safety
    /// As for that method. If the producer's arrays are immutable, as JAX's are, the caller must not write to
    /// the matrix, give it to an `into_` method or export it. A [`try_clone`](Self::try_clone) of it has no
    /// such limits.
    ///
    /// # Errors
    /// As for that method.
    #[track_caller]
    pub unsafe fn from_legacy_dlpack(device: &Device, tensor: NonNull<DLManagedTensor>) -> Result<Self> {
        // SAFETY: as the caller promises.
        unsafe { import(device, T::DTYPE, Pointer::Legacy(tensor)) }.map(Self::wrap).at_caller()
    }
}

/// How a device gets at a tensor's memory.
#[derive(PartialEq)]
enum Access {
    Direct,
    /// The host reads it for a copy. A GPU would be slow on pinned memory, and on some systems the CPU may
    /// not touch managed memory once a kernel is running.
    ThroughHost,
}

fn access(device: &Device, memory @ [device_type, number]: [i32; 2]) -> Result<Access> {
    match (device_type, device.is_cuda()) {
        (PINNED, false) | (MANAGED, true) => Ok(Access::Direct),
        (PINNED, true) | (MANAGED, false) => Ok(Access::ThroughHost),
        _ if memory == own_memory(device) => Ok(Access::Direct),
        (ON_CPU, true) => Err(Error::device_mismatch(device, "the CPU")),
        (ON_CUDA, _) => Err(Error::device_mismatch(device, format!("cuda:{number}"))),
        _ => Err(Error::device_mismatch(device, format!("DLPack's device {memory:?}"))),
    }
}

/// # Safety
/// As for [`Matrix::from_dlpack`].
unsafe fn import(device: &Device, dtype: DType, pointer: Pointer) -> Result<Array> {
    // SAFETY: the struct is valid.
    let (tensor, is_read_only) = unsafe { pointer.contents() }?;
    let access = access(device, tensor.device)?;
    if tensor.element != data_type(dtype) {
        return Err(Error::argument("tensor", format!("its elements are {}, not {dtype:?}", tensor.element)));
    }
    // SAFETY: the tensor is valid.
    let (shape, layout) = unsafe { tensor.arrangement() }?;
    let (start, bytes) = (tensor.data.wrapping_add(tensor.byte_offset as usize), shape.bytes(dtype.size())?);
    let alignment = if device.is_cuda() { dtype.size() } else { dtype.real().size() };
    if access == Access::Direct && start.addr() % alignment != 0 {
        return Err(Error::argument("tensor", "its data is not aligned"));
    }

    let owner = || Import { pointer, device: device.clone(), memory: tensor.device };
    let copy = match access {
        // An empty tensor may have a null pointer.
        _ if bytes == 0 => Array::zeros(device.place(), dtype, shape)?,
        Access::Direct if layout == Layout::ColMajor && !is_read_only => {
            // SAFETY: the caller hands over these bytes, which `Import` keeps alive.
            let span = unsafe { Span::new(device.place(), start, bytes, owner()) };
            return Ok(Array { span, dtype, shape });
        }
        Access::Direct => {
            // SAFETY: the span only reads, and is gone before the tensor is.
            let span = unsafe { Span::new(device.place(), start, bytes, ()) };
            match layout {
                Layout::ColMajor => Array { span, dtype, shape }.to_device(device)?,
                Layout::RowMajor => Array { span, dtype, shape: shape.transposed() }.transpose(false)?,
            }
        }
        Access::ThroughHost => {
            device.synchronize()?;
            // SAFETY: the host can read these bytes, and the work that wrote them has ended now.
            Array::from_bytes(device, dtype, shape, layout, unsafe {
                std::slice::from_raw_parts(start, bytes)
            })?
        }
    };
    drop(owner());
    Ok(copy)
}

impl DLTensor {
    /// The tensor as packed matrices.
    ///
    /// # Safety
    /// The tensor is valid.
    unsafe fn arrangement(&self) -> Result<(Shape, Layout)> {
        let positions: &[usize] = match self.axes {
            1 => &[1],
            2 => &[1, 2],
            3 => &[0, 1, 2],
            axes => return Err(Error::shape(format!("the tensor has {axes} axes, not 1, 2 or 3"))),
        };
        let (mut extents, mut strides) = ([1; 3], [0; 3]);
        for (axis, &position) in positions.iter().enumerate() {
            // SAFETY: both lists have an entry for each axis. No strides mean row-major.
            unsafe {
                extents[position] = self.shape.add(axis).read() as usize;
                strides[position] = if self.strides.is_null() { 0 } else { self.strides.add(axis).read() };
            }
        }
        let shape = Shape::from(<(usize, usize, usize)>::from(extents));
        let is_empty = shape.bytes(1)? == 0;
        let has = |wanted: [usize; 3]| (0..3).all(|at| extents[at] == 1 || strides[at] == wanted[at] as i64);
        if is_empty || has([shape.size(), 1, shape.rows]) {
            Ok((shape, Layout::ColMajor))
        } else if self.strides.is_null() || has([shape.size(), shape.cols, 1]) {
            Ok((shape, Layout::RowMajor))
        } else {
            Err(Error::shape(format!(
                "the tensor of {shape} has strides {strides:?}; make it contiguous first"
            )))
        }
    }
}

/// The name that Python's libraries have for the type.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [(0, "int"), (1, "uint"), (2, "float"), (4, "bfloat"), (5, "complex"), (6, "bool")];
        match names.iter().find(|&&(code, _)| (code, 1) == (self.code, self.lanes)) {
            Some((_, name)) => write!(f, "{name}{}", self.bits),
            None => write!(f, "{self:?}"),
        }
    }
}
