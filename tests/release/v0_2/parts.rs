//! Making matrices, copying their parts, and transposes as operands.

use super::{assert_near, matrix};
use cusafe::{Axis, Buffer, Device, Generator, Matrix, Operand, Result, Shape};

#[test]
fn making() -> Result<()> {
    let device = Device::best()?;
    let column = Matrix::full(&device, (2, 1), 3.0f32)?.cast::<f64>()?.try_clone()?;
    let diagonal = Matrix::from_diagonal(&column)?;
    assert_near(&Matrix::concat(Axis::Cols, &[&diagonal, &column])?, &[3.0, 0.0, 3.0, 0.0, 3.0, 3.0])?;
    let mut generator = Generator::new(&device, 1)?;
    assert_near(&generator.normal((1, 2), 5.0, 0.0)?, &[5.0, 5.0])?;
    assert!(generator.uniform::<f32>((1, 1))?.get(0, 0, 0)? > 0.0);
    let mut counts = Buffer::from_slice(&device, &[1u32])?;
    generator.fill_poisson(&mut counts, 0.0)?;
    assert_eq!(counts.to_vec()?, [0]);
    let shape = Shape::from((2, 3, 4));
    assert_eq!((shape.batch(), shape.rows(), shape.cols()), (2, 3, 4));
    Ok(())
}

#[test]
fn parts() -> Result<()> {
    let mut a = matrix(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
    assert_near(&a.block(1.., ..2)?, &[4.0, 5.0])?;
    assert_near(&*a.reshape((1, 6))?, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0])?;
    let (places, beyond) = (Buffer::from_slice(a.device(), &[2, 0])?, Buffer::from_slice(a.device(), &[9])?);
    assert_near(&a.gather(Axis::Cols, &places)?, &[3.0, 1.0, 6.0, 4.0])?;
    assert_near(&a.gather_or(Axis::Cols, &beyond, -1.0)?, &[-1.0, -1.0])?;
    a.scatter(Axis::Cols, &places, &matrix(&[[7.0, 8.0]])?)?;
    a.set_block(1.., 1.., matrix(&[[0.0], [9.0]])?.t())?;
    assert_near(&a, &[8.0, 2.0, 7.0, 8.0, 0.0, 9.0])?;
    a.copy_from(&matrix(&[[1.0], [2.0]])?)?;
    assert_near(&a.sub(&matrix(&[[0.0, 1.0, 2.0]])?)?, &[1.0, 0.0, -1.0, 2.0, 1.0, 0.0])
}

#[test]
fn transposes() -> Result<()> {
    let a = matrix(&[[0.0, 2.0], [4.0, 1.0]])?;
    assert_near(&a.t().add(&a)?, &[0.0, 6.0, 6.0, 2.0])?;
    assert_near(&Operand::from(&a).sub(a.t())?, &[0.0, -2.0, 2.0, 0.0])?;
    assert_near(&a.t().solve(&a.t().to_matrix()?)?, &[1.0, 0.0, 0.0, 1.0])?;
    assert_near(&a.adjoint().inverse()?, &[-0.125, 0.5, 0.25, 0.0])?;
    assert_near(&a.t().block(..1, ..)?, &[0.0, 4.0])?;
    assert_near(&a.t().sum(Axis::Rows)?, &[2.0, 5.0])
}
