//! DLPack 1, through which PyTorch, CuPy, JAX and NumPy exchange tensors.

use crate::storage::Array;
use crate::storage::Span;
use crate::types::element::Kind;
use crate::types::error::AtCaller;
use crate::{Device, Element, Error, Matrix, Refused, Result, Shape};
use std::ffi::c_void;
use std::ptr::NonNull;

const ON_CPU: i32 = 1;
const ON_CUDA: i32 = 2;
const READ_ONLY: u64 = 1;

/// DLPack's C struct of this name, which a Python capsule `dltensor_versioned` points to.
///
/// ```
/// use cusafe::{Device, Matrix};
///
/// let device = Device::best()?;
/// let tensor = Matrix::<f32>::zeros(&device, (2, 3))?.into_dlpack()?;
/// // SAFETY: the tensor is a finished export, and nothing else owns it.
/// let back = unsafe { Matrix::<f32>::from_dlpack(&device, tensor) }?;
/// assert_eq!(back.shape(), (1, 2, 3));
/// # Ok::<(), cusafe::Error>(())
/// ```
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensorVersioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    data: *mut u8,
    /// Its kind and number.
    device: [i32; 2],
    axes: i32,
    element: DataType,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

fn data_type(kind: Kind) -> DataType {
    DataType { code: if kind.is_complex() { 5 } else { 2 }, bits: 8 * kind.size() as u8, lanes: 1 }
}

fn place(device: &Device) -> [i32; 2] {
    device.cuda_stream().map_or([ON_CPU, 0], |stream| [ON_CUDA, stream.context().properties().ordinal as i32])
}

/// The tensor comes first, so a pointer to it is one to the whole.
#[repr(C)]
struct Export {
    tensor: DLManagedTensorVersioned,
    shape: [i64; 3],
    strides: [i64; 3],
    array: Array,
}

unsafe extern "C" fn delete(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer calls this once, with the pointer that `into_dlpack` made from a box.
    let export = unsafe { Box::from_raw(tensor.cast::<Export>()) };
    // The consumer's streams are unknown, and may still be at work.
    if export.array.device().cuda_stream().is_some_and(|stream| stream.context().synchronize().is_err()) {
        std::mem::forget(export);
    }
}

/// A tensor that is now ours to delete.
struct Import(NonNull<DLManagedTensorVersioned>, Device);

// SAFETY: the caller of `from_dlpack` allows the deleter on any thread, and nothing else is touched.
unsafe impl Send for Import {}
// SAFETY: a shared reference gives no access.
unsafe impl Sync for Import {}

impl Drop for Import {
    fn drop(&mut self) {
        if self.1.cuda_stream().is_none_or(|stream| stream.wait_until_idle().is_ok()) {
            // SAFETY: the tensor is deleted once, after our work on it has ended.
            unsafe { DLManagedTensorVersioned::delete(self.0) };
        }
    }
}

impl<T: Element> Matrix<T> {
    /// Waits for the work on the matrices, and hands them over with no copy, as a tensor of
    /// `(batch, rows, cols)`. The receiver calls its deleter, which waits for the GPU.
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
    pub fn into_dlpack(mut self) -> Result<NonNull<DLManagedTensorVersioned>, Refused<Self>> {
        if let Err(error) = self.device().synchronize() {
            return Err(Refused { error, value: self });
        }
        let tensor = DLManagedTensorVersioned {
            version: [1, 0],
            manager: std::ptr::null_mut(),
            deleter: Some(delete),
            flags: 0,
            data: self.array.span.as_mut_ptr(),
            device: place(self.device()),
            axes: 3,
            element: data_type(T::KIND),
            shape: std::ptr::null(),
            strides: std::ptr::null(),
            byte_offset: 0,
        };
        let (batch, rows, cols) = self.shape();
        let [shape, strides] =
            [[batch, rows, cols], [rows * cols, 1, rows]].map(|all| all.map(|one| one as i64));
        let export = NonNull::from(Box::leak(Box::new(Export { tensor, shape, strides, array: self.array })));
        let whole = export.as_ptr();
        // SAFETY: the box is alive, and only this pointer reaches it.
        unsafe {
            (*whole).tensor.shape = (&raw const (*whole).shape).cast();
            (*whole).tensor.strides = (&raw const (*whole).strides).cast();
        }
        Ok(export.cast())
    }

    /// Takes over a tensor on `device`: a column, `(rows, cols)` or `(batch, rows, cols)`.
    ///
    /// Packed column-major matrices that may be written are used in place, and row-major or
    /// read-only ones are copied. Other strides are an error, after which the tensor is still the caller's.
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
        unsafe { import(device, T::KIND, tensor) }.map(Self::wrap).at_caller()
    }
}

/// # Safety
/// As for [`Matrix::from_dlpack`].
unsafe fn import(device: &Device, kind: Kind, pointer: NonNull<DLManagedTensorVersioned>) -> Result<Array> {
    let refuse = |message: String| Err(Error::argument("tensor", message));
    // SAFETY: every version starts with its number.
    let [major, _] = unsafe { pointer.cast::<[u32; 2]>().read() };
    if major != 1 {
        return refuse(format!("it has DLPack version {major}, not 1"));
    }
    // SAFETY: the tensor is valid, and has this layout.
    let tensor = unsafe { pointer.as_ref() };
    if tensor.device != place(device) {
        let found = format!("DLPack's device {:?}", tensor.device);
        return Err(Error::device_mismatch(device, found));
    }
    if tensor.element != data_type(kind) {
        return refuse(format!("its elements are {:?}, not {kind:?}", tensor.element));
    }
    // SAFETY: as above.
    let (shape, is_col_major) = unsafe { tensor.layout() }?;
    let (start, bytes) = (tensor.data.wrapping_add(tensor.byte_offset as usize), shape.bytes(kind.size())?);
    if start.addr() % if device.is_cuda() { kind.size() } else { kind.real().size() } != 0 {
        return refuse("its data is not aligned".to_owned());
    }
    let owner = || Import(pointer, device.clone());
    if is_col_major && tensor.flags & READ_ONLY == 0 {
        // SAFETY: the caller hands over these bytes, which `Import` keeps alive.
        return Ok(Array { span: unsafe { Span::new(device.place(), start, bytes, owner()) }, kind, shape });
    }
    // SAFETY: the span only reads, and is gone before the tensor is.
    let span = unsafe { Span::new(device.place(), start, bytes, ()) };
    let copy = match is_col_major {
        true => Array { span, kind, shape }.to_device(device),
        false => Array { span, kind, shape: shape.transposed() }.transpose(false),
    }?;
    drop(owner());
    Ok(copy)
}

impl DLManagedTensorVersioned {
    /// Calls the tensor's deleter, as its owner must if no one has taken it over.
    ///
    /// # Safety
    /// The tensor is valid, and is not used again.
    pub unsafe fn delete(tensor: NonNull<Self>) {
        // SAFETY: as the caller promises; every version has the deleter in this place.
        unsafe {
            if let Some(deleter) = (*tensor.as_ptr()).deleter {
                deleter(tensor.as_ptr());
            }
        }
    }

    /// The shape, and whether the matrices are column-major as opposed to row-major.
    ///
    /// # Safety
    /// The tensor is valid.
    unsafe fn layout(&self) -> Result<(Shape, bool)> {
        let places: &[usize] = match self.axes {
            1 => &[1],
            2 => &[1, 2],
            3 => &[0, 1, 2],
            axes => return Err(Error::shape(format!("the tensor has {axes} axes, not 1, 2 or 3"))),
        };
        let (mut extents, mut strides) = ([1; 3], [0; 3]);
        for (axis, &place) in places.iter().enumerate() {
            // SAFETY: both lists have an entry for each axis. No strides mean row-major.
            unsafe {
                extents[place] = self.shape.add(axis).read() as usize;
                strides[place] = if self.strides.is_null() { 0 } else { self.strides.add(axis).read() };
            }
        }
        let shape = Shape::from(<(usize, usize, usize)>::from(extents));
        let is_empty = shape.bytes(1)? == 0;
        let has = |wanted: [usize; 3]| (0..3).all(|at| extents[at] == 1 || strides[at] == wanted[at] as i64);
        if is_empty || has([shape.size(), 1, shape.rows]) {
            Ok((shape, true))
        } else if self.strides.is_null() || has([shape.size(), shape.cols, 1]) {
            Ok((shape, false))
        } else {
            Err(Error::shape(format!(
                "the tensor of {shape} has strides {strides:?}; make it contiguous first"
            )))
        }
    }
}
