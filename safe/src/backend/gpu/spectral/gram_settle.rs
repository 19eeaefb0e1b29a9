//! Decides which columns a round of an SVD from Gram matrices has found well enough.

use super::gram_window::Round;
use crate::Result;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Real, cuda_struct, lanes_for, precompiled_file,
};

precompiled_file!(FILE for "gram_settle" declares [Round, OpenAllArguments, SettleArguments]);

cuda_struct! {
    struct OpenAllArguments {
        open: Out<i32>,
        batch: usize,
        order: i32,
    }

    struct SettleArguments {
        values: Out<Real>,
        eigenvalues: In<Real>,
        batch: usize,
        round: Round,
        lanes: i32,
    }
}

impl Launcher<'_> {
    pub(super) fn open_all_columns(self, open: Matrices<'_>, order: usize) -> Result<()> {
        let arguments = OpenAllArguments { open: open.into(), batch: open.len(), order: order as i32 };
        // SAFETY: `open` has `batch` counts.
        unsafe { self.launch_threads(&FILE, "open_all_columns", open.len(), arguments) }
    }

    pub(super) fn settle_columns(
        self,
        values: Matrices<'_>,
        eigenvalues: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let (batch, lanes) = (values.shape.batch, lanes_for(round.width()));
        let arguments = SettleArguments {
            values: values.into(),
            eigenvalues: eigenvalues.into(),
            batch,
            round,
            lanes: lanes as i32,
        };
        // SAFETY: each matrix has as many values as its order, and as many eigenvalues as the round's width.
        unsafe { self.launch_threads(&FILE, "settle_columns", batch * lanes, arguments) }
    }
}
