//! Makes the scaled copy that cuSOLVER or an inner decomposition works on, and scales the results back.

use super::problem::Task;
use crate::Result;
use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Outcomes, Real, Scalar, cuda_struct, lanes_for, precompiled_file,
};

precompiled_file!(FILE for "scaled_copy" declares [PrepareArguments, LargestArguments, FinishArguments]);

cuda_struct! {
    pub(super) struct PrepareArguments {
        out: Out<Scalar>,
        /// It may be `out`.
        a: In<Scalar>,
        /// The largest magnitude in each matrix, which `copy_hermitian` does not read.
        largest: In<Real>,
        extents: Extents,
    }

    struct LargestArguments {
        largest: Out<Real>,
        a: In<Scalar>,
        /// The shape of `largest`, which has one element for each column.
        columns: Extents,
        lanes: i32,
    }

    struct FinishArguments {
        values: Out<Real>,
        /// These two are null if they are not wanted.
        tall: Out<Scalar>,
        square: Out<Scalar>,
        scaled_values: In<Real>,
        largest: In<Real>,
        /// If this is null, the codes say which decompositions have failed.
        rejections: In<i32>,
        outcomes: Outcomes,
        /// The shape of `values`, which has one element for each column of the vectors.
        columns: Extents,
        lanes: i32,
    }
}

impl PrepareArguments {
    pub(super) fn new(out: Matrices<'_>, a: Matrices<'_>, findings: Findings<'_>) -> Self {
        Self { out: out.into(), a: a.into(), largest: findings.largest.into(), extents: Extents::of(a.shape) }
    }
}

/// What is known of some matrices while their scaled copies are decomposed.
#[derive(Clone, Copy)]
pub(super) struct Findings<'a> {
    /// The largest magnitude in each matrix.
    pub(super) largest: Matrices<'a>,
    /// The values of the scaled matrices.
    pub(super) values: Matrices<'a>,
}

impl Launcher<'_> {
    /// Runs the kernel `name`, which copies `a` to `out` in some way. Both have one shape.
    pub(super) fn prepare(
        self,
        name: &str,
        out: Matrices<'_>,
        a: Matrices<'_>,
        findings: Findings<'_>,
    ) -> Result<()> {
        let arguments = PrepareArguments::new(out, a, findings);
        // SAFETY: the findings are for these matrices.
        unsafe { self.launch_threads(&FILE, name, a.len(), arguments) }
    }

    /// Writes the largest real or imaginary part in each column of the lower triangles, or NaN if there is
    /// any.
    pub(super) fn find_largest_in_columns(self, largest: Matrices<'_>, a: Matrices<'_>) -> Result<()> {
        let lanes = lanes_for(a.shape.rows);
        let arguments = LargestArguments {
            largest: largest.into(),
            a: a.into(),
            columns: Extents::of(largest.shape),
            lanes: lanes as i32,
        };
        // SAFETY: the matrices are square, and `largest` has an element for each column.
        unsafe { self.launch_threads(&FILE, "find_largest_in_columns", largest.len() * lanes, arguments) }
    }

    /// Turns the results for the scaled matrices into the task's. Any vectors are square, and in their places
    /// already. If `rejections` is `None`, the status codes must already be written.
    pub(super) fn finish_spectrum(
        self,
        Task { out, statuses, .. }: Task<'_>,
        findings: Findings<'_>,
        rejections: Option<Matrices<'_>>,
    ) -> Result<()> {
        let lanes = if out.square.is_some() { lanes_for(out.values.shape.rows) } else { 1 };
        let arguments = FinishArguments {
            values: out.values.into(),
            tall: out.tall.into(),
            square: out.square.into(),
            scaled_values: findings.values.into(),
            largest: findings.largest.into(),
            rejections: rejections.into(),
            outcomes: statuses.into(),
            columns: Extents::of(out.values.shape),
            lanes: lanes as i32,
        };
        // SAFETY: the findings are for the task's matrices, and any vectors are square.
        unsafe { self.launch_threads(&FILE, "finish", out.values.len() * lanes, arguments) }
    }
}
