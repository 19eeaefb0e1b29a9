//! The checks and the scaling that surround the blocked and the vendor's factorisations.
//!
//! Those routines assume finite entries of ordinary size. The kernels here find the matrices that
//! break that assumption, equilibrate the ones that can be saved, and mark the rest as failed.

use super::launch::{
    In, Launcher, Matrices, Out, Outcomes, Scalar, Statuses, Uplo, Workspace, cuda_struct, precompiled_file,
};
use crate::Result;
use crate::backend::shift_count;
use crate::cuda::LaunchShape;
use crate::types::{Code, shared_enum};

precompiled_file!(FILE for "input_check" declares [
    Purpose,
    Elements,
    FailNonFiniteArguments,
    CheckCholeskyArguments,
    CheckInputArguments,
    RareWorkArguments,
]);

/// The elements that one thread checks.
const ELEMENTS_PER_THREAD: usize = 4;

shared_enum! {
    /// What a matrix is factored for, which decides how it may be scaled.
    pub(super) enum Purpose: u32 {
        /// LU factors that stay scaled, for solves and determinants.
        ScaledLu = 0,
        Lu = 1,
        Cholesky = 2,
        Inverse = 3,
    }
}

cuda_struct! {
    /// A triangle of square matrices to check.
    struct Elements {
        /// If `is_copied`, the triangle goes here, with zeros around it. It may be `a`.
        copy: Out<Scalar>,
        a: In<Scalar>,
        count: usize,
        n: usize,
        uplo: Uplo,
        is_copied: bool,
    }

    struct FailNonFiniteArguments {
        elements: Elements,
        codes: Out<Code>,
    }

    struct CheckCholeskyArguments {
        elements: Elements,
        info: In<i32>,
        codes: Out<Code>,
    }

    struct CheckInputArguments {
        elements: Elements,
        shifts: Out<i16>,
    }

    /// For the kernels in which a block looks at many matrices and works on the few that need it.
    struct RareWorkArguments {
        a: Out<Scalar>,
        batch: usize,
        shifts: Out<i16>,
        /// If not null, failures in scaling back are written here too.
        verdicts: Out<Code>,
        outcomes: Outcomes,
        n: i32,
        /// The matrices that a block looks at.
        per_block: u32,
        purpose: Purpose,
    }
}

impl Elements {
    fn new(copy: Option<Matrices<'_>>, a: Matrices<'_>, uplo: Uplo) -> Self {
        Self {
            copy: copy.into(),
            a: a.into(),
            count: a.len(),
            n: a.shape.rows,
            uplo,
            is_copied: copy.is_some(),
        }
    }

    fn threads(self) -> usize {
        self.count.div_ceil(ELEMENTS_PER_THREAD)
    }
}

impl Launcher<'_> {
    /// Marks the square matrices whose `uplo` holds NaN or infinity as not finite.
    pub(super) fn fail_non_finite(self, a: Matrices<'_>, uplo: Uplo, codes: Matrices<'_>) -> Result<()> {
        let elements = Elements::new(None, a, uplo);
        let arguments = FailNonFiniteArguments { elements, codes: codes.into() };
        // SAFETY: the elements are those of square matrices, each of which has a code.
        unsafe { self.launch_threads(&FILE, "fail_non_finite", elements.threads(), arguments) }
    }

    /// Marks the matrices for which potrf, with this `info`, gave no factor, and clears the upper triangles.
    pub(super) fn check_cholesky(
        self,
        l: Matrices<'_>,
        info: Option<Matrices<'_>>,
        codes: Matrices<'_>,
    ) -> Result<()> {
        let elements = Elements::new(Some(l), l, Uplo::Hermitian);
        let arguments = CheckCholeskyArguments { elements, info: info.into(), codes: codes.into() };
        // SAFETY: the elements are those of square matrices, each of which has a code and any `info`.
        unsafe { self.launch_threads(&FILE, "check_cholesky", elements.threads(), arguments) }
    }

    /// Room for the shifts of the square matrices `a`.
    pub(super) fn shifts_for(self, a: Matrices<'_>) -> Result<Workspace> {
        self.workspace((a.shape.batch, shift_count(a.shape.rows), 1), size_of::<i16>())
    }

    /// Starts a factorisation. It copies the square `a` to `copy`, which may be `a`, marks the matrices
    /// that are not finite, and equilibrates those with extreme entries.
    pub(super) fn check_and_equilibrate(
        self,
        copy: Matrices<'_>,
        a: Matrices<'_>,
        purpose: Purpose,
        shifts: Matrices<'_>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let uplo = match purpose {
            Purpose::ScaledLu | Purpose::Lu | Purpose::Inverse => Uplo::Whole,
            Purpose::Cholesky => Uplo::Hermitian,
        };
        self.clear(shifts)?;
        let elements = Elements::new(Some(copy), a, uplo);
        let arguments = CheckInputArguments { elements, shifts: shifts.into() };
        // SAFETY: both have the same square shape, and each matrix has its shifts.
        unsafe { self.launch_threads(&FILE, "check_input", elements.threads(), arguments) }?;
        self.rare_work("equilibrate_flagged", copy, purpose, shifts, None, statuses)
    }

    /// Ends a factorisation or an inversion. It scales the results back, and fills the failed ones with NaN.
    /// A failure in scaling back goes to any `verdicts` too.
    pub(super) fn finish_factoring(
        self,
        x: Matrices<'_>,
        purpose: Purpose,
        shifts: Matrices<'_>,
        verdicts: Option<Matrices<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        self.rare_work("finish_factoring", x, purpose, shifts, verdicts, statuses)
    }

    fn rare_work(
        self,
        name: &str,
        a: Matrices<'_>,
        purpose: Purpose,
        shifts: Matrices<'_>,
        verdicts: Option<Matrices<'_>>,
        statuses: Statuses<'_>,
    ) -> Result<()> {
        let (batch, n) = (a.shape.batch, a.shape.rows);
        let threads = if n <= 64 { 128 } else { 1024 };
        let per_block = batch.div_ceil(4 * self.multiprocessors()).min(threads);
        let shape = LaunchShape::blocks(batch.div_ceil(per_block), threads as u32);
        let arguments = RareWorkArguments {
            a: a.into(),
            batch,
            shifts: shifts.into(),
            verdicts: verdicts.into(),
            outcomes: statuses.into(),
            n: n as i32,
            per_block: per_block as u32,
            purpose,
        };
        // SAFETY: both kernels take these arguments. The matrices are square, and each has its shifts and its
        // code.
        unsafe { self.launch(FILE.kernel(self.dtype), name, shape, arguments) }
    }
}
