//! Eigenvalues and singular values of one scaled matrix by faer's methods, with checks of the results.

use super::scalar::{Scalar, all_finite};
use crate::backend::Spectral;
use crate::storage::zeroed_vec;
use crate::{Error, Result};
use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors, SelfAdjointEvdParams};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::{Accum, Auto, MatMut, MatRef, Par};

/// From this order on, divide and conquer finds vectors sooner than the QR algorithm does.
const LEAST_DIVIDED: usize = 128;

/// Where the results of one matrix go. Vectors that are not wanted are empty.
pub(super) struct Results<'a, T> {
    pub(super) values: &'a mut [T],
    pub(super) tall: &'a mut [T],
    pub(super) square: &'a mut [T],
}

/// faer's workspace, reused for each matrix. The matrices have no fewer rows than columns.
pub(super) struct WithFaer {
    spectral: Spectral,
    /// faer's `recursion_threshold` for each attempt in turn. `usize::MAX` turns divide and conquer off.
    methods: &'static [usize],
    stack: MemBuffer,
    par: Par,
}

fn eigen_params<T: Scalar>(recursion_threshold: usize) -> SelfAdjointEvdParams {
    SelfAdjointEvdParams { recursion_threshold, ..Auto::<T>::auto() }
}

fn svd_params<T: Scalar>(recursion_threshold: usize) -> SvdParams {
    SvdParams { recursion_threshold, ..Auto::<T>::auto() }
}

impl WithFaer {
    pub(super) fn new<T: Scalar>(
        spectral: Spectral,
        [rows, order]: [usize; 2],
        has_vectors: bool,
        par: Par,
    ) -> Result<Self> {
        let methods: &[usize] =
            if has_vectors && order >= LEAST_DIVIDED { &[LEAST_DIVIDED, usize::MAX] } else { &[usize::MAX] };
        let need = |&least_divided: &usize| match spectral {
            Spectral::Eigen => {
                let vectors = if has_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
                evd::self_adjoint_evd_scratch::<T>(
                    order,
                    vectors,
                    par,
                    eigen_params::<T>(least_divided).into(),
                )
            }
            Spectral::Singular => {
                let vectors = if has_vectors { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
                svd::svd_scratch::<T>(
                    rows,
                    order,
                    vectors,
                    vectors,
                    par,
                    svd_params::<T>(least_divided).into(),
                )
            }
        };
        let need = methods.iter().map(need).fold(StackReq::EMPTY, StackReq::or);
        let stack = MemBuffer::try_new(need).map_err(|_| Error::host_is_full(need.size_bytes()))?;
        Ok(Self { spectral, methods, stack, par })
    }

    /// Gives whether the results of some method were accepted.
    pub(super) fn decompose<T: Scalar>(&mut self, a: &[T], results: &mut Results<'_, T>) -> Result<bool> {
        let order = results.values.len();
        let a = MatRef::from_column_major_slice(a, a.len() / order, order);
        for &least_divided in self.methods {
            let is_plausible = self.run(a, results, least_divided) && self.is_plausible(results);
            // Divide and conquer loses digits on some matrices with clusters, and reports no failure.
            if is_plausible && (order < least_divided || self.is_accurate(a, results)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives whether the method has converged.
    fn run<T: Scalar>(
        &mut self,
        a: MatRef<'_, T>,
        results: &mut Results<'_, T>,
        least_divided: usize,
    ) -> bool {
        let (order, par, stack) = (a.ncols(), self.par, MemStack::new(&mut self.stack));
        let [u, v] = [&mut *results.tall, &mut *results.square].map(|vectors| {
            let rows = vectors.len() / order;
            (rows > 0).then(|| MatMut::from_column_major_slice_mut(vectors, rows, order))
        });
        let values = DiagMut::from_slice_mut(results.values);
        match self.spectral {
            Spectral::Eigen => {
                evd::self_adjoint_evd(a, values, v, par, stack, eigen_params::<T>(least_divided).into())
                    .is_ok()
            }
            Spectral::Singular => {
                svd::svd(a, values, u, v, par, stack, svd_params::<T>(least_divided).into()).is_ok()
            }
        }
    }

    fn is_plausible<T: Scalar>(&self, Results { values, tall, square }: &Results<'_, T>) -> bool {
        let real_values = values.iter().map(|value| value.widen().re);
        let is_in_order = match self.spectral {
            Spectral::Eigen => real_values.is_sorted(),
            Spectral::Singular => real_values.chain([0.0]).rev().is_sorted(),
        };
        is_in_order && [values, tall, square].into_iter().all(|part| all_finite(part))
    }

    fn is_accurate<T: Scalar>(
        &self,
        a: MatRef<'_, T>,
        Results { values, tall, square }: &Results<'_, T>,
    ) -> Result<bool> {
        let (rows, order) = a.shape();
        let v = MatRef::from_column_major_slice(square, order, order);
        let u = if tall.is_empty() { v } else { MatRef::from_column_major_slice(tall, rows, order) };
        let limit = Spectral::MOST_RATIO * rows as f64 * T::DTYPE.ulp();
        let mut memory = zeroed_vec::<T>(rows * order)?;
        let mut difference = MatMut::from_column_major_slice_mut(&mut memory, rows, order);

        // Checks that A V = U Σ, and that U and V are orthonormal.
        faer::zip!(&mut difference, u)
            .for_each_with_index(|_, col, faer::unzip!(out, u)| *out = *u * values[col]);
        matmul(&mut difference, Accum::Add, a, v, T::of(-1.0), self.par);
        let is_decomposition = one_norm(difference.as_ref()) <= limit * one_norm(a);
        let mut overlaps = difference.subrows_mut(0, order);
        let is_orthonormal = |vectors: MatRef<'_, T>| {
            matmul(&mut overlaps, Accum::Replace, vectors.adjoint(), vectors, T::of(1.0), self.par);
            (0..order).for_each(|k| overlaps[(k, k)] -= T::of(1.0));
            one_norm(overlaps.as_ref()) <= limit
        };
        Ok(is_decomposition
            && [v, u].into_iter().take(if tall.is_empty() { 1 } else { 2 }).all(is_orthonormal))
    }
}

/// The matrix must be finite, and the squares of its entries must not overflow.
fn one_norm<T: Scalar>(a: MatRef<'_, T>) -> f64 {
    a.col_iter()
        .map(|column| column.iter().map(|entry| entry.widen().norm_sqr().sqrt()).sum())
        .fold(0.0, f64::max)
}
