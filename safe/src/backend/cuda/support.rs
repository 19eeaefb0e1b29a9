//! Launches of the kernels in `support.cu`. Each takes its extents from the slabs that it is given.

use super::catalogue::Kernel;
use super::job::{Job, Outcome, Slab, Workspace, nullable};
use crate::backend::{Fold, code};
use crate::cuda::{Args, LaunchShape};
use crate::{Complex64, Result, Triangle};

/// The part of a square matrix that is read. `status.cuh` has the same flags.
#[derive(Clone, Copy)]
pub(super) struct Part(pub(super) u32);

impl Part {
    pub(super) const WHOLE: Self = Self(7);
    /// The lower triangle, with a real diagonal.
    pub(super) const HERMITIAN: Self = Self(11);
}

impl From<Triangle> for Part {
    fn from(triangle: Triangle) -> Self {
        Self(if triangle.is_lower() { 1 } else { 4 } | if triangle.is_unit() { 0 } else { 2 })
    }
}

/// The elements that one thread of a reduction folds.
const FOLDED: usize = 32;

impl Job<'_> {
    /// # Safety
    /// As for [`Job::launch`].
    unsafe fn support<'a, const N: usize>(
        self,
        name: &str,
        threads: usize,
        args: impl Args<'a, N>,
    ) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.launch(Kernel::support(self.kind), name, LaunchShape::for_elements(threads), args) }
    }

    /// Marks the matrices of `a` that are not finite. `copy` has the shape of `a`, and may be `a`.
    pub(super) fn screen(
        self,
        copy: Option<Slab<'_>>,
        a: Slab<'_>,
        part: Part,
        codes: Slab<'_>,
    ) -> Result<()> {
        // SAFETY: the kernel stays within `a`'s shape, and `codes` has its batch.
        unsafe {
            self.support(
                "screen",
                a.len().div_ceil(4),
                (nullable(copy), a, a.len(), a.shape.rows, a.shape.size(), part.0, codes),
            )
        }
    }

    pub(super) fn find_zero_pivots(self, a: Slab<'_>, codes: Slab<'_>) -> Result<()> {
        let count = a.shape.batch * a.shape.rows;
        // SAFETY: `a` is square, and `codes` has its batch.
        unsafe { self.support("find_zero_pivots", count, (a, count, a.shape.rows, codes)) }
    }

    /// Records the failures in `info`: that of these `lu` factors, or else of Cholesky's.
    pub(super) fn take_info(self, info: Slab<'_>, lu: Option<Slab<'_>>, codes: Slab<'_>) -> Result<()> {
        let (reason, n) = lu.map_or((code::NOT_POSITIVE_DEFINITE, 0), |lu| (code::SINGULAR, lu.shape.rows));
        // SAFETY: all three have the same batch, and the factors are square.
        unsafe { self.support("take_info", codes.len(), (info, codes.len(), reason, nullable(lu), n, codes)) }
    }

    /// As [`getrf`](Self::getrf), for complex matrices of under 2³¹ elements.
    pub(super) fn plain_lu(self, a: Slab<'_>, pivots: Slab<'_>, info: Slab<'_>) -> Result<()> {
        let (batch, n) = (a.shape.batch, a.shape.rows as u32);
        // SAFETY: `a` is square, and each matrix has n pivots and one `info`.
        unsafe { self.support("plain_lu", 32 * batch, (a, batch, n, pivots, info)) }
    }

    /// Brings the pivots within range, and leaves them in both widths.
    pub(super) fn convert_pivots(
        self,
        narrow: Slab<'_>,
        wide: Option<Slab<'_>>,
        from_wide: bool,
    ) -> Result<()> {
        // SAFETY: both have the same shape.
        unsafe {
            self.support(
                "convert_pivots",
                narrow.len(),
                (narrow, nullable(wide), from_wide, narrow.len(), narrow.shape.rows),
            )
        }
    }

    /// The addresses of the matrices, for the vendor's batched routines.
    pub(super) fn pointers(self, a: Slab<'_>) -> Result<Workspace> {
        let (list, batch) = (self.workspace((a.shape.batch, 1, 1), 8)?, a.shape.batch);
        // SAFETY: the list has `batch` entries.
        unsafe {
            self.support("list_pointers", batch, (list.slab(), batch, a, a.stride() * self.kind.size()))
        }?;
        Ok(list)
    }

    /// Fills the failed matrices of `x` with NaN, and rings the alarm for them.
    pub(super) fn settle(self, x: Slab<'_>, outcome: Outcome<'_>, earlier: Option<Slab<'_>>) -> Result<()> {
        let (batch, size) = (x.shape.batch, x.shape.size());
        let (lanes, stride) = (size.div_ceil(64), earlier.map_or(0, Slab::stride));
        // SAFETY: the codes have the batch of `x`, and the earlier ones that or one.
        unsafe {
            self.support(
                "settle",
                batch * lanes,
                (x, batch, size, lanes, outcome.codes, nullable(earlier), stride, outcome.alarm),
            )
        }
    }

    pub(super) fn combine(
        self,
        out: Slab<'_>,
        (alpha, a): (Complex64, Slab<'_>),
        second: Option<(Complex64, Slab<'_>)>,
    ) -> Result<()> {
        let (beta, b) = second.unzip();
        let (alpha, beta) = (self.scalar(alpha), self.scalar(beta.unwrap_or_default()));
        // SAFETY: each term is read modulo its own length.
        unsafe {
            self.support(
                "combine",
                out.len().div_ceil(4),
                (out, out.len(), alpha, a, a.len(), beta, nullable(b), b.map_or(0, Slab::len)),
            )
        }
    }

    /// Copies `a`, repeating it if `out` is longer.
    pub(super) fn copy(self, out: Slab<'_>, a: Slab<'_>) -> Result<()> {
        self.combine(out, (Complex64::ONE, a), None)
    }

    pub(super) fn add_to_diagonal(self, a: Slab<'_>, value: Complex64) -> Result<()> {
        let order = a.shape.rows.min(a.shape.cols);
        let count = a.shape.batch * order;
        // SAFETY: the diagonals lie within `a`.
        unsafe {
            self.support(
                "add_to_diagonal",
                count,
                (a, count, order, a.shape.rows, a.shape.size(), self.scalar(value)),
            )
        }
    }

    pub(super) fn diagonal(self, out: Slab<'_>, a: Slab<'_>) -> Result<()> {
        // SAFETY: `out` has one element for each on the diagonals of `a`.
        unsafe {
            self.support(
                "diagonal",
                out.len(),
                (out, a, out.len(), out.shape.rows, a.shape.rows, a.shape.size()),
            )
        }
    }

    pub(super) fn triangle(self, out: Slab<'_>, a: Slab<'_>, part: Part) -> Result<()> {
        // SAFETY: both have the same square shape.
        unsafe { self.support("triangle", out.len(), (out, a, out.len(), out.shape.rows, part.0)) }
    }

    pub(super) fn identity(self, out: Slab<'_>) -> Result<()> {
        self.triangle(out, out, Part(0))
    }

    pub(super) fn transpose(self, out: Slab<'_>, a: Slab<'_>, conjugate: bool) -> Result<()> {
        let (rows, cols) = (a.shape.rows, a.shape.cols);
        let tiles = a.shape.batch * rows.div_ceil(32) * cols.div_ceil(32);
        // SAFETY: `out` has the transposed shape, and a tile gets one block.
        unsafe {
            match rows.min(cols) {
                ..24 => self.support("transpose", a.len(), (out, a, a.len(), rows, cols, conjugate)),
                _ => self.support("transpose_tiles", tiles * 256, (out, a, rows, cols, conjugate)),
            }
        }
    }

    pub(super) fn reduce(
        self,
        out: Slab<'_>,
        a: Slab<'_>,
        len: usize,
        stride: usize,
        fold: Fold,
    ) -> Result<()> {
        let parts = len.div_ceil(FOLDED);
        let next = Self { kind: fold.result(self.kind), ..self };
        let partial = (parts > 1).then(|| next.matrices((out.len(), parts))).transpose()?;
        let target = partial.as_ref().map_or(out, Workspace::slab);
        // The kernels' `Fold`. Only the last pass divides.
        let (code, divisor) = match fold {
            Fold::Sum { divisor } => (0u32, if parts > 1 { 1 } else { divisor }),
            Fold::SumAbs => (1, 1),
            Fold::MaxAbs => (2, 1),
            Fold::Hypot => (3, 1),
        };
        // SAFETY: `a` has `len` elements for each of `out`, and the target has `parts`.
        unsafe {
            self.support("reduce", target.len(), (target, a, target.len(), len, stride, parts, code, divisor))
        }?;
        if parts > 1 { next.reduce(out, target, parts, stride, fold) } else { Ok(()) }
    }

    pub(super) fn determinant(
        self,
        value: Slab<'_>,
        log_abs: Option<Slab<'_>>,
        a: Slab<'_>,
        pivots: Option<Slab<'_>>,
    ) -> Result<()> {
        let (batch, n) = (a.shape.batch, a.shape.rows);
        let lanes = (n / 4).next_power_of_two().min(32);
        // SAFETY: the results have one number for each matrix of `a`, and the pivots n.
        unsafe {
            self.support(
                "determinant",
                batch * lanes,
                (value, nullable(log_abs), a, nullable(pivots), batch, n, lanes as u32),
            )
        }
    }
}
