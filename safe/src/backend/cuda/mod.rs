//! The CUDA backend: fences the operands, and hands each operation to a route.

mod blas;
mod blocked;
mod catalogue;
#[cfg(feature = "__internals")]
pub mod internals;
mod job;
mod lapack;
mod long_product;
mod philox;
mod route;
mod scaling;
mod small;
mod support;
mod sweep;
mod tensor;
mod tuning;
mod vendor;

use super::philox::Draw;
use super::{Backend, Codes, Factor, Fold, Form, Op, Side, Term};
use crate::cuda::{Alarm, Allocation, Stream};
use crate::element::Kind;
use crate::matrix::Array;
use crate::settings::Route;
use crate::span::Span;
use crate::{Complex64, Device, Result, Triangle};
use job::{Job, Outcome, Slab};
use support::Part;

pub(crate) struct CudaBackend {
    stream: Stream,
    route: Route,
}

/// A solve from factors.
#[derive(Clone, Copy)]
struct Substitution<'a> {
    x: Slab<'a>,
    a: Slab<'a>,
    factors: Factors<'a>,
    /// The identity, if absent.
    b: Option<Slab<'a>>,
    /// How factoring went.
    earlier: Option<Slab<'a>>,
}

#[derive(Clone, Copy)]
enum Factors<'a> {
    Lu { pivots: Slab<'a>, shifts: Option<Slab<'a>> },
    Cholesky,
    Triangular(Triangle, Op),
}

impl<'a> Factors<'a> {
    fn of(factor: Factor<'a>) -> Self {
        let a = factor.array;
        match factor.form {
            Form::Lu { pivots, shifts } => {
                Self::Lu { pivots: pivots_of(pivots, a), shifts: shifts.map(|shifts| shifts_of(shifts, a)) }
            }
            Form::Cholesky => Self::Cholesky,
            Form::Triangular(triangle, op) => Self::Triangular(triangle, op),
        }
    }

    fn pivots(self) -> Option<Slab<'a>> {
        if let Self::Lu { pivots, .. } = self { Some(pivots) } else { None }
    }

    fn shifts(self) -> Option<Slab<'a>> {
        if let Self::Lu { shifts, .. } = self { shifts } else { None }
    }

    /// The kernels' `Form`, the part that is read, and how.
    fn reading(self) -> (usize, Part, Op) {
        match self {
            Self::Lu { .. } => (0, Part::WHOLE, Op::Plain),
            Self::Cholesky => (1, Triangle::Lower.into(), Op::Plain),
            Self::Triangular(triangle, op) => (2, triangle.into(), op),
        }
    }
}

/// `c = alpha a b + beta c`.
#[derive(Clone, Copy)]
struct Product<'a> {
    c: Slab<'a>,
    a: (Slab<'a>, Op),
    b: (Slab<'a>, Op),
    depth: usize,
    alpha: Complex64,
    beta: Complex64,
}

impl Product<'_> {
    /// Whether all columns of `c` come from the same `a` and the matching columns of `b`.
    fn shares_left(&self) -> bool {
        self.a.0.shape.batch == 1 && self.b.1 == Op::Plain && self.b.0.shape.batch == self.c.shape.batch
    }
}

impl CudaBackend {
    pub(crate) fn new(stream: Stream, route: Route) -> Self {
        Self { stream, route }
    }

    /// Runs `work` on elements of `kind`. All else that it touches has this stream, or an operand's, as its home.
    fn run<const N: usize>(
        &self,
        kind: Kind,
        operands: [Option<&Array>; N],
        work: impl FnOnce(Job<'_>) -> Result<()>,
    ) -> Result<()> {
        self.stream.enqueue(&operands.map(|operand| operand?.span.home()), |scope| {
            work(Job { scope, kind, route: self.route })
        })
    }
}

fn outcome(codes: &Codes) -> Outcome<'_> {
    Outcome {
        codes: Slab::columns(&codes.span, codes.span.bytes(), 1),
        alarm: codes.alarm.as_ref().map_or(0, Alarm::address),
    }
}

fn pivots_of<'a>(pivots: &'a Span, factors: &Array) -> Slab<'a> {
    Slab::columns(pivots, factors.shape.batch, size_of::<i32>())
}

fn shifts_of<'a>(shifts: &'a Span, factors: &Array) -> Slab<'a> {
    Slab::columns(shifts, factors.shape.batch, size_of::<i16>())
}

impl Backend for CudaBackend {
    fn route(&self) -> Route {
        self.route
    }

    fn allocate(&self, device: &Device, bytes: usize, zeroed: bool) -> Result<Span> {
        let allocation = Allocation::new(&self.stream, bytes)?;
        // SAFETY: the allocation owns these bytes, and its home is the device's stream.
        let span = unsafe { Span::new(device, allocation.address() as *mut u8, bytes, allocation) };
        if zeroed && bytes > 0 {
            self.run(Kind::F32, [], |job| job.clear(Slab::columns(&span, 1, 1)))?;
        }
        Ok(span)
    }

    fn inverse(&self, x: &mut Array, a: Option<&Array>, codes: &mut Codes) -> Result<()> {
        self.run(x.kind, [Some(x), a], |job| {
            route::inverse(job, Slab::of(x), Slab::of(a.unwrap_or(x)), outcome(codes))
        })
    }

    fn solve(&self, x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()> {
        self.run(x.kind, [x, a, b].map(Some), |job| {
            route::solve(job, Slab::of(x), Slab::of(a), Slab::of(b), outcome(codes))
        })
    }

    fn lu(
        &self,
        lu: &mut Array,
        pivots: &mut Span,
        shifts: Option<&mut Span>,
        a: Option<&Array>,
        codes: &mut Codes,
    ) -> Result<()> {
        let shifts = shifts.map(|shifts| shifts_of(shifts, lu));
        self.run(lu.kind, [Some(lu), a], |job| {
            route::lu(
                job,
                Slab::of(lu),
                pivots_of(pivots, lu),
                shifts,
                Slab::of(a.unwrap_or(lu)),
                outcome(codes),
            )
        })
    }

    fn cholesky(&self, l: &mut Array, a: Option<&Array>, codes: &mut Codes) -> Result<()> {
        self.run(l.kind, [Some(l), a], |job| {
            route::cholesky(job, Slab::of(l), Slab::of(a.unwrap_or(l)), outcome(codes))
        })
    }

    fn substitute(
        &self,
        x: &mut Array,
        factor: Factor<'_>,
        b: Option<&Array>,
        codes: &mut Codes,
    ) -> Result<()> {
        let a = factor.array;
        let factors = Factors::of(factor);
        let earlier = factor.codes.map(|codes| Slab::columns(codes, a.shape.batch, 1));
        let task = Substitution { x: Slab::of(x), a: Slab::of(a), factors, b: b.map(Slab::of), earlier };
        self.run(x.kind, [Some(x), Some(a), b], |job| route::substitute(job, task, outcome(codes)))
    }

    fn determinant(
        &self,
        value: &mut Array,
        log_abs: Option<&mut Array>,
        factor: Factor<'_>,
        codes: &mut Codes,
    ) -> Result<()> {
        let (log_abs, a) = (log_abs.as_deref(), factor.array);
        let earlier = factor.codes.map(|codes| Slab::columns(codes, a.shape.batch, 1));
        self.run(a.kind, [Some(value), log_abs, Some(a)], |job| {
            job.determinant(
                Slab::of(value),
                log_abs.map(Slab::of),
                Slab::of(a),
                Factors::of(factor),
                earlier,
                outcome(codes),
            )
        })
    }

    fn product(
        &self,
        c: &mut Array,
        alpha: Complex64,
        a: Side<'_>,
        b: Side<'_>,
        beta: Complex64,
    ) -> Result<()> {
        let task = Product {
            c: Slab::of(c),
            a: (Slab::of(a.array), a.op),
            b: (Slab::of(b.array), b.op),
            depth: a.shape().cols,
            alpha,
            beta,
        };
        self.run(c.kind, [c, a.array, b.array].map(Some), |job| route::product(job, task))
    }

    fn combine(&self, out: &mut Array, first: Term<'_>, second: Option<Term<'_>>) -> Result<()> {
        let [a, b] = [first.array, second.and_then(|term| term.array)].map(|array| array.unwrap_or(out));
        self.run(out.kind, [out, a, b].map(Some), |job| {
            job.combine(
                Slab::of(out),
                (first.scale, Slab::of(a)),
                second.map(|term| (term.scale, Slab::of(b))),
            )
        })
    }

    fn add_to_diagonal(&self, out: &mut Array, value: Complex64) -> Result<()> {
        self.run(out.kind, [Some(out)], |job| job.add_to_diagonal(Slab::of(out), value))
    }

    fn transpose(&self, out: &mut Array, a: &Array, conjugate: bool) -> Result<()> {
        self.run(a.kind, [out, a].map(Some), |job| job.transpose(Slab::of(out), Slab::of(a), conjugate))
    }

    fn diagonal(&self, out: &mut Array, a: &Array) -> Result<()> {
        self.run(a.kind, [out, a].map(Some), |job| job.diagonal(Slab::of(out), Slab::of(a)))
    }

    fn triangle(&self, out: &mut Array, a: &Array, triangle: Triangle) -> Result<()> {
        self.run(a.kind, [out, a].map(Some), |job| job.triangle(Slab::of(out), Slab::of(a), triangle.into()))
    }

    fn reduce(&self, out: &mut Array, a: &Array, len: usize, stride: usize, fold: Fold) -> Result<()> {
        self.run(a.kind, [out, a].map(Some), |job| job.reduce(Slab::of(out), Slab::of(a), len, stride, fold))
    }

    fn fill_philox(&self, out: &mut Span, draw: &Draw<'_>) -> Result<()> {
        philox::fill(&self.stream, out, draw)
    }
}
