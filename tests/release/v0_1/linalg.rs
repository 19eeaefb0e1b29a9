use cusafe::{
    Axis, Cholesky, Complex32, Complex64, Device, Element, Error, Failure, Layout, Lu, Matrix, MatrixView,
    MatrixViewMut, Norm, Operand, Reason, Refused, Result, Status, Triangle,
};

fn square(values: [f64; 4]) -> Result<Matrix<f64>> {
    Matrix::from_slice(&Device::best()?, (2, 2), Layout::RowMajor, &values)
}

fn values<T: Element>(matrix: &Matrix<T>) -> Result<Vec<T>> {
    matrix.to_vec(Layout::RowMajor)
}

#[track_caller]
fn assert_near(found: &Matrix<f64>, expected: &[f64]) -> Result<()> {
    let found = values(found)?;
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{found:?}");
    Ok(())
}

#[test]
fn generic_code_takes_all_four_element_types() -> Result<()> {
    fn norm_of_identity<T: Element>() -> Result<f64> {
        let norm: Matrix<T::Real> = Matrix::<T>::identity(&Device::best()?, (3, 3))?.norm(Norm::One)?;
        let norm: T::Real = values(&norm)?[0];
        assert!(norm >= norm && norm == norm, "{norm} {norm:?}");
        Ok(norm.into())
    }
    assert_eq!(norm_of_identity::<f32>()?, 1.0);
    assert_eq!(norm_of_identity::<f64>()?, 1.0);
    assert_eq!(norm_of_identity::<Complex32>()?, 1.0);
    assert_eq!(norm_of_identity::<Complex64>()?, 1.0);
    Ok(())
}

#[test]
fn inverses_and_solves() -> Result<()> {
    let a = square([0.0, 2.0, 4.0, 1.0])?;
    let inverse = [-0.125, 0.25, 0.5, 0.0];
    let identity = Matrix::identity(a.device(), (2, 2))?;
    assert_near(&a.inverse()?, &inverse)?;
    assert_near(&a.solve(&identity)?, &inverse)?;
    let results: [(Matrix<f64>, Status); 2] = [a.inverse_each()?, a.solve_each(&identity)?];
    for (x, status) in results {
        status.check()?;
        assert_near(&x, &inverse)?;
    }
    let consumed: Result<Matrix<f64>, Refused<Matrix<f64>>> = a.into_inverse();
    assert_near(&consumed?, &inverse)
}

#[test]
fn triangular_solves() -> Result<()> {
    let a = square([2.0, 4.0, 8.0, 2.0])?;
    let identity = Matrix::identity(a.device(), (2, 2))?;
    assert_near(&a.solve_triangular(Triangle::Lower, &identity)?, &[0.5, 0.0, -2.0, 0.5])?;
    assert_near(&a.solve_triangular_each(Triangle::Upper, &identity)?.0, &[0.5, -1.0, 0.0, 0.5])?;
    assert_near(&a.triangular(Triangle::UnitLower).t().solve(&identity)?, &[1.0, -8.0, 0.0, 1.0])?;
    let (x, status) = a.triangular(Triangle::UnitUpper).adjoint().solve_each(&identity)?;
    status.check()?;
    assert_near(&x, &[1.0, 0.0, -4.0, 1.0])
}

#[test]
fn lu_factors() -> Result<()> {
    let a = square([0.0, 2.0, 4.0, 1.0])?;
    let identity = Matrix::identity(a.device(), (2, 2))?;
    let (unchecked, status): (Lu<f64>, Status) = a.lu_each()?;
    status.check()?;
    let checked: Lu<f64> = a.lu()?;
    let consumed: Result<Lu<f64>, Refused<Matrix<f64>>> = a.into_lu();
    for lu in [unchecked, checked, consumed?] {
        assert_near(&lu.l()?, &[1.0, 0.0, 0.0, 1.0])?;
        assert_near(&lu.u()?, &[4.0, 1.0, 0.0, 2.0])?;
        assert_eq!(lu.permutation()?, vec![1usize, 0]);
        assert_near(&lu.determinant()?, &[-8.0])?;
        let (sign, log) = lu.log_determinant()?;
        assert_near(&sign, &[-1.0])?;
        assert_near(&log, &[8f64.ln()])?;
        assert_eq!(lu.rcond()?, vec![0.4]);
        for x in [lu.inverse()?, lu.inverse_each()?.0, lu.solve(&identity)?, lu.solve_each(&identity)?.0] {
            assert_near(&x, &[-0.125, 0.25, 0.5, 0.0])?;
        }
    }
    Ok(())
}

#[test]
fn cholesky_factors() -> Result<()> {
    let a = square([4.0, 2.0, 2.0, 5.0])?;
    let identity = Matrix::identity(a.device(), (2, 2))?;
    let (unchecked, status): (Cholesky<f64>, Status) = a.cholesky_each()?;
    status.check()?;
    let checked: Cholesky<f64> = a.cholesky()?;
    let consumed: Result<Cholesky<f64>, Refused<Matrix<f64>>> = a.into_cholesky();
    for factor in [unchecked, checked, consumed?] {
        let l: MatrixView<'_, f64> = factor.l();
        assert_near(&l, &[2.0, 0.0, 1.0, 2.0])?;
        assert_near(&factor.determinant()?, &[16.0])?;
        assert_near(&factor.log_determinant()?, &[16f64.ln()])?;
        assert!((factor.rcond()?[0] - 16.0 / 49.0).abs() < 1e-12);
        let inverses = [factor.inverse()?, factor.inverse_each()?.0];
        let solutions = [factor.solve(&identity)?, factor.solve_each(&identity)?.0];
        for x in inverses.iter().chain(&solutions) {
            assert_near(x, &[0.3125, -0.125, -0.125, 0.25])?;
        }
    }
    Ok(())
}

#[test]
fn products() -> Result<()> {
    let mut a = square([1.0, 2.0, 3.0, 4.0])?;
    let b = square([0.0, 1.0, 0.0, 0.0])?;
    assert_near(&a.matmul(&b)?, &[0.0, 1.0, 0.0, 3.0])?;
    assert_near(&a.matmul(&b.view(..)?)?, &[0.0, 1.0, 0.0, 3.0])?;
    assert_near(&b.matmul(&a.view_mut(..)?)?, &[3.0, 4.0, 0.0, 0.0])?;
    assert_near(&a.t().matmul(b.adjoint())?, &[3.0, 0.0, 4.0, 0.0])?;
    let operand: Operand<'_, f64> = Operand::from(&a);
    assert_near(&operand.to_matrix()?, &[1.0, 2.0, 3.0, 4.0])?;
    a.gemm(2.0, &b, b.t(), 1.0)?;
    a.view_mut(..)?.gemm(1.0, b.t(), &b, -1.0)?;
    assert_near(&a, &[-3.0, -2.0, -3.0, -3.0])
}

#[test]
fn arithmetic() -> Result<()> {
    let a = square([1.0, 2.0, 3.0, 4.0])?;
    assert_near(&a.add(&a)?.sub(&a.scaled(3.0)?)?, &[-1.0, -2.0, -3.0, -4.0])?;
    assert_near(&a.diagonal()?, &[1.0, 4.0])?;

    let mut whole = Matrix::zeros(a.device(), (2, 2))?;
    whole.copy_from(&a)?;
    whole.scale(2.0)?;
    whole.add_scaled(-1.0, &a)?;
    whole.add_to_diagonal(1.0)?;
    assert_near(&whole, &[2.0, 2.0, 3.0, 5.0])?;

    let mut view: MatrixViewMut<'_, f64> = whole.view_mut(..)?;
    view.copy_from(&a)?;
    view.scale(3.0)?;
    view.add_scaled(-1.0, &a)?;
    view.add_to_diagonal(1.0)?;
    assert_near(&view, &[3.0, 4.0, 6.0, 9.0])
}

#[test]
fn reductions() -> Result<()> {
    let a = square([1.0, -2.0, 2.0, 4.0])?;
    assert_near(&a.norm(Norm::One)?, &[6.0])?;
    assert_near(&a.norm(Norm::Infinity)?, &[6.0])?;
    assert_near(&a.norm(Norm::Frobenius)?, &[5.0])?;
    assert_near(&a.norm(Norm::Max)?, &[4.0])?;
    assert_near(&a.sum(Axis::Rows)?, &[3.0, 2.0])?;
    assert_near(&a.sum(Axis::Cols)?, &[-1.0, 6.0])?;
    assert_near(&a.mean(Axis::Batch)?, &[1.0, -2.0, 2.0, 4.0])?;
    assert_near(&a.mean(Axis::All)?, &[1.25])
}

#[test]
fn failures() -> Result<()> {
    let a = Matrix::from_slice(&Device::best()?, (4, 1, 1), Layout::RowMajor, &[2.0, 0.0, f64::NAN, -1.0])?;
    let listed = |status: Status| -> Result<Vec<(usize, Reason)>> {
        Ok(status.failures()?.into_iter().map(|Failure { index, reason, .. }| (index, reason)).collect())
    };
    let (x, status) = a.inverse_each()?;
    assert!(matches!(Error::from(status.failures()?[0]), Error::Singular { index: 1, .. }));
    assert_eq!(listed(status)?, [(1, Reason::Singular), (2, Reason::NotFinite)]);
    assert_eq!(values(&x)?.iter().map(|x| x.is_nan()).collect::<Vec<_>>(), [false, true, true, false]);
    assert_eq!(listed(a.cholesky_each()?.1)?[2], (3, Reason::NotPositiveDefinite));
    assert_eq!(a.lu_each()?.0.rcond()?, [1.0, 0.0, 0.0, 1.0]);
    Ok(())
}
