//! The calls that run a formula, with each kind of input and output.

use super::{assert_near, matrix};
use cusafe::{
    Axis, Buffer, Device, Error, Expr, Generator, Mask, Matrix, Reason, Result, Status, explain, fuse,
    fuse_each, fuse_into, fuse_into_each,
};

#[test]
fn inputs_and_outputs() -> Result<()> {
    let a = matrix(&[[1.0, 5.0], [3.0, 2.0]])?;
    assert_near(&a.map(|x| x.gt(2.0).select(x, x * 0.5))?, &[0.5, 5.0, 3.0, 1.0])?;
    let view = a.view(..1)?;
    let (sum, is_large): (Matrix<f64>, Mask) =
        fuse((&a, a.t(), a.adjoint(), &view), |(a, t, h, v)| (a + t + h - v, a.gt(2.0)))?;
    assert_near(&sum, &[2.0, 6.0, 10.0, 4.0])?;
    let [kept, dropped] = fuse((&is_large, &a), |(mask, a)| [mask.select(a, 0.0), mask.select(0.0, a)])?;
    assert_near(&fuse([&kept, &dropped], |[kept, dropped]| kept - dropped)?, &[-1.0, 5.0, 3.0, -2.0])?;
    let doubled: Vec<Matrix<f64>> =
        fuse(&[&kept, &dropped][..], |all| all.iter().map(|&x| 2.0 * x).collect::<Vec<_>>())?;
    assert_near(&doubled[1], &[2.0, 0.0, 0.0, 4.0])
}

#[test]
fn masks_and_indices() -> Result<()> {
    let a = matrix(&[[1.0, 5.0], [3.0, 2.0]])?;
    let is_large = a.map(|x| x.gt(2.0))?;
    assert_eq!((is_large.count()?, is_large.indices()?.to_vec()?), (2, vec![1, 2]));
    let places = a.map(|x| x.argmax(Axis::Rows))?;
    assert_eq!(places.to_vec()?, [1, 0]);
    assert_near(&a.gather(Axis::Rows, &places)?, &[3.0, 2.0, 1.0, 5.0])?;
    let numbers = Buffer::from_slice(a.device(), &[4u32, 7])?;
    let cast = fuse(&numbers, |number: Expr<u32>| number.cast::<f64>())?;
    assert_eq!(cast.shape(), (2, 1, 1));
    assert_near(&cast, &[4.0, 7.0])
}

#[test]
fn a_filter_in_place() -> Result<()> {
    type Belief = (Expr<f32>, Expr<f32>);
    fn predict((x, p): Belief, f: Expr<f32>) -> Belief {
        (f.matmul(x), f.matmul(p).matmul(f.t()) + Expr::identity((6, 6)) * 0.01)
    }
    fn correct((x, p): Belief, h: Expr<f32>, z: Expr<f32>) -> Belief {
        let hp = h.matmul(p);
        let gain = (hp.matmul(h.t()) + Expr::identity((3, 3)) * 0.25).solve(hp).t();
        (x + gain.matmul(z - h.matmul(x)), p - gain.matmul(hp))
    }
    let device = Device::best()?;
    let (f, h) = (Matrix::<f32>::identity(&device, (6, 6))?, Matrix::<f32>::identity(&device, (3, 6))?);
    let (mut x, mut p) = (Matrix::zeros(&device, (10, 6, 1))?, Matrix::identity(&device, (10, 6, 6))?);
    let z = Matrix::full(&device, (10, 3, 1), 1.0f32)?;
    for _ in 0..10 {
        let status: Status =
            fuse_into_each((&mut x, &mut p), (&f, &h, &z), |old, (f, h, z)| correct(predict(old, f), h, z))?;
        status.check()?;
    }
    fuse_into(&mut x, &z, |x, z| x - z.block(..1, ..))?;
    assert!(x.get(0, 0, 0)?.abs() < 0.05);
    Ok(())
}

#[test]
fn normals_of_point_clouds() -> Result<()> {
    let mut generator = Generator::new(&Device::best()?, 42)?;
    let patches = generator.normal::<f32>((10, 3, 32), 0.0, 1.0)?;
    let normals = patches.map(|points| {
        let centred = points - points.mean(Axis::Cols);
        centred.matmul(centred.t()).eigh().vectors().block(.., ..1)
    })?;
    assert!((normals.t().matmul(&normals)?.get(9, 0, 0)? - 1.0).abs() < 1e-5);
    assert!(format!("{:.2}", normals.view(..1)?).contains('.'));
    Ok(())
}

#[test]
fn failures_mistakes_and_plans() -> Result<()> {
    let a = matrix(&[[2.0], [0.0], [4.0]])?.into_shape((3, 1, 1))?;
    assert!(matches!(a.map(|a| a.inverse()), Err(Error::Singular { .. })));
    let (x, status) = fuse_each(&a, |a| a.inverse())?;
    assert_eq!((status.failures()?[0].index, status.failures()?[0].reason), (1, Reason::Singular));
    assert_near(&fuse((&x, &status.failed()?), |(x, failed)| failed.select(0.0, x))?, &[0.5, 0.0, 0.25])?;

    let Err(Error::Shape { location, .. }) = a.map(|a| a.block(..2, ..)) else {
        panic!("it is out of bounds")
    };
    assert_eq!(location.file(), file!());
    let of_complex = a.map(|a| a.cast::<cusafe::Complex64>().lt(0.0));
    assert!(matches!(of_complex, Err(Error::Expression { .. })));
    assert!(explain(&a, |a| a.exp())?.to_string().contains("exp"));
    Ok(())
}
