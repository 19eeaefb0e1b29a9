//! DLPack's other forms, and warming the cache.

use super::{assert_near, matrix};
use cusafe::cuda::{Architecture, PinnedBuffer};
use cusafe::interop::{DLManagedTensor, DLManagedTensorVersioned};
use cusafe::{Device, Layout, Matrix, Result, warm_kernel_cache};
use std::ptr::NonNull;

#[test]
fn the_older_form_of_dlpack() -> Result<()> {
    let tensor: NonNull<DLManagedTensor> = matrix(&[[1.0, 2.0]])?.into_legacy_dlpack()?;
    // SAFETY: the tensor is valid, and no one else has it.
    let imported = unsafe {
        assert!(DLManagedTensor::holds::<f64>(tensor) && !DLManagedTensor::holds::<f32>(tensor));
        Matrix::<f64>::from_legacy_dlpack(&Device::best()?, tensor)?
    };
    assert_near(&imported, &[1.0, 2.0])?;
    // SAFETY: the tensor is valid, and is not used again.
    unsafe { DLManagedTensor::delete(imported.into_legacy_dlpack()?) };
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn pinned_tensors() -> Result<()> {
    let device = Device::cuda(0)?;
    let mut pinned = PinnedBuffer::<f64>::zeros(device.stream()?.context(), 2)?;
    pinned.copy_from_slice(&[1.0, 2.0]);
    let tensor: NonNull<DLManagedTensorVersioned> = pinned.into_dlpack((1, 2), Layout::RowMajor)?;
    // SAFETY: the tensor is valid, and no one else has it.
    assert_near(&unsafe { Matrix::from_dlpack(&device, tensor) }?, &[1.0, 2.0])
}

#[test]
fn an_architecture_from_text() {
    assert_eq!("sm_89".parse::<Architecture>().ok(), Some(Architecture::new(8, 9)));
}

/// It takes minutes on a few cores, so it is only compiled here. The toolkit's tests run it.
#[allow(dead_code)]
fn warming() -> Result<()> {
    let warm =
        warm_kernel_cache(Architecture::new(9, 0), |ready: usize, total: usize| assert!(ready <= total))?;
    assert!(warm.kernels > 0 && warm.folder.exists());
    Ok(())
}
