//! Prepares a round's window of columns for its products and its eigenproblem.
//!
//! Each kernel takes a round's windows, with its order and its width.

use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Real, Scalar, cuda_struct, precompiled_file,
};
use crate::{Result, Shape};

precompiled_file!(FILE for "gram_window" declares [Round, MoveArguments, DirectionsArguments, PadArguments, ArrangeArguments]);

cuda_struct! {
    /// A round works on the last `width` columns of its members, which are their windows.
    pub(super) struct Round {
        /// The open columns of each matrix of the batch.
        open: Out<i32>,
        /// The matrix of each window, or -1. It is null in the first round, which has all columns of all
        /// matrices.
        members: In<i32>,
        order: i32,
        width: i32,
    }

    struct MoveArguments {
        window: Out<Scalar>,
        whole: Out<Scalar>,
        /// The extents of the windows.
        extents: Extents,
        round: Round,
    }

    struct DirectionsArguments {
        directions: Out<Scalar>,
        whole: In<Scalar>,
        values: In<Real>,
        extents: Extents,
        round: Round,
    }

    struct PadArguments {
        gram: Out<Scalar>,
        largest: In<Real>,
        extents: Extents,
        round: Round,
    }

    struct ArrangeArguments {
        rotation: Out<Scalar>,
        eigenvectors: In<Scalar>,
        extents: Extents,
        round: Round,
    }
}

impl Round {
    /// No member has more than `width` open columns, and none is listed twice.
    pub(super) fn new(open: Matrices<'_>, members: Option<Matrices<'_>>, [order, width]: [usize; 2]) -> Self {
        Self { open: open.into(), members: members.into(), order: order as i32, width: width as i32 }
    }

    pub(super) fn width(self) -> usize {
        self.width as usize
    }
}

impl Launcher<'_> {
    /// Runs the kernel `name`, which copies the open columns to the windows or back.
    pub(super) fn move_columns(
        self,
        name: &str,
        [window, whole]: [Matrices<'_>; 2],
        round: Round,
    ) -> Result<()> {
        let extents = Extents::of(window.shape);
        let arguments = MoveArguments { window: window.into(), whole: whole.into(), extents, round };
        // SAFETY: the windows have the rows of the whole matrices, and no more columns.
        unsafe { self.launch_threads(&FILE, name, window.len(), arguments) }
    }

    pub(super) fn take_directions(
        self,
        directions: Matrices<'_>,
        [whole, values]: [Matrices<'_>; 2],
        round: Round,
    ) -> Result<()> {
        let extents = Extents::of(directions.shape);
        let arguments = DirectionsArguments {
            directions: directions.into(),
            whole: whole.into(),
            values: values.into(),
            extents,
            round,
        };
        // SAFETY: there is a square of directions for each window, and each column of the whole matrices has
        // a value.
        unsafe { self.launch_threads(&FILE, "take_directions", directions.len(), arguments) }
    }

    /// `largest` has the largest magnitude in each matrix.
    pub(super) fn pad_gram(self, gram: Matrices<'_>, largest: Matrices<'_>, round: Round) -> Result<()> {
        let diagonals = Shape { cols: 1, ..gram.shape };
        let extents = Extents::of(diagonals);
        let arguments = PadArguments { gram: gram.into(), largest: largest.into(), extents, round };
        // SAFETY: the matrices are square, with the round's width.
        unsafe { self.launch_threads(&FILE, "pad_gram", diagonals.len(), arguments) }
    }

    pub(super) fn arrange_rotation(
        self,
        rotation: Matrices<'_>,
        eigenvectors: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let extents = Extents::of(rotation.shape);
        let arguments =
            ArrangeArguments { rotation: rotation.into(), eigenvectors: eigenvectors.into(), extents, round };
        // SAFETY: both are square, with the round's width.
        unsafe { self.launch_threads(&FILE, "arrange_rotation", rotation.len(), arguments) }
    }
}
