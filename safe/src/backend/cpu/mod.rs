//! The CPU backend: faer for large matrices, plain loops for small ones, and rayon over a batch.

mod banded;
mod batch;
mod careful;
mod determinant;
mod eig;
mod elementwise;
mod eliminate;
mod equilibrate;
mod exponential;
pub(super) mod expression;
mod extremes;
mod factor;
mod householder;
mod indexing;
mod jacobi;
mod lanes;
mod least_squares;
mod mask;
mod norm;
mod pivoted;
mod product;
mod qr;
mod range;
mod reduce;
mod residual;
mod scalar;
mod screen;
mod small_product;
mod solve;
mod spectral;
mod strided;
mod value;
mod wide_substitution;
mod with_faer;

use super::{Application, Fit, PhaseStep, Reflectors, Spectral, Spectrum};
use super::{
    ArrayOperand, Backend, Determinand, Factor, Input, Line, Notation, Reduction, RightHandSides,
    ScaledArray, philox,
};
use super::{Extreme, Lines, Scatter, Selection, StridedInput, Strides, Wanted};
use crate::storage::{Array, Codes, Span};
use crate::types::DType;
use crate::{Complex32, Complex64, Result, Shape, Triangle};
use compiler::types::Factoring;
use expression::InLanes;
use value::with_stored_type;

pub(super) struct CpuBackend;

/// Calls a generic function with the type that `dtype` stands for.
macro_rules! typed {
    ($dtype:expr, $module:ident::$function:ident($($argument:expr),*)) => {
        match $dtype {
            DType::F32 => $module::$function::<f32>($($argument),*),
            DType::F64 => $module::$function::<f64>($($argument),*),
            DType::C32 => $module::$function::<Complex32>($($argument),*),
            DType::C64 => $module::$function::<Complex64>($($argument),*),
            other @ (DType::Bool | DType::Index) => return Err(crate::Error::not_a_number_type(other)),
        }
    };
}

impl Backend for CpuBackend {
    fn inverse(&self, x: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
        if let Some(kernel) = InLanes::plan(Factoring::Inverse, &[a.beside(x)]) {
            // SAFETY: this call has its results exclusively.
            return unsafe { kernel.run(&[a.beside(x)], &[x], codes) };
        }
        typed!(x.dtype, eliminate::invert(x, a, codes))
    }

    fn solve(&self, x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()> {
        if let Some(kernel) = InLanes::plan(Factoring::Solve, &[a, b]) {
            // SAFETY: this call has its results exclusively.
            return unsafe { kernel.run(&[a, b], &[x], codes) };
        }
        typed!(x.dtype, eliminate::solve(x, a, b, codes))
    }

    fn lu(
        &self,
        lu: &mut Array,
        pivots: &mut Span,
        verdicts: &mut Span,
        a: Input<'_>,
        codes: &mut Codes,
    ) -> Result<()> {
        typed!(lu.dtype, factor::lu(lu, pivots, verdicts, a, codes))
    }

    fn cholesky(&self, l: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
        if let Some(kernel) = InLanes::plan(Factoring::Cholesky, &[a.beside(l)]) {
            // SAFETY: this call has its results exclusively.
            return unsafe { kernel.run(&[a.beside(l)], &[l], codes) };
        }
        typed!(l.dtype, factor::cholesky(l, a, codes))
    }

    fn substitute(
        &self,
        x: &mut Array,
        factor: Factor<'_>,
        b: RightHandSides<&Array>,
        codes: &mut Codes,
    ) -> Result<()> {
        typed!(x.dtype, solve::substitute(x, factor, b, codes))
    }

    fn determinant(
        &self,
        value: &mut Array,
        notation: Notation<&mut Array>,
        of: Determinand<'_>,
        codes: &mut Codes,
    ) -> Result<()> {
        typed!(value.dtype, determinant::determinant(value, notation, of, codes))
    }

    fn qr(&self, factors: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<Reflectors> {
        typed!(factors.dtype, qr::qr(factors, a, codes))
    }

    fn apply_q(
        &self,
        out: &mut Array,
        source: Input<'_>,
        factors: &Array,
        reflectors: &Reflectors,
        application: Application,
    ) -> Result<()> {
        typed!(out.dtype, qr::apply_q(out, source, factors, reflectors, application))
    }

    fn apply_phases(&self, out: &mut Array, factors: &Array, step: PhaseStep<&Array>) -> Result<()> {
        typed!(out.dtype, qr::apply_phases(out, factors, step))
    }

    fn fail_non_finite(&self, x: &mut Array, codes: &mut Codes) -> Result<()> {
        typed!(x.dtype, qr::fail_non_finite(x, codes))
    }

    fn least_squares(
        &self,
        fit: Fit<'_>,
        a: &Array,
        b: &Array,
        cutoff: f64,
        codes: &mut Codes,
    ) -> Result<()> {
        typed!(a.dtype, least_squares::least_squares(fit, a, b, cutoff, codes))
    }

    fn decompose(
        &self,
        spectral: Spectral,
        out: Spectrum<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        let (factoring, results) = spectral::as_factoring(spectral, &out, a.shape);
        if let Some(kernel) = InLanes::plan(factoring, &[a]) {
            // SAFETY: this call has its results exclusively.
            return unsafe { kernel.run(&[a], &results, codes) };
        }
        typed!(a.dtype, spectral::decompose(spectral, out, a, codes))
    }

    fn eig(
        &self,
        values: &mut Array,
        vectors: Option<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        eig::decompose(values, vectors, a, codes)
    }

    fn exponential(&self, out: &mut Array, a: &Array, codes: &mut Codes) -> Result<()> {
        typed!(a.dtype, exponential::exponentiate(out, a, codes))
    }

    fn solve_banded(
        &self,
        x: &mut Array,
        bands: &Array,
        below: usize,
        b: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        typed!(x.dtype, banded::solve(x, bands, below, b, codes))
    }

    fn product(
        &self,
        c: &mut Array,
        alpha: Complex64,
        a: ArrayOperand<'_>,
        b: ArrayOperand<'_>,
        beta: Complex64,
    ) -> Result<()> {
        typed!(c.dtype, product::product(c, alpha, a, b, beta))
    }

    fn combine(
        &self,
        out: &mut Array,
        first: ScaledArray<'_>,
        second: Option<ScaledArray<'_>>,
    ) -> Result<()> {
        typed!(out.dtype, elementwise::combine(out, first, second))
    }

    fn add_to_diagonal(&self, out: &mut Array, value: Complex64) -> Result<()> {
        typed!(out.dtype, elementwise::add_to_diagonal(out, value))
    }

    fn transpose(&self, out: &mut Array, a: &Array, conjugate: bool) -> Result<()> {
        typed!(out.dtype, elementwise::transpose(out, a, conjugate))
    }

    fn triangle(&self, out: &mut Array, a: &Array, triangle: Triangle) -> Result<()> {
        typed!(out.dtype, elementwise::triangle(out, a, triangle))
    }

    fn reduce(&self, out: &mut Array, a: &Array, len: usize, stride: usize, fold: Reduction) -> Result<()> {
        typed!(a.dtype, reduce::reduce(out, a, len, stride, fold))
    }

    fn largest_line_sum(&self, out: &mut Array, a: &Array, line: Line) -> Result<()> {
        let sums = typed!(a.dtype, norm::line_sums(a, line))?;
        self.reduce(out, &sums, sums.shape.rows, 1, Reduction::MaxAbs)
    }

    fn normalise(&self, a: &mut Array, largest: &Array) -> Result<()> {
        typed!(a.dtype, norm::normalise(a, largest))
    }

    fn extremes(
        &self,
        out: &mut Array,
        a: &Array,
        stride: usize,
        extreme: Extreme,
        wanted: Wanted,
    ) -> Result<()> {
        with_stored_type!(a.dtype, T => extremes::extremes::<T>(out, a, stride, extreme, wanted))
    }

    fn copy(&self, shape: Shape, out: &mut Array, to: Strides, source: StridedInput<'_>) -> Result<()> {
        with_stored_type!(out.dtype, T => strided::copy::<T>(shape, out, to, source));
        Ok(())
    }

    fn may_exceed(&self, indices: &Span, extent: usize) -> Result<bool> {
        Ok(indices.host::<u32>().iter().any(|&index| index as usize >= extent))
    }

    fn gather(&self, out: &mut Array, a: &Array, selection: Selection<'_>, missing: Complex64) -> Result<()> {
        with_stored_type!(out.dtype, T => strided::gather::<T>(out, a, selection, missing))
    }

    fn scatter(&self, out: &mut Array, a: &Array, selection: Selection<'_>) -> Result<()> {
        with_stored_type!(out.dtype, T => strided::scatter::<T>(out, a, selection))
    }

    fn cumulative_sum(&self, out: &mut Array, terms: &Array, along: Lines) -> Result<()> {
        indexing::cumulative_sum(out, terms, along)
    }

    fn scatter_terms(&self, out: &mut Array, scatter: Scatter<'_>) -> Result<()> {
        indexing::scatter_terms(out, scatter)
    }

    fn mark_failures(&self, mask: &mut Span, codes: &Span) -> Result<()> {
        mask::mark_failures(mask.host_mut(), codes.host());
        Ok(())
    }

    fn keep_first_failures(&self, first: &mut Codes, later: &Span, running: Option<&Span>) -> Result<()> {
        mask::keep_first_failures(first.span.host_mut(), later.host(), running.map_or(&[1], Span::host));
        Ok(())
    }

    fn count(&self, mask: &Span) -> Result<usize> {
        Ok(mask::count(mask))
    }

    fn true_indices(&self, mask: &Span) -> Result<Span> {
        mask::true_indices(mask)
    }

    fn fill_philox(&self, out: &mut Span, draw: &philox::Draw<'_>) -> Result<()> {
        philox::fill(out.host_mut(), draw, draw.table.map_or(&[], Span::host))
    }
}
