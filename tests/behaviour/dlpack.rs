//! DLPack's structs, as a C library sees them. `python-example/tests` has the real producers.

use cusafe::interop::{DLManagedTensor, DLManagedTensorVersioned};
use cusafe::{Device, Layout, Matrix, Result};
use cusafe_tests::{assert_fails, on_each_backend};
use std::ptr::NonNull;

on_each_backend!(layouts, refusals, managed_memory);

const PINNED: [i32; 2] = [3, 0];
const MANAGED: [i32; 2] = [13, 0];
const VALUES: [f32; 12] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0];
/// The columns of two 2×3 matrices whose rows are those values.
const BY_ROWS: [f32; 12] = [0.0, 3.0, 1.0, 4.0, 2.0, 5.0, 6.0, 9.0, 7.0, 10.0, 8.0, 11.0];

/// `DLTensor`, with which a `DLManagedTensor` begins.
#[repr(C)]
struct Tensor {
    data: usize,
    device: [i32; 2],
    axes: i32,
    element: [u8; 4],
    shape: *mut [i64; 3],
    strides: *mut [i64; 3],
    byte_offset: u64,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    manager: usize,
    deleter: unsafe extern "C" fn(*mut Versioned),
    flags: u64,
    tensor: Tensor,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    manager: usize,
    deleter: unsafe extern "C" fn(*mut Legacy),
}

/// What became of an import.
#[derive(Debug, PartialEq)]
struct Imported {
    shape: (usize, usize, usize),
    values: Vec<f32>,
    is_in_place: bool,
    /// The kind and number of the memory, when it is exported again.
    memory: [i32; 2],
}

impl Imported {
    /// `data` is the address that the import was given.
    fn of(a: Matrix<f32>, data: usize) -> Result<Self> {
        let (shape, values) = (a.shape(), a.to_vec(Layout::ColMajor)?);
        let again = a.into_legacy_dlpack()?.cast::<Legacy>().as_ptr();
        // SAFETY: the export is valid until its deleter is called.
        unsafe {
            let (is_in_place, memory) = ((*again).tensor.data == data, (*again).tensor.device);
            ((*again).deleter)(again);
            Ok(Self { shape, values, is_in_place, memory })
        }
    }
}

fn ordinary_memory(device: &Device) -> [i32; 2] {
    [1 + i32::from(device.is_cuda()), 0]
}

fn sample(device: &Device) -> Result<Matrix<f32>> {
    Matrix::from_slice(device, (2, 2, 3), Layout::ColMajor, &VALUES)
}

/// Imports an export, after `edit` has changed it and its strides.
fn import(
    device: &Device,
    exported: NonNull<DLManagedTensorVersioned>,
    edit: impl FnOnce(&mut Versioned, &mut [i64; 3]),
) -> Result<Imported> {
    // SAFETY: the edits keep the tensor within its memory, and it is deleted once on each path.
    unsafe {
        let whole = exported.cast::<Versioned>().as_mut();
        let (data, strides) = (whole.tensor.data, &mut *whole.tensor.strides);
        edit(whole, strides);
        let a = Matrix::from_dlpack(device, exported)
            .inspect_err(|_| DLManagedTensorVersioned::delete(exported))?;
        Imported::of(a, data)
    }
}

/// Gives the same for both forms, or fails.
fn import_both(device: &Device, edit: fn(&mut Tensor, &mut [i64; 3])) -> Result<Imported> {
    let versioned =
        import(device, sample(device)?.into_dlpack()?, |whole, strides| edit(&mut whole.tensor, strides));
    let exported = sample(device)?.into_legacy_dlpack()?;
    // SAFETY: as in `import`.
    let legacy = unsafe {
        let tensor = exported.cast::<Tensor>().as_mut();
        let (data, strides) = (tensor.data, &mut *tensor.strides);
        edit(tensor, strides);
        let a =
            Matrix::from_legacy_dlpack(device, exported).inspect_err(|_| DLManagedTensor::delete(exported));
        a.and_then(|a| Imported::of(a, data))
    };
    assert_eq!(versioned.as_ref().ok(), legacy.as_ref().ok());
    versioned
}

fn layouts(device: &Device) -> Result<()> {
    let memory = ordinary_memory(device);
    let read_only = import(device, sample(device)?.into_dlpack()?, |whole, strides| {
        assert_eq!(
            (whole.version, whole.tensor.device, whole.tensor.element),
            ([1, 0], memory, [2, 32, 1, 0])
        );
        // SAFETY: an export has three extents.
        assert_eq!([unsafe { *whole.tensor.shape }, *strides], [[2, 2, 3], [6, 1, 2]]);
        whole.flags = 1;
    })?;
    let copied = Imported { shape: (2, 2, 3), values: VALUES.to_vec(), is_in_place: false, memory };
    assert_eq!(read_only, copied);
    assert_eq!(import_both(device, |_, _| ())?, Imported { is_in_place: true, ..copied });
    assert_eq!(import_both(device, |_, strides| *strides = [6, 3, 1])?.values, BY_ROWS);
    assert_eq!(import_both(device, |tensor, _| tensor.strides = std::ptr::null_mut())?.values, BY_ROWS);
    let column =
        import_both(device, |tensor, strides| (tensor.axes, tensor.byte_offset, strides[0]) = (1, 8, 1))?;
    assert_eq!((column.shape, column.values), ((1, 2, 1), vec![2.0, 3.0]));

    let empty = Matrix::<f32>::zeros(device, (0, 2, 3))?.into_dlpack()?;
    assert_eq!(import(device, empty, |whole, _| whole.tensor.data = 0)?.shape, (0, 2, 3));
    Ok(())
}

fn refusals(device: &Device) -> Result<()> {
    assert_fails!(import_both(device, |_, strides| strides[0] = 0), Shape, "contiguous");
    assert_fails!(import_both(device, |tensor, _| tensor.axes = 0), Shape, "0 axes");
    assert_fails!(import_both(device, |tensor, _| tensor.element[0] = 0), InvalidArgument, "int32", "F32");
    assert_fails!(import_both(device, |tensor, _| tensor.byte_offset = 1), InvalidArgument, "aligned");
    assert_fails!(import_both(device, |tensor, _| tensor.device = [2, 1]), DeviceMismatch, "cuda:1");
    let later_version = import(device, sample(device)?.into_dlpack()?, |whole, _| whole.version[0] = 2);
    assert_fails!(later_version, InvalidArgument, "version 2");
    Ok(())
}

/// The device's ordinary memory stands in for managed memory, which it can reach in the same way.
fn managed_memory(device: &Device) -> Result<()> {
    let found = import_both(device, |tensor, _| tensor.device = MANAGED)?;
    let memory = if device.is_cuda() { MANAGED } else { ordinary_memory(device) };
    assert_eq!(
        found,
        Imported { shape: (2, 2, 3), values: VALUES.to_vec(), is_in_place: device.is_cuda(), memory }
    );
    Ok(())
}

#[test]
fn the_cpu_uses_pinned_memory_in_place() -> Result<()> {
    let found = import_both(&Device::cpu()?, |tensor, _| tensor.device = PINNED)?;
    assert_eq!(
        found,
        Imported { shape: (2, 2, 3), values: VALUES.to_vec(), is_in_place: true, memory: PINNED }
    );
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
fn a_pinned_buffer_goes_to_either_device() -> Result<()> {
    use cusafe::cuda::PinnedBuffer;

    let gpu = Device::cuda(0)?;
    let pinned = || PinnedBuffer::from_slice(gpu.stream()?.context(), &VALUES);
    for device in [&gpu, &Device::cpu()?] {
        for (layout, values) in [(Layout::ColMajor, VALUES), (Layout::RowMajor, BY_ROWS)] {
            let exported = pinned()?.into_dlpack((2, 2, 3), layout)?;
            let found = import(device, exported, |whole, _| assert_eq!(whole.tensor.device, PINNED))?;
            let is_in_place = !device.is_cuda() && layout == Layout::ColMajor;
            let memory = if is_in_place { PINNED } else { ordinary_memory(device) };
            assert_eq!(found, Imported { shape: (2, 2, 3), values: values.to_vec(), is_in_place, memory });
        }
    }
    let refused = pinned()?.into_legacy_dlpack((5, 5), Layout::RowMajor).unwrap_err();
    assert_eq!(refused.value[..], VALUES);
    Ok(())
}
