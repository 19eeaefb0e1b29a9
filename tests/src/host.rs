//! Matrices on the host in double-precision complex, as the reference for every element type.

use cusafe::{Complex32, Complex64, Device, Element, Layout, Matrix, Result};

pub type Host = faer::Mat<Complex64>;

pub trait Number: Element {
    const COMPLEX: bool;
    /// The unit roundoff.
    const EPS: f64;
    const LEAST_NORMAL: f64;
    fn of(value: impl Into<Complex64>) -> Self;
    fn wide(self) -> Complex64;
}

macro_rules! numbers {
    ($($real:ident, $complex:ident;)*) => {$(
        numbers!(@one $real, $real, false, |value: Complex64| value.re as $real);
        numbers!(@one $complex, $real, true, |value: Complex64| $complex::new(value.re as $real, value.im as $real));
    )*};
    (@one $type:ident, $real:ident, $complex:literal, $narrow:expr) => {
        impl Number for $type {
            const COMPLEX: bool = $complex;
            const EPS: f64 = $real::EPSILON as f64 / 2.0;
            const LEAST_NORMAL: f64 = $real::MIN_POSITIVE as f64;

            fn of(value: impl Into<Complex64>) -> Self {
                $narrow(value.into())
            }

            fn wide(self) -> Complex64 {
                let parts: &[$real] = bytemuck::cast_slice(std::slice::from_ref(&self));
                Complex64::new(parts[0].into(), parts.get(1).map_or(0.0, |&im| im.into()))
            }
        }
    };
}
numbers!(f32, Complex32; f64, Complex64;);

pub fn rounded<T: Number>(a: &Host) -> Host {
    Host::from_fn(a.nrows(), a.ncols(), |row, col| T::of(a[(row, col)]).wide())
}

pub fn from_rows<const N: usize>(rows: &[[f64; N]]) -> Host {
    Host::from_fn(rows.len(), N, |row, col| rows[row][col].into())
}

pub fn single(value: Complex64) -> Host {
    Host::from_fn(1, 1, |_, _| value)
}

/// The identity of order `n`, with `corner` at its top left.
pub fn in_identity(n: usize, corner: &Host) -> Host {
    let mut a = Host::identity(n, n);
    a.submatrix_mut(0, 0, corner.nrows(), corner.ncols()).copy_from(corner);
    a
}

pub fn elements(a: &Host) -> impl Iterator<Item = Complex64> {
    (0..a.ncols()).flat_map(|col| a.col_as_slice(col).iter().copied())
}

pub fn upload<T: Number>(device: &Device, batch: &[Host]) -> Result<Matrix<T>> {
    let data: Vec<T> = batch.iter().flat_map(elements).map(T::of).collect();
    Matrix::from_slice(device, (batch.len(), batch[0].nrows(), batch[0].ncols()), Layout::ColMajor, &data)
}

pub fn download<T: Number>(matrix: &Matrix<T>) -> Result<Vec<Host>> {
    let (data, (batch, rows, cols)) = (matrix.to_vec(Layout::ColMajor)?, matrix.shape());
    Ok((0..batch)
        .map(|index| Host::from_fn(rows, cols, |row, col| data[(index * cols + col) * rows + row].wide()))
        .collect())
}

/// Matrices whose elements all have this value.
pub fn filled<T: Number>(
    device: &Device,
    shape: (usize, usize, usize),
    value: Complex64,
) -> Result<Matrix<T>> {
    Matrix::from_slice(device, shape, Layout::ColMajor, &vec![T::of(value); shape.0 * shape.1 * shape.2])
}

/// All elements of a batch, such as one of determinants.
pub fn numbers<T: Number>(matrix: &Matrix<T>) -> Result<Vec<Complex64>> {
    Ok(matrix.to_vec(Layout::ColMajor)?.into_iter().map(T::wide).collect())
}

/// `norm` calls `hypot`, which would take half of the tests' time. It is needed only if the square is out of range.
fn magnitude(value: &Complex64) -> f64 {
    if value.im == 0.0 {
        return value.re.abs();
    }
    let square = value.norm_sqr();
    if square.is_normal() { square.sqrt() } else { value.norm() }
}

/// Infinite where there is a NaN, so that no comparison passes by accident.
pub fn one_norm(a: &Host) -> f64 {
    let sums = (0..a.ncols()).map(|col| a.col_as_slice(col).iter().map(magnitude).sum::<f64>());
    sums.map(|sum| if sum.is_nan() { f64::INFINITY } else { sum }).fold(0.0, f64::max)
}

pub fn product(a: &Host, b: &Host) -> Host {
    // On rayon's pool, a waiting thread would take up another case, and mix up their tunings and plans.
    let mut c = Host::zeros(a.nrows(), b.ncols());
    faer::linalg::matmul::matmul(&mut c, faer::Accum::Replace, a, b, Complex64::ONE, faer::Par::Seq);
    c
}

pub fn adjoint(a: &Host) -> Host {
    Host::from_fn(a.ncols(), a.nrows(), |row, col| a[(col, row)].conj())
}

pub fn scaled(a: &Host, factor: impl Into<Complex64>) -> Host {
    let factor = factor.into();
    Host::from_fn(a.nrows(), a.ncols(), |row, col| a[(row, col)] * factor)
}

pub fn is_all_nan(a: &Host) -> bool {
    elements(a).all(|value| value.re.is_nan())
}

/// Asserts that each matrix is within `roundings` roundings of the right one, in norm.
#[track_caller]
pub fn assert_close<T: Number>(found: &Matrix<T>, right: &[Host], roundings: f64) -> Result<()> {
    assert_eq!(found.shape(), (right.len(), right[0].nrows(), right[0].ncols()));
    for (index, (matrix, right)) in download(found)?.iter().zip(right).enumerate() {
        let (error, allowed) = (one_norm(&(matrix - right)), roundings * T::EPS * one_norm(right));
        assert!(error <= allowed, "{found:?}, matrix {index}: off by {error:e}, and {allowed:e} is allowed");
    }
    Ok(())
}
