use cusafe::interop::{DLManagedTensorVersioned, FromMatrix, ToMatrix};
use cusafe::{Buffer, Device, Layout, Matrix, Refused, Result, ViewMut};
use ndarray::{Array2, Array3};
use std::ptr::NonNull;

fn round_trip<H: FromMatrix<f64>>(source: &(impl ToMatrix<f64> + ?Sized)) -> Result<H> {
    Matrix::from_host(&Device::best()?, source)?.to_host()
}

#[test]
fn host_matrices() -> Result<()> {
    let entry = |row: usize, col: usize| (10 * row + col) as f64;
    let in_ndarray = Array2::from_shape_fn((2, 3), |(row, col)| entry(row, col));
    let in_nalgebra = nalgebra::DMatrix::from_fn(2, 3, entry);
    let mut in_faer = faer::Mat::from_fn(2, 3, entry);
    assert_eq!(round_trip::<faer::Mat<f64>>(&in_ndarray)?, in_faer);
    assert_eq!(round_trip::<faer::Mat<f64>>(&*in_ndarray)?, in_faer);
    assert_eq!(round_trip::<Array2<f64>>(&in_nalgebra)?, in_ndarray);
    assert_eq!(round_trip::<nalgebra::DMatrix<f64>>(&in_faer)?, in_nalgebra);
    assert_eq!(round_trip::<Array2<f64>>(&in_faer.as_ref())?, in_ndarray);
    assert_eq!(round_trip::<Array2<f64>>(&in_faer.as_mut())?, in_ndarray);
    let batch = Array3::from_elem((2, 3, 4), 1.0);
    assert_eq!(round_trip::<Array3<f64>>(&batch.view())?, batch);
    Ok(())
}

#[test]
fn dlpack() -> Result<()> {
    let device = Device::best()?;
    let exported: Result<NonNull<DLManagedTensorVersioned>, Refused<Matrix<f32>>> =
        Matrix::identity(&device, (2, 2))?.into_dlpack();
    // SAFETY: the tensor is valid, and no one else has it.
    let imported = unsafe { Matrix::<f32>::from_dlpack(&device, exported?) }?;
    assert_eq!(imported.to_vec(Layout::RowMajor)?, [1.0, 0.0, 0.0, 1.0]);
    // SAFETY: the tensor is valid, and is not used again.
    unsafe { DLManagedTensorVersioned::delete(imported.into_dlpack()?) };
    Ok(())
}

#[cfg_attr(feature = "gpu", test)]
#[allow(dead_code)]
fn loans_to_and_from_cudarc() -> anyhow::Result<()> {
    let device = Device::cuda(0)?;
    let stream = cudarc::driver::CudaContext::new(0)?.new_stream()?;
    let mut theirs = stream.clone_htod(&[1u32, 2])?;
    let mut ours = Buffer::<u32>::zeros(&device, 2)?;
    ours.lend_mut_to_cudarc(&stream, |mut view| stream.memcpy_dtod(&theirs, &mut view))??;
    ours.view_mut(1..)?.lend_mut_to_cudarc(&stream, |mut view| stream.memset_zeros(&mut view))??;
    assert_eq!(ours.lend_to_cudarc(&stream, |view| stream.clone_dtoh(&view))??, [1, 0]);
    let overwrite = |mut view: ViewMut<'_, u32>| view.copy_from(&ours);
    Buffer::borrow_mut_from_cudarc(&device, &mut theirs.as_view_mut(), overwrite)??;
    assert_eq!(Buffer::borrow_from_cudarc(&device, &theirs.as_view(), Buffer::to_vec)??, [1, 0]);
    Ok(())
}
