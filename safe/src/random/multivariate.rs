//! Correlated normals.

use super::distribution::Distribution;
use super::{EngineState, Generator};
use crate::backend::{ArrayOperand, Input, ScaledArray};
use crate::expr::as_operation;
use crate::linalg::{accumulate, combine, scaled_array};
use crate::storage::Array;
use crate::types::Op;
use crate::types::cutoff::default_cutoff;
use crate::types::error::AtCaller;
use crate::{
    Axis, Cholesky, Complex64, Eigh, EighExpr, Element, Error, Matrix, MatrixViewMut, Norm, Result, Shape,
};

impl Generator {
    /// Fills each column of `out` with `mean + L · z`, where `z` is standard normal.
    ///
    /// `mean` is a column. It and the factor have the batch of `out`, or a batch of one. A Sobol
    /// engine needs as many dimensions as `out` has rows, and spends one point on each column.
    /// The product may round differently on each backend.
    ///
    /// A factor that failed in [`cholesky_each`](Matrix::cholesky_each) is NaN, and so are its samples.
    ///
    /// # Errors
    /// [`Shape`](crate::Error::Shape) if the shapes or batches do not agree, and
    /// [`DeviceMismatch`](crate::Error::DeviceMismatch) if the operands are on different devices.
    ///
    /// ```
    /// use cusafe::{Axis, Device, Generator, Layout, Matrix};
    ///
    /// let device = Device::best()?;
    /// let covariance = Matrix::from_slice(&device, (2, 2), Layout::RowMajor, &[4.0, 1.0, 1.0, 2.0])?;
    /// let mean = Matrix::from_slice(&device, (2, 1), Layout::RowMajor, &[10.0, 20.0])?;
    /// let mut samples = Matrix::<f64>::zeros(&device, (2, 10_000))?;
    /// Generator::new(&device, 1)?.fill_multivariate_normal(&mut samples, &mean, &covariance.cholesky()?)?;
    /// assert!((samples.mean(Axis::Cols)?.to_vec(Layout::RowMajor)?[1] - 20.0).abs() < 0.1);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn fill_multivariate_normal<'a, T: Element>(
        &mut self,
        out: impl Into<MatrixViewMut<'a, T>>,
        mean: &Matrix<T>,
        factor: &Cholesky<T>,
    ) -> Result<()> {
        self.correlate(&mut out.into().part.array, &mean.array, &factor.l().array).at_caller()
    }

    /// [`fill_multivariate_normal`](Self::fill_multivariate_normal) for a covariance that may be singular,
    /// given by its eigenvalues and vectors. In place of L, it uses the Hermitian square root. It waits for
    /// the device.
    ///
    /// An eigenvalue that rounding has made negative counts as zero. One that it has made positive cannot be
    /// told from a small variance, so the samples may leave the covariance's range by about the square root
    /// of the element's `EPSILON`.
    ///
    /// # Errors
    /// As for that method, and [`NotPositiveDefinite`](crate::Error::NotPositiveDefinite) if an eigenvalue is
    /// negative beyond 100 times the cut-off of [`Matrix::rank`].
    /// [`InvalidArgument`](crate::Error::InvalidArgument) for the result of
    /// [`generalised_eigh`](Matrix::generalised_eigh), which does not decompose a single matrix. These two
    /// errors leave `out` and the generator unchanged.
    ///
    /// ```
    /// use cusafe::{Device, Generator, Matrix};
    ///
    /// // The two variables are always equal.
    /// let device = Device::best()?;
    /// let (mean, covariance) = (Matrix::zeros(&device, (2, 1))?, Matrix::full(&device, (2, 2), 1.0f64)?);
    /// let mut samples = Matrix::zeros(&device, (2, 100))?;
    /// Generator::new(&device, 1)?.fill_semidefinite_normal(&mut samples, &mean, &covariance.eigh()?)?;
    /// assert!((samples.get(0, 0, 7)? - samples.get(0, 1, 7)?).abs() < 1e-6);
    /// # Ok::<(), cusafe::Error>(())
    /// ```
    #[track_caller]
    pub fn fill_semidefinite_normal<'a, T: Element>(
        &mut self,
        out: impl Into<MatrixViewMut<'a, T>>,
        mean: &Matrix<T>,
        covariance: &Eigh<T>,
    ) -> Result<()> {
        // A covariance that was computed has errors of its own, beyond those of its eigenvalues.
        const TOLERATED_CUTOFFS: f64 = 100.0;
        if covariance.is_generalised {
            let message = "it must come from `eigh`, and not from `generalised_eigh`";
            return Err(Error::argument("covariance", message)).at_caller();
        }
        let cutoff = default_cutoff(T::DTYPE, covariance.vectors().array.shape);
        let ((root, is_indefinite), _) =
            as_operation((covariance.values(), covariance.vectors()), |(values, vectors)| {
                let noise = values.norm(Norm::Max) * cutoff;
                let root = EighExpr::new(values, vectors).map_values(|w| w.max(0.0).sqrt());
                (root, values.lt(noise * -TOLERATED_CUTOFFS).any(Axis::Rows))
            })?;
        if let Some(&index) = is_indefinite.indices()?.to_vec()?.first() {
            return Err(Error::NotPositiveDefinite { index: index as usize });
        }
        self.correlate(&mut out.into().part.array, &mean.array, &root.array).at_caller()
    }

    fn correlate(&mut self, out: &mut Array, mean: &Array, l: &Array) -> Result<()> {
        let Shape { batch, rows, cols } = out.shape;
        for (name, array, needed) in [("mean", mean, 1), ("factor", l, rows)] {
            out.device().expect_same(array.device())?;
            if (array.shape.rows, array.shape.cols) != (rows, needed)
                || ![1, batch].contains(&array.shape.batch)
            {
                return Err(Error::shape(format!(
                    "`{name}` is {}, but `out` of {} needs {rows}×{needed}",
                    array.shape, out.shape
                )));
            }
        }
        let dimensions =
            if let EngineState::Vendor(curand) = &self.engine_state { curand.setup.dimensions } else { None };
        if let Some(dimensions) = dimensions.filter(|&dimensions| dimensions as usize != rows) {
            return Err(Error::shape(format!(
                "`out` has {rows} rows, but the generator has {dimensions} dimensions"
            )));
        }

        let mut z =
            out.sibling(if dimensions.is_some() { (batch * cols, rows).into() } else { out.shape })?;
        self.draw(&mut z.span, Distribution::normal(out.dtype, 0.0, 1.0, false)?)?;
        if dimensions.is_some() {
            z = Array { shape: out.shape, ..z.transpose(false)? };
        }
        let (plain, one) = (|array| ArrayOperand { array, op: Op::Plain }, Complex64::ONE);
        accumulate(out, one, plain(l), plain(&z), Complex64::ZERO)?;
        if mean.shape.batch == 1 || cols == 1 {
            return combine(
                out,
                ScaledArray { scale: one, array: Input::InPlace },
                Some(scaled_array(1.0, mean)),
            );
        }
        let mut ones = out.sibling((1, cols).into())?;
        combine(&mut ones, scaled_array(1.0, &Array::scalar(out.device(), out.dtype, one)?), None)?;
        accumulate(out, one, plain(mean), plain(&ones), one)
    }
}
