//! Eigenvalues and singular values in an expression, for every kind of matrix.

use cusafe::{Axis, Device, Layout, Norm, Result, fuse, fuse_each};
use cusafe_tests::host::*;
use cusafe_tests::samples::Samples;
use cusafe_tests::spectra::*;
use cusafe_tests::{for_each_type, on_each_backend};
use rayon::prelude::*;

on_each_backend!(every_kind_of_matrix, briefly, a_rigid_alignment, failures);

fn every_kind_of_matrix(device: &Device) -> Result<()> {
    let shapes = [(1, 1), (4, 4), (2, 5), (20, 20), (200, 190)];
    shapes.into_par_iter().with_max_len(1).try_for_each(|shape| for_each_type!(check(device, shape)))
}

fn briefly(device: &Device) -> Result<()> {
    check::<f32>(device, (3, 3))
}

/// The negations make each decomposition a part of something larger.
fn check<T: Number>(device: &Device, (rows, cols): (usize, usize)) -> Result<()> {
    let mut samples = Samples::new(rows);
    let oblong: Vec<_> =
        samples.oblong::<T>(rows, cols).into_iter().map(|kind| (kind.name, kind.a)).collect();
    let hermitian = samples.hermitian::<T>(rows);
    let negated = |kinds: &[Named]| upload::<T>(device, &kinds.iter().map(|(_, a)| -a).collect::<Vec<_>>());

    let a = negated(&oblong)?;
    let (u, values, v) = fuse(&a, |a| {
        let f = (-a).svd();
        (f.u(), f.values(), f.v())
    })?;
    let alone = download_values::<T>(&fuse(&a, |a| (-a).singular_values())?)?;
    let (u, values, v) = (download(&u)?, download_values::<T>(&values)?, download(&v)?);
    for (at, (name, a)) in oblong.iter().enumerate() {
        let case = format!("svd of {rows}×{cols}, {name}");
        assert_decomposes::<T>(a, (&u[at], &values[at], &v[at]), SVD_LIMIT, &case);
        assert_same_values::<T>(&alone[at], &values[at], a, &case);
    }

    let a = negated(&hermitian)?;
    let (values, vectors) = fuse(&a, |a| ((-a).eigvalsh(), (-a).eigh().vectors()))?;
    let alone = download_values::<T>(&fuse(&a, |a| (-a).eigvalsh())?)?;
    let (values, vectors) = (download_values::<T>(&values)?, download(&vectors)?);
    for (at, (name, a)) in hermitian.iter().enumerate() {
        let case = format!("eigh of order {rows}, {name}");
        assert_decomposes::<T>(a, (&vectors[at], &values[at], &vectors[at]), EIGEN_LIMIT, &case);
        assert_same_values::<T>(&alone[at], &values[at], a, &case);
    }
    Ok(())
}

/// The points of the second cloud lie in a plane, so its covariance is singular.
fn a_rigid_alignment(device: &Device) -> Result<()> {
    let mut clouds = Samples::new(1).batch::<f64>((2, 3, 32));
    clouds[1].row_mut(2).fill(0.5.into());
    let rotation = from_rows(&[[0.0, -0.6, 0.8], [1.0, 0.0, 0.0], [0.0, 0.8, 0.6]]);
    let moved: Vec<_> = clouds.iter().map(|cloud| product(&rotation, cloud) + Host::ones(3, 32)).collect();
    let found = fuse((&upload::<f64>(device, &clouds)?, &upload::<f64>(device, &moved)?), |(p, q)| {
        (q - q.mean(Axis::Cols)).matmul((p - p.mean(Axis::Cols)).t()).nearest_rotation()
    })?;
    assert_close(&found, &[rotation.clone(), rotation], 100.0)
}

fn failures(device: &Device) -> Result<()> {
    for n in [3, 20] {
        let mut a = Samples::new(n).batch::<f32>((3, n, n));
        a[1][(n - 1, 0)] = f64::INFINITY.into();
        let ((vectors, norms, ranks), status) = fuse_each(&upload::<f32>(device, &a)?, |a| {
            (a.eigh().vectors(), a.norm(Norm::Nuclear), a.rank())
        })?;
        assert_eq!(status.failed()?.to_vec(Layout::ColMajor)?, [false, true, false]);
        for value in [vectors, norms] {
            assert_eq!(download(&value)?.iter().map(is_all_nan).collect::<Vec<_>>(), [false, true, false]);
        }
        assert_eq!(ranks.to_vec()?, [n as u32, 0, n as u32]);
    }
    Ok(())
}
