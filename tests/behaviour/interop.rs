//! Other crates' matrices, reshaping and printing.

use cusafe::{Buffer, Complex32, Device, Layout, Matrix, Result};
use cusafe_tests::{assert_fails, on_each_backend};
use ndarray::{Array2, Array3, s};

on_each_backend!(ndarray_with_any_strides, nalgebra_and_faer, reshaping, printing);

fn ndarray_with_any_strides(device: &Device) -> Result<()> {
    let all = Array3::from_shape_fn((4, 5, 6), |(i, j, k)| Complex32::new((30 * i + 6 * j + k) as f32, 1.0));
    let row = all.slice(s![..1, ..1, ..]);
    let views = [
        all.view(),
        all.view().permuted_axes([0, 2, 1]),
        all.t(),
        all.slice(s![1..;2, ..;-1, 2..5]),
        all.slice(s![.., ..0, ..]),
        row.broadcast((2, 3, 6)).unwrap(),
    ];
    for view in views {
        let a = Matrix::from_host(device, &view)?;
        assert_eq!(a.to_vec(Layout::RowMajor)?, view.iter().copied().collect::<Vec<_>>());
        assert_eq!(a.to_host::<Array3<_>>()?, view);
        let second = view.slice(s![1, .., ..]);
        assert_eq!(Matrix::from_host(device, &second)?.to_host::<Array2<_>>()?, second);
        assert_fails!(a.to_host::<Array2<_>>(), Shape, "batch");
    }
    assert_fails!(Matrix::from_host(device, &row.broadcast((1 << 28, 1 << 28, 6)).unwrap()), OutOfMemory);
    Ok(())
}

fn nalgebra_and_faer(device: &Device) -> Result<()> {
    let entry = |row: usize, col: usize| (10 * row + col) as f64;
    let (first, second) = (nalgebra::DMatrix::from_fn(5, 4, entry), faer::Mat::from_fn(5, 4, entry));
    let part = Matrix::from_host(device, &first.view_with_steps((1, 0), (2, 2), (1, 2)))?;
    assert_eq!(part.to_vec(Layout::RowMajor)?, [10.0, 13.0, 30.0, 33.0]);
    assert_eq!(Matrix::from_host(device, &first)?.to_host::<faer::Mat<_>>()?, second);
    let turned = Matrix::from_host(device, &second.transpose())?;
    assert_eq!(turned.to_host::<nalgebra::DMatrix<_>>()?, first.transpose());
    Ok(())
}

fn reshaping(device: &Device) -> Result<()> {
    let mut buffer = Buffer::from_slice(device, &[1.0, 2.0, 3.0, 4.0, 5.0])?;
    let mut part = buffer.view_mut(1..)?;
    let mut square = part.as_matrix_mut((2, 2))?;
    square.add_to_diagonal(10.0)?;
    square.as_buffer_mut().view_mut(1..2)?.copy_from_slice(&[0.0])?;
    assert_eq!(square.as_buffer().as_matrix((2, 1, 2))?.view(1..)?.to_vec(Layout::RowMajor)?, [4.0, 15.0]);
    assert_eq!(buffer.to_vec()?, [1.0, 12.0, 0.0, 4.0, 15.0]);
    assert_fails!(buffer.as_matrix((2, 2)), Shape);
    let unaligned = Buffer::from_slice(device, &[9.0f32, 0.0, 4.0, 2.0, 1.0])?;
    let inverse = unaligned.view(1..)?.as_matrix((2, 2))?.inverse()?;
    assert_eq!(inverse.to_vec(Layout::RowMajor)?, [-0.125, 0.25, 0.5, 0.0]);
    Ok(())
}

fn printing(device: &Device) -> Result<()> {
    let values = [Complex32::new(1.5, -2e-9), Complex32::new(f32::NAN, 3e7)];
    let a = Matrix::from_slice(device, (2, 1, 1), Layout::RowMajor, &values)?;
    assert_eq!(
        a.to_string(),
        format!("2 of 1×1 on {device}\n[0]\n  1.5000-2.0000e-9i\n[1]\n  NaN+3.0000e7i")
    );
    let large = format!("{:.0}", Matrix::<f32>::identity(device, (100, 30, 30))?);
    assert_eq!(large.lines().count(), 2 + 4 * 10);
    assert!(
        large.contains("\n…\n[98]\n  1  0  0  0  …  0  0  0  0\n") && large.ends_with("0  0  1"),
        "{large}"
    );
    assert_eq!(Matrix::<f64>::zeros(device, (0, 3))?.to_string(), format!("0×3 on {device}"));
    Ok(())
}

#[test]
#[cfg(feature = "gpu")]
fn memory_is_shared_with_cudarc_in_order() -> anyhow::Result<()> {
    let (device, context, n) = (Device::cuda(0)?.new_stream()?, cudarc::driver::CudaContext::new(0)?, 2048);
    for stream in [context.default_stream(), context.new_stream()?] {
        let mut theirs = stream.alloc_zeros::<f32>(n * n)?;
        let mut ours = Matrix::<f32>::zeros(&device, (n, n))?;
        let twice = Matrix::identity(&device, (n, n))?.scaled(2.0)?;
        // The products take long enough for a missing fence to show.
        for power in 1..10 {
            let product = if power == 1 { twice.to_device(&device)? } else { ours.matmul(&twice)? };
            product.as_buffer().lend_to_cudarc(&stream, |view| stream.memcpy_dtod(&view, &mut theirs))??;
            Buffer::borrow_mut_from_cudarc(&device, &mut theirs.as_view_mut(), |mut view| {
                view.as_matrix_mut((n, n))?.gemm(1.0, &product, &twice, -1.0)
            })??;
            ours.as_buffer_mut()
                .lend_mut_to_cudarc(&stream, |mut view| stream.memcpy_dtod(&theirs, &mut view))??;
        }
        let read = Buffer::borrow_from_cudarc(&device, &theirs.as_view(), |view| {
            view.as_matrix((n, n))?.diagonal()
        })??;
        for diagonal in [read, ours.diagonal()?] {
            assert_eq!(diagonal.to_vec(Layout::ColMajor)?, vec![512.0; n]);
        }
        assert_fails!(Buffer::<u8>::zeros(&Device::cpu()?, 1)?.lend_to_cudarc(&stream, |_| ()), Unsupported);
    }
    Ok(())
}
