use cusafe::settings::Route;
use cusafe::{
    Buffer, Device, Error, Layout, Matrix, MatrixView, MatrixViewMut, Refused, Result, Shape, View, ViewMut,
};

#[test]
fn devices() -> Result<()> {
    let cpu = Device::cpu()?;
    assert_eq!(cpu.to_string(), "cpu");
    assert!(!cpu.is_cuda());
    assert!(matches!(cpu.stream(), Err(Error::Unsupported { .. })));

    let best = Device::best()?;
    let side: Device = best.new_stream()?.with_route(Route::Vendor);
    side.synchronize()?;
    assert_eq!(side.is_cuda(), best.is_cuda());
    assert!(Device::cuda(usize::MAX).is_err());
    let gpus: Vec<Device> = Device::all_cuda().unwrap_or_default();
    assert!(gpus.iter().all(Device::is_cuda));
    Ok(())
}

#[test]
fn buffers_and_their_views() -> Result<()> {
    let device = Device::best()?;
    let source = Buffer::from_slice(&device, &[1u16, 2, 3, 4])?;
    assert_eq!((source.len(), source.is_empty()), (4, false));

    // SAFETY: the next statement writes every element.
    let mut target = unsafe { Buffer::<u16>::uninit(source.device(), 4) }?;
    target.copy_from_slice(&[0; 4])?;
    target.copy_from(&source)?;

    let mut tail: ViewMut<'_, u16> = target.view_mut(1..)?;
    tail.copy_from_slice(&[7, 8, 9])?;
    tail.view_mut(..1)?.copy_from(&Buffer::zeros(&device, 1)?)?;
    assert_eq!(tail.to_vec()?, [0, 8, 9]);

    let head: View<'_, u16> = target.view(..=2)?;
    let mut host = [0; 3];
    head.to_device(&Device::cpu()?)?.copy_to_slice(&mut host)?;
    assert_eq!(host, [1, 0, 8]);
    Ok(())
}

#[test]
fn matrices_and_their_views() -> Result<()> {
    let device = Device::best()?;
    let shape = Shape::from((2, 1, 2));
    assert_eq!(format!("{shape}, {}", Shape::from((3, 4))), "2 of 1×2, 3×4");

    let buffer = Buffer::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0])?;
    let adopted: Result<Matrix<f32>, Refused<Buffer<f32>>> = Matrix::from_buffer(buffer, shape);
    let mut a = adopted?;
    assert_eq!(a.shape(), (2, 1, 2));
    assert_eq!((a.batch(), a.rows(), a.cols()), (2, 1, 2));

    let second: MatrixView<'_, f32> = a.view(1..)?;
    assert_eq!(second.to_device(&Device::cpu()?)?.to_vec(Layout::ColMajor)?, [3.0, 4.0]);
    assert!(format!("{second:.1}").ends_with("3.0  4.0"));

    let mut whole = MatrixViewMut::from(&mut a);
    MatrixViewMut::from(&mut whole).view_mut(..1)?.as_buffer_mut().copy_from_slice(&[5.0, 6.0])?;
    assert!(format!("{whole:.0}").contains("5  6"));
    a.as_buffer_mut().as_matrix_mut((2, 2))?.add_to_diagonal(1.0)?;
    assert_eq!(a.as_buffer().as_matrix((2, 2))?.to_vec(Layout::RowMajor)?, [6.0, 3.0, 6.0, 5.0]);
    assert!(a.to_string().starts_with("2 of 1×2 on "));

    let mut buffer: Buffer<f32> = a.into_buffer();
    buffer.as_matrix_mut((4, 1))?.scale(2.0)?;
    assert_eq!(buffer.to_vec()?, [12.0, 12.0, 6.0, 10.0]);
    Ok(())
}

#[test]
fn a_layout_is_one_of_two() {
    let name = |layout| match layout {
        Layout::RowMajor => "C",
        Layout::ColMajor => "Fortran",
    };
    assert_eq!([Layout::RowMajor, Layout::ColMajor].map(name), ["C", "Fortran"]);
    assert_eq!(cusafe::bytemuck::cast::<f32, u32>(0.0), 0);
}
