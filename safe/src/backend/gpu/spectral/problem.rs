//! A decomposition, and what a plan may know of it.

use crate::Shape;
use crate::backend::gpu::launch::{In, Matrices, Out, Outcomes, Real, Scalar, Statuses, cuda_struct};
use crate::backend::{Spectral, Spectrum};
use crate::types::DType;
use std::ops::Range;

cuda_struct! {
    /// What all of our kernels take.
    pub(super) struct SpectralArguments {
        a: In<Scalar>,
        values: Out<Real>,
        /// These two are null if they are not wanted.
        tall: Out<Scalar>,
        square: Out<Scalar>,
        outcomes: Outcomes,
        batch: usize,
        rows: i32,
        cols: i32,
        /// The sweeps of each attempt.
        most_sweeps: i32,
    }
}

/// One decomposition of a batch, and where its results go.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Task<'a> {
    pub(in crate::backend::gpu) spectral: Spectral,
    pub(in crate::backend::gpu) a: Matrices<'a>,
    pub(in crate::backend::gpu) out: Spectrum<Matrices<'a>>,
    pub(in crate::backend::gpu) statuses: Statuses<'a>,
}

impl Task<'_> {
    pub(super) fn problem(self, dtype: DType) -> Problem {
        Problem { dtype, spectral: self.spectral, a: self.a.shape, has_vectors: self.out.square.is_some() }
    }

    /// The same for some matrices of the batch.
    pub(super) fn slice(self, range: Range<usize>) -> Self {
        let statuses = Statuses { codes: self.statuses.codes.slice(range.clone()), ..self.statuses };
        let out = self.out.map(|out| out.slice(range.clone()));
        Self { a: self.a.slice(range), out, statuses, ..self }
    }

    pub(super) fn arguments(self, most_sweeps: usize) -> SpectralArguments {
        SpectralArguments {
            a: self.a.into(),
            values: self.out.values.into(),
            tall: self.out.tall.into(),
            square: self.out.square.into(),
            outcomes: self.statuses.into(),
            batch: self.a.shape.batch,
            rows: self.a.shape.rows as i32,
            cols: self.a.shape.cols as i32,
            most_sweeps: most_sweeps as i32,
        }
    }
}

/// All that a plan may know of a task.
#[derive(Clone, Copy)]
pub(in crate::backend::gpu) struct Problem {
    pub(in crate::backend::gpu) dtype: DType,
    pub(in crate::backend::gpu) spectral: Spectral,
    pub(in crate::backend::gpu) a: Shape,
    pub(in crate::backend::gpu) has_vectors: bool,
}

impl Problem {
    /// The longer and the shorter extent.
    pub(in crate::backend::gpu) fn extents(self) -> [usize; 2] {
        [self.a.rows.max(self.a.cols), self.a.rows.min(self.a.cols)]
    }
}
