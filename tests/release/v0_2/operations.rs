//! Each method of `Expr`.

use super::{assert_near, matrix};
use cusafe::{Axis, Complex64, Expr, Norm, Result, Triangle};
use std::f64::consts::{FRAC_PI_2, LN_2};

type E = Expr<f64>;
type Case = (fn(E) -> E, &'static [f64]);

macro_rules! like_the_standard_library {
    ($x:expr; $($name:ident)*) => {$(
        assert_near(&matrix(&[[$x]])?.map(|x| x.$name())?, &[f64::$name($x)])?;
    )*};
}

#[test]
fn functions_of_one_number() -> Result<()> {
    like_the_standard_library!(0.5; recip sqrt cbrt abs exp exp_m1 ln ln_1p log2 log10 floor ceil round trunc);
    like_the_standard_library!(0.5; sin cos tan asin acos atan sinh cosh tanh asinh atanh);
    like_the_standard_library!(1.5; acosh);
    Ok(())
}

#[track_caller]
fn check(a: &[[f64; 2]], cases: &[Case]) -> Result<()> {
    let a = matrix(a)?;
    cases.iter().try_for_each(|(formula, expected)| assert_near(&a.map(formula)?, expected))
}

fn numbers(truth: Expr<bool>) -> E {
    truth.select(1.0, 0.0)
}

#[test]
fn arithmetic_and_logic() -> Result<()> {
    let cases: &[Case] = &[
        (|x| -(x + 1.0) * (x - 1.0) / 2.0, &[-4.0, -7.5]),
        (|x| (1.0f64 - x).sign(), &[-1.0, 1.0]),
        (|x| x.powi(2) + x.abs().powf(2.0), &[18.0, 32.0]),
        (|x| x.hypot(0.0), &[3.0, 4.0]),
        (|x| x.atan2(0.0), &[FRAC_PI_2, -FRAC_PI_2]),
        (|x| x.min(1.0) + x.max(0.0) + x.clamp(-1.0, 2.0), &[6.0, -5.0]),
        (|x| numbers(x.lt(3.0) & x.le(3.0) | x.gt(3.0)), &[0.0, 1.0]),
        (|x| numbers(x.ge(3.0) ^ x.eq(-4.0) ^ x.ne(x)), &[1.0, 1.0]),
        (|x| numbers(x.sqrt().is_finite() & !x.sqrt().is_nan()), &[1.0, 0.0]),
        (|x| numbers(x.gt(0.0).any(Axis::Cols)) - numbers(x.gt(0.0).all(Axis::Cols)), &[1.0]),
        (|x| Expr::<Complex64>::from_parts(x, x * 2.0).conj().imag(), &[-6.0, 8.0]),
        (|x| Expr::<Complex64>::from_parts(x * 0.0, x).arg(), &[FRAC_PI_2, -FRAC_PI_2]),
        (|x| x.cast::<Complex64>().real().cast::<f32>().cast(), &[3.0, -4.0]),
    ];
    check(&[[3.0, -4.0]], cases)
}

#[test]
fn shaping_and_reductions() -> Result<()> {
    let cases: &[Case] = &[
        (|a| a + E::zeros((2, 2)) + E::identity((2, 2)) + E::full((1, 1), 10.0), &[12.0, 12.0, 13.0, 15.0]),
        (|a| a.index(Axis::Cols).cast::<f64>() * a, &[0.0, 2.0, 0.0, 4.0]),
        (
            |a| Expr::concat(Axis::Cols, &[a.t().block(..1, ..), a.adjoint().block(1.., ..)]),
            &[1.0, 3.0, 2.0, 4.0],
        ),
        (|a| a.reshape((1, 4)), &[1.0, 3.0, 2.0, 4.0]),
        (|a| a.triangle(Triangle::Lower) + Expr::from_diagonal(a.diagonal()), &[2.0, 0.0, 3.0, 8.0]),
        (|a| a.sum(Axis::Rows) + a.mean(Axis::All) + a.trace(), &[11.5, 13.5]),
        (|a| a.norm(Norm::One) + a.norm_over(Axis::Rows).powi(2), &[16.0, 26.0]),
        (|a| a.max_over(Axis::Cols) * a.min_over(Axis::Cols), &[2.0, 12.0]),
        (|a| a.argmax(Axis::Rows).cast::<f64>() + a.argmin(Axis::Rows).cast::<f64>(), &[1.0, 1.0]),
    ];
    check(&[[1.0, 2.0], [3.0, 4.0]], cases)
}

#[test]
fn linear_algebra() -> Result<()> {
    const A: &[f64] = &[4.0, 2.0, 2.0, 2.0];
    const INVERSE: &[f64] = &[0.5, -0.5, -0.5, 1.0];
    const ONE: &[f64] = &[1.0, 0.0, 0.0, 1.0];
    let cases: &[Case] = &[
        (|a| a.inverse(), INVERSE),
        (|a| a.solve(a.matmul(a)), A),
        (|a| a.t().solve_triangular(Triangle::Upper, a.triangle(Triangle::Upper)), ONE),
        (|a| a.determinant(), &[4.0]),
        (|a| a.log_determinant().0 * a.log_determinant().1, &[2.0 * LN_2]),
        (|a| a.cholesky().l(), &[2.0, 0.0, 1.0, 1.0]),
        (|a| a.cholesky().solve(a), ONE),
        (|a| a.cholesky().inverse(), INVERSE),
        (|a| a.cholesky().log_determinant(), &[2.0 * LN_2]),
        (|a| a.qr().q().matmul(a.qr().r()), A),
        (|a| a.least_squares(a).solution() + a.least_squares(a).residual_norms(), ONE),
        (|a| a.least_squares_with_cutoff(a, 0.9).ranks().cast(), &[1.0]),
        (|a| (a.eigh().vectors() * a.eigh().values().t()).matmul(a.eigh().vectors().t()), A),
        (|a| a.generalised_eigh(a).values(), &[1.0, 1.0]),
        (|a| (a.svd().u() * a.svd().values().t()).matmul(a.svd().v().t()), A),
        (|a| a.eigvalsh().sum(Axis::Rows) + a.singular_values().sum(Axis::Rows), &[12.0]),
        (|a| a.map_eigenvalues(|w| w.recip()), INVERSE),
        (|a| a.pseudo_inverse(), INVERSE),
        (|a| a.rank().cast(), &[2.0]),
        (|a| a.nearest_orthogonal().matmul(a.nearest_rotation()), ONE),
    ];
    check(&[[4.0, 2.0], [2.0, 2.0]], cases)
}
