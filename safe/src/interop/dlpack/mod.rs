//! DLPack, through which PyTorch, CuPy, JAX and NumPy exchange tensors: its structs, in both of their forms.

mod export;
mod import;

use crate::types::DType;
use crate::{Device, Element, Error, Result};
use std::ffi::c_void;
use std::ptr::NonNull;

/// The numbers of `DLDeviceType`.
const ON_CPU: i32 = 1;
const ON_CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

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
    tensor: DLTensor,
}

/// DLPack's older C struct, which a Python capsule `dltensor` points to. It has no version, and cannot say
/// that it is read-only.
///
/// ```
/// use cusafe::interop::DLManagedTensor;
/// use cusafe::{Device, Matrix};
///
/// let tensor = Matrix::<f32>::zeros(&Device::best()?, (2, 3))?.into_legacy_dlpack()?;
/// // SAFETY: the tensor is valid, and is not used after its deletion.
/// unsafe {
///     assert!(DLManagedTensor::holds::<f32>(tensor));
///     DLManagedTensor::delete(tensor);
/// }
/// # Ok::<(), cusafe::Error>(())
/// ```
#[repr(C)]
#[derive(Debug)]
pub struct DLManagedTensor {
    tensor: DLTensor,
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
struct DLTensor {
    data: *mut u8,
    /// DLPack's device type and device id.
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

fn data_type(dtype: DType) -> DataType {
    DataType { code: if dtype.is_complex() { 5 } else { 2 }, bits: 8 * dtype.size() as u8, lanes: 1 }
}

/// The DLPack device type and id of a device's ordinary memory.
fn own_memory(device: &Device) -> [i32; 2] {
    device.cuda_stream().map_or([ON_CPU, 0], |stream| [ON_CUDA, stream.context().properties().ordinal as i32])
}

/// A pointer to a versioned or a legacy managed tensor.
#[derive(Clone, Copy)]
enum Pointer {
    Versioned(NonNull<DLManagedTensorVersioned>),
    Legacy(NonNull<DLManagedTensor>),
}

impl Pointer {
    /// The tensor, and whether it is read-only.
    ///
    /// # Safety
    /// The struct is valid.
    unsafe fn contents(self) -> Result<(DLTensor, bool)> {
        let pointer = match self {
            // SAFETY: as the caller promises.
            Self::Legacy(pointer) => return Ok((unsafe { pointer.as_ref() }.tensor, false)),
            Self::Versioned(pointer) => pointer,
        };
        // SAFETY: every version starts with its number.
        let [major, _] = unsafe { pointer.cast::<[u32; 2]>().read() };
        if major != 1 {
            return Err(Error::argument("tensor", format!("it has DLPack version {major}, not 1")));
        }
        // SAFETY: the struct is valid, and has this layout.
        let whole = unsafe { pointer.as_ref() };
        Ok((whole.tensor, whole.flags & READ_ONLY != 0))
    }
}

macro_rules! methods_of_both_forms {
    ($($type:ty: $form:ident),*) => {$(
        impl $type {
            /// Whether the tensor has a known version and elements of type `T`.
            ///
            /// # Safety
            /// The tensor is valid.
            pub unsafe fn holds<T: Element>(tensor: NonNull<Self>) -> bool {
                // SAFETY: as the caller promises.
                let contents = unsafe { Pointer::$form(tensor).contents() };
                contents.is_ok_and(|(tensor, _)| tensor.element == data_type(T::DTYPE))
            }

            /// Calls the tensor's deleter, as its owner must if no one has taken it over.
            ///
            /// # Safety
            /// The tensor is valid, and is not used again.
            pub unsafe fn delete(tensor: NonNull<Self>) {
                // SAFETY: as the caller promises. The deleter is at the same offset in every version of each
                // struct.
                unsafe {
                    if let Some(deleter) = (*tensor.as_ptr()).deleter {
                        deleter(tensor.as_ptr());
                    }
                }
            }
        }
    )*};
}
methods_of_both_forms!(DLManagedTensorVersioned: Versioned, DLManagedTensor: Legacy);
