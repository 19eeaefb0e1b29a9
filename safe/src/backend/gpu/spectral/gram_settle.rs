//! Decides which columns a round of an SVD from Gram matrices has found well enough.

use super::gram_window::Round;
use crate::Result;
use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Real, cuda_struct, lanes_for, precompiled_file,
};

precompiled_file!(FILE for "gram_settle" declares [Round, SettleArguments]);

cuda_struct! {
    struct SettleArguments {
        values: Out<Real>,
        eigenvalues: In<Real>,
        windows: usize,
        round: Round,
        lanes: i32,
    }
}

impl Launcher<'_> {
    pub(super) fn settle_columns(
        self,
        values: Matrices<'_>,
        eigenvalues: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let (windows, lanes) = (eigenvalues.shape.batch, lanes_for(round.width()));
        let arguments = SettleArguments {
            values: values.into(),
            eigenvalues: eigenvalues.into(),
            windows,
            round,
            lanes: lanes as i32,
        };
        // SAFETY: each matrix has as many values as its order, and each window as many eigenvalues as its
        // width.
        unsafe { self.launch_threads(&FILE, "settle_columns", windows * lanes, arguments) }
    }
}
