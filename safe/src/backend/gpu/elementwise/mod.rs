//! Sums of scaled matrices, and copies that select elements.

use super::launch::{In, Launcher, Matrices, Out, Scalar, ScalarSlot, Uplo, cuda_struct, precompiled_file};
use crate::{Complex64, Result, Shape};

precompiled_file!(FILE for "elementwise" declares [
    ScaledInput,
    CombineArguments,
    Diagonals,
    AddToDiagonalArguments,
    CopyTriangleArguments,
]);

/// The elements that one thread of `combine` writes.
const COMBINED_PER_THREAD: usize = 4;

cuda_struct! {
    /// Scaled values, which repeat if the result is longer.
    struct ScaledInput {
        scale: ScalarSlot,
        values: In<Scalar>,
        count: usize,
    }

    struct CombineArguments {
        out: Out<Scalar>,
        count: usize,
        first: ScaledInput,
        second: ScaledInput,
        has_second: bool,
    }

    /// Where the diagonals of a batch lie.
    struct Diagonals {
        /// The entries of all the diagonals together.
        count: usize,
        len: usize,
        rows: usize,
        matrix_size: usize,
    }

    struct AddToDiagonalArguments {
        a: Out<Scalar>,
        diagonals: Diagonals,
        addend: ScalarSlot,
    }

    struct CopyTriangleArguments {
        out: Out<Scalar>,
        a: In<Scalar>,
        count: usize,
        n: usize,
        uplo: Uplo,
    }
}

impl Diagonals {
    fn of(shape: Shape) -> Self {
        let len = shape.rows.min(shape.cols);
        Self { count: shape.batch * len, len, rows: shape.rows, matrix_size: shape.size() }
    }
}

impl Launcher<'_> {
    /// Writes the sum of one or two scaled terms. A term that is shorter than `out` repeats.
    pub(super) fn combine(
        self,
        out: Matrices<'_>,
        first: (Complex64, Matrices<'_>),
        second: Option<(Complex64, Matrices<'_>)>,
    ) -> Result<()> {
        let term = |(scale, values): (Complex64, Matrices<'_>)| ScaledInput {
            scale: self.scalar(scale),
            values: values.into(),
            count: values.len(),
        };
        let arguments = CombineArguments {
            out: out.into(),
            count: out.len(),
            first: term(first),
            second: second.map_or(term((Complex64::ZERO, first.1)), term),
            has_second: second.is_some(),
        };
        // SAFETY: each term is read modulo its own length.
        unsafe { self.launch_threads(&FILE, "combine", out.len().div_ceil(COMBINED_PER_THREAD), arguments) }
    }

    pub(super) fn add_to_diagonal(self, a: Matrices<'_>, value: Complex64) -> Result<()> {
        let diagonals = Diagonals::of(a.shape);
        let arguments = AddToDiagonalArguments { a: a.into(), diagonals, addend: self.scalar(value) };
        // SAFETY: the diagonals lie within `a`.
        unsafe { self.launch_threads(&FILE, "add_to_diagonal", diagonals.count, arguments) }
    }

    /// Copies a triangle of square matrices, and fills the rest from the identity.
    pub(super) fn copy_triangle(self, out: Matrices<'_>, a: Matrices<'_>, uplo: Uplo) -> Result<()> {
        let arguments =
            CopyTriangleArguments { out: out.into(), a: a.into(), count: out.len(), n: out.shape.rows, uplo };
        // SAFETY: both have the same square shape.
        unsafe { self.launch_threads(&FILE, "copy_triangle", out.len(), arguments) }
    }

    pub(super) fn identity(self, out: Matrices<'_>) -> Result<()> {
        self.copy_triangle(out, out, Uplo::Nothing)
    }
}
