//! Residuals in twice the working precision. The GPU has the same in `screen.cuh`.

use super::scalar::Scalar;
use crate::Complex64;
use crate::types::DType;

/// A sum of products of real numbers, with the rounding errors that it has made.
#[derive(Clone, Copy)]
struct PreciseSum {
    sum: f64,
    errors: f64,
}

impl PreciseSum {
    /// `a` and `b` are real or imaginary parts of a `T`. In single precision, the `f64` sum needs no
    /// compensation.
    #[inline(always)]
    fn add_product<T: Scalar>(&mut self, a: f64, b: f64) {
        let product = a * b;
        let sum = self.sum + product;
        if T::DTYPE.real() == DType::F64 {
            let added = sum - self.sum;
            self.errors += (self.sum - (sum - added)) + (product - added) + a.mul_add(b, -product);
        }
        self.sum = sum;
    }
}

/// One row of b − A x, in its real and imaginary parts.
#[derive(Clone, Copy)]
pub(super) struct RowResidual([PreciseSum; 2]);

impl RowResidual {
    pub(super) fn starting_at(b: Complex64) -> Self {
        Self([b.re, b.im].map(|sum| PreciseSum { sum, errors: 0.0 }))
    }

    #[inline(always)]
    pub(super) fn subtract<T: Scalar>(&mut self, entry: T, unknown: T) {
        let (Self([re, im]), entry, factor) = (self, entry.widen(), -unknown.widen());
        re.add_product::<T>(entry.re, factor.re);
        if T::DTYPE.is_complex() {
            re.add_product::<T>(-entry.im, factor.im);
            im.add_product::<T>(entry.re, factor.im);
            im.add_product::<T>(entry.im, factor.re);
        }
    }

    pub(super) fn value<T: Scalar>(self) -> T {
        let [re, im] = self.0.map(|part| part.sum + part.errors);
        T::narrow(Complex64::new(re, im))
    }
}

/// Subtracts A x from the `sums` of the rows, and adds |A| |x| to `sizes`. It is also compiled for FMA, since
/// each `mul_add` is a library call otherwise.
#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn subtract_product<T: Scalar>(sums: &mut [RowResidual], sizes: &mut [f64], a: &[T], x: &[T]) {
    for (column, &unknown) in a.chunks_exact(x.len()).zip(x) {
        for ((sum, size), &entry) in sums.iter_mut().zip(&mut *sizes).zip(column) {
            *size += entry.size() * unknown.size();
            sum.subtract(entry, unknown);
        }
    }
}

pub(super) struct Residual<T> {
    /// b − A x.
    pub(super) values: Vec<T>,
    /// |A| |x|, which is the size of `x` in the units of each row.
    pub(super) sizes: Vec<f64>,
}

impl<T: Scalar> Residual<T> {
    /// Without `b`, the right-hand side is zero.
    pub(super) fn of(a: &[T], x: &[T], b: Option<&[T]>) -> Self {
        let n = x.len();
        let start = |row: usize| RowResidual::starting_at(b.map_or(Complex64::ZERO, |b| b[row].widen()));
        let (mut sums, mut sizes) = (Vec::from_iter((0..n).map(start)), vec![0.0; n]);
        subtract_product(&mut sums, &mut sizes, a, x);
        Self { values: sums.into_iter().map(RowResidual::value).collect(), sizes }
    }

    /// The largest ratio, over the rows, of this |A| |x| to that of `other`. Scaling the rows or the columns
    /// does not change it. NaN counts as infinite.
    pub(super) fn relative_to(&self, other: &Self) -> f64 {
        let ratio =
            |(&own, &unit): (&f64, &f64)| if own == 0.0 { 0.0 } else { (own / unit).min(f64::INFINITY) };
        self.sizes.iter().zip(&other.sizes).map(ratio).fold(0.0, f64::max)
    }
}
