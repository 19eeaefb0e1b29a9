//! The one trait that the CPU and GPU backends implement.

#[cfg(feature = "cpu")]
pub(crate) mod cores;
#[cfg(feature = "cpu")]
mod cpu;
pub(crate) mod expression;
pub(crate) mod gpu;
mod operands;
pub(crate) mod philox;
mod planner;
pub(crate) mod screen;

pub(crate) use compiler::types::Extreme;
pub(crate) use operands::exponential::{
    MOST_AMPLIFIED_ROUNDING, first_judged_squaring, most_underflow_gain, taylor_degree,
};
pub(crate) use operands::factors::{Determinand, Factor, Form, Notation, RightHandSides, shift_count};
pub(crate) use operands::input::{ArrayOperand, Input, ScaledArray};
pub(crate) use operands::lines::{Lines, Scatter};
pub(crate) use operands::qr::{Application, Fit, PhaseStep, Reflectors, Tiling};
pub(crate) use operands::reductions::{Line, Reduction, Wanted};
pub(crate) use operands::selection::Selection;
pub(crate) use operands::spectral::{Spectral, Spectrum, tall_and_square};
pub(crate) use operands::strides::{StridedInput, Strides};
#[cfg(all(feature = "cpu", feature = "__internals"))]
pub(crate) use planner::EMULATED;
pub(crate) use planner::Planner;

use crate::storage::{Array, Codes, Place, Span};
use crate::{Complex64, Result, Shape, Triangle};
use expression::Program;

/// The work that a device does.
///
/// Callers have checked the arguments: all are on this device and of one element type, the shapes
/// agree, each batch is the output's or one, and nothing is empty. Each method writes its outputs in
/// full, and fills a failed matrix with NaN.
pub(crate) trait Backend: Send + Sync {
    /// It refuses a result without a correct digit, as `solve` does; see [`screen`].
    fn inverse(&self, x: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()>;
    /// A matrix that the whole batch shares is factored only once.
    fn solve(&self, x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()>;
    /// Packs L and U as LAPACK does. At step k, row k is swapped with row `pivots[k] - 1` (`i32`).
    /// Each matrix gets a verdict, which is its code unless the factors have grown.
    fn lu(
        &self,
        lu: &mut Array,
        pivots: &mut Span,
        verdicts: &mut Span,
        a: Input<'_>,
        codes: &mut Codes,
    ) -> Result<()>;
    /// Reads the lower triangle, and leaves zeros above the diagonal.
    fn cholesky(&self, l: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<()>;
    fn substitute(
        &self,
        x: &mut Array,
        factor: Factor<'_>,
        b: RightHandSides<&Array>,
        codes: &mut Codes,
    ) -> Result<()>;
    /// Works from a factor's diagonal and swaps. A factor that failed as singular gives 0, and any
    /// other failure is passed on.
    fn determinant(
        &self,
        value: &mut Array,
        notation: Notation<&mut Array>,
        of: Determinand<'_>,
        codes: &mut Codes,
    ) -> Result<()>;

    /// Packs R and the reflectors of Q into `factors`.
    fn qr(&self, factors: &mut Array, a: Input<'_>, codes: &mut Codes) -> Result<Reflectors>;
    /// Multiplies by the stored Q, which is square. Only the adjoint may have a separate source.
    fn apply_q(
        &self,
        out: &mut Array,
        source: Input<'_>,
        factors: &Array,
        reflectors: &Reflectors,
        application: Application,
    ) -> Result<()>;
    fn apply_phases(&self, out: &mut Array, factors: &Array, step: PhaseStep<&Array>) -> Result<()>;
    /// Fails each matrix that holds NaN or infinity. A matrix that has already failed keeps its code.
    fn fail_non_finite(&self, x: &mut Array, codes: &mut Codes) -> Result<()>;
    /// A column within `cutoff` times its length of the span of the others is dependent. The cut-off is
    /// positive.
    fn least_squares(&self, fit: Fit<'_>, a: &Array, b: &Array, cutoff: f64, codes: &mut Codes)
    -> Result<()>;
    fn decompose(
        &self,
        spectral: Spectral,
        out: Spectrum<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()>;
    /// The eigenvalues of general matrices and any vectors, both complex, with the order and the phases of
    /// [`Eig`](crate::Eig).
    fn eig(
        &self,
        values: &mut Array,
        vectors: Option<&mut Array>,
        a: &Array,
        codes: &mut Codes,
    ) -> Result<()>;
    fn exponential(&self, out: &mut Array, a: &Array, codes: &mut Codes) -> Result<()>;
    /// `bands` has a column for each diagonal, of which the first `below` lie under the main one. It refuses
    /// what `solve` does.
    fn solve_banded(
        &self,
        x: &mut Array,
        bands: &Array,
        below: usize,
        b: &Array,
        codes: &mut Codes,
    ) -> Result<()>;

    /// `c = alpha a b + beta c`; `c` is not read when `beta` is zero.
    fn product(
        &self,
        c: &mut Array,
        alpha: Complex64,
        a: ArrayOperand<'_>,
        b: ArrayOperand<'_>,
        beta: Complex64,
    ) -> Result<()>;
    /// `out = first + second`. A term with fewer elements than `out` repeats.
    fn combine(&self, out: &mut Array, first: ScaledArray<'_>, second: Option<ScaledArray<'_>>)
    -> Result<()>;
    fn add_to_diagonal(&self, out: &mut Array, value: Complex64) -> Result<()>;
    fn transpose(&self, out: &mut Array, a: &Array, conjugate: bool) -> Result<()>;
    /// Copies a triangle of square matrices, with zeros elsewhere.
    fn triangle(&self, out: &mut Array, a: &Array, triangle: Triangle) -> Result<()>;
    /// Folds runs of `len` elements that lie `stride` apart. `out` is real unless this is a plain sum.
    fn reduce(
        &self,
        out: &mut Array,
        a: &Array,
        len: usize,
        stride: usize,
        reduction: Reduction,
    ) -> Result<()>;
    /// For each matrix, the largest sum of magnitudes along one `line`. `out` is real.
    fn largest_line_sum(&self, out: &mut Array, a: &Array, line: Line) -> Result<()>;
    /// Scales each matrix whose `largest` magnitude is far from 1 by a power of two that brings that
    /// magnitude near 1.
    fn normalise(&self, a: &mut Array, largest: &Array) -> Result<()>;

    /// Finds an extreme in each run of real numbers, truth values or indices, whose elements lie `stride`
    /// apart.
    fn extremes(
        &self,
        out: &mut Array,
        a: &Array,
        stride: usize,
        extreme: Extreme,
        wanted: Wanted,
    ) -> Result<()>;

    /// Copies the elements within `shape`, which are in bounds on both sides. They have one type.
    fn copy(&self, shape: Shape, out: &mut Array, to: Strides, source: StridedInput<'_>) -> Result<()>;
    /// Waits, and gives whether one of the indices (`u32`) may be `extent` or more.
    fn may_exceed(&self, indices: &Span, extent: usize) -> Result<bool>;
    /// Copies the selected slices of `a` to `out`. An index that is out of range gives a slice of `missing`.
    fn gather(&self, out: &mut Array, a: &Array, selection: Selection<'_>, missing: Complex64) -> Result<()>;
    /// Copies the slices of `a` to the selected ones of `out`. Of equal indices, the last counts.
    fn scatter(&self, out: &mut Array, a: &Array, selection: Selection<'_>) -> Result<()>;
    /// Takes numbers or indices.
    fn cumulative_sum(&self, out: &mut Array, terms: &Array, along: Lines) -> Result<()>;
    /// Takes numbers or indices, and gives the same bits every time. It drops a term that is out of range.
    fn scatter_terms(&self, out: &mut Array, scatter: Scatter<'_>) -> Result<()>;
    /// Sets the mask wherever a code is a failure. `codes` is no longer than `mask`, and a single code
    /// broadcasts.
    fn mark_failures(&self, mask: &mut Span, codes: &Span) -> Result<()>;
    /// Gives each matrix of `first` that has not failed its code from `later`, which is as `codes` above.
    /// A matrix for which the mask `running` is false is left alone. That broadcasts too.
    fn keep_first_failures(&self, first: &mut Codes, later: &Span, running: Option<&Span>) -> Result<()>;
    /// Waits, and gives the number of true values.
    fn count(&self, mask: &Span) -> Result<usize>;
    /// Waits, and gives the indices of the true values in order, as `u32`. The caller has checked that every
    /// index fits.
    fn true_indices(&self, mask: &Span) -> Result<Span>;

    /// Compiles kernels of formulas side by side.
    fn prepare(&self, _: &[&Program]) -> Result<()> {
        Ok(())
    }

    fn fill_philox(&self, out: &mut Span, draw: &philox::Draw<'_>) -> Result<()>;
}

impl Place {
    /// The backend that works on memory in this place.
    pub(crate) fn backend(&self) -> &dyn Backend {
        match self {
            #[cfg(feature = "cpu")]
            Self::Host => &cpu::CpuBackend,
            Self::Gpu(gpu) => gpu,
        }
    }
}
