//! The precompiled kernels between the products and the eigenproblems of [`through_gram`](super::through_gram).
//!
//! Each takes the matrices of one batch, with the order and the width of its round.

use crate::backend::gpu::launch::{
    In, Launcher, Matrices, Out, Places, Real, Scalar, cuda_struct, lanes_for, precompiled_file,
};
use crate::{Result, Shape};
use std::ops::RangeInclusive;

precompiled_file!(FILE for "gram_support" declares [
    Round,
    OpenAllArguments,
    TakeArguments,
    WeighArguments,
    ArrangeArguments,
    SettleArguments,
]);

cuda_struct! {
    /// A round works on the last `width` columns, which are its window.
    pub(super) struct Round {
        /// The open columns of each matrix.
        open: Out<i32>,
        order: i32,
        /// A matrix takes part if it has from so many open columns up to `width`.
        least_open: i32,
        width: i32,
    }

    struct OpenAllArguments {
        open: Out<i32>,
        batch: usize,
        order: i32,
    }

    struct TakeArguments {
        window: Out<Scalar>,
        whole: Out<Scalar>,
        /// Those of the window.
        places: Places,
        round: Round,
    }

    /// For the kernels that change matrices by some real numbers.
    struct WeighArguments {
        matrices: Out<Scalar>,
        reals: In<Real>,
        places: Places,
        round: Round,
    }

    struct ArrangeArguments {
        rotation: Out<Scalar>,
        eigenvectors: In<Scalar>,
        places: Places,
        round: Round,
    }

    struct SettleArguments {
        values: Out<Real>,
        eigenvalues: In<Real>,
        batch: usize,
        round: Round,
        lanes: i32,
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
    pub(super) fn open_all_columns(self, open: Matrices<'_>, order: usize) -> Result<()> {
        let arguments = OpenAllArguments { open: open.into(), batch: open.len(), order: order as i32 };
        // SAFETY: there are so many counts.
        unsafe { self.launch_threads(&FILE, "open_all_columns", open.len(), arguments) }
    }

    pub(super) fn take_open_columns(
        self,
        window: Matrices<'_>,
        whole: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let places = Places::of(window.shape);
        let arguments = TakeArguments { window: window.into(), whole: whole.into(), places, round };
        // SAFETY: the window has the rows of the whole matrices, and no more columns.
        unsafe { self.launch_threads(&FILE, "take_open_columns", window.len(), arguments) }
    }

    pub(super) fn divide_by_squares(
        self,
        products: Matrices<'_>,
        values: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let places = Places::of(products.shape);
        let arguments = WeighArguments { matrices: products.into(), reals: values.into(), places, round };
        // SAFETY: each row has a value.
        unsafe { self.launch_threads(&FILE, "divide_by_squares", products.len(), arguments) }
    }

    /// `largest` has the largest magnitude in each matrix.
    pub(super) fn pad_gram(self, gram: Matrices<'_>, largest: Matrices<'_>, round: Round) -> Result<()> {
        let diagonals = Shape { cols: 1, ..gram.shape };
        let places = Places::of(diagonals);
        let arguments = WeighArguments { matrices: gram.into(), reals: largest.into(), places, round };
        // SAFETY: the matrices are square, with the round's width.
        unsafe { self.launch_threads(&FILE, "pad_gram", diagonals.len(), arguments) }
    }

    pub(super) fn arrange_rotation(
        self,
        rotation: Matrices<'_>,
        eigenvectors: Matrices<'_>,
        round: Round,
    ) -> Result<()> {
        let places = Places::of(rotation.shape);
        let arguments =
            ArrangeArguments { rotation: rotation.into(), eigenvectors: eigenvectors.into(), places, round };
        // SAFETY: both are square, with the round's width.
        unsafe { self.launch_threads(&FILE, "arrange_rotation", rotation.len(), arguments) }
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
