//! Determinants, QR, least squares, eigenvalues and the SVD.

use super::{assert_near, matrix};
use cusafe::{Eigh, Error, Generator, LeastSquares, Matrix, Norm, Qr, Reason, Refused, Result, Status, Svd};

#[test]
fn determinants() -> Result<()> {
    let (a, singular) = (matrix(&[[0.0, 2.0], [4.0, 1.0]])?, matrix(&[[1.0, 2.0], [2.0, 4.0]])?);
    assert_near(&a.determinant()?, &[-8.0])?;
    assert_near(&singular.determinant_each()?.0, &[0.0])?;
    let (sign, logarithm) = a.log_determinant()?;
    assert_near(&sign.add(&logarithm)?, &[8f64.ln() - 1.0])?;
    assert!(singular.log_determinant_each().is_ok());
    assert_near(&singular.lu_each()?.0.determinant()?, &[0.0])
}

#[test]
fn qr() -> Result<()> {
    let a = matrix(&[[3.0], [4.0]])?;
    let qr: Qr<f64> = a.qr()?;
    assert_near(&qr.r()?, &[5.0])?;
    assert_near(&qr.q()?, &[0.6, 0.8])?;
    assert_near(&qr.full_q()?.block(.., ..1)?, &[0.6, 0.8])?;
    assert_near(&qr.apply_q(&qr.apply_q_adjoint(&a)?)?, &[3.0, 4.0])?;
    assert_near(&qr.solve(&a)?, &[1.0])?;
    let (qr, status): (Qr<f64>, Status) = a.qr_each()?;
    status.check()?;
    assert_near(&qr.solve_each(&a)?.0, &[1.0])?;
    let consumed: Result<Qr<f64>, Refused<Matrix<f64>>> = a.into_qr();
    assert_near(&consumed?.r()?, &[5.0])
}

#[test]
fn least_squares() -> Result<()> {
    let (a, y) = (matrix(&[[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])?, matrix(&[[1.0], [3.0], [5.0]])?);
    let fits: [LeastSquares<f64>; 4] = [
        a.least_squares(&y)?,
        a.least_squares_each(&y)?.0,
        a.least_squares_with_cutoff(&y, 1e-6)?,
        a.least_squares_with_cutoff_each(&y, 1e-6)?.0,
    ];
    for fit in fits {
        assert_eq!(fit.ranks()?, [2]);
        assert_near(fit.solution(), &[1.0, 2.0])?;
        assert_near(fit.residual_norms(), &[0.0])?;
    }
    Ok(())
}

#[test]
fn eigenvalues() -> Result<()> {
    let a = matrix(&[[5.0, 4.0], [4.0, 5.0]])?;
    let half = 0.5f64.sqrt();
    let decompositions: [Eigh<f64>; 2] = [a.eigh()?, a.eigh_each()?.0];
    for eigh in decompositions {
        assert_near(eigh.values(), &[1.0, 9.0])?;
        assert_near(eigh.vectors(), &[half, half, -half, half])?;
    }
    assert_near(&a.eigvalsh()?.add(&a.eigvalsh_each()?.0)?, &[2.0, 18.0])?;
    assert_near(a.generalised_eigh(&a)?.values(), &[1.0, 1.0])?;
    assert_near(a.generalised_eigh_each(&a)?.0.values(), &[1.0, 1.0])?;
    assert_near(&a.map_eigenvalues(|w| w.sqrt())?, &[2.0, 1.0, 1.0, 2.0])?;
    assert_near(&a.map_eigenvalues_each(|w| w.sqrt())?.0, &[2.0, 1.0, 1.0, 2.0])?;
    assert!(!matches!(a.eigh(), Err(Error::NotConverged { .. })));
    assert!(a.eigh_each()?.1.failures()?.iter().all(|failure| failure.reason != Reason::NotConverged));
    Ok(())
}

#[test]
fn singular_values() -> Result<()> {
    let a = matrix(&[[0.0, -2.0], [4.0, 0.0]])?;
    let decompositions: [Svd<f64>; 2] = [a.svd()?, a.svd_each()?.0];
    for svd in decompositions {
        assert_near(svd.values(), &[4.0, 2.0])?;
        assert_near(&svd.u().matmul(svd.v().t())?, &[0.0, -1.0, 1.0, 0.0])?;
    }
    assert_near(&a.singular_values()?.add(&a.singular_values_each()?.0)?, &[8.0, 4.0])?;
    assert_near(&a.norm(Norm::Spectral)?.add(&a.norm(Norm::Nuclear)?)?, &[10.0])?;
    assert_eq!((a.rank()?, a.rank_with_cutoff(0.75)?), (vec![2], vec![1]));
    assert!(a.rank_each().is_ok() && a.rank_with_cutoff_each(0.75).is_ok());
    for x in [a.pseudo_inverse()?, a.pseudo_inverse_each()?.0] {
        assert_near(&x, &[0.0, 0.25, -0.5, 0.0])?;
    }
    for x in [a.pseudo_inverse_with_cutoff(0.75)?, a.pseudo_inverse_with_cutoff_each(0.75)?.0] {
        assert_near(&x, &[0.0, 0.25, 0.0, 0.0])?;
    }
    let rotations = [
        a.nearest_orthogonal()?,
        a.nearest_orthogonal_each()?.0,
        a.nearest_rotation()?,
        a.nearest_rotation_each()?.0,
    ];
    rotations.iter().try_for_each(|rotation| assert_near(rotation, &[0.0, -1.0, 1.0, 0.0]))
}

#[test]
fn samples_with_a_singular_covariance() -> Result<()> {
    let (mean, covariance) = (matrix(&[[0.0], [7.0]])?, matrix(&[[1.0, 0.0], [0.0, 0.0]])?);
    let mut samples = Matrix::zeros(mean.device(), (2, 3))?;
    Generator::new(mean.device(), 1)?.fill_semidefinite_normal(&mut samples, &mean, &covariance.eigh()?)?;
    assert_near(&samples.block(1.., ..)?, &[7.0; 3])
}
