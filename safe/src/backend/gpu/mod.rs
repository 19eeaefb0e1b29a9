//! The GPU backend. It fences the operands and hands each operation to its folder, which holds that
//! operation's plan, its launches and its kernels.

mod banded;
mod card;
mod cholesky;
mod determinant;
mod eig;
mod elementwise;
mod exponential;
pub(super) mod expression;
mod first_call;
mod indexing;
mod input_check;
#[cfg(feature = "__internals")]
pub(crate) mod internals;
mod launch;
mod least_squares;
mod lu;
mod mask;
mod norm;
mod on_host;
mod product;
mod qr;
mod random;
mod reduce;
mod spectral;
mod strided;
mod substitute;
mod suspects;
mod transpose;
mod vendor;
mod warm;

pub(crate) use launch::is_refusal;
pub(crate) use vendor::curand;
pub use warm::{WarmCache, warm_kernel_cache};

use super::expression::Program;
use super::philox::Draw;
use super::{Application, Fit, PhaseStep, Reflectors, Spectral, Spectrum};
use super::{
    ArrayOperand, Backend, Determinand, Factor, Form, Input, Line, Notation, Reduction, RightHandSides,
    ScaledArray,
};
use super::{Extreme, Lines, Scatter, Selection, StridedInput, Strides, Wanted};
use crate::cuda::FailureFlag;
use crate::storage::{Array, Codes, Gpu, Span};
use crate::{Complex64, Result, Shape, Triangle};
use compiler::types::Factoring;
use launch::{Factors, Matrices, Statuses};
use product::Product;
use substitute::Substitution;

fn pivots_of<'a>(pivots: &'a Span, factors: &Array) -> Matrices<'a> {
    Matrices::columns(pivots, factors.shape.batch, size_of::<i32>())
}

fn factors_of(factor: Factor<'_>) -> Factors<'_> {
    let a = factor.array;
    match factor.form {
        Form::Lu { pivots } => Factors::Lu { pivots: pivots_of(pivots, a), shifts: None },
        Form::Cholesky => Factors::Cholesky,
        Form::Triangular(triangle, op) => Factors::Triangular(triangle, op),
    }
}

fn codes_of(factor: Factor<'_>) -> Option<Matrices<'_>> {
    factor.codes.map(|codes| Matrices::columns(codes, factor.array.shape.batch, 1))
}

fn factorisation_of<'a>(factors: &'a Array, reflectors: &'a Reflectors) -> qr::Factorisation<'a> {
    let (factors, taus) = (Matrices::of(factors), Matrices::of(&reflectors.taus));
    qr::Factorisation { factors, taus, tiling: reflectors.tiling }
}

impl Backend for Gpu {
    fn inverse(&self, x: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
        let (is_in_place, a) = (matches!(a, Input::InPlace), a.beside(x));
        self.enqueue(x.dtype, [x, a].map(Some), is_in_place, |launcher| {
            first_call::load_size_classes(launcher, a.shape, |card| {
                lu::inverse_kernels(card, x.dtype, a.shape)
            })?;
            lu::inverse(launcher, Matrices::of(x), Matrices::of(a), Statuses::of(codes))
        })
    }

    fn solve(&self, x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()> {
        self.enqueue(x.dtype, [x, a, b].map(Some), false, |launcher| {
            first_call::load_size_classes(launcher, a.shape, |card| {
                lu::solve_kernels(card, x.dtype, a.shape, x.shape)
            })?;
            lu::solve(launcher, Matrices::of(x), Matrices::of(a), Matrices::of(b), Statuses::of(codes))
        })
    }

    fn lu(
        &self,
        lu: &mut Array,
        pivots: &mut Span,
        verdicts: &mut Span,
        a: Input<'_>,
        codes: &mut Codes,
    ) -> Result<()> {
        let outputs = lu::LuOutputs {
            lu: Matrices::of(lu),
            pivots: pivots_of(pivots, lu),
            verdicts: Matrices::columns(verdicts, lu.shape.batch, 1),
            scaling: None,
        };
        let (is_in_place, a) = (matches!(a, Input::InPlace), a.beside(lu));
        self.enqueue(lu.dtype, [lu, a].map(Some), is_in_place, |launcher| {
            lu::factor(launcher, outputs, Matrices::of(a), Statuses::of(codes))
        })
    }

    fn cholesky(&self, l: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()> {
        let (is_in_place, a) = (matches!(a, Input::InPlace), a.beside(l));
        self.enqueue(l.dtype, [l, a].map(Some), is_in_place, |launcher| {
            cholesky::factor(launcher, Matrices::of(l), Matrices::of(a), Statuses::of(codes))
        })
    }

    fn substitute(
        &self,
        x: &mut Array,
        factor: Factor<'_>,
        b: RightHandSides<&Array>,
        codes: &mut Codes,
    ) -> Result<()> {
        let task = Substitution {
            x: Matrices::of(x),
            a: Matrices::of(factor.array),
            factors: factors_of(factor),
            b: b.map(Matrices::of),
            factor_codes: codes_of(factor),
        };
        self.enqueue(x.dtype, [Some(x), Some(factor.array), b.stored()], false, |launcher| {
            substitute::solve(launcher, task, Statuses::of(codes))
        })
    }

    fn determinant(
        &self,
        value: &mut Array,
        notation: Notation<&mut Array>,
        of: Determinand<'_>,
        codes: &mut Codes,
    ) -> Result<()> {
        let (notation, logarithms) = match notation {
            Notation::Plain => (Notation::Plain, None),
            Notation::Logarithmic(array) => (Notation::Logarithmic(Matrices::of(array)), Some(&*array)),
        };
        let (values, a) = (Matrices::of(value), Matrices::of(of.array()));
        self.enqueue(value.dtype, [Some(value), logarithms, Some(of.array())], false, |launcher| match of {
            Determinand::Matrices(_) => lu::determinant(launcher, values, notation, a, Statuses::of(codes)),
            Determinand::Factors(factor) => {
                let (factors, factor_codes) = (factors_of(factor), codes_of(factor));
                let task = determinant::Determinants { values, notation, a, factors, factor_codes };
                determinant::compute(launcher, task, Statuses::of(codes))
            }
        })
    }

    fn qr(&self, factors: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<Reflectors> {
        let (is_in_place, a) = (matches!(a, Input::InPlace), a.beside(factors));
        self.enqueue(a.dtype, [factors, a].map(Some), is_in_place, |launcher| {
            let plan = qr::Plan::new(&launcher.card(), a.dtype, a.shape);
            let tiling = plan.tiling();
            let reflectors = Reflectors { taus: factors.sibling(tiling.taus(a.shape))?, tiling };
            plan.factor(
                launcher,
                factorisation_of(factors, &reflectors),
                Matrices::of(a),
                Some(Statuses::of(codes)),
            )?;
            Ok(reflectors)
        })
    }

    fn apply_q(
        &self,
        out: &mut Array,
        source: Input<'_>,
        factors: &Array,
        reflectors: &Reflectors,
        application: Application,
    ) -> Result<()> {
        let (is_in_place, source) = (matches!(source, Input::InPlace), source.beside(out));
        self.enqueue(out.dtype, [out, source, factors, &reflectors.taus].map(Some), is_in_place, |launcher| {
            factorisation_of(factors, reflectors).apply(
                launcher,
                Matrices::of(out),
                Matrices::of(source),
                application,
            )
        })
    }

    fn apply_phases(&self, out: &mut Array, factors: &Array, step: PhaseStep<&Array>) -> Result<()> {
        let (step, source) = match step {
            PhaseStep::R => (PhaseStep::R, None),
            PhaseStep::BeforeQ(b) => (PhaseStep::BeforeQ(b.map(Matrices::of)), b.stored()),
            PhaseStep::AfterAdjoint => (PhaseStep::AfterAdjoint, None),
        };
        self.enqueue(out.dtype, [Some(out), Some(factors), source], true, |launcher| {
            launcher.apply_phases(Matrices::of(out), Matrices::of(factors), step)
        })
    }

    fn fail_non_finite(&self, x: &mut Array, codes: &mut Codes) -> Result<()> {
        self.enqueue(x.dtype, [Some(x)], true, |launcher| {
            launcher.add_failures(Matrices::of(x), x.shape.rows, None, Statuses::of(codes))
        })
    }

    fn least_squares(
        &self,
        fit: Fit<'_>,
        a: &Array,
        b: &Array,
        cutoff: f64,
        codes: &mut Codes,
    ) -> Result<()> {
        let (x, residuals) = (&*fit.x, &*fit.residuals);
        let problems = least_squares::Problems {
            x: Matrices::of(x),
            residuals: Matrices::of(residuals),
            a: Matrices::of(a),
            b: Matrices::of(b),
            cutoff,
        };
        let ranks = Matrices::columns(fit.ranks, x.shape.batch, size_of::<u32>());
        self.enqueue(a.dtype, [x, residuals, a, b].map(Some), false, |launcher| {
            least_squares::solve(launcher, problems, ranks, Statuses::of(codes))
        })
    }

    fn decompose(
        &self,
        spectral: Spectral,
        out: Spectrum<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        let out = out.map(|array| &*array);
        let task = spectral::Task {
            spectral,
            a: Matrices::of(a),
            out: out.map(Matrices::of),
            statuses: Statuses::of(codes),
        };
        self.enqueue(a.dtype, [Some(a), Some(out.values), out.tall, out.square], false, |launcher| {
            spectral::decompose(launcher, task)
        })
    }

    fn eig(
        &self,
        values: &mut Array,
        vectors: Option<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        let task = eig::Task {
            a: Matrices::of(a),
            values: Matrices::of(values),
            vectors: vectors.as_deref().map(Matrices::of),
            statuses: Statuses::of(codes),
        };
        let left = self.enqueue(a.dtype, [Some(a), Some(values), vectors.as_deref()], false, |launcher| {
            eig::solve(launcher, task)
        })?;
        match vectors {
            Some(vectors) => on_host::factor(Factoring::Eig, &left, &[a], &mut [vectors, values], codes),
            None => on_host::factor(Factoring::GeneralEigenvalues, &left, &[a], &mut [values], codes),
        }
    }

    fn exponential(&self, out: &mut Array, a: &Array, codes: &mut Codes) -> Result<()> {
        self.enqueue(a.dtype, [Some(out), Some(a)], false, |launcher| {
            exponential::exponentiate(launcher, Matrices::of(out), Matrices::of(a), Statuses::of(codes))
        })
    }

    fn solve_banded(
        &self,
        x: &mut Array,
        bands: &Array,
        below: usize,
        b: &Array,
        codes: &mut Codes,
    ) -> Result<()> {
        let systems =
            banded::Systems { x: Matrices::of(x), bands: Matrices::of(bands), b: Matrices::of(b), below };
        let left = self.enqueue(x.dtype, [Some(x), Some(bands), Some(b)], false, |launcher| {
            banded::solve(launcher, systems, Statuses::of(codes))
        })?;
        on_host::factor(Factoring::BandedSolve(below), &left, &[bands, b], &mut [x], codes)
    }

    fn product(
        &self,
        c: &mut Array,
        alpha: Complex64,
        a: ArrayOperand<'_>,
        b: ArrayOperand<'_>,
        beta: Complex64,
    ) -> Result<()> {
        let task = Product {
            c: Matrices::of(c),
            a: Matrices::of(a.array),
            b: Matrices::of(b.array),
            ops: [a.op, b.op],
            depth: a.shape().cols,
            alpha,
            beta,
        };
        self.enqueue(c.dtype, [c, a.array, b.array].map(Some), beta != Complex64::ZERO, |launcher| {
            product::multiply(launcher, task)
        })
    }

    fn combine(
        &self,
        out: &mut Array,
        first: ScaledArray<'_>,
        second: Option<ScaledArray<'_>>,
    ) -> Result<()> {
        let [a, b] = [first, second.unwrap_or(first)].map(|term| term.array.beside(out));
        self.enqueue(out.dtype, [out, a, b].map(Some), true, |launcher| {
            let second = second.map(|term| (term.scale, Matrices::of(b)));
            launcher.combine(Matrices::of(out), (first.scale, Matrices::of(a)), second)
        })
    }

    fn add_to_diagonal(&self, out: &mut Array, value: Complex64) -> Result<()> {
        self.enqueue(out.dtype, [Some(out)], true, |launcher| {
            launcher.add_to_diagonal(Matrices::of(out), value)
        })
    }

    fn transpose(&self, out: &mut Array, a: &Array, conjugate: bool) -> Result<()> {
        self.enqueue(a.dtype, [out, a].map(Some), false, |launcher| {
            launcher.transpose(Matrices::of(out), Matrices::of(a), conjugate)
        })
    }

    fn triangle(&self, out: &mut Array, a: &Array, triangle: Triangle) -> Result<()> {
        self.enqueue(a.dtype, [out, a].map(Some), false, |launcher| {
            launcher.copy_triangle(Matrices::of(out), Matrices::of(a), triangle.into())
        })
    }

    fn reduce(
        &self,
        out: &mut Array,
        a: &Array,
        len: usize,
        stride: usize,
        reduction: Reduction,
    ) -> Result<()> {
        self.enqueue(a.dtype, [out, a].map(Some), false, |launcher| {
            launcher.reduce(Matrices::of(out), Matrices::of(a), len, stride, reduction)
        })
    }

    fn largest_line_sum(&self, out: &mut Array, a: &Array, line: Line) -> Result<()> {
        self.enqueue(a.dtype, [out, a].map(Some), false, |launcher| {
            launcher.largest_line_sum(Matrices::of(out), Matrices::of(a), line)
        })
    }

    fn normalise(&self, a: &mut Array, largest: &Array) -> Result<()> {
        self.enqueue(a.dtype, [a, largest].map(Some), true, |launcher| {
            launcher.normalise(Matrices::of(a), Matrices::of(largest))
        })
    }

    fn extremes(
        &self,
        out: &mut Array,
        a: &Array,
        stride: usize,
        extreme: Extreme,
        wanted: Wanted,
    ) -> Result<()> {
        self.enqueue_untyped([&out.span, &a.span].map(Some), |launcher| {
            launcher.extremes(out, a, stride, extreme, wanted)
        })
    }

    fn copy(&self, shape: Shape, out: &mut Array, to: Strides, source: StridedInput<'_>) -> Result<()> {
        let operands = [Some(&out.span), source.stored().map(|values| &values.span)];
        self.enqueue_untyped(operands, |launcher| launcher.copy(shape, out, to, source))
    }

    fn may_exceed(&self, indices: &Span, extent: usize) -> Result<bool> {
        let flag = FailureFlag::new(self.stream.context())?;
        self.enqueue_untyped([Some(indices)], |launcher| launcher.check_indices(indices, extent, &flag))?;
        self.stream.synchronize().map(|()| flag.is_set())
    }

    fn gather(&self, out: &mut Array, a: &Array, selection: Selection<'_>, missing: Complex64) -> Result<()> {
        let operands = [&out.span, &a.span, selection.indices].map(Some);
        self.enqueue_untyped(operands, |launcher| launcher.gather(out, a, selection, missing))
    }

    fn scatter(&self, out: &mut Array, a: &Array, selection: Selection<'_>) -> Result<()> {
        let operands = [&out.span, &a.span, selection.indices].map(Some);
        self.enqueue_untyped(operands, |launcher| launcher.scatter(out, a, selection))
    }

    fn cumulative_sum(&self, out: &mut Array, terms: &Array, along: Lines) -> Result<()> {
        let operands = [&out.span, &terms.span].map(Some);
        self.enqueue_untyped(operands, |launcher| launcher.cumulative_sum(out, terms, along))
    }

    fn scatter_terms(&self, out: &mut Array, scatter: Scatter<'_>) -> Result<()> {
        let operands = [&out.span, &scatter.terms.span, scatter.indices].map(Some);
        self.enqueue_untyped(operands, |launcher| launcher.scatter_terms(out, scatter))
    }

    fn mark_failures(&self, mask: &mut Span, codes: &Span) -> Result<()> {
        self.enqueue_untyped([mask, codes].map(Some), |launcher| launcher.mark_failures(mask, codes))
    }

    fn keep_first_failures(&self, first: &mut Codes, later: &Span, running: Option<&Span>) -> Result<()> {
        let operands = [Some(&first.span), Some(later), running];
        self.enqueue_untyped(operands, |launcher| launcher.keep_first_failures(first, later, running))
    }

    fn count(&self, mask: &Span) -> Result<usize> {
        Ok(mask::counts(self, mask)?.into_iter().map(|count| count as usize).sum())
    }

    fn true_indices(&self, mask: &Span) -> Result<Span> {
        mask::true_indices(self, mask)
    }

    fn prepare(&self, programs: &[&Program]) -> Result<()> {
        first_call::load_for_formula(self, programs)
    }

    fn fill_philox(&self, out: &mut Span, draw: &Draw<'_>) -> Result<()> {
        random::fill(&self.stream, out, draw)
    }
}
