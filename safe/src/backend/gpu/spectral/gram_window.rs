//! Prepares a round's window of columns for its products and its eigenproblem.
//!
//! Each kernel takes the matrices of one batch, with the order and the width of its round.

use crate::backend::gpu::launch::{
    Extents, In, Launcher, Matrices, Out, Real, Scalar, cuda_struct, precompiled_file,
};
use crate::{Result, Shape};
use std::ops::RangeInclusive;

precompiled_file!(FILE for "gram_window" declares [Round, TakeArguments, WeighArguments, ArrangeArguments]);

cuda_struct! {
    /// A round works on the last `width` columns, which are its window.
    pub(super) struct Round {
        /// The open columns of each matrix.
        open: Out<i32>,
        order: i32,
        /// A matrix takes part if its number of open columns is in `least_open..=width`.
        least_open: i32,
        width: i32,
    }

    struct TakeArguments {
        window: Out<Scalar>,
        whole: Out<Scalar>,
        /// The extents of the window.
        extents: Extents,
        round: Round,
    }

    /// The arguments of `divide_by_squares` and `pad_gram`.
    struct WeighArguments {
        matrices: Out<Scalar>,
        reals: In<Real>,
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
    /// The round for the matrices whose count in `open` is one of `counts`.
    pub(super) fn new(open: Matrices<'_>, order: usize, counts: RangeInclusive<usize>) -> Self {
        let (least_open, width) = (*counts.start() as i32, *counts.end() as i32);
        Self { open: open.into(), order: order as i32, least_open, width }
    }

    pub(super) fn width(self) -> usize {
        self.width as usize
    }
}

impl Launcher<'_> {
    pub(super) fn take_open_columns(
        self,
        window: Matrices<'_>,
        whole: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let extents = Extents::of(window.shape);
        let arguments = TakeArguments { window: window.into(), whole: whole.into(), extents, round };
        // SAFETY: the window has the rows of the whole matrices, and no more columns.
        unsafe { self.launch_threads(&FILE, "take_open_columns", window.len(), arguments) }
    }

    pub(super) fn divide_by_squares(
        self,
        products: Matrices<'_>,
        values: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let extents = Extents::of(products.shape);
        let arguments = WeighArguments { matrices: products.into(), reals: values.into(), extents, round };
        // SAFETY: each row has a value.
        unsafe { self.launch_threads(&FILE, "divide_by_squares", products.len(), arguments) }
    }

    /// `largest` has the largest magnitude in each matrix.
    pub(super) fn pad_gram(self, gram: Matrices<'_>, largest: Matrices<'_>, round: Round) -> Result<()> {
        let diagonals = Shape { cols: 1, ..gram.shape };
        let extents = Extents::of(diagonals);
        let arguments = WeighArguments { matrices: gram.into(), reals: largest.into(), extents, round };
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
