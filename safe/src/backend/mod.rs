//! The one trait that the CPU and GPU backends implement.

#[cfg(feature = "cpu")]
mod cpu;
pub(crate) mod gpu;
pub(crate) mod philox;

use crate::storage::{Array, Codes, Place, Span};
use crate::types::Op;
use crate::types::element::Kind;
use crate::{Complex64, Result, Triangle};

/// The work that a device does.
///
/// Callers have checked the arguments: all are on this device and of one element type, the shapes
/// agree, each batch is the output's or one, and nothing is empty. Each method writes its outputs in
/// full, and fills a failed matrix with NaN. An input of `None` is the output itself.
pub(crate) trait Backend: Send + Sync {
    fn inverse(&self, x: &mut Array, a: Option<&Array>, codes: &mut Codes) -> Result<()>;
    /// `a` has the batch of `x`.
    fn solve(&self, x: &mut Array, a: &Array, b: &Array, codes: &mut Codes) -> Result<()>;
    /// Packs L and U as LAPACK does. At step k, row k is swapped with row `pivots[k] - 1` (`i32`).
    ///
    /// With `shifts`, an extreme matrix keeps the factors of its equilibrated form, which are in range
    /// even where its own are not. Each matrix gets [`shift_count`] of `i16` there.
    fn lu(
        &self,
        lu: &mut Array,
        pivots: &mut Span,
        shifts: Option<&mut Span>,
        a: Option<&Array>,
        codes: &mut Codes,
    ) -> Result<()>;
    /// Reads the lower triangle, and leaves zeros above the diagonal.
    fn cholesky(&self, l: &mut Array, a: Option<&Array>, codes: &mut Codes) -> Result<()>;
    /// Solves from a factor. Without `b`, the right-hand side is the identity.
    fn substitute(
        &self,
        x: &mut Array,
        factor: Factor<'_>,
        b: Option<&Array>,
        codes: &mut Codes,
    ) -> Result<()>;
    /// From the factor's diagonal and swaps: the determinant, or with `log_abs` its sign and logarithm.
    /// A factor that failed as singular gives 0, and any other failure is passed on.
    fn determinant(
        &self,
        value: &mut Array,
        log_abs: Option<&mut Array>,
        factor: Factor<'_>,
        codes: &mut Codes,
    ) -> Result<()>;

    /// `c = alpha a b + beta c`; `c` is not read when `beta` is zero.
    fn product(
        &self,
        c: &mut Array,
        alpha: Complex64,
        a: Side<'_>,
        b: Side<'_>,
        beta: Complex64,
    ) -> Result<()>;
    /// `out = first + second`. A term with fewer elements than `out` repeats.
    fn combine(&self, out: &mut Array, first: Term<'_>, second: Option<Term<'_>>) -> Result<()>;
    fn add_to_diagonal(&self, out: &mut Array, value: Complex64) -> Result<()>;
    fn transpose(&self, out: &mut Array, a: &Array, conjugate: bool) -> Result<()>;
    fn diagonal(&self, out: &mut Array, a: &Array) -> Result<()>;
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

/// The numbers that describe how a matrix of order `n` was equilibrated: a flag, which says whether it
/// was, then the exponent that each row was scaled by, and then that of each column.
pub(crate) fn shift_count(n: usize) -> usize {
    1 + 2 * n
}

/// Square matrices that can be solved with by substitution.
#[derive(Clone, Copy)]
pub(crate) struct Factor<'a> {
    pub(crate) array: &'a Array,
    pub(crate) form: Form<'a>,
    /// How factoring went; a failure there is the reason for any later one.
    pub(crate) codes: Option<&'a Span>,
}

#[derive(Clone, Copy)]
pub(crate) enum Form<'a> {
    Lu {
        pivots: &'a Span,
        /// Present if these are the factors of equilibrated matrices.
        shifts: Option<&'a Span>,
    },
    Cholesky,
    /// The triangle is named before `Op` is applied. Its entries are not yet checked.
    Triangular(Triangle, Op),
}

/// One side of a product.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) array: &'a Array,
    pub(crate) op: Op,
}

impl Side<'_> {
    pub(crate) fn shape(self) -> crate::Shape {
        if self.op == Op::Plain { self.array.shape } else { self.array.shape.transposed() }
    }
}

/// A scaled array.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub(crate) scale: Complex64,
    pub(crate) array: Option<&'a Array>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    Sum {
        divisor: usize,
    },
    SumAbs,
    MaxAbs,
    /// The root of the sum of squares, without overflow on the way.
    Hypot,
}

impl Reduction {
    /// The type of the result for elements of `kind`.
    pub(crate) fn result(self, kind: Kind) -> Kind {
        if matches!(self, Self::Sum { .. }) { kind } else { kind.real() }
    }
}
