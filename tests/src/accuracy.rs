//! LAPACK's test ratios. Each must stay below [`LIMIT`].

use crate::host::{Host, Number, adjoint, one_norm, product};

pub const LIMIT: f64 = 30.0;

pub fn inverse<T: Number>(a: &Host, x: &Host) -> f64 {
    let n = a.nrows();
    let residual = |left, right| one_norm(&(Host::identity(n, n) - product(left, right)));
    residual(x, a).min(residual(a, x)) / (one_norm(a) * one_norm(x)) / (n as f64 * T::EPS)
}

pub fn solve<T: Number>(a: &Host, x: &Host, b: &Host) -> f64 {
    let (n, residual, norm) = (a.nrows(), b - product(a, x), one_norm(a));
    let column = |a: &Host, col| one_norm(&a.subcols(col, 1).to_owned());
    let ratios = (0..b.ncols()).map(|col| column(&residual, col) / (norm * column(x, col)) / T::EPS);
    ratios.map(|ratio| if ratio.is_nan() { f64::INFINITY } else { ratio }).fold(0.0, f64::max)
        / if n > 50 { n as f64 } else { 1.0 }
}

pub fn factors<T: Number>(a: &Host, left: &Host, right: &Host) -> f64 {
    one_norm(&(a - product(left, right))) / one_norm(a) / (a.nrows() as f64 * T::EPS)
}

/// An error of zero passes, also for a matrix of zeros.
fn relative(error: f64, size: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / size }
}

pub fn qr<T: Number>(a: &Host, q: &Host, r: &Host) -> f64 {
    relative(one_norm(&(a - product(q, r))), one_norm(a)) / (a.nrows() as f64 * T::EPS)
}

pub fn orthonormal<T: Number>(q: &Host) -> f64 {
    one_norm(&(Host::identity(q.ncols(), q.ncols()) - product(&adjoint(q), q))) / (q.nrows() as f64 * T::EPS)
}

pub fn least_squares<T: Number>(a: &Host, x: &Host, b: &Host) -> f64 {
    let gradient = product(&adjoint(a), &(b - product(a, x)));
    let longest = a.nrows().max(a.ncols()).max(b.ncols());
    relative(one_norm(&gradient), one_norm(a) * one_norm(b)) / (longest as f64 * T::EPS)
}
