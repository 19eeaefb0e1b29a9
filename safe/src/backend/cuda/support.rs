//! Launches of the kernels in `support.cu`. Each takes its extents from the slabs that it is given.

use super::Factors;
use super::catalogue::Kernel;
use super::job::{Job, Outcome, Slab, Workspace, nullable};
use crate::backend::{Fold, code};
use crate::cuda::{Arg, Args, LaunchShape};
use crate::element::Kind;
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

/// How many neighbouring threads share a run of `len` elements.
pub(super) fn lanes_for(len: usize) -> usize {
    (len / 4).next_power_of_two().min(32)
}

/// The kernels' `ReductionPass`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
struct ReductionPass {
    out: u64,
    input: u64,
    count: u64,
    len: u64,
    stride: u64,
    parts: u64,
    divisor: u64,
    fold: u32,
    is_first: u32,
}

impl Job<'_> {
    /// # Safety
    /// As for [`Job::launch`].
    pub(super) unsafe fn support<'a, const N: usize>(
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
        self.screen_for(copy, a, part, code::NOT_FINITE, codes)
    }

    /// [`screen`](Self::screen), which marks with `reason`.
    pub(super) fn screen_for(
        self,
        copy: Option<Slab<'_>>,
        a: Slab<'_>,
        part: Part,
        reason: u8,
        codes: Slab<'_>,
    ) -> Result<()> {
        // SAFETY: the kernel stays within `a`'s shape, and `codes` has its batch.
        unsafe {
            self.support(
                "screen",
                a.len().div_ceil(4),
                (nullable(copy), a, a.len(), a.shape.rows, a.shape.size(), part.0, reason, codes),
            )
        }
    }

    pub(super) fn find_zero_pivots(self, a: Slab<'_>, reason: u8, codes: Slab<'_>) -> Result<()> {
        let count = a.shape.batch * a.shape.rows;
        // SAFETY: `a` is square, and `codes` has its batch.
        unsafe { self.support("find_zero_pivots", count, (a, count, a.shape.rows, reason, codes)) }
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
        // The kernels' `Fold`.
        let (fold, divisor) = match fold {
            Fold::Sum { divisor } => (0, divisor),
            Fold::SumAbs => (1, 1),
            Fold::MaxAbs => (2, 1),
            Fold::Hypot => (3, 1),
        };
        // The largest accumulator is a sum's, with its bins of `f64` for each part.
        let bins = if self.kind.real() == Kind::F64 { 3 } else { 1 };
        let accumulator_bytes = bins * size_of::<f64>() * (1 + usize::from(self.kind.is_complex()));
        let mut earlier: Option<Workspace> = None;
        let mut len = len;
        loop {
            let parts = len.div_ceil(FOLDED);
            let partial =
                (parts > 1).then(|| self.workspace((out.len(), parts), accumulator_bytes)).transpose()?;
            let target = partial.as_ref().map_or(out, Workspace::slab);
            let pass = ReductionPass {
                out: target.entry(0, 0),
                input: earlier.as_ref().map_or(a, Workspace::slab).entry(0, 0),
                count: target.len() as u64,
                len: len as u64,
                stride: stride as u64,
                parts: parts as u64,
                divisor: divisor as u64,
                fold,
                is_first: earlier.is_none().into(),
            };
            // SAFETY: the input has `len` elements for each of `out`, and the target has `parts`.
            unsafe { self.support("reduce", target.len(), (Arg::plain(&pass),)) }?;
            if parts == 1 {
                return Ok(());
            }
            (earlier, len) = (partial, parts);
        }
    }

    pub(super) fn determinant(
        self,
        value: Slab<'_>,
        log_abs: Option<Slab<'_>>,
        a: Slab<'_>,
        factors: Factors<'_>,
        factor_codes: Option<Slab<'_>>,
        outcome: Outcome<'_>,
    ) -> Result<()> {
        let (batch, n) = (a.shape.batch, a.shape.rows);
        let lanes = lanes_for(n);
        let args = (
            value,
            nullable(log_abs),
            a,
            factors.reading().0 as u32,
            nullable(factors.pivots()),
            nullable(factors.shifts()),
            nullable(factor_codes),
            batch,
            n as i32,
            lanes as i32,
            outcome.codes,
            outcome.alarm,
        );
        // SAFETY: the results and both codes have one number for each matrix of `a`, and the pivots n.
        unsafe { self.support("determinant", batch * lanes, args) }
    }
}
